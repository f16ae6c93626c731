"""One background task at a time, with its progress and a Cancel button."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from qgis.core import Qgis
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QGridLayout, QProgressBar, QWidget

from ...imaf_core.events import Event, Note, Progress
from ..i18n import render, tr
from ..problems import log
from ..tasks import Task, Work
from . import messages
from .widgets import button, duration_text, text_label


class TaskBar(QWidget):
    """Hidden while idle. Warnings and errors go to the message bar, notes to the log."""

    busyChanged = pyqtSignal(bool)
    reported = pyqtSignal(object)  # each `Event`

    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self._task: Task | None = None
        self.label = text_label()
        self.progress = QProgressBar()
        self.cancel_button = button(tr("Cancel"), self.cancel)
        layout = QGridLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.label, 0, 0, 1, 2)
        layout.addWidget(self.progress, 1, 0)
        layout.addWidget(self.cancel_button, 1, 1)
        self.hide()

    @property
    def busy(self) -> bool:
        return self._task is not None

    def start(self, title: str, work: Work, on_success: Callable[[Any], None]) -> None:
        """Runs `work(feedback)` in the background, then `on_success(its result)` in the main thread."""
        if self.busy:
            return
        self._task = Task(title, work)
        self._task.reported.connect(self._show)
        self._task.ended.connect(self._end)
        self._task.succeeded.connect(messages.guarded(on_success))
        self._task.failed.connect(lambda error: messages.show_error(error))
        self.label.setText(title)
        self.progress.setRange(0, 0)
        self.cancel_button.setEnabled(True)
        self.show()
        self.busyChanged.emit(True)
        self._task.start()

    def cancel(self) -> None:
        if self._task:
            self.cancel_button.setEnabled(False)
            self._task.cancel()

    def abandon(self) -> None:
        """Cancels, and drops the outcome: for a closed project or an unloaded plugin."""
        if self._task:
            self._task.abandon()
            self._end()

    def _end(self) -> None:
        self._task = None
        self.hide()
        self.busyChanged.emit(False)

    def _show(self, event: Event) -> None:
        if isinstance(event, Progress):
            text = render(event.message)
            if event.seconds_left is not None and event.seconds_left > 2:
                text = tr("{stage}: {time} left", stage=text, time=duration_text(event.seconds_left))
            self.label.setText(text)
            self.progress.setRange(0, 100)
            self.progress.setValue(round(100 * event.fraction))
        elif isinstance(event, Note) and event.warning:
            messages.show(render(event.message), Qgis.MessageLevel.Warning)
        elif isinstance(event, Note):
            log(render(event.message))
        self.reported.emit(event)
