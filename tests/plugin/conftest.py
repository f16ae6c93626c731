"""QGIS's libraries in this process, with a window of real widgets standing in for the application's own."""

import atexit
import itertools
import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest
import qgis.utils
from qgis.core import (
    Qgis,
    QgsApplication,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingUtils,
    QgsProject,
    QgsSettings,
)
from qgis.gui import QgsLayerTreeMapCanvasBridge, QgsMapCanvas, QgsMessageBar
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QCoreApplication, QSettings, Qt
from qgis.PyQt.QtWidgets import QMainWindow, QVBoxLayout, QWidget
from qgis_helpers import cli, import_plugin, pause, pixels, wait_until, write_town


class Interface:
    def __init__(self):
        self._window, self._canvas, self._bar = QMainWindow(), QgsMapCanvas(), QgsMessageBar()
        self._window.setCentralWidget(QWidget())
        layout = QVBoxLayout(self._window.centralWidget())
        layout.addWidget(self._bar)
        layout.addWidget(self._canvas, 1)
        self.bridge = QgsLayerTreeMapCanvasBridge(QgsProject.instance().layerTreeRoot(), self._canvas)
        self._menu, self.toolbar = (
            self._window.menuBar().addMenu("Raster"),
            self._window.addToolBar("Plugins"),
        )
        self.addDockWidget, self.removeDockWidget = self._window.addDockWidget, self._window.removeDockWidget
        self.addToolBarIcon, self.removeToolBarIcon = self.toolbar.addAction, self.toolbar.removeAction
        self._window.resize(1200, 900)
        self._window.show()

    def mainWindow(self):
        return self._window

    def mapCanvas(self):
        return self._canvas

    def messageBar(self):
        return self._bar

    def rasterMenu(self):
        return self._menu

    def errors(self):
        return [item.text() for item in self._bar.items() if item.level() == Qgis.MessageLevel.Critical]


def start_application():
    """On import, because the plugin's modules, which the tests import, need it to be there."""
    profile = tempfile.mkdtemp(prefix="imaf-profile-")
    atexit.register(shutil.rmtree, profile, ignore_errors=True)
    os.environ["QGIS_CUSTOM_CONFIG_PATH"] = profile
    QCoreApplication.setAttribute(Qt.ApplicationAttribute.AA_ShareOpenGLContexts)
    QCoreApplication.setOrganizationName("IMAF tests")
    QSettings.setDefaultFormat(QSettings.Format.IniFormat)
    QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, profile)
    application = QgsApplication([], True, profile, "external")
    QgsSettings().setValue("fonts/downloadMissingFonts", False)
    application.initQgis()
    qgis.utils.iface = Interface()
    import_plugin()
    return application


APPLICATION = start_application()


@pytest.fixture(scope="session", autouse=True)
def _session():
    from imaf.plugin import worker
    from imaf.plugin.processing.provider import Provider

    QgsApplication.processingRegistry().addProvider(provider := Provider())
    yield provider
    worker.shutdown()
    shutil.rmtree(QgsProcessingUtils.tempFolder(), ignore_errors=True)
    iface = qgis.utils.iface
    sip.delete(iface.bridge)
    sip.delete(iface.mainWindow())
    APPLICATION.exitQgis()


@pytest.fixture(autouse=True)
def _clean_slate(monkeypatch):
    """An empty project for each test, which fails if a slot raised an exception."""
    raised = []
    monkeypatch.setattr(sys, "excepthook", lambda kind, error, traceback: raised.append(error))
    yield
    QgsProject.instance().clear()
    wait_until(lambda: not QgsApplication.taskManager().countActiveTasks())
    qgis.utils.iface.messageBar().clearWidgets()
    pause(0)
    if raised:
        raise raised[0]


@pytest.fixture
def iface():
    return qgis.utils.iface


@pytest.fixture(scope="session")
def town(tmp_path_factory):
    """The paths of before, after and label."""
    return write_town(tmp_path_factory.mktemp("town"), 512)


@pytest.fixture
def run_algorithm():
    """Runs an algorithm and returns its outputs, or raises `QgsProcessingException`. `.log()` is its log."""

    def run(name, feedback=None, **parameters):
        algorithm = QgsApplication.processingRegistry().createAlgorithmById(name)
        context, feedback = QgsProcessingContext(), feedback or QgsProcessingFeedback()
        context.setProject(QgsProject.instance())
        run.log = feedback.textLog
        parameters = {key: str(v) if isinstance(v, Path) else v for key, v in parameters.items()}
        accepted, reason = algorithm.checkParameterValues(parameters, context)
        assert accepted, reason
        return algorithm.run(parameters, context, feedback, {}, False)[0]

    return run


@pytest.fixture
def dock(iface, tmp_path):
    from imaf.plugin.gui.dock import Dock

    QgsProject.instance().setPresetHomePath(str(tmp_path))  # where results go by default
    dock = Dock(iface.mainWindow())
    iface.addDockWidget(Qt.DockWidgetArea.RightDockWidgetArea, dock)
    yield dock
    dock.shutdown()
    iface.removeDockWidget(dock)
    dock.deleteLater()


@pytest.fixture(scope="session")
def clean(town, tmp_path_factory):
    """The folder of the command line's result for the town, with the `buildings` model."""
    folder = tmp_path_factory.mktemp("clean")
    cli("detect", *town[:2], "--out", folder, "--model", "buildings")
    assert (pixels(folder / "change.tif") == 1).sum() > 1000
    return folder


@pytest.fixture
def detect(run_algorithm, tmp_path):
    """Runs imaf:detectchanges into a new folder, which it returns."""
    folders = (tmp_path / f"result-{number}" for number in itertools.count())

    def run(before, after, **parameters):
        folder = next(folders)
        outputs = {"OUTPUT": folder / "change.tif", "OUTPUT_FOLDER": folder}
        run_algorithm(
            "imaf:detectchanges",
            BEFORE=before,
            AFTER=after,
            **{"MODEL": "buildings", **outputs, **parameters},
        )
        return folder

    return run
