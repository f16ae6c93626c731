import pytest
from imaf.plugin.runtime import install_rules, rules
from imaf.plugin.runtime.installation import PLUGIN_FOLDER, requirements
from imaf.plugin.runtime.rules import MACOS, WINDOWS


def cleaned(prefix, environment, platform):
    return rules.without_qgis(environment, rules.qgis_roots(prefix, environment, platform), platform)


def test_osgeo4w_leaves_nothing_behind_under_either_of_its_names():
    environment = {
        "OSGEO4W_ROOT": r"C:\PROGRA~1\QGIS34~1",
        "PATH": r'c:\progra~1\qgis34~1\bin;"C:\Program Files\QGIS 3.44\apps\Qt5\bin";C:\WINDOWS\system32;',
        "PYTHONHOME": r"C:\PROGRA~1\QGIS34~1\apps\Python312",
        "PROJ_DATA": r"C:\PROGRA~1\QGIS34~1\share\proj",
        "GDAL_DRIVER_PATH": r"C:\PROGRA~1\QGIS34~1\apps\gdal\lib\gdalplugins",
        "QT_PLUGIN_PATH": r"C:\PROGRA~1\QGIS34~1\apps\qt5\plugins",
        "SSL_CERT_FILE": r"C:\PROGRA~1\QGIS34~1\bin\curl-ca-bundle.crt",
    }
    kept = {
        "SYSTEMROOT": r"C:\WINDOWS",
        "HTTPS_PROXY": "http://proxy:8080",
        "AWS_ACCESS_KEY_ID": "key",
        "CURL_CA_BUNDLE": r"\\server\José\company.pem",
    }
    found = cleaned("C:/Program Files/QGIS 3.44/apps/qgis-ltr", {**environment, **kept}, WINDOWS)
    assert found == {"PATH": r"C:\WINDOWS\system32", **kept}


def test_qgis_on_a_network_share_is_not_confused_with_its_neighbour():
    path = {"PATH": r"\\server\gis\QGIS\bin;\\server\gis\QGIS-tools"}
    assert cleaned("//server/gis/QGIS/apps/qgis", path, WINDOWS) == {"PATH": r"\\server\gis\QGIS-tools"}


def test_the_whole_macos_bundle_is_left_out():
    app = "/Applications/QGIS LTR.app/Contents"
    environment = {"PATH": f"{app}/MacOS/bin:/usr/bin", "DYLD_LIBRARY_PATH": f"{app}/Frameworks"}
    assert cleaned(f"{app}/MacOS", environment, MACOS) == {"PATH": "/usr/bin"}


def test_qgis_from_a_linux_distribution_keeps_the_systems_folders():
    environment = {"PATH": "/usr/local/bin:/usr/bin", "LD_LIBRARY_PATH": "/usr/lib/wsl/lib"}
    assert cleaned("/usr", environment, "linux") == environment


@pytest.mark.parametrize(
    ("platform", "executable", "prefix", "expected"),
    [
        (WINDOWS, r"C:\OSGeo4W\bin\qgis-bin.exe", r"C:\OSGeo4W\apps\Py", r"C:\OSGeo4W\apps\Py\python.exe"),
        (MACOS, "/Q.app/Contents/MacOS/QGIS", "/Q.app/Contents/MacOS", "/Q.app/Contents/MacOS/bin/python3"),
        (
            MACOS,
            "/Q.app/Contents/MacOS/QGIS",
            "/Q.app/Contents/Frameworks",
            "/Q.app/Contents/MacOS/python3.12",
        ),
        ("linux", "/usr/bin/qgis.bin", "/usr", "/usr/bin/python3.12"),
    ],
)
def test_qgis_python_is_looked_for_where_each_installer_puts_it(platform, executable, prefix, expected):
    candidates = install_rules.qgis_python_candidates(executable, prefix, (3, 12), platform)
    assert expected in candidates
    assert executable not in candidates
    assert bool(install_rules.qgis_python_variables(prefix, platform)) == (platform != "linux")


def test_windows_paths_and_processes():
    home = r"C:\Users\José"
    assert rules.data_folder({"APPDATA": "roams"}, home, WINDOWS) == rf"{home}\AppData\Local"
    assert rules.environment_python(r"\\server\gis\env", WINDOWS) == r"\\server\gis\env\Scripts\python.exe"
    assert install_rules.uv_program(r"D:\uv", WINDOWS) == r"D:\uv\bin\uv.exe"
    assert rules.process_options(WINDOWS) == {"creationflags": 0x08000000}
    assert rules.process_options(MACOS) == {}


@pytest.mark.parametrize(
    ("chosen", "version", "platform", "private", "expected"),
    [
        ("", (3, 12), "linux", False, ["qgis-python"]),
        ("", (3, 10), "linux", False, [install_rules.PYTHONS, "--managed-python"]),
        ("", (3, 12), WINDOWS, False, [install_rules.PYTHONS, "--managed-python"]),
        ("", (3, 9), MACOS, True, [install_rules.PYTHONS]),
        ("mine", (3, 12), WINDOWS, True, ["mine"]),
    ],
)
def test_the_base_interpreter(chosen, version, platform, private, expected):
    assert (
        install_rules.interpreter_arguments(chosen, "qgis-python", version, platform, private)[1:] == expected
    )


@pytest.mark.parametrize(
    ("gpus", "platform", "private", "backend"),
    [
        ([], "linux", False, ["cpu"]),
        ([8.9], WINDOWS, False, ["auto"]),
        ([8.9, 6.1], WINDOWS, False, ["cu126"]),
        ([], MACOS, False, []),
        ([8.9], "linux", True, []),
    ],
)
def test_torch_comes_in_the_build_that_suits_the_machine(gpus, platform, private, backend):
    assert install_rules.torch_arguments(gpus, platform, private)[1:] == backend


@pytest.mark.parametrize(
    ("output", "words"),
    [
        ("Failed to download numpy\n  Espacio en disco insuficiente. (os error 112)", "too full"),
        ("OSError: [Errno 28] No space left on device", "too full"),
        ("[WinError 1260] Dieses Programm wurde durch eine Gruppenrichtlinie geblockt", "security policy"),
        ("ImportError: libgdal.so: failed to map segment from shared object", "security policy"),
        ("failed to remove file (os error 32)", "in use"),
        ("[WinError 206] The filename or extension is too long", "too long"),
        ("/usr/bin/python3: No module named pip", "python3-pip"),
        ("error: No interpreter found for Python >=3.11", "base interpreter"),
        ("Failed to fetch\n  invalid peer certificate: UnknownIssuer", "not trusted"),
        ("Failed to fetch\n  Connection refused (os error 111)", "proxy settings"),
    ],
)
def test_a_failure_is_named_by_its_cause(output, words):
    assert words in str(install_rules.diagnose(output, "folder", ""))


def test_progress_goes_by_bytes():
    output = "Downloading torch (3.0GiB)\nDownloading numpy (1024.0MiB)\n Downloaded numpy"
    assert install_rules.download_progress(output) == 0.25


def test_the_runtime_gets_what_the_project_declares():
    tomllib = pytest.importorskip("tomllib")
    project = tomllib.loads((PLUGIN_FOLDER / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    assert requirements(torch=False) == project["dependencies"]
    assert requirements(torch=True) == project["dependencies"] + project["optional-dependencies"]["torch"]
