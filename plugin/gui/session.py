"""What the dock's pages share: the running task and the open result."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from qgis.PyQt.QtCore import QObject, pyqtSignal

from ...imaf_core.events import Feedback
from ..i18n import tr
from ..layers.imagery import open_layers
from ..layers.results import ResultLayers, remove_preview
from ..result import Result
from ..tasks import Work
from . import project_settings
from .task_bar import TaskBar


class Session(QObject):
    changed = pyqtSignal()  # of `result`, or of whether its files are being replaced

    def __init__(self, tasks: TaskBar) -> None:
        super().__init__(tasks)
        self.tasks = tasks
        self.result: Result | None = None
        self.layers: ResultLayers | None = None
        self.replacing = False
        tasks.busyChanged.connect(self._end_replacing)

    def produce(
        self, title: str, folder: Path, work: Work, then: Callable[[], None] | None = None, show: bool = True
    ) -> None:
        """Runs work that writes a result to the folder, and opens that."""
        if self.tasks.busy:
            return
        layers = open_layers()

        def work_and_open(feedback: Feedback) -> Result:
            work(feedback)
            return Result.open(folder, layers)

        def adopt(result: Result) -> None:
            self._adopt(result, show)
            if then:
                then()

        self.replacing = True
        self.changed.emit()
        self.tasks.start(title, work_and_open, adopt)

    def open(self, folder: Path, then: Callable[[], None] | None = None, show: bool = True) -> None:
        self.produce(tr("Opening the result"), folder, lambda feedback: None, then, show)

    def restore(self) -> None:
        """The project's result, with whichever of its layers the user kept."""
        folder = project_settings.restored_path(project_settings.read("result").get("folder"))
        if folder and Path(folder).is_dir():
            self.open(Path(folder), show=False)

    def reopen_if_outdated(self) -> bool:
        if self.result is None or self.tasks.busy or not self.result.is_outdated:
            return False
        self.open(self.result.folder)
        return True

    def close(self) -> None:
        self.result = self.layers = None
        self.tasks.abandon()
        self.changed.emit()

    def _adopt(self, result: Result, show: bool) -> None:
        before, after = (Path(date.source.name or "").name for date in (result.before, result.after))
        title = tr("Changes: {before} to {after}", before=before, after=after)
        self.result, self.layers = result, ResultLayers(result.folder, title, result.threshold)
        if show:
            remove_preview()
            self.layers.show()
            project_settings.write("result", {"folder": project_settings.stored_path(str(result.folder))})
        self.changed.emit()

    def _end_replacing(self, busy: bool) -> None:
        if self.replacing and not busy:
            self.replacing = False
            self.changed.emit()
