"""Says what a run will do, before it starts. Asking also warms a worker for the preview."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from qgis.PyQt.QtCore import QTimer
from qgis.PyQt.QtWidgets import QFrame

from ...imaf_core.errors import InputError
from ...imaf_core.events import Feedback
from .. import runs
from ..i18n import render, tr
from ..layers.pair import PairInput
from ..problems import explain
from ..tasks import Task
from .widgets import column, duration_text, number_text, text_label

_SETTLE_MILLISECONDS = 250


def describe(plan: dict[str, Any]) -> str:
    grid = plan["grid"]
    size = {"width": number_text(grid["width"]), "height": number_text(grid["height"])}
    if grid["pixel_size_m"]:
        pixels = tr("{width} × {height} pixels of {size:.3g} m.", size=grid["pixel_size_m"], **size)
    else:
        pixels = tr("{width} × {height} pixels of unknown size.", **size)
    return " ".join(
        (
            tr("The dates overlap on {share:.0%} of the later one.", share=plan["overlap"]),
            pixels,
            tr("Bands: {bands}.", bands=", ".join(plan["bands"])),
            tr(
                "About {time} on the {device}.",
                time=duration_text(plan["seconds"]),
                device="CPU" if plan["device"] == "cpu" else "GPU",
            ),
        )
    )


class PlanLabel(QFrame):
    def __init__(self, request: Callable[[], tuple[PairInput, dict[str, Any]]]) -> None:
        """`request` gives the pair and the settings, or raises `InputError` to say what is missing."""
        super().__init__()
        self.setFrameShape(QFrame.Shape.StyledPanel)
        self.label = text_label()
        column(self, self.label)
        self._request = request
        self._task: Task | None = None
        self._timer = QTimer(self)
        self._timer.setSingleShot(True)
        self._timer.timeout.connect(self._ask)

    @property
    def settled(self) -> bool:
        return self._task is None and not self._timer.isActive()

    def refresh(self) -> None:
        self._timer.start(_SETTLE_MILLISECONDS)

    def stop(self) -> None:
        self._timer.stop()
        if self._task:
            self._task.abandon()
        self._task = None

    def _ask(self) -> None:
        if self._task:  # waiting keeps its worker warm; cancelling might not
            self.refresh()
            return
        try:
            pair, settings = self._request()
        except InputError as missing:
            self.label.setText(render(missing.message))
            return

        def work(feedback: Feedback) -> str:
            plan = runs.plan(pair, settings, feedback)
            # What the model finds, and its terms, stand on its card already.
            notes = [
                n
                for n in feedback.notes
                if settings["model"] == "auto" or not {"finds", "terms"} & n.message.values.keys()
            ]
            return "\n".join([describe(plan), *(render(note.message) for note in notes)])

        self.label.setText(tr("Looking at the imagery…"))
        self._task = Task(tr("Looking at the imagery…"), work, hidden=True)
        self._task.ended.connect(self._end)
        self._task.succeeded.connect(self.label.setText)
        self._task.failed.connect(lambda error: self.label.setText(explain(error)))
        self._task.start()

    def _end(self) -> None:
        self._task = None
