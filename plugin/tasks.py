"""Work in the background, and the way back to the main thread."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any

from qgis.core import QgsApplication, QgsTask
from qgis.PyQt.QtCore import QObject, Qt, pyqtSignal, pyqtSlot

from ..imaf_core.errors import Cancelled
from ..imaf_core.events import Event, Feedback, Progress

Work = Callable[[Feedback], Any]

_running: set[Task] = set()  # Python would otherwise collect a task in mid-run


class Task(QgsTask):
    """Calls `work(feedback)` in a background thread. The signals arrive in the main thread."""

    reported = pyqtSignal(object)  # an `Event`
    ended = pyqtSignal()  # first, whatever the outcome
    succeeded = pyqtSignal(object)  # what `work` returned
    failed = pyqtSignal(object)  # the exception; not emitted for a cancel

    def __init__(self, description: str, work: Work, hidden: bool = False) -> None:
        flags = QgsTask.Flag.CanCancel | QgsTask.Flag.Silent
        if hidden:
            flags |= QgsTask.Flag.Hidden | QgsTask.Flag.CancelWithoutPrompt
        super().__init__(description, flags)
        self.feedback = Feedback(self._report)
        self._work: Work | None = work
        self._result: Any = None
        self._error: Exception | None = Cancelled()  # a queued task may be cancelled before it runs
        self._abandoned = False
        self._idle = threading.Event()
        self._idle.set()

    def start(self) -> None:
        _running.add(self)
        QgsApplication.taskManager().addTask(self)

    def cancel(self) -> None:
        self.feedback.cancel()
        super().cancel()

    def abandon(self) -> None:
        """Cancels, and emits nothing more: for when the receiver is going away."""
        self._abandoned = True
        if self in _running:
            self.cancel()

    def run(self) -> bool:
        self._idle.clear()
        try:
            self.feedback.check_cancelled()
            self._result, self._error = self._work(self.feedback) if self._work else None, None
        except Exception as error:
            self._error = error
        finally:
            self._idle.set()
        return self._error is None

    def finished(self, result: bool) -> None:
        _running.discard(self)
        outcome, error = self._result, self._error
        self._work = self._result = self._error = None  # they may hold providers, and so open files
        if self._abandoned:
            return
        self.ended.emit()
        if error is None:
            self.succeeded.emit(outcome)
        elif not isinstance(error, Cancelled):
            self.failed.emit(error)

    def _report(self, event: Event) -> None:
        if isinstance(event, Progress):
            self.setProgress(100 * event.fraction)
        if not self._abandoned:
            self.reported.emit(event)


def abandon_all(wait_seconds: float = 2) -> None:
    """Gives each task a moment to remove its partial files."""
    tasks = list(_running)
    for task in tasks:
        task.abandon()
    for task in tasks:
        task._idle.wait(wait_seconds)


@contextmanager
def on_cancel(feedback: Feedback, callback: Callable[[], None]) -> Iterator[None]:
    """Passes a cancel on to one of QGIS's own blocking calls."""
    done = threading.Event()

    def watch() -> None:
        while not done.wait(0.05):
            if feedback.cancelled:
                callback()
                return

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()


class _Courier(QObject):
    posted = pyqtSignal(object, object)

    def __init__(self) -> None:
        super().__init__()
        self.moveToThread(QgsApplication.instance().thread())
        self.posted.connect(self._call, Qt.ConnectionType.AutoConnection)

    @pyqtSlot(object, object)
    def _call(self, function: Callable[[], Any], future: Future[Any]) -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(function())
            except Exception as error:
                future.set_exception(error)


_courier = _Courier()


def in_main_thread(function: Callable[[], Any]) -> Future[Any]:
    """Calls at once from the main thread, and through its event loop from any other."""
    future: Future[Any] = Future()
    _courier.posted.emit(function, future)
    return future
