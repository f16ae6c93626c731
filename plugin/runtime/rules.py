"""What differs between Linux, Windows and macOS, as pure functions of `sys.platform` and the environment."""

from __future__ import annotations

import ntpath
import posixpath
from collections.abc import Iterable, Mapping
from types import ModuleType
from typing import Any
from urllib.parse import quote

WINDOWS, MACOS = "win32", "darwin"
_CREATE_NO_WINDOW = 0x08000000

# These point at QGIS's own Python, Qt, GDAL and PROJ, whose versions are not the runtime's.
_QGIS_PREFIXES = ("PYTHON", "QT_", "QGIS_", "OSGEO4W_", "O4W_")
_QGIS_VARIABLES = {
    "__PYVENV_LAUNCHER__",
    "CONDA_PREFIX",
    "GDAL_DATA",
    "GDAL_DRIVER_PATH",
    "GDAL_PYTHON_DRIVER_PATH",
    "GEOTIFF_CSV",
    "PROJ_DATA",
    "PROJ_LIB",
    "VIRTUAL_ENV",
}
_SEARCH_PATHS = {"PATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "DYLD_FRAMEWORK_PATH"}
# Pointed at a bundle inside QGIS, these would hide the system's certificates, and so a company's, from uv.
_CERTIFICATES = {"SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"}
_SHARED_ROOTS = {
    "/",
    "/usr",
    "/usr/local",
}  # QGIS from a Linux distribution shares these with everything else


def _paths(platform: str) -> ModuleType:
    return ntpath if platform == WINDOWS else posixpath


def _is_inside(path: str, folder: str, platform: str) -> bool:
    paths = _paths(platform)
    path, folder = (paths.normcase(paths.normpath(p.strip('"'))).rstrip(paths.sep) for p in (path, folder))
    return bool((path + paths.sep).startswith(folder + paths.sep))


def qgis_roots(prefix: str, environment: Mapping[str, str], platform: str) -> list[str]:
    """The folders that hold QGIS's own programs and libraries, given `QgsApplication.prefixPath()`."""
    if platform == MACOS and ".app/" in prefix + "/":
        prefix = (prefix + "/").partition(".app/")[0] + ".app"
    roots = [prefix, environment.get("OSGEO4W_ROOT", "")]
    if platform == WINDOWS and ntpath.basename(ntpath.dirname(ntpath.normpath(prefix))).lower() == "apps":
        # OSGEO4W_ROOT may be the same folder under its short (8.3) name, so both spellings are listed.
        roots.append(ntpath.dirname(ntpath.dirname(ntpath.normpath(prefix))))
    return [root for root in roots if root and root not in _SHARED_ROOTS]


def without_qgis(environment: Mapping[str, str], roots: Iterable[str], platform: str) -> dict[str, str]:
    """The environment without what would load QGIS's libraries. Proxies and credentials stay."""
    roots, separator = list(roots), _paths(platform).pathsep
    kept = {}
    for name, value in environment.items():
        if name.upper() in _SEARCH_PATHS | _CERTIFICATES:
            entries = filter(None, value.split(separator))
            value = separator.join(e for e in entries if not any(_is_inside(e, r, platform) for r in roots))
            if value:
                kept[name] = value
        elif not name.upper().startswith(_QGIS_PREFIXES) and name.upper() not in _QGIS_VARIABLES:
            kept[name] = value
    return kept


def core_command(python: object, *arguments: str) -> list[str]:
    """Runs `imaf` without the user's site packages, and without the current folder on the path."""
    return [str(python), "-s", "-P", "-m", "imaf_core", *arguments]


def worker_variables(plugin_folder: str) -> dict[str, str]:
    return {
        "PYTHONPATH": plugin_folder,  # both sides are then always one version
        "PYTHONUTF8": "1",  # pipes on Windows are otherwise in the local code page
        "OPENVINO_TELEMETRY_OPTOUT": "1",
    }


def proxy_variables(
    scheme: str, host: str, port: int, user: str, password: str, exceptions: Iterable[str]
) -> dict[str, str]:
    """A proxy as pip, uv and GDAL read it. `exceptions` are host names."""
    login = f"{quote(user, safe='')}:{quote(password, safe='')}@" if user else ""
    url = f"{scheme}://{login}{f'[{host}]' if ':' in host else host}:{port}"
    values = {"http_proxy": url, "https_proxy": url, "no_proxy": ",".join(exceptions)}
    # Programs differ in which case they read first.
    return {spelling: v for name, v in values.items() if v for spelling in (name, name.upper())}


def process_options(platform: str) -> dict[str, Any]:
    """`Popen` arguments that keep a console window from opening."""
    return {"creationflags": _CREATE_NO_WINDOW} if platform == WINDOWS else {}


def data_folder(environment: Mapping[str, str], home: str, platform: str) -> str:
    """Where a user's large files belong. QGIS's profile will not do: on Windows it roams."""
    if platform == WINDOWS:
        return environment.get("LOCALAPPDATA") or ntpath.join(home, "AppData", "Local")
    if platform == MACOS:
        return posixpath.join(home, "Library", "Application Support")
    return environment.get("XDG_DATA_HOME") or posixpath.join(home, ".local", "share")


def environment_python(folder: str, platform: str) -> str:
    parts = ("Scripts", "python.exe") if platform == WINDOWS else ("bin", "python")
    return str(_paths(platform).join(folder, *parts))
