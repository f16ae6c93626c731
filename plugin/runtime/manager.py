"""Runs one install or removal at a time as a QGIS task, and tells every widget that shows it."""

from __future__ import annotations

import contextlib
import functools
import os
import traceback
from collections.abc import Callable

from qgis.core import QgsApplication, QgsTask
from qgis.PyQt.QtCore import QLockFile, QObject, pyqtSignal

from ...imaf_core.errors import Cancelled, InputError
from ...imaf_core.events import Event, Feedback, Progress
from ...imaf_core.messages import Message
from ..i18n import tr
from . import private_runtime, proxy_variables, settings, worker_environment
from .installer import Installer


class _Task(QgsTask):
    staged = pyqtSignal(str)
    logged = pyqtSignal(str)

    def __init__(self, description: str, work: Callable[[Installer], None]) -> None:
        super().__init__(description, QgsTask.Flag.CanCancel | QgsTask.Flag.Silent)
        self.problem: Message | None = None
        self._work = work
        self._lines: list[str] = []
        self._installer = Installer(
            private_runtime(),
            Feedback(self._show),
            self._log,
            environment=worker_environment(),
            qgis_environment={**os.environ, **proxy_variables()},
            certificates=bytes(QgsApplication.authManager().trustedCaCertsPemText()),
            wheels=settings.WHEELS.get(),
            index=settings.INDEX.get(),
            base_python=settings.BASE_PYTHON.get(),
        )

    def run(self) -> bool:
        try:
            self._run_locked()
            return True
        except Cancelled:
            return False
        except InputError as error:
            self.problem = error.message
        except Exception as error:
            self._log(traceback.format_exc())
            self.problem = self._installer.explain(str(error)).message
        finally:
            with contextlib.suppress(OSError):  # the disk may be full, or the folder removed
                self._installer.installation.log_file.write_text("\n".join(self._lines), encoding="utf-8")
        return False

    def _run_locked(self) -> None:
        installation = self._installer.installation
        try:
            installation.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(
                "The folder {folder} cannot be made: {reason}. Choose another in the settings.",
                folder=installation.folder,
                reason=error.strerror,
            ) from None
        lock = QLockFile(f"{installation.folder}.lock")
        lock.setStaleLockTime(0)  # a download may take hours; a dead owner's lock is still taken over
        if not lock.tryLock() and lock.error() == QLockFile.LockError.LockFailedError:
            raise InputError("Another QGIS is changing the runtime. Wait for it to finish.")
        try:
            self._work(self._installer)
        finally:
            lock.unlock()

    def cancel(self) -> None:
        self._installer.feedback.cancel()
        super().cancel()

    def _show(self, event: Event) -> None:
        if isinstance(event, Progress):
            self.setProgress(100 * event.fraction)
            self.staged.emit(event.message.render(tr))

    def _log(self, line: str) -> None:
        self._lines.append(line)
        self.logged.emit(line)


class RuntimeManager(QObject):
    changed = pyqtSignal()  # work began or ended, or a setting changed
    progressed = pyqtSignal(float)
    staged = pyqtSignal(str)
    logged = pyqtSignal(str)

    def __init__(self) -> None:
        super().__init__()
        self.problem: Message | None = None
        self._task: _Task | None = None

    @property
    def busy(self) -> bool:
        return self._task is not None

    def install(self, torch: bool = False, repair: bool = False) -> None:
        self._start(tr("Installing IMAF's runtime"), lambda installer: installer.install(torch, repair))

    def remove(self) -> None:
        self._start(tr("Removing IMAF's runtime"), lambda installer: installer.installation.remove())

    def cancel(self, wait: bool = False) -> None:
        if task := self._task:
            task.cancel()
            if wait:
                task.waitForFinished(5000)

    def _start(self, description: str, work: Callable[[Installer], None]) -> None:
        if self.busy:
            return
        self.problem = None
        self._task = task = _Task(description, work)
        task.progressChanged.connect(self.progressed)
        task.staged.connect(self.staged)
        task.logged.connect(self.logged)
        task.taskCompleted.connect(self._finish)
        task.taskTerminated.connect(self._finish)
        self.changed.emit()
        self.staged.emit(description)
        QgsApplication.taskManager().addTask(task)

    def _finish(self) -> None:
        self.problem, self._task = self._task.problem if self._task else None, None
        self.changed.emit()


@functools.cache
def manager() -> RuntimeManager:
    return RuntimeManager()


def shutdown() -> None:
    manager().cancel(wait=True)
