"""The settings' Train page: labelled layers or a data set in; live curves, figures and a listed model out."""

from __future__ import annotations

from typing import Any

from qgis.gui import QgsFileWidget
from qgis.PyQt.QtCore import Qt, QUrl
from qgis.PyQt.QtGui import QDesktopServices
from qgis.PyQt.QtWidgets import QGridLayout, QLabel, QTabWidget, QWidget

from ...imaf_core.errors import Cancelled, InputError
from ...imaf_core.events import Event, Feedback, Measurement, Note
from .. import runtime
from ..i18n import render, tr
from ..problems import explain
from ..training import train
from .curves import Curves
from .labelled_pairs import LabelledPairs
from .runtime_banner import RuntimeBanner
from .task_bar import TaskBar
from .train_options import TrainOptions
from .widgets import button, column, number_text, row, scrolling, text_label


class TrainPage(QWidget):
    name = "train"
    icon = "train.svg"
    manual_page = "training"

    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.setWindowTitle(tr("Train"))
        self.result: dict[str, Any] | None = None
        self._problem = ""
        self._warnings: list[str] = []
        self.banner = RuntimeBanner(self, torch=True)
        self.pairs, self.options = LabelledPairs(), TrainOptions()
        self.folder = QgsFileWidget()
        self.folder.setStorageMode(QgsFileWidget.StorageMode.GetDirectory)
        data_set = QWidget()
        column(
            data_set,
            text_label(
                tr("A folder with A, B and label, directly or inside train and val; or OSCD or SZTAKI.")
            ),
            self.folder,
        ).addStretch()
        self.sources = QTabWidget()
        self.sources.addTab(self.pairs, tr("Layers"))
        self.sources.addTab(data_set, tr("Data set folder"))
        self._form = QWidget()
        column(self._form, self.sources, self.options, margins=False).addStretch()

        self.curves, self.figures, self.status = Curves(), _Figures(), text_label()
        self.task_bar = TaskBar()
        self.task_bar.cancel_button.setText(tr("Stop"))
        self.task_bar.cancel_button.setToolTip(tr("Keeps the best model so far"))
        self.train_button = button(tr("Train"), self.start)
        self.pictures_button = button(tr("Show patches and features"), self._open_pictures)
        layout = column(self, self.banner, margins=False)
        layout.addWidget(scrolling(self._form), 1)
        for widget in (
            self.curves,
            self.figures,
            self.status,
            self.task_bar,
            row(self.train_button, self.pictures_button),
        ):
            layout.addWidget(widget)
        self.curves.hide()
        self.task_bar.reported.connect(self._follow)
        self.task_bar.busyChanged.connect(self._refresh)
        self.banner.ready.connect(self._refresh)
        self._refresh()

    def start(self) -> None:
        self.result, self._problem, self._warnings = None, "", []
        options, inputs = self.options.values(), []
        try:
            if self.sources.currentWidget() is self.pairs:
                inputs = self.pairs.inputs(options.pop("pixel_size"))
            else:
                options["data"] = self.folder.filePath()
        except InputError as error:
            self._problem = explain(error)
            self._refresh()
            return

        def work(feedback: Feedback) -> dict[str, Any]:
            try:
                return train(inputs, options, feedback)
            except Exception as error:
                # The dialog may be covering the message bar.
                self._problem = (
                    tr("Stopped before any training.") if isinstance(error, Cancelled) else explain(error)
                )
                raise

        self.curves.clear()
        self.task_bar.start(tr("Training a model"), work, self._finish)

    def shutdown(self) -> None:
        self.task_bar.abandon()

    def _follow(self, event: Event) -> None:
        if isinstance(event, Measurement):
            self.curves.add(event.values)
            self.curves.show()
        elif isinstance(event, Note) and event.warning:
            self._warnings.append(render(event.message))

    def _finish(self, result: dict[str, Any]) -> None:
        self.result = result
        self._refresh()

    def _refresh(self) -> None:
        busy, result = self.task_bar.busy, self.result
        self._form.setEnabled(not busy)
        self.train_button.setVisible(not busy)
        self.train_button.setEnabled(runtime.is_ready(torch=True))
        self.pictures_button.setVisible(bool(result))
        self.curves.setVisible(bool(self.curves.points) and not self._problem)
        self.figures.show_result(result)
        lines = [self._problem]
        if result:
            saved = tr(
                "{name} is now in the list of models. Its file is {path}",
                name=result["name"],
                path=result["path"],
            )
            lines = [*self._warnings, saved]
        self.status.setText("\n".join(lines))
        self.status.setStyleSheet("font-weight: bold" if self._problem else "")
        self.status.setVisible(any(lines))

    def _open_pictures(self) -> None:
        if self.result:
            QDesktopServices.openUrl(QUrl.fromLocalFile(self.result["folder"]))


class _Figures(QWidget):
    """The new model's validation figures, beside the starting model's."""

    def __init__(self) -> None:
        super().__init__()
        names = {"precision": tr("Precision"), "recall": tr("Recall"), "f1": tr("F1"), "iou": tr("IoU")}
        self._keys = list(names)
        titles = {
            "header": tr("On held-out labels"),
            "validation": tr("New model"),
            "start": tr("Starting model"),
        }
        self.rows = {key: [QLabel(title), *map(QLabel, names.values())] for key, title in titles.items()}
        layout = QGridLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for line, labels in enumerate(self.rows.values()):
            for place, label in enumerate(labels):
                layout.addWidget(
                    label, line, place, Qt.AlignmentFlag.AlignRight if place else Qt.AlignmentFlag.AlignLeft
                )
        for label in self.rows["validation"]:
            label.setStyleSheet("font-weight: bold")

    def show_result(self, result: dict[str, Any] | None) -> None:
        self.setVisible(bool(result and result["validation"]))
        for key in ("validation", "start"):
            figures = (result and result[key]) or {}
            for label in self.rows[key]:
                label.setVisible(bool(figures))
            for place, name in enumerate(self._keys if figures else (), 1):
                share = figures[name]
                self.rows[key][place].setText("–" if share is None else f"{number_text(100 * share, 1)}%")
