"""Stepping through the polygons, by keyboard or by mouse."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from qgis.core import QgsGeometry
from qgis.PyQt.QtCore import QEvent, Qt
from qgis.PyQt.QtGui import QHideEvent, QKeyEvent, QShowEvent
from qgis.PyQt.QtWidgets import QComboBox, QGridLayout, QLineEdit, QPushButton, QSizePolicy, QWidget
from qgis.utils import iface

from ...imaf_core import review_format
from ..i18n import tr
from ..layers.styles import decision_names
from ..review.queue import LARGEST, LEAST_CERTAIN
from ..review.store import moved
from . import messages
from .draw_tool import DrawTool
from .review_actions import ReviewActions
from .reviewer import Item, Reviewer
from .session import Session
from .side_by_side import SideBySide
from .widgets import area_text, button, column, number_text, row, shrinkable, text_label


def describe(item: Item) -> str:
    values = item.polygon.values
    facts = [tr("Polygon {id}", id=item.polygon.id), tr("score {score:.2f}", score=values["score"])]
    if values["area_m2"] is not None:
        facts.insert(1, area_text(values["area_m2"]))
    if item.decision:
        facts.append(decision_names().get(item.decision.values["decision"], ""))
    direction = item.direction or {}
    trends = []
    if (brightness := direction.get("brightness_change")) is not None:
        trends.append(
            tr("Brighter ({change:+.1f})", change=brightness)
            if brightness >= 0
            else tr("Darker ({change:+.1f})", change=brightness)
        )
    if (ndvi := direction.get("ndvi_change")) is not None:
        trends.append(f"NDVI {ndvi:+.2f}")
    return " · ".join(facts) + "\n" + " · ".join(trends)


class Remarks(QWidget):
    """A class and a note. The three usual classes are stored in English, whatever the language."""

    def __init__(self) -> None:
        super().__init__()
        self._names = dict(zip(review_format.CLASSES, (tr("new"), tr("extended"), tr("removed"))))  # noqa: B905
        self.kind = shrinkable(QComboBox())
        self.kind.setEditable(True)
        self.kind.addItems(["", *self._names.values()])
        self.kind.lineEdit().setPlaceholderText(tr("Class"))
        self.kind.setToolTip(tr("Press 1, 2 or 3, or type a class of your own"))
        self.note = QLineEdit()
        self.note.setPlaceholderText(tr("Note"))
        column(self, row(self.kind, self.note), margins=False)

    def values(self) -> dict[str, Any]:
        text = self.kind.currentText().strip()
        stored = next((name for name, shown in self._names.items() if shown == text), text)
        if text and self.kind.findText(text) < 0:
            self.kind.addItem(text)
        return {"class": stored or None, "note": self.note.text().strip() or None}

    def set_values(self, values: dict[str, Any]) -> None:
        self.set_class(values.get("class") or "")
        self.note.setText(values.get("note") or "")

    def set_class(self, stored: str) -> None:
        self.kind.setEditText(self._names.get(stored, stored))


class ReviewPage(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.reviewer = reviewer = Reviewer(session)
        self.order = shrinkable(QComboBox())
        self.order.addItem(tr("Largest first"), LARGEST)
        self.order.addItem(tr("Least certain first"), LEAST_CERTAIN)
        self.progress, self.facts = text_label(), text_label()
        self.facts.setToolTip(tr("The change in brightness is in units of the scene's own spread."))
        self.views, self.remarks = SideBySide(), Remarks()
        self.draw_tool = DrawTool(iface.mapCanvas())
        self.actions_row = ReviewActions(session, reviewer)
        self._keys: dict[int, Callable[[], None]] = {}
        self.buttons: dict[str, QPushButton] = {}
        self._controls = self._build_controls()
        column(
            self,
            row(self.order, self.progress),
            self.views,
            self.facts,
            self.remarks,
            self._controls,
            self.actions_row,
        ).setStretch(1, 1)

        self.order.currentIndexChanged.connect(self._reorder)
        self.draw_tool.drawn.connect(messages.guarded(self._store_drawing))
        self.draw_tool.deactivated.connect(self.setFocus)
        self.draw_tool.deactivated.connect(self._describe)
        for field in (self.remarks.note, self.remarks.kind.lineEdit()):
            field.editingFinished.connect(self._amend)
            field.returnPressed.connect(self.setFocus)
        self.remarks.kind.activated.connect(lambda: self._set_class(self.remarks.values()["class"] or ""))
        reviewer.moved.connect(self._show)
        reviewer.measured.connect(self._describe)
        self._show()

    def _build_controls(self) -> QWidget:
        reviewer, holder = self.reviewer, QWidget()
        grid = QGridLayout(holder)
        grid.setContentsMargins(0, 0, 0, 0)
        controls: list[tuple[str, str, Callable[[], None]]] = [
            ("A", tr("Accept"), lambda: self._decide(review_format.ACCEPTED)),
            ("F", tr("False alarm"), lambda: self._decide(review_format.FALSE_ALARM)),
            ("N", tr("No interest"), lambda: self._decide(review_format.NO_INTEREST)),
            ("S", tr("Skip"), reviewer.skip),
            ("U", tr("Undo"), reviewer.undo),
            ("D", tr("Draw"), self._draw),
        ]
        for place, (key, text, action) in enumerate(controls):
            self._keys[ord(key)] = messages.guarded(action)  # Qt's codes for letters are their capitals'
            self.buttons[key] = button(f"{text} ({key})", lambda key=key: self._press(ord(key)))  # type: ignore[misc]
            self.buttons[key].setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
            grid.addWidget(self.buttons[key], place // 2, place % 2)
        self.buttons["D"].setToolTip(tr("Draw a change that the model missed"))
        self.buttons["N"].setToolTip(tr("A real change, but not of the kind that you look for"))
        self.buttons["S"].setToolTip(
            tr("The arrow keys go to the previous and the next polygon, decided or not")
        )
        for number, name in enumerate(review_format.CLASSES, 1):
            self._keys[ord(str(number))] = lambda name=name: self._set_class(name)  # type: ignore[misc]
        self._keys[Qt.Key.Key_Left] = messages.guarded(lambda: reviewer.step(-1))
        self._keys[Qt.Key.Key_Right] = messages.guarded(lambda: reviewer.step(1))
        return holder

    def event(self, event: QEvent) -> bool:
        # QGIS has single-letter shortcuts of its own, such as S for snapping.
        if event.type() == QEvent.Type.ShortcutOverride and self._is_ours(event):
            event.accept()
            return True
        return bool(super().event(event))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if not self._is_ours(event):
            super().keyPressEvent(event)
        elif not event.isAutoRepeat() or event.key() in (Qt.Key.Key_Left, Qt.Key.Key_Right):
            self._press(event.key())

    def showEvent(self, event: QShowEvent) -> None:
        self.reviewer.set_wanted(True)
        self._show()
        self.setFocus()

    def hideEvent(self, event: QHideEvent) -> None:
        self.reviewer.set_wanted(False)
        self.draw_tool.stop()
        self.views.clear()

    def _is_ours(self, event: QKeyEvent) -> bool:
        held = Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.AltModifier
        typing = isinstance(self.focusWidget(), (QLineEdit, QComboBox))
        return event.key() in self._keys and not event.modifiers() & held and not typing

    def _press(self, key: int) -> None:
        self.setFocus()
        self._keys[key]()

    def _decide(self, decision: str) -> None:
        self.reviewer.decide(decision, self.remarks.values())

    def _set_class(self, name: str) -> None:
        self.remarks.set_class(name)
        self._amend()
        self.setFocus()

    def _amend(self) -> None:
        messages.guarded(self.reviewer.amend)(self.remarks.values())

    def _reorder(self) -> None:
        self.reviewer.set_order(self.order.currentData())
        self.setFocus()

    def _draw(self) -> None:
        if self.reviewer.review:
            self.draw_tool.start()
            self.facts.setText(
                tr("Click the corners on the map, and right-click to finish. Escape gives up.")
            )

    def _store_drawing(self, geometry: QgsGeometry) -> None:
        if review := self.reviewer.review:
            drawn_in = iface.mapCanvas().mapSettings().destinationCrs()
            self.reviewer.draw(moved(geometry, drawn_in, review.crs), self.remarks.values())

    def _show(self) -> None:
        review, item, result = self.reviewer.review, self.reviewer.item, self.reviewer.result
        for part in (self.order, self._controls):
            part.setEnabled(review is not None)
        for key in "AFNS":
            self.buttons[key].setEnabled(item is not None)
        self.remarks.set_values(item.decision.values if item and item.decision else {})
        self.progress.setText(
            tr(
                "{done} of {count} decided",
                done=number_text(len(review.decided)),
                count=number_text(len(review.ids)),
            )
            if review
            else ""
        )
        if review is None:
            self.draw_tool.stop()
        if review and item and result and self.isVisible():
            self.views.show_polygon(result, item.polygon.geometry, review.crs)
        else:
            self.views.clear()
        self._describe()

    def _describe(self) -> None:
        if self.reviewer.item:
            self.facts.setText(describe(self.reviewer.item))
        elif self.reviewer.review:
            self.facts.setText(tr("Nothing is left to review. You can still draw changes that were missed."))
        else:
            self.facts.setText("" if self.reviewer.result else tr("There is no result yet."))
