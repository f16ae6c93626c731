"""The two dates under the results, by swipe or flicker. The project's layers are not touched."""

from __future__ import annotations

from qgis.core import QgsMapRendererParallelJob, QgsMapSettings
from qgis.PyQt.QtCore import QRectF, Qt, QTimer
from qgis.PyQt.QtGui import QColor, QPen, QPixmap
from qgis.PyQt.QtWidgets import (
    QComboBox,
    QGraphicsItem,
    QGraphicsLineItem,
    QGraphicsPixmapItem,
    QGraphicsRectItem,
    QGroupBox,
    QSlider,
)
from qgis.utils import iface

from ..i18n import tr
from ..layers.results import overlays
from ..layers.styles import HIGHLIGHT_COLOUR
from .session import Session
from .widgets import column, shrinkable, text_label

OFF, SWIPE, FLICKER = "off", "swipe", "flicker"
_FLICKER_MILLISECONDS = 700
_ABOVE_THE_MAP = -5  # and below rubber bands


class _Overlay:
    """Two pictures of the map view. The earlier date's shows through a window on the left."""

    def __init__(self) -> None:
        self.after = QGraphicsPixmapItem()
        self.after.setZValue(_ABOVE_THE_MAP)
        self.window = QGraphicsRectItem(self.after)
        self.window.setFlag(QGraphicsItem.GraphicsItemFlag.ItemClipsChildrenToShape)
        self.window.setPen(QPen(Qt.PenStyle.NoPen))
        self.before = QGraphicsPixmapItem(self.window)
        self.divider = QGraphicsLineItem(self.after)
        self.divider.setPen(QPen(QColor(HIGHLIGHT_COLOUR), 2))
        iface.mapCanvas().scene().addItem(self.after)

    def reveal(self, share: float) -> None:
        canvas = iface.mapCanvas()
        self.window.setVisible(share > 0)
        self.window.setRect(QRectF(0, 0, canvas.width() * share, canvas.height()))
        self.divider.setVisible(0 < share < 1)
        self.divider.setLine(canvas.width() * share, 0, canvas.width() * share, canvas.height())

    def remove(self) -> None:
        iface.mapCanvas().scene().removeItem(self.after)


class Compare(QGroupBox):
    def __init__(self, session: Session) -> None:
        super().__init__(tr("Compare the dates"))
        self._session = session
        self._overlay: _Overlay | None = None
        self._jobs: list[QgsMapRendererParallelJob] = []
        self._showing_before = False
        self.mode = shrinkable(QComboBox())
        for text, mode in ((tr("Off"), OFF), (tr("Swipe"), SWIPE), (tr("Flicker"), FLICKER)):
            self.mode.addItem(text, mode)
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.slider.setRange(0, 1000)
        self.slider.setValue(500)
        self.caption = text_label()
        column(self, self.mode, self.slider, self.caption)
        self._timer = QTimer(self)
        self._timer.timeout.connect(self._flick)
        self.slider.valueChanged.connect(self._reveal)
        self.mode.currentIndexChanged.connect(self._switch)
        session.changed.connect(self._switch)
        self._switch()

    @property
    def drawn(self) -> bool:
        return self._overlay is not None and self._overlay.after.isVisible()

    def set_mode(self, mode: str) -> None:
        self.mode.setCurrentIndex(self.mode.findData(mode))

    def _switch(self) -> None:
        canvas, result = iface.mapCanvas(), self._session.result
        if self._overlay:
            self._hide()
            canvas.extentsChanged.disconnect(self._hide)
            canvas.mapCanvasRefreshed.disconnect(self._render)
            self._overlay.remove()
            self._overlay = None
        usable = result is not None and result.has_imagery and not self._session.replacing
        mode = self.mode.currentData() if usable else OFF
        self.setEnabled(usable)
        self.slider.setVisible(mode == SWIPE)
        self.caption.setVisible(mode != OFF)
        self._timer.stop()
        if mode == FLICKER:
            self._timer.start(_FLICKER_MILLISECONDS)
        if mode != OFF:
            self._overlay = _Overlay()
            canvas.extentsChanged.connect(self._hide)
            canvas.mapCanvasRefreshed.connect(self._render)
            self._hide()
            self._render()

    def _hide(self) -> None:
        self._stop_rendering()
        if self._overlay:
            self._overlay.after.hide()

    def _stop_rendering(self) -> None:
        jobs, self._jobs = self._jobs, []
        for job in jobs:
            if job.isActive():
                job.cancelWithoutBlocking()
            else:
                job.deleteLater()

    def _render(self) -> None:
        self._stop_rendering()
        canvas, result = iface.mapCanvas(), self._session.result
        if result is None:
            return
        above = overlays(canvas.layers())
        for date in (result.before, result.after):
            settings = QgsMapSettings(canvas.mapSettings())
            settings.setLayers([*above, date.shown()])
            job = QgsMapRendererParallelJob(settings)
            job.setParent(self)  # collected in mid-render, it would block until its threads end
            job.finished.connect(self._show_pictures)
            self._jobs.append(job)
        for job in self._jobs:
            job.start()

    def _show_pictures(self) -> None:
        finished = [job for job in self.findChildren(QgsMapRendererParallelJob) if not job.isActive()]
        if self._overlay and self._jobs and not any(job.isActive() for job in self._jobs):
            before, after = (QPixmap.fromImage(job.renderedImage()) for job in self._jobs)
            self._jobs = []
            self._overlay.before.setPixmap(before)
            self._overlay.after.setPixmap(after)
            self._overlay.after.show()
            self._reveal()
        for job in finished:
            if job not in self._jobs:
                job.deleteLater()

    def _flick(self) -> None:
        self._showing_before = not self._showing_before
        self._reveal()

    def _reveal(self) -> None:
        if self._overlay and self.mode.currentData() == SWIPE:
            self._overlay.reveal(self.slider.value() / self.slider.maximum())
            self.caption.setText(tr("Before is on the left, after on the right."))
        elif self._overlay:
            self._overlay.reveal(1 if self._showing_before else 0)
            self.caption.setText(tr("Before") if self._showing_before else tr("After"))
