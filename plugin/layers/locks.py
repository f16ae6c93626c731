"""Lets go of open files while they are replaced, as Windows requires, and reloads them after."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable, Iterator
from concurrent import futures
from contextlib import contextmanager
from pathlib import Path

from qgis.core import QgsDataProvider, QgsMapLayer, QgsProject, QgsProviderRegistry, QgsVectorLayer
from qgis.gui import QgsMapCanvas
from qgis.PyQt.QtWidgets import QApplication
from qgis.PyQt.QtXml import QDomDocument, QDomElement

from ...imaf_core.errors import InputError
from ..tasks import in_main_thread

# A script may be blocking the main thread to wait for this very job.
_PATIENCE_SECONDS = 5
_RENDER_STOP_SECONDS = 0.2


def canonical(path: str | Path) -> str:
    return os.path.normcase(os.path.realpath(path))


def layers_on(paths: Iterable[str | Path]) -> list[QgsMapLayer]:
    """The project's layers that read any of these files."""
    wanted = {Path(path).name.lower(): canonical(path) for path in paths}
    found = []
    for layer in QgsProject.instance().mapLayers().values():
        if layer.providerType() in ("gdal", "ogr"):
            file = QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source()).get("path")
            if file and Path(file).name.lower() in wanted and canonical(file) in wanted.values():
                found.append(layer)
    return found


class _Detached:
    """Layers without their files. They keep place, style and id, and a saved project keeps their source."""

    def __init__(self, paths: list[Path]) -> None:
        layers = layers_on(paths)
        for layer in layers:
            if isinstance(layer, QgsVectorLayer) and layer.isEditable():
                raise InputError(
                    "{layer} is being edited. Stop editing it, and try again.", layer=layer.name()
                )
        self._sources = {layer.id(): layer.source() for layer in layers}
        self._crs = {
            layer.id(): (layer.crs(), layer.dataProvider() and layer.dataProvider().crs()) for layer in layers
        }
        self.was_rendering = False
        if not layers:
            return
        for widget in QApplication.allWidgets():
            if isinstance(widget, QgsMapCanvas) and widget.isDrawing():
                self.was_rendering = True
                widget.stopRendering()  # a render holds the files too
        for layer in layers:
            _point(layer, "")
        QgsProject.instance().writeMapLayer.connect(self._keep_source)

    def _keep_source(self, layer: QgsMapLayer, element: QDomElement, document: QDomDocument) -> None:
        if layer.id() in self._sources:
            source = document.createElement("datasource")
            source.appendChild(document.createTextNode(self._sources[layer.id()]))
            element.replaceChild(source, element.firstChildElement("datasource"))

    def restore(self) -> None:
        if self._sources:
            QgsProject.instance().writeMapLayer.disconnect(self._keep_source)
        for layer_id, source in self._sources.items():
            layer = QgsProject.instance().mapLayer(layer_id)
            if layer:
                _point(layer, source)
                chosen, own = self._crs[layer_id]
                if own is not None and chosen != own:
                    layer.setCrs(chosen)
                layer.triggerRepaint()


def _point(layer: QgsMapLayer, source: str) -> None:
    layer.setDataSource(source, layer.name(), layer.providerType(), QgsDataProvider.ProviderOptions())


@contextmanager
def released(paths: Iterable[Path]) -> Iterator[None]:
    """May be used in any thread."""
    existing = [path for path in paths if path.exists()]
    detached = None
    if existing:
        request = in_main_thread(lambda: _Detached(existing))
        futures.wait([request], _PATIENCE_SECONDS)
        detached = None if request.cancel() else request.result()
        if detached and detached.was_rendering:
            time.sleep(_RENDER_STOP_SECONDS)
    try:
        yield
    finally:
        if detached:
            in_main_thread(detached.restore)
