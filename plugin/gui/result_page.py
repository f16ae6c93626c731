"""The open result: its totals, the threshold, the two dates and the report."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any

from qgis.PyQt.QtCore import Qt, QUrl, pyqtSignal
from qgis.PyQt.QtGui import QDesktopServices
from qgis.PyQt.QtWidgets import QFileDialog, QGroupBox, QLabel, QSlider, QWidget

from ...imaf_core.jobs.detection import ThresholdJob
from ...imaf_core.jobs.results import ReportJob
from .. import runs
from ..i18n import tr, translate
from ..result import Result
from ..worker import run_job
from .compare import Compare
from .detect_page import results_home, short_path
from .session import Session
from .widgets import area_text, button, column, form, number_box, number_text, row, text_label


def totals(report: dict[str, Any]) -> str:
    if not report["polygons"]:
        return tr(
            "No change was found. The model {model} finds {finds}.",
            model=report["model"]["name"],
            finds=translate(report["model"]["finds"]).rstrip("."),
        )
    area = report["changed_area_m2"]
    return tr(
        "Changes: {count}. Area: {area}, or {share:.1%} of what both dates show.",
        count=number_text(report["polygons"]),
        area=f"{number_text(report['changed_pixels'])} px" if area is None else area_text(area),
        share=report["changed_pixels"] / max(report["observed_pixels"], 1),
    )


class Tuner(QGroupBox):
    """The slider only restyles the probability layer. Apply rebuilds the files."""

    def __init__(self, session: Session) -> None:
        super().__init__(tr("Tune"))
        self._session = session
        self._result: Result | None = None
        self._saved = (0, 0.0)
        declared = ThresholdJob.options()
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.slider.setRange(1, 100)
        self.slider.setMinimumWidth(100)
        self.slider.setToolTip(tr("Lower finds more, and gives more false alarms."))
        self._percent = QLabel()
        self._percent.setMinimumWidth(self.fontMetrics().horizontalAdvance("0.000"))
        self.min_area = number_box(declared["min_area"], " m²", 1)
        self.min_area.setKeyboardTracking(True)
        self.apply_button = button(
            tr("Apply"), self._apply, tr("Rebuild the raster and the polygons, without running the model")
        )
        self.reset_button = button(tr("Reset"), self._reset)
        layout = form(self)
        layout.addRow(translate(declared["threshold"].label), row(self.slider, self._percent))
        layout.addRow(translate(declared["min_area"].label), self.min_area)
        layout.addRow(row(self.reset_button, self.apply_button))
        self.slider.valueChanged.connect(self._restyle)
        self.min_area.valueChanged.connect(self._enable)
        session.changed.connect(self._follow_result)
        session.tasks.busyChanged.connect(self._enable)
        self._follow_result()

    def _follow_result(self) -> None:
        if self._session.result is not self._result:
            self._result = result = self._session.result
            if result:
                self.min_area.setSuffix(" px" if result.report["changed_area_m2"] is None else " m²")
                self.min_area.setValue(result.report["settings"]["min_area"])
                self._saved = (math.ceil(round(100 * result.threshold, 6)), self.min_area.value())
                self.slider.blockSignals(True)
                self.slider.setValue(self._saved[0])
                self.slider.blockSignals(False)
        self._enable()

    def _reset(self) -> None:
        self.slider.setValue(self._saved[0])
        self.min_area.setValue(self._saved[1])

    def _restyle(self, percent: int) -> None:
        if self._session.layers:
            self._session.layers.show_threshold(None if percent == self._saved[0] else percent / 100)
        self._enable()

    def _enable(self) -> None:
        self._percent.setText(number_text(self.slider.value() / 100, 2) if self._result else "")
        self.setEnabled(self._result is not None and not self._session.tasks.busy)
        for control in (self.apply_button, self.reset_button):
            control.setEnabled((self.slider.value(), self.min_area.value()) != self._saved)

    def _apply(self) -> None:
        if self._result:
            folder = self._result.folder
            job = ThresholdJob(str(folder), self.slider.value() / 100, self.min_area.value())
            self._session.produce(
                tr("Apply a new threshold"), folder, lambda feedback: runs.apply_threshold(job, feedback)
            )


class ResultPage(QWidget):
    reviewRequested = pyqtSignal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.summary, self._place = text_label(), text_label()
        self.summary.setStyleSheet("font-weight: bold")
        self.tuner, self.compare = Tuner(session), Compare(session)
        self.review_button = button(tr("Review"), self.reviewRequested.emit)
        self.report_button = button(
            tr("Report"), self._report, tr("Write the result as one HTML page, and open it")
        )
        self.open_button = button(tr("Open an earlier result…"), self._browse)
        actions = row(self.review_button, self.report_button)
        column(
            self, self.summary, self._place, self.tuner, self.compare, actions, self.open_button
        ).addStretch()
        session.changed.connect(self._refresh)
        session.tasks.busyChanged.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        result, idle = self._session.result, not self._session.tasks.busy
        self.review_button.setEnabled(result is not None)
        self.report_button.setEnabled(result is not None and idle)
        self.open_button.setEnabled(idle)
        self.summary.setText(totals(result.report) if result else tr("There is no result yet."))
        lines = []
        if result:
            lines.append(
                tr(
                    "Model {model}, on {device}.",
                    model=result.report["model"]["name"],
                    device=result.report["device"],
                )
            )
            lines.append(tr("Saved in {folder}", folder=short_path(result.folder)))
            if not result.has_imagery:
                lines.append(
                    tr(
                        "Its imagery cannot be opened. Put it back or add it to the project, "
                        "and open the result again."
                    )
                )
        self._place.setText("\n".join(lines))

    def _browse(self) -> None:
        if folder := QFileDialog.getExistingDirectory(
            self, tr("Open an earlier result…"), str(results_home())
        ):
            self._session.open(Path(folder))

    def _report(self) -> None:
        if result := self._session.result:
            job = ReportJob(str(result.folder), before=result.before.source, after=result.after.source)
            self._session.tasks.start(
                tr("Report"),
                lambda feedback: run_job(job, feedback),
                lambda written: QDesktopServices.openUrl(QUrl.fromLocalFile(written["path"])),
            )
