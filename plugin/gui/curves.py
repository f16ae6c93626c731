"""Training curves, drawn as their points arrive."""

from __future__ import annotations

from qgis.PyQt.QtCore import QPointF, QRectF, Qt
from qgis.PyQt.QtGui import QColor, QPainter, QPaintEvent, QPalette, QPen, QPolygonF
from qgis.PyQt.QtWidgets import QWidget

from ..i18n import tr
from .widgets import number_text

# Told apart without red and green, and visible on light and dark themes.
_BLUE, _ORANGE, _TEAL = (QColor(code) for code in ("#3b8fd9", "#e08a1e", "#1fa88a"))
_LEFT, _RIGHT = Qt.AlignmentFlag.AlignLeft, Qt.AlignmentFlag.AlignRight


class Curves(QWidget):
    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.points: list[dict[str, float]] = []
        self.setMinimumHeight(150)
        self.setAccessibleName(tr("Training curves"))

    def clear(self) -> None:
        self.points = []
        self.update()

    def add(self, point: dict[str, float]) -> None:
        self.points.append(point)
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        losses = {"loss": (tr("Training loss"), _BLUE), "validation_loss": (tr("Validation loss"), _ORANGE)}
        highest = max((point.get(key, 0) for point in self.points for key in losses), default=0) or 1
        painter, half = QPainter(self), self.width() / 2
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        self._draw(painter, QRectF(0, 0, half - 8, self.height()), losses, highest)
        scores = {"validation_f1": (tr("Validation F1"), _TEAL)}
        self._draw(painter, QRectF(half + 8, 0, half - 9, self.height()), scores, 1)
        painter.end()

    def _draw(
        self, painter: QPainter, area: QRectF, curves: dict[str, tuple[str, QColor]], top: float
    ) -> None:
        metrics = painter.fontMetrics()
        line, gutter = metrics.height() + 4, metrics.horizontalAdvance("00.00") + 4
        plot = area.adjusted(gutter, line, 0, -line)
        steps = max((point["step"] for point in self.points), default=0)
        painter.fillRect(plot, self.palette().color(QPalette.ColorRole.Base))
        painter.setPen(self.palette().color(QPalette.ColorRole.Mid))
        painter.drawRect(plot)
        painter.setPen(self.palette().color(QPalette.ColorRole.WindowText))
        for share in (0, 0.5, 1):
            tick = QRectF(area.left(), plot.bottom() - share * plot.height() - line / 2, gutter - 4, line)
            painter.drawText(tick, _RIGHT | Qt.AlignmentFlag.AlignVCenter, number_text(share * top, 2))
        below = QRectF(plot.left(), plot.bottom() + 2, plot.width(), line)
        painter.drawText(below, _RIGHT, tr("Step {count}", count=number_text(steps)))
        for (key, (name, colour)), side in zip(curves.items(), (_LEFT, _RIGHT)):  # noqa: B905 (Python 3.9)
            painter.setPen(QPen(colour, 2))
            painter.drawText(QRectF(plot.left(), area.top(), plot.width(), line), side, name)
            places = [
                plot.bottomLeft()
                + QPointF(plot.width() * p["step"] / (steps or 1), -plot.height() * p[key] / top)
                for p in self.points
                if key in p
            ]
            painter.drawPolyline(QPolygonF(places))
            for place in places if key.startswith("validation") else ():
                painter.drawEllipse(place, 1.5, 1.5)
