"""Runs one install or removal at a time as a QGIS task, and tells every widget that shows it."""

from __future__ import annotations

import contextlib
import functools
import os
import traceback
from collections.abc import Callable, Iterator

from qgis.core import QgsApplication
from qgis.PyQt.QtCore import QLockFile, QObject, pyqtSignal

from ...imaf_core.errors import Cancelled, InputError
from ...imaf_core.events import Event, Feedback, Progress
from .. import worker
from ..i18n import render, tr
from ..problems import explain
from ..tasks import Task
from . import private_runtime, proxy_variables, settings, worker_environment
from .installation import Installation
from .installer import Installer


class RuntimeManager(QObject):
    changed = pyqtSignal()  # work began or ended, or a setting changed
    progressed = pyqtSignal(str, float)  # the stage, and the fraction done
    logged = pyqtSignal(str)

    def __init__(self) -> None:
        super().__init__()
        self.problem = ""  # why the last try failed
        self._task: Task | None = None
        self._log: list[str] = []

    @property
    def busy(self) -> bool:
        return self._task is not None

    def install(self, torch: bool = False, repair: bool = False) -> None:
        installation = private_runtime()
        installer_for = functools.partial(
            Installer,
            installation,
            log=self._write_log,
            environment=worker_environment(),
            qgis_environment={**os.environ, **proxy_variables()},
            certificates=bytes(QgsApplication.authManager().trustedCaCertsPemText()),
            wheels=settings.WHEELS.get(),
            index=settings.INDEX.get(),
            base_python=settings.BASE_PYTHON.get(),
        )

        def work(feedback: Feedback) -> None:
            installer = installer_for(feedback)
            try:
                with _locked(installation):
                    installer.install(torch, repair)
            except (InputError, Cancelled):
                raise
            except Exception as error:
                self._write_log(traceback.format_exc())
                raise installer.explain(str(error)) from None
            finally:
                with contextlib.suppress(OSError):  # the disk may be full
                    installation.log_file.write_text("\n".join(self._log), encoding="utf-8")

        self._start(tr("Installing IMAF's runtime"), work)

    def remove(self) -> None:
        installation = private_runtime()

        def work(feedback: Feedback) -> None:
            with _locked(installation):
                installation.remove()

        worker.shutdown()  # Windows deletes no program that is running
        self._start(tr("Removing IMAF's runtime"), work)

    def cancel(self) -> None:
        if self._task:
            self._task.cancel()

    def _start(self, description: str, work: Callable[[Feedback], None]) -> None:
        if self.busy:
            return
        self.problem, self._log = "", []
        self._task = task = Task(description, work)
        task.reported.connect(self._show)
        task.ended.connect(self._end)
        task.failed.connect(self._fail)
        self.changed.emit()
        self.progressed.emit(description, 0)
        task.start()

    def _write_log(self, line: str) -> None:
        self._log.append(line)
        self.logged.emit(line)

    def _show(self, event: Event) -> None:
        if self.busy and isinstance(event, Progress):
            self.progressed.emit(render(event.message), event.fraction)

    def _end(self) -> None:
        self._task = None
        self.changed.emit()

    def _fail(self, error: Exception) -> None:
        self.problem = explain(error)
        self.changed.emit()


@contextlib.contextmanager
def _locked(installation: Installation) -> Iterator[None]:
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
        yield
    finally:
        lock.unlock()


@functools.cache
def manager() -> RuntimeManager:
    return RuntimeManager()


def shutdown() -> None:
    manager().cancel()
    manager.cache_clear()
