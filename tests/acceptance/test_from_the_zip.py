"""From a release's files to a first result. It downloads some 700 MB, so it is not part of every test run:

scripts/test tests/acceptance -s
"""

import functools
import http.server
import json
import os
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
import qgis.utils
from qgis.core import QgsApplication, QgsProject, QgsSettings
from qgis.PyQt.QtWidgets import QPushButton
from qgis_helpers import ROOT, make_profile, run_in_qgis, wait_until


def check(*command, **options):
    return subprocess.run(
        list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True, **options
    ).stdout


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    print(check(sys.executable, ROOT / "scripts" / "package", ".", cwd=folder))
    return {path.suffix: path for path in folder.iterdir()}


@pytest.fixture(scope="session")
def wheels(release, tmp_path_factory):
    """Made as the manual says."""
    folder = tmp_path_factory.mktemp("offline") / "wheels, für IMAF"
    shutil.unpack_archive(release[".zip"], folder.parent)
    check(sys.executable, "-m", "pip", "download", "--dest", folder, "uv", ".", cwd=folder.parent / "imaf")
    return folder


@pytest.fixture
def new_qgis(release, tmp_path, monkeypatch):
    """Calls a function of this file in a new profile, with the zip's path, on a machine without a runtime."""
    home = tmp_path / "José María"
    profile = make_profile(home)
    next(profile.glob("profiles/*/python/plugins/imaf")).unlink()
    for settings in profile.glob("profiles/*/QGIS/*.ini"):
        settings.write_text(settings.read_text().replace("imaf=true\n", ""))
    monkeypatch.delenv("IMAF_PYTHON")
    monkeypatch.setenv("XDG_DATA_HOME", str(home / "data"))

    def run(function, *arguments, unshare=None):
        if unshare:
            if subprocess.call(["unshare", "--map-root-user", unshare, "true"]):
                pytest.skip("This system has no unprivileged namespaces.")
            wrapper = tmp_path / "qgis"
            wrapper.write_text(
                f'#!/bin/sh\nexec unshare --map-root-user {unshare} "{shutil.which("qgis")}" "$@"'
            )
            wrapper.chmod(0o755)
            monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
        return run_in_qgis(profile, __file__, function.__name__, release[".zip"], *arguments, seconds=900)

    yield run
    shutil.rmtree(home)


class Analyst:
    """Works the dock by its buttons, inside QGIS."""

    def __init__(self, archive, **settings):
        import pyplugin_installer

        pyplugin_installer.instance().installFromZipFile(archive)
        for name, value in settings.items():
            QgsSettings().setValue(f"imaf/runtime/{name}", value)
        self.dock = qgis.utils.plugins["imaf"].open_dock()
        self.runtime = sys.modules["imaf.plugin.runtime"]
        self.manager = sys.modules["imaf.plugin.runtime.manager"].manager()

    def press(self, text):
        buttons = self.dock.findChildren(QPushButton)
        wait_until(lambda: [b for b in buttons if b.text() == text and b.isVisible() and b.isEnabled()], 10)[
            0
        ].click()

    def install(self, text):
        """Why it failed; empty if it did not."""
        self.press(text)
        wait_until(lambda: not self.manager.busy, 800)
        assert bool(self.manager.problem) == (self.runtime.find_python() is None)
        return self.manager.problem

    def try_it(self):
        """The files that are then on the map."""
        self.press("Try it")
        layers = QgsProject.instance().mapLayers
        wait_until(lambda: any("changes.gpkg" in layer.source() for layer in layers().values()))
        assert all(layer.isValid() for layer in layers().values())
        assert not {"torch", "rasterio", "cv2"} & set(sys.modules)
        assert not list(self.runtime.private_runtime().folder.glob("env-*/lib/*/site-packages/torch"))
        return sorted({Path(layer.source().partition("|")[0]).name for layer in layers().values()})


def first_result(archive, wheels=""):
    began = time.monotonic()
    analyst = Analyst(archive, wheels=wheels)
    assert analyst.install("Install") == ""
    layers = analyst.try_it()
    seconds = round(time.monotonic() - began)
    first = analyst.runtime.find_python()
    analyst.manager.install(repair=True)
    wait_until(lambda: not analyst.manager.busy, 800)
    assert analyst.runtime.find_python().exists() and not first.exists(), analyst.manager.problem
    return {
        "layers": layers,
        "seconds": seconds,
        "MB": check("du", "-sm", analyst.runtime.private_runtime().folder),
    }


def test_install_and_try_it(new_qgis):
    print(outcome := new_qgis(first_result))
    assert {"before.tif", "after.tif", "changes.gpkg"} <= set(outcome["layers"])


def test_the_same_without_a_network(new_qgis, wheels):
    print(outcome := new_qgis(first_result, wheels, unshare="--net"))
    assert "changes.gpkg" in outcome["layers"]


def add_torch(archive, index):
    analyst = Analyst(archive, index=index)
    assert analyst.install("Install") == ""
    analyst.try_it()
    analyst.manager.install(torch=True)
    wait_until(lambda: not analyst.manager.busy, 800)
    assert analyst.runtime.is_ready(torch=True), analyst.manager.problem
    installed = analyst.runtime.private_runtime()
    return {"log": installed.log_file.read_text(encoding="utf-8"), "MB": check("du", "-sm", installed.folder)}


