"""A result as a styled group of layers, and the preview layer."""

from __future__ import annotations

import shutil
from functools import partial
from pathlib import Path

from qgis.core import QgsLayerTreeGroup, QgsMapLayer, QgsProject, QgsRasterLayer, QgsVectorLayer
from qgis.PyQt.QtCore import QTimer
from qgis.PyQt.QtXml import QDomDocument

from ...imaf_core import review_format
from ...imaf_core.jobs.detection import CHANGE, POLYGON_LAYER, POLYGONS, PROBABILITY
from ..i18n import tr
from . import styles
from .locks import layers_on

_ROLE = "imaf/role"  # a custom property, so it is saved with the project: the file's name, or "preview"
_PREVIEW = "preview"
_SECOND_REPAINT_MILLISECONDS = 400


def is_ours(layer: QgsMapLayer) -> bool:
    return bool(layer.customProperty(_ROLE))


def overlays(layers: list[QgsMapLayer]) -> list[QgsMapLayer]:
    """Those to draw over a date. Where the polygons show, the filled raster would only hide the imagery."""
    outlined = any(layer.customProperty(_ROLE) == POLYGONS for layer in layers)
    kept = [layer for layer in layers if is_ours(layer) or not isinstance(layer, QgsRasterLayer)]
    return [layer for layer in kept if not (outlined and layer.customProperty(_ROLE) == CHANGE)]


def _repaint(layer: QgsMapLayer) -> None:
    """Twice, because a render that is under way puts its old picture of the layer back in the map's cache."""
    layer.triggerRepaint()
    QTimer.singleShot(_SECOND_REPAINT_MILLISECONDS, partial(_repaint_if_there, layer.id()))


def _repaint_if_there(layer_id: str) -> None:
    if (layer := QgsProject.instance().mapLayer(layer_id)) is not None:
        layer.triggerRepaint()


def _open(path: Path, name: str, role: str, table: str = "") -> QgsMapLayer:
    kind = QgsVectorLayer if table else QgsRasterLayer
    options = kind.LayerOptions(False)
    options.skipCrsValidation = True  # a result without georeferencing must not open the CRS dialog
    source = f"{path}|layername={table}" if table else str(path)
    layer = kind(source, name, "ogr" if table else "gdal", options)
    layer.setCustomProperty(_ROLE, role)
    return layer


class ResultLayers:
    """Looks its layers up each time, because the user may remove any of them."""

    def __init__(self, folder: Path, title: str, threshold: float) -> None:
        self._folder, self._title, self._threshold = folder, title, threshold

    def find(self, file: str) -> QgsMapLayer | None:
        return next(filter(is_ours, layers_on([self._folder / file])), None)

    def show(self) -> None:
        """Adds those that are missing. Those that are there keep the user's styling."""
        for file in (PROBABILITY, CHANGE, POLYGONS):
            self._provide(file)
        if (self._folder / review_format.FILE).exists():
            self.show_decisions()
        self.show_threshold(None)

    def show_threshold(self, threshold: float | None) -> None:
        """A threshold that is being tried, in place of the saved result; None goes back to that."""
        probability = self.find(PROBABILITY) if threshold is None else self._provide(PROBABILITY)
        if probability is not None and probability.isValid():
            styles.style_probability(probability, threshold or self._threshold)
            _repaint(probability)
        for file in (PROBABILITY, CHANGE, POLYGONS):
            layer = self.find(file)
            node = layer and QgsProject.instance().layerTreeRoot().findLayer(layer)
            if node is not None:
                node.setItemVisibilityChecked((file == PROBABILITY) == (threshold is not None))

    def show_decisions(self) -> QgsVectorLayer:
        return self._provide(review_format.FILE)

    def refresh_decisions(self) -> None:
        for layer in layers_on([self._folder / review_format.FILE]):
            layer.reload()
            _repaint(layer)

    def _provide(self, file: str) -> QgsMapLayer:
        layer = self.find(file)
        if layer is not None:
            return layer
        name, table = {
            PROBABILITY: (tr("Probability"), ""),
            CHANGE: (tr("Change"), ""),
            POLYGONS: (tr("Change polygons"), POLYGON_LAYER),
            review_format.FILE: (tr("Review decisions"), review_format.LAYER),
        }[file]
        layer = _open(self._folder / file, name, file, table)
        if file == review_format.FILE:
            styles.style_decisions(layer)
        else:
            styles.style_result(layer, file, self._threshold)
        if file == POLYGONS:
            layer.setReadOnly(True)  # the next run would replace any edit
        group = self._group()
        if QgsProject.instance().addMapLayer(layer, False):
            group.insertLayer(0, layer).setExpanded(file == review_format.FILE)
        return layer

    def _group(self) -> QgsLayerTreeGroup:
        root = QgsProject.instance().layerTreeRoot()
        for layer in filter(None, map(self.find, (PROBABILITY, CHANGE, POLYGONS))):
            node = root.findLayer(layer)
            if node is not None:
                return node.parent()
        return root.insertGroup(0, self._title)


def show_preview(folder: Path, threshold: float) -> None:
    remove_preview()
    layer = _open(folder / CHANGE, tr("Preview"), _PREVIEW)
    styles.style_result(layer, CHANGE, threshold)
    QgsProject.instance().addMapLayer(layer, False)
    QgsProject.instance().layerTreeRoot().insertLayer(0, layer).setExpanded(False)
    layer.setProperty("imaf_folder", str(folder))  # not saved: a project file must never name what is removed


def end_preview(project: QDomDocument) -> None:
    """For a project that is being saved, which would otherwise open with a missing layer."""
    ids = {
        key
        for key, layer in QgsProject.instance().mapLayers().items()
        if layer.customProperty(_ROLE) == _PREVIEW
    }
    nodes = project.elementsByTagName("layer-tree-layer")
    for node in [nodes.at(place).toElement() for place in range(nodes.count())]:
        if node.attribute("id") in ids:
            node.parentNode().removeChild(node)
    remove_preview()  # QGIS writes the layer tree before this signal, and the layers after it


def remove_preview() -> None:
    for layer in QgsProject.instance().mapLayers().values():
        if layer.customProperty(_ROLE) == _PREVIEW:
            folder = layer.property("imaf_folder")
            QgsProject.instance().removeMapLayer(layer)
            if folder:
                shutil.rmtree(folder, ignore_errors=True)
