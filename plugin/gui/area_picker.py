"""The area of interest: everywhere, an extent, or polygons."""

from __future__ import annotations

from typing import Any

from qgis.core import Qgis, QgsCoordinateReferenceSystem, QgsRectangle, QgsReferencedRectangle
from qgis.gui import QgsExtentWidget
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QCheckBox, QComboBox, QSizePolicy, QWidget
from qgis.utils import iface

from ...imaf_core.errors import InputError
from ..i18n import tr
from ..layers.rasters import wkt
from ..layers.vectors import VectorInput
from .date_picker import LayerBox
from .widgets import column, shrinkable

EVERYWHERE, EXTENT, POLYGONS = "everywhere", "extent", "polygons"


def current_view() -> QgsReferencedRectangle:
    canvas = iface.mapCanvas()
    return QgsReferencedRectangle(canvas.extent(), canvas.mapSettings().destinationCrs())


class AreaPicker(QWidget):
    changed = pyqtSignal()

    def __init__(self) -> None:
        super().__init__()
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self.kind = shrinkable(QComboBox())
        self.kind.addItem(tr("All that both dates show"), EVERYWHERE)
        self.kind.addItem(tr("An extent"), EXTENT)
        self.kind.addItem(tr("Polygons"), POLYGONS)
        self.extent_box = QgsExtentWidget()
        self.extent_box.setMapCanvas(iface.mapCanvas())
        self.layer = LayerBox(Qgis.LayerFilter.PolygonLayer, tr("Choose a layer…"))
        self.selected_only = QCheckBox(tr("Selected features only"))
        column(self, self.kind, self.extent_box, self.layer, self.selected_only, margins=False)
        self.kind.currentIndexChanged.connect(self._show_kind)
        for signal in (
            self.extent_box.extentChanged,
            self.layer.currentIndexChanged,
            self.selected_only.toggled,
        ):
            signal.connect(self.changed)
        iface.mapCanvas().selectionChanged.connect(self._follow_selection)
        self._show_kind()

    def set_extent(self, extent: QgsReferencedRectangle) -> None:
        self.extent_box.setOutputCrs(extent.crs())
        self.extent_box.setOutputExtentFromUser(extent, extent.crs())

    def set_kind(self, kind: str) -> None:
        self.kind.setCurrentIndex(self.kind.findData(kind))

    def extent(self) -> QgsReferencedRectangle | None:
        if self.kind.currentData() != EXTENT:
            return None
        if not self.extent_box.isValid() or self.extent_box.outputExtent().isEmpty():
            raise InputError("The extent is empty. Take it from the map or a layer, or draw it.")
        return QgsReferencedRectangle(self.extent_box.outputExtent(), self.extent_box.outputCrs())

    def polygons(self) -> VectorInput | None:
        if self.kind.currentData() != POLYGONS:
            return None
        if self.layer.currentLayer() is None:
            raise InputError("The area of interest cannot be opened. Choose a polygon layer.")
        return VectorInput.of_layer(self.layer.currentLayer(), self.selected_only.isChecked())

    def state(self) -> dict[str, Any]:
        state = {
            "kind": self.kind.currentData(),
            "layer": self.layer.state(),
            "selected": self.selected_only.isChecked(),
        }
        if state["kind"] == EXTENT and self.extent_box.isValid():
            box = self.extent_box.outputExtent()
            state["extent"] = [box.xMinimum(), box.yMinimum(), box.xMaximum(), box.yMaximum()]
            state["crs"] = wkt(self.extent_box.outputCrs())
        return state

    def restore(self, state: dict[str, Any]) -> None:
        self.set_kind(state.get("kind", EVERYWHERE))
        self.layer.restore(state.get("layer"))
        self.selected_only.setChecked(state.get("selected", False))
        if "extent" in state:
            crs = QgsCoordinateReferenceSystem.fromWkt(state["crs"])
            self.set_extent(QgsReferencedRectangle(QgsRectangle(*state["extent"]), crs))

    def _follow_selection(self) -> None:
        if self.kind.currentData() == POLYGONS and self.selected_only.isChecked():
            self.changed.emit()

    def _show_kind(self) -> None:
        kind = self.kind.currentData()
        if kind == EXTENT:
            self.set_extent(current_view())
        self.extent_box.setVisible(kind == EXTENT)
        self.layer.setVisible(kind == POLYGONS)
        self.selected_only.setVisible(kind == POLYGONS)
        self.changed.emit()
