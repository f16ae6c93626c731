"""The plugin's wiring. The dock and the worker load on first use, so that QGIS starts no slower."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

from qgis.core import QgsApplication
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QIcon
from qgis.PyQt.QtWidgets import QAction
from qgis.utils import iface

from .i18n import tr
from .processing.provider import ICON, Provider

if TYPE_CHECKING:
    from .gui.dock import Dock


class ImafPlugin:
    def __init__(self) -> None:
        self.provider: Provider | None = None
        self.action: QAction | None = None
        self.dock: Dock | None = None

    def initProcessing(self) -> None:
        if self.provider is None:
            self.provider = Provider()
            QgsApplication.processingRegistry().addProvider(self.provider)

    def initGui(self) -> None:
        self.initProcessing()
        self.action = QAction(QIcon(str(ICON)), tr("Detect changes"), iface.mainWindow())
        self.action.setObjectName("imafDetectChanges")
        self.action.triggered.connect(lambda: self.open_dock())
        iface.addToolBarIcon(self.action)
        iface.rasterMenu().addAction(self.action)

    def open_dock(self) -> Dock:
        if self.dock is None:
            from .gui.dock import Dock

            self.dock = Dock(iface.mainWindow())
            iface.addDockWidget(Qt.DockWidgetArea.RightDockWidgetArea, self.dock)
        self.dock.setUserVisible(True)
        return self.dock

    def unload(self) -> None:
        if self.dock is not None:
            self.dock.shutdown()
            iface.removeDockWidget(self.dock)
            self.dock.deleteLater()
        if self.action is not None:
            iface.removeToolBarIcon(self.action)
            iface.rasterMenu().removeAction(self.action)
            self.action.deleteLater()
        if installer := sys.modules.get(f"{__package__}.runtime.manager"):
            installer.shutdown()
        if tasks := sys.modules.get(f"{__package__}.tasks"):
            tasks.abandon_all()
        if worker := sys.modules.get(f"{__package__}.worker"):
            worker.shutdown()
        if self.provider is not None:
            QgsApplication.processingRegistry().removeProvider(self.provider)
        self.provider = self.action = self.dock = None
