"""Choosing a layer, and choosing a date, which may also be a file or a folder."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import Qgis, QgsMapLayer, QgsProject, QgsRasterLayer
from qgis.gui import QgsMapLayerComboBox
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QFileDialog, QHBoxLayout, QMenu, QToolButton, QWidget

from ..i18n import tr
from . import project_settings
from .widgets import shrinkable


class LayerBox(QgsMapLayerComboBox):
    """Empty at first, and again once its layer is removed, where QGIS's own would take a neighbour."""

    def __init__(self, filters: Qgis.LayerFilter, empty: str = "") -> None:
        super().__init__()
        shrinkable(self)
        self.setAllowEmptyLayer(True, empty)
        self.setFilters(Qgis.LayerFilters(filters))
        self.setCurrentIndex(0)
        self.model().rowsAboutToBeRemoved.connect(self._let_go)

    def _let_go(self, parent: object, first: int, last: int) -> None:
        if first <= self.currentIndex() <= last:
            self.setCurrentIndex(0)

    def state(self) -> str:
        return project_settings.stored_layer(self.currentLayer())

    def restore(self, state: str | None) -> None:
        self.setLayer(project_settings.restored_layer(state))


class DatePicker(QWidget):
    changed = pyqtSignal()

    def __init__(self) -> None:
        super().__init__()
        self._path = ""
        self.box = LayerBox(Qgis.LayerFilter.RasterLayer, tr("Choose a layer…"))
        self.box.currentIndexChanged.connect(self.changed)
        self.box.layerChanged.connect(self._follow_crs)
        browse = QToolButton()
        browse.setText("…")
        browse.setToolTip(tr("Use a file or a folder"))
        browse.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        menu = QMenu(browse)
        menu.addAction(tr("Folder of band files or map sheets…"), self._browse_folder)
        menu.addAction(tr("Raster file or zipped product…"), self._browse_file)
        browse.setMenu(menu)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.box)
        layout.addWidget(browse)

    def value(self) -> QgsRasterLayer | str | None:
        layer = self.box.currentLayer()
        if layer is not None:
            return layer
        return self._path if self._path and self.box.currentIndex() > 0 else None

    def set_value(self, value: QgsMapLayer | str | None) -> None:
        if isinstance(value, str):
            self.box.setCurrentIndex(0)
            self._path = value
            self.box.setAdditionalItems([f"{Path(value).name} ({Path(value).parent})"])
            self.box.setCurrentIndex(self.box.count() - 1)
        else:
            self.box.setLayer(value)

    def state(self) -> dict[str, Any]:
        value = self.value()
        return (
            {"path": project_settings.stored_path(value)}
            if isinstance(value, str)
            else {"layer": self.box.state()}
        )

    def restore(self, state: dict[str, Any]) -> None:
        self.box.setAdditionalItems([])
        path = project_settings.restored_path(state.get("path"))
        self.set_value(path or project_settings.restored_layer(state.get("layer")))

    def _browse_folder(self) -> None:
        if path := QFileDialog.getExistingDirectory(self, tr("Use a file or a folder"), self._path):
            self.set_value(path)

    def _browse_file(self) -> None:
        if path := QFileDialog.getOpenFileName(self, tr("Use a file or a folder"), self._path)[0]:
            # As a layer, it is exported if only QGIS reads its format.
            layer = None if path.lower().endswith(".zip") else QgsRasterLayer(path, Path(path).stem)
            self.set_value(QgsProject.instance().addMapLayer(layer) if layer and layer.isValid() else path)

    def _follow_crs(self, layer: QgsMapLayer | None) -> None:
        if layer is not None:
            layer.crsChanged.connect(self.changed)