@pytest.mark.skipif(
    "IMAF_TORCH_INDEX" not in os.environ, reason="gigabytes: set IMAF_TORCH_INDEX, even to nothing"
)
def test_torch_is_added_later(new_qgis):
    outcome = new_qgis(add_torch, os.environ["IMAF_TORCH_INDEX"])
    print(outcome["log"][-1200:], outcome["MB"])
    assert "not available" not in outcome["log"]


class Index(http.server.SimpleHTTPRequestHandler):
    """A package index of a folder's wheels. The server's `fault` may take over the largest download."""

    def do_GET(self):
        if self.path.startswith("/simple/"):
            name = self.path.split("/")[2].replace("-", "_")
            files = [
                path.name
                for path in Path(self.directory).iterdir()
                if path.name.lower().startswith(f"{name}-")
            ]
            self.answer("".join(f'<a href="/{file}">{file}</a>' for file in files).encode())
        elif not ("openvino-" in self.path and self.server.fault(self)):
            super().do_GET()

    def answer(self, body, length=None):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", str(length or len(body)))
        self.end_headers()
        self.wfile.write(body)
        return True

    def log_message(self, *_):
        pass


def one_fault_after_another(archive, wheels, disk):
    check("mount", "-t", "tmpfs", "-o", "size=1500m", "tmpfs", disk)
    server = http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(Index, directory=wheels), False
    )
    server.handle_error = lambda *_: None  # a client that hangs up
    server.server_bind()
    analyst = Analyst(archive, folder=disk, index=f"http://127.0.0.1:{server.server_port}/simple")
    said = {"no connection": analyst.install("Install")}

    server.server_activate()
    threading.Thread(target=server.serve_forever, daemon=True).start()
    server.fault = lambda request: request.answer(Path(wheels, request.path[1:]).read_bytes()[:9999], 10**8)
    said["cut download"] = analyst.install("Try again")

    def fill_disk(_):
        subprocess.run(["dd", "if=/dev/zero", f"of={disk}/filler", "bs=16M"], capture_output=True)

    server.fault = fill_disk
    said["disk fills up"] = analyst.install("Try again")
    said["disk is full"] = analyst.install("Try again")
    Path(disk, "filler").unlink()

    server.fault = lambda _: False
    check("mount", "-o", "remount,noexec", disk)
    said["programs blocked"] = analyst.install("Try again")
    check("mount", "-o", "remount,exec", disk)
    said["at last"] = analyst.install("Try again")
    return {"said": said, "layers": analyst.try_it()}


def test_each_fault_says_what_to_do_and_the_next_try_works(new_qgis, wheels, tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    (tmp_path / "disk").mkdir()
    outcome = new_qgis(one_fault_after_another, wheels, tmp_path / "disk", unshare="--mount")
    print(json.dumps(said := outcome["said"], indent=2))
    assert "Check the connection" in said["no connection"]
    assert "Check the connection" in said["cut download"]
    assert "too full" in said["disk fills up"]
    assert "too full" in said["disk is full"]
    assert "security policy" in said["programs blocked"]
    assert said["at last"] == ""
    assert "changes.gpkg" in outcome["layers"]


def unpack(archive):
    wait_until(lambda: not QgsApplication.taskManager().countActiveTasks())
    shutil.unpack_archive(archive, Path(QgsApplication.qgisSettingsDirPath(), "python", "plugins"))


def load(_):
    wait_until(lambda: not QgsApplication.taskManager().countActiveTasks())
    qgis.utils.updateAvailablePlugins()
    began = time.perf_counter()
    assert qgis.utils.loadPlugin("imaf") and qgis.utils.startPlugin("imaf")
    return {"seconds": round(time.perf_counter() - began, 3), "dock": "imaf.plugin.gui.dock" in sys.modules}


def test_loading_leaves_the_dock_for_later(new_qgis):
    new_qgis(unpack)
    for start in ("first, compiling", "second"):
        outcome = new_qgis(load)
        print(f"Loading the plugin at QGIS's {start} start: {outcome['seconds']} s")
        assert not outcome["dock"]


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_runs_outside_the_checkout(release, source, tmp_path, monkeypatch):
    for name in ("PYTHONPATH", "PROJ_DATA", "PROJ_LIB", "GDAL_DATA", "GDAL_DRIVER_PATH"):  # those of QGIS
        monkeypatch.delenv(name, raising=False)
    programs = tmp_path / "venv" / "bin"
    check(os.environ["IMAF_PYTHON"], "-m", "venv", programs.parent)
    check(
        programs / "pip",
        "install",
        "--no-compile",
        release[".whl"] if source == "wheel" else f"git+{ROOT.as_uri()}",
    )
    assert "torch" not in check(programs / "pip", "list")
    print(check(programs / "imaf", "demo", "--out", "demo", cwd=tmp_path))
    assert json.loads((tmp_path / "demo" / "report.json").read_text())["polygons"]
    shutil.rmtree(programs.parent)
