"""Drives a review: loads the queue, stores decisions, and measures directions in the background."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from qgis.core import QgsGeometry
from qgis.PyQt.QtCore import QObject, Qt, QTimer, pyqtSignal, pyqtSlot

from ...imaf_core.events import Feedback
from ..i18n import tr
from ..problems import explain, log
from ..result import Result
from ..review.direction import Compass, Direction
from ..review.queue import LARGEST, Review
from ..review.store import Record
from ..tasks import Task, Work
from . import messages
from .session import Session


@dataclass
class Item:
    """A polygon under review. Its direction may arrive after its decision, and is then added to that."""

    polygon: Record
    decision: Record | None = None
    decision_id: int | None = None
    direction: Direction | None = None


class Reviewer(QObject):
    moved = pyqtSignal()  # to another item, or to none
    measured = pyqtSignal()  # the current item's direction

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session = session
        self._tasks: set[Task] = set()
        self._wanted, self._order = False, LARGEST
        self.review: Review | None = None
        self.item: Item | None = None
        session.changed.connect(self._reload)

    @property
    def result(self) -> Result | None:
        return self._session.result

    @property
    def settled(self) -> bool:
        return not self._tasks

    def set_wanted(self, wanted: bool) -> None:
        """The queue is read, and review.gpkg made, only once the page is shown."""
        self._wanted = wanted
        if wanted and self.review is None:
            self._reload()

    def set_order(self, order: str) -> None:
        self._order = order
        self._reload()

    def compass(self) -> Compass | None:
        usable = self.review and self.result and self.result.has_imagery
        return Compass(self.result, self.review.crs) if usable else None  # type: ignore[arg-type, union-attr]

    def decide(self, decision: str, remarks: dict[str, Any]) -> None:
        if self.review and self.item:
            values = {"decision": decision, **remarks, **(self.item.direction or {})}
            self.item.decision_id = self.review.decide(self.item.polygon, values)
            self._stored()

    def draw(self, geometry: QgsGeometry, remarks: dict[str, Any]) -> None:
        if self.review and (drawn := self.review.draw(geometry, remarks)):
            self._measure(Item(drawn, decision_id=drawn.id))
            self._stored()

    def amend(self, remarks: dict[str, Any]) -> None:
        if self.review and self.item:
            self.review.amend(self.item.decision_id, remarks)

    def undo(self) -> None:
        if self.review and self.review.undo():
            self._stored()

    def skip(self) -> None:
        if self.review:
            self.review.skip()
            self._arrive()

    def step(self, by: int) -> None:
        if self.review:
            self.review.step(by)
            self._arrive()

    @pyqtSlot()
    def _reload(self) -> None:
        for task in self._tasks:
            task.abandon()
        self._tasks.clear()
        self.review = self.item = None
        if self._wanted and self.result and not self._session.replacing:
            folder, order = self.result.folder, self._order
            task = self._start(lambda feedback: Review(folder, order, feedback), self._begin)
            task.failed.connect(messages.show_error)
        self.moved.emit()

    @pyqtSlot()
    def _reload_soon(self) -> None:
        """QGIS has yet to leave SQLite's write-ahead mode, which it cannot while a task reads the file."""
        QTimer.singleShot(0, self._reload)

    def _begin(self, review: Review) -> None:
        self.review = review
        if self._session.layers:
            with suppress(TypeError):  # connected already
                edited = self._session.layers.show_decisions().afterCommitChanges
                edited.connect(self._reload_soon, Qt.ConnectionType.UniqueConnection)
        self._arrive()

    def _stored(self) -> None:
        if self._session.layers:
            self._session.layers.refresh_decisions()
        self._arrive()

    def _arrive(self) -> None:
        self.item = None
        if self._session.reopen_if_outdated():
            return
        if self.review and (polygon := self.review.polygon()):
            decision_id = self.review.decided.get(polygon.id)
            self.item = Item(polygon, self.review.decision(decision_id), decision_id)
            self._measure(self.item)
        self.moved.emit()

    def _measure(self, item: Item) -> None:
        compass, review = self.compass(), self.review
        if compass is None or review is None:
            return

        def work(feedback: Feedback) -> Direction:
            return compass.measure(item.polygon.geometry)

        def keep(direction: Direction) -> None:
            item.direction = direction
            if item.decision is None or item.decision.id != item.decision_id:  # decided in the meantime
                review.amend(item.decision_id, direction)
            if item is self.item:
                self.measured.emit()

        self._start(work, keep).failed.connect(lambda error: log(explain(error)))

    def _start(self, work: Work, on_success: Callable[[Any], None]) -> Task:
        task = Task(tr("Review"), work, hidden=True)
        self._tasks.add(task)
        task.ended.connect(lambda: self._tasks.discard(task))
        task.succeeded.connect(messages.guarded(on_success))
        task.start()
        return task
