"""The installer's decisions as pure functions: which Python, which torch, and what a failure means."""

from __future__ import annotations

import ntpath
import posixpath
import re
from collections.abc import Sequence

from ...imaf_core.errors import InputError
from .rules import MACOS, WINDOWS

UV = "uv>=0.11"
PYTHONS = ">=3.11,<3.15"

# Megabytes to download and on disk, rounded up. Those of torch come on top of the runtime's.
RUNTIME_SIZE = (250, 800)
TORCH_SIZE = (350, 1500)
TORCH_CUDA_SIZE = (3500, 7000)


def sizes(torch: bool, nvidia: bool) -> tuple[int, int]:
    extra = (TORCH_CUDA_SIZE if nvidia else TORCH_SIZE) if torch else (0, 0)
    return RUNTIME_SIZE[0] + extra[0], RUNTIME_SIZE[1] + extra[1]


def qgis_python_candidates(executable: str, prefix: str, version: Sequence[int], platform: str) -> list[str]:
    """Where QGIS's own interpreter may be. `sys.executable` is often QGIS itself, and must never be run."""
    if platform == WINDOWS:
        return [ntpath.join(prefix, "python.exe"), ntpath.join(ntpath.dirname(executable), "python3.exe")]
    folders = [posixpath.join(prefix, "bin")]
    if platform == MACOS:
        programs = posixpath.dirname(executable)  # Contents/MacOS
        folders = [programs, posixpath.join(programs, "bin"), *folders]
    names = [f"python{version[0]}.{version[1]}", "python3"]
    return [posixpath.join(folder, name) for folder in folders for name in names]


def qgis_python_variables(prefix: str, platform: str) -> dict[str, str]:
    """A bundled Python has been moved since it was built. The macOS script that says so fails on a space."""
    return {"PYTHONHOME": prefix} if platform in (WINDOWS, MACOS) else {}


def uv_program(target: str, platform: str) -> str:
    """Where `pip install --target` puts uv: in bin, on Windows too."""
    return (
        ntpath.join(target, "bin", "uv.exe") if platform == WINDOWS else posixpath.join(target, "bin", "uv")
    )


def interpreter_arguments(
    chosen: str, qgis_python: str, version: Sequence[int], platform: str, private_source: bool
) -> list[str]:
    """Tells `uv venv` which Python to build on.

    On Windows and macOS QGIS's own needs the variables and libraries that the worker is started without.
    """
    if chosen:
        return ["--python", chosen]
    if platform not in (WINDOWS, MACOS) and (3, 11) <= tuple(version[:2]) < (3, 15):
        return ["--python", qgis_python]
    # Who installs from a folder or a mirror can seldom reach uv's own Pythons, so any installed one will do.
    return ["--python", PYTHONS] if private_source else ["--python", PYTHONS, "--managed-python"]


def torch_arguments(compute_capabilities: Sequence[float], platform: str, private_source: bool) -> list[str]:
    """Tells `uv pip install` which build of torch suits the machine's NVIDIA GPUs, if it has any."""
    if private_source or platform == MACOS:
        return []  # a backend would send uv to PyTorch's own index, past the folder or mirror
    if not compute_capabilities:
        return ["--torch-backend", "cpu"]
    return ["--torch-backend", "cu126" if min(compute_capabilities) < 7.5 else "auto"]


def download_progress(output: str) -> float:
    """The share of bytes that uv has fetched, by the large files that it names as it starts and ends them."""
    units = {"KiB": 1, "MiB": 2**10, "GiB": 2**20}
    started = re.findall(r"Downloading (\S+) \(([\d.]+)([KMG]iB)\)", output)
    size = {name: float(amount) * units[unit] for name, amount, unit in started}
    done = set(re.findall(r"Downloaded (\S+)", output))
    return sum(size[name] for name in done & set(size)) / sum(size.values()) if size else 0.0


def disk_full(folder: str) -> InputError:
    return InputError(
        "The disk of {folder} is too full for the runtime. Free some space, or choose another folder in "
        "the settings, and try again.",
        folder=folder,
    )


def blocked(folder: str) -> InputError:
    return InputError(
        "A security policy or virus scanner blocks programs in {folder}. Ask your IT department for a "
        "folder where programs may run, choose it in the settings, and try again.",
        folder=folder,
    )


def diagnose(output: str, folder: str, wheels: str) -> InputError | None:
    """The cause in what pip, uv or Python printed. Windows translates its words, but not its numbers."""

    def says(pattern: str) -> bool:
        return bool(re.search(pattern, output, re.IGNORECASE))

    if says(r"no space left|quota exceeded|not enough space|(os error|WinError) (39|112)\b"):
        return disk_full(folder)
    if says(
        r"(os error|WinError) (225|1260|4551)\b|group policy|application control|failed to map segment"
        r"|failed to query python interpreter.*\n.*(permission denied|os error 5\b)"
    ):
        return blocked(folder)
    if says(r"(os error|WinError) (32|33)\b"):
        return InputError("Files in {folder} are in use. Restart QGIS and try again.", folder=folder)
    if says(r"(os error|WinError) 206\b|name too long|long path support"):
        return InputError(
            "The path {folder} is too long. Choose a shorter one in the settings.", folder=folder
        )
    if says(r"no module named pip\b"):
        return InputError("This Python has no pip. Install the package python3-pip, and try again.")
    if says(r"no interpreter found|failed to inspect python|python downloads are"):
        return InputError(
            "No Python 3.11 to 3.14 was found to build the runtime on. Install one, or name it in the "
            "settings as the base interpreter."
        )
    if says(r"certificate|unknownissuer"):
        return InputError(
            "The server's certificate is not trusted. Ask your IT department to add their certificate to "
            "the system, or install from a folder of wheels."
        )
    if wheels and says(r"no matching distribution|no solution found|find-links"):
        return InputError(
            "The folder {wheels} lacks a wheel that this system and Python need. The log names it. Add it, "
            "and try again.",
            wheels=wheels,
        )
    if says(r"no matching distribution|failed to (fetch|download)|timed out|connection|proxy|http error"):
        return InputError(
            "The download failed. Check the connection and QGIS's proxy settings, and try again, or "
            "install from a folder of wheels."
        )
    if says(r"no solution found"):
        return InputError(
            "The package index lacks a package for this system and Python. The log names it. Check the "
            "index and the base interpreter in the settings."
        )
    return None
