"""Draws a polygon on the map, with no layer in edit mode."""

from __future__ import annotations

from qgis.core import QgsGeometry, QgsPointXY
from qgis.gui import QgsMapCanvas, QgsMapMouseEvent, QgsMapTool, QgsRubberBand
from qgis.PyQt import sip
from qgis.PyQt.QtCore import Qt, pyqtSignal
from qgis.PyQt.QtGui import QKeyEvent

from .side_by_side import outline_on


class DrawTool(QgsMapTool):
    """Left clicks add corners. A right click or Enter finishes, Backspace takes one back, Escape gives up."""

    drawn = pyqtSignal(QgsGeometry)  # in the map's CRS

    def __init__(self, canvas: QgsMapCanvas) -> None:
        super().__init__(canvas)
        self.setCursor(Qt.CursorShape.CrossCursor)
        self._corners: list[QgsPointXY] = []
        self._band: QgsRubberBand | None = None
        self._previous: QgsMapTool | None = None

    def start(self) -> None:
        if not self.isActive():
            self._previous = self.canvas().mapTool()
            self.canvas().setMapTool(self)
        self.canvas().setFocus()

    def stop(self) -> None:
        if self.isActive():
            self.canvas().unsetMapTool(self)
            if self._previous is not None and not sip.isdeleted(self._previous):
                self.canvas().setMapTool(self._previous)

    def deactivate(self) -> None:
        self._corners = []
        if self._band is not None:
            self.canvas().scene().removeItem(self._band)
            self._band = None
        super().deactivate()

    def canvasMoveEvent(self, event: QgsMapMouseEvent) -> None:
        self._show([*self._corners, event.mapPoint()])

    def canvasReleaseEvent(self, event: QgsMapMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self._corners.append(event.mapPoint())
            self._show(self._corners)
        elif event.button() == Qt.MouseButton.RightButton:
            self._finish()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Backspace, Qt.Key.Key_Delete):
            del self._corners[-1:]
            self._show(self._corners)
            event.ignore()  # which is how a map tool keeps QGIS from deleting the selected features
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._finish()
        elif event.key() == Qt.Key.Key_Escape:
            self.stop()

    def _show(self, corners: list[QgsPointXY]) -> None:
        if self._band is None:
            self._band = outline_on(self.canvas())
        self._band.setToGeometry(QgsGeometry.fromPolygonXY([corners]) if corners else QgsGeometry())

    def _finish(self) -> None:
        corners = self._corners
        self.stop()
        if len(corners) >= 3:
            self.drawn.emit(QgsGeometry.fromPolygonXY([corners]))
