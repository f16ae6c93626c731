"""Finding, checking and failing to install the runtime. tests/acceptance runs whole installs."""

import http.server
import json
import os
import threading
from pathlib import Path

import pytest
from imaf.plugin import runtime
from imaf.plugin.gui.runtime_page import RuntimePage
from imaf.plugin.manual import DOCS, open_manual
from imaf.plugin.runtime import settings
from imaf.plugin.runtime.manager import manager
from qgis.core import QgsNetworkAccessManager, QgsSettings
from qgis.PyQt.QtCore import QUrl
from qgis.PyQt.QtWidgets import QMessageBox
from qgis_helpers import wait_until

PYTHON = os.environ["IMAF_PYTHON"]


@pytest.fixture
def page(tmp_path, monkeypatch, iface):
    """The Runtime page, on a machine with no runtime, where pip knows only the index that a test gives it."""
    for name in ("IMAF_PYTHON", *(name for name in os.environ if name.startswith("PIP_"))):
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_TIMEOUT", "600")
    settings.FOLDER.set(str(tmp_path))
    manager().problem = ""
    page = RuntimePage(iface.mainWindow())
    page.show()
    yield page
    page.shutdown()
    page.deleteLater()
    QgsSettings().remove("imaf/runtime")


@pytest.fixture
def index():
    """A package index that has nothing, and answers only once `index.answer` is set."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.set()
            server.answer.wait()
            self.send_error(404)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.answer = threading.Event(), threading.Event()
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        settings.INDEX.set(f"http://ana:hunter2@127.0.0.1:{server.server_port}/simple")
        yield server
        server.answer.set()
        server.shutdown()


def installed_runtime():
    installation = runtime.private_runtime()
    environment = installation.new_environment()
    (environment / "bin").mkdir(parents=True)
    (environment / "bin" / "python").touch()
    assert installation.python is None, "an install that has not passed its self-test is no runtime"
    installation.record(environment, torch=False)
    manager().changed.emit()
    return installation


def test_the_variable_comes_before_the_setting_and_that_before_the_installed_runtime(page, monkeypatch):
    assert runtime.find_python() is None
    assert str(runtime.private_runtime().folder) in page.banner.text.text()
    assert installed_runtime().python == runtime.find_python()
    assert runtime.is_ready() and not runtime.is_ready(torch=True)
    assert not page.banner.isVisible()
    page.python_field.setFilePath("/own/python")
    assert runtime.find_python() == Path("/own/python")
    monkeypatch.setenv("IMAF_PYTHON", "/server/python")
    assert runtime.find_python() == Path("/server/python")


def test_a_runtime_with_other_packages_is_offered_an_update(page):
    file = installed_runtime().record_file
    file.write_text(json.dumps({**json.loads(file.read_text()), "requirements": ["numpy<1"]}))
    manager().changed.emit()
    assert runtime.find_python() is None
    assert page.banner.button.text() == "Update"


def test_remove_takes_only_the_runtime(page, tmp_path, monkeypatch):
    (tmp_path / "thesis.docx").touch()
    installed_runtime()
    monkeypatch.setattr(QMessageBox, "question", lambda *_: QMessageBox.StandardButton.Yes)
    page.remove_button.click()
    wait_until(lambda: not manager().busy)
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.docx"]
    assert page.banner.isVisible()


def test_a_failed_download_says_what_to_do_and_spoils_nothing(page, index):
    index.answer.set()
    installation = installed_runtime()
    page.repair_button.click()
    wait_until(lambda: not manager().busy)
    assert "Check the connection" in page.status.text()
    assert runtime.find_python() == installation.python is not None
    log = installation.log_file.read_text(encoding="utf-8")
    assert "No matching distribution" in log
    assert "hunter2" not in log + page.output.toPlainText()


def test_cancel_ends_a_download_that_hangs(page, index):
    page.banner.button.click()
    wait_until(index.asked.is_set)
    page.banner.button.click()
    wait_until(lambda: not manager().busy)
    assert page.banner.button.text() == "Install"
    assert runtime.find_python() is None


@pytest.mark.parametrize(
    ("python", "words"),
    [("/bin/false", "cannot run IMAF"), ("/no/python", "cannot be started"), (PYTHON, "passed: found")],
)
def test_check_reports_on_the_chosen_python(page, python, words):
    page.python_field.setFilePath(python)
    page.check_button.click()
    wait_until(page.check_button.isEnabled)
    assert words in page.output.toPlainText()


def test_qgis_proxy_reaches_the_runtime():
    proxy = {
        "Enabled": True,
        "Type": "HttpProxy",
        "Host": "127.0.0.1",
        "Port": 9,
        "User": "a\\b",
        "Password": "p@s",
    }
    for name, value in proxy.items():
        QgsSettings().setValue(f"proxy/proxy{name}", value)
    QgsSettings().setValue("proxy/noProxyUrls", ["https://tiles.example/wms"])
    try:
        QgsNetworkAccessManager.instance().setupDefaultProxyAndCache()
        environment = runtime.worker_environment()
    finally:
        QgsSettings().remove("proxy")
        QgsNetworkAccessManager.instance().setupDefaultProxyAndCache()
    assert environment["https_proxy"] == "http://a%5Cb:p%40s@127.0.0.1:9"
    assert environment["no_proxy"] == "tiles.example"


def test_the_manual_opens_offline_and_follows_its_links(iface):
    manual = open_manual("install", iface.mainWindow())
    manual.browser.anchorClicked.emit(QUrl("batch.md#report"))
    assert manual.browser.textCursor().block().text() == "Report"
    assert manual.browser.toPlainText().startswith((DOCS / "batch.md").read_text(encoding="utf-8")[2:12])
    manual.close()
