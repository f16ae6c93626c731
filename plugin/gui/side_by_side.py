"""One polygon on both dates, side by side, and marked on the main map."""

from __future__ import annotations

from qgis.core import Qgis, QgsCoordinateReferenceSystem, QgsGeometry, QgsRectangle
from qgis.gui import QgsMapCanvas, QgsRubberBand
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QColor
from qgis.PyQt.QtWidgets import QGridLayout, QLabel, QSizePolicy, QWidget
from qgis.utils import iface

from ..i18n import tr
from ..layers.styles import HIGHLIGHT_COLOUR
from ..result import Result
from ..review.shapes import is_intricate
from ..review.store import moved

_CONTEXT = 1.8  # the view's side, in sides of the polygon
_LEAST_PIXELS = 64


def outline_on(canvas: QgsMapCanvas) -> QgsRubberBand:
    band = QgsRubberBand(canvas, Qgis.GeometryType.Polygon)
    band.setStrokeColor(QColor(HIGHLIGHT_COLOUR))
    band.setFillColor(QColor(0, 0, 0, 0))
    band.setWidth(2)
    return band


class SideBySide(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.canvases = [QgsMapCanvas(), QgsMapCanvas()]
        self._outlines = [outline_on(canvas) for canvas in self.canvases]
        self._marker: QgsRubberBand | None = None
        layout = QGridLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(3)
        for place, (canvas, title) in enumerate(zip(self.canvases, (tr("Before"), tr("After")))):  # noqa: B905
            canvas.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            canvas.setCanvasColor(QColor("#808080"))
            canvas.setMinimumSize(60, 130)
            canvas.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
            canvas.setParallelRenderingEnabled(True)
            canvas.extentsChanged.connect(self._keep_together)
            layout.addWidget(QLabel(title), 0, place, Qt.AlignmentFlag.AlignHCenter)
            layout.addWidget(canvas, 1, place)
            layout.setColumnStretch(place, 1)
        layout.setRowStretch(1, 1)
        self._moving = False
        self._last_box = QgsRectangle()

    def show_polygon(self, result: Result, geometry: QgsGeometry, crs: QgsCoordinateReferenceSystem) -> None:
        box = geometry.boundingBox()
        side = max(_CONTEXT * box.width(), _CONTEXT * box.height(), _LEAST_PIXELS * result.pixel)
        if is_intricate(geometry):  # a rubber band takes seconds over thousands of holes
            geometry = geometry.removeInteriorRings().snappedToGrid(side / 200, side / 200)
        self._moving = True
        for canvas, outline, date in zip(self.canvases, self._outlines, (result.before, result.after)):  # noqa: B905
            canvas.setDestinationCrs(crs)
            canvas.setLayers([date.shown()] if date.layer else [])
            canvas.setExtent(QgsRectangle.fromCenterAndSize(box.center(), side, side))
            outline.setToGeometry(geometry)
            canvas.refresh()
        self._moving = False
        main = iface.mapCanvas()
        placed = moved(geometry, crs, main.mapSettings().destinationCrs())
        if self._marker is None:
            self._marker = outline_on(main)
        self._marker.setToGeometry(placed)
        is_new, self._last_box = box != self._last_box, box  # the map stays where the user is drawing
        if is_new and not placed.isEmpty() and not main.extent().contains(placed.boundingBox()):
            main.setCenter(placed.boundingBox().center())
            main.refresh()

    def clear(self) -> None:
        for canvas, outline in zip(self.canvases, self._outlines):  # noqa: B905
            canvas.setLayers([])
            outline.reset(Qgis.GeometryType.Polygon)
        if self._marker is not None:
            iface.mapCanvas().scene().removeItem(self._marker)
            self._marker = None

    def _keep_together(self) -> None:
        """The wheel zooms both."""
        leader, follower = sorted(self.canvases, key=lambda canvas: not canvas.underMouse())
        if leader.underMouse() and not self._moving:
            self._moving = True
            follower.setExtent(leader.extent())
            follower.refresh()
            self._moving = False
