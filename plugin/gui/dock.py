"""The dock: three pages over one session."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from qgis.core import Qgis, QgsApplication, QgsProject
from qgis.gui import QgsDockWidget
from qgis.PyQt.QtGui import QIcon
from qgis.PyQt.QtWidgets import QHBoxLayout, QTabWidget, QToolButton, QWidget

from ..i18n import tr
from ..layers.results import end_preview, remove_preview
from ..manual import open_manual
from ..processing.base import RESOURCES
from . import messages
from .compare import OFF
from .detect_page import DetectPage
from .detection import Detection
from .result_page import ResultPage
from .review_page import ReviewPage
from .runtime_banner import RuntimeBanner
from .session import Session
from .task_bar import TaskBar
from .widgets import column, scrolling

if TYPE_CHECKING:
    from .settings_dialog import SettingsDialog

DETECT, RESULT, REVIEW = range(3)


class Dock(QgsDockWidget):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(tr("Detect changes"), parent)
        self.setObjectName("ImafDock")
        self.setWidget(QWidget())
        self.settings_dialog: SettingsDialog | None = None
        self.tasks = TaskBar()
        self.session = Session(self.tasks)
        self.banner = RuntimeBanner(self.widget())
        self.detect_page = DetectPage()
        self.detection = Detection(self.detect_page, self.session)
        self.result_page = ResultPage(self.session)
        self.review_page = ReviewPage(self.session)

        first = QWidget()
        column(first, scrolling(self.detect_page), self.detection, margins=False)
        self.tabs = QTabWidget()
        self.tabs.addTab(first, tr("Detect"))
        self.tabs.addTab(scrolling(self.result_page), tr("Result"))
        self.tabs.addTab(scrolling(self.review_page), tr("Review"))
        column(self.widget(), self.banner, self.tabs, self.tasks, self._footer()).setContentsMargins(
            4, 4, 4, 4
        )

        self.banner.ready.connect(self.detect_page.plan.refresh)
        self.detection.finished.connect(lambda: self.tabs.setCurrentIndex(RESULT))
        self.result_page.reviewRequested.connect(lambda: self.tabs.setCurrentIndex(REVIEW))
        self.tabs.currentChanged.connect(self._enter_tab)
        self.review_page.actions_row.improved.connect(self._use_improved)
        self.review_page.actions_row.torchNeeded.connect(self._offer_torch)
        self.closed.connect(lambda: self.result_page.compare.set_mode(OFF))
        for signal, slot in self._project_signals():
            signal.connect(slot)
        self._restore()

    def shutdown(self) -> None:
        for signal, slot in self._project_signals():
            signal.disconnect(slot)
        self._leave_project()
        remove_preview()
        self.review_page.draw_tool.deleteLater()
        if self.settings_dialog is not None:
            self.settings_dialog.shutdown()
            self.settings_dialog.deleteLater()

    def open_settings(self, page: str) -> None:
        if self.settings_dialog is None:
            from .settings_dialog import SettingsDialog

            self.settings_dialog = SettingsDialog(self.parentWidget())
            self.settings_dialog.finished.connect(self.banner.refresh)
        self.settings_dialog.show_page(page)

    def _footer(self) -> QWidget:
        theme = QgsApplication.getThemeIcon
        footer = QWidget()
        layout = QHBoxLayout(footer)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.detection.try_button)
        layout.addStretch()
        for icon, text, action in (
            (QIcon(str(RESOURCES / "train.svg")), tr("Train a model"), lambda: self.open_settings("train")),
            (theme("/mActionOptions.svg"), tr("IMAF settings"), lambda: self.open_settings("runtime")),
            (theme("/mActionHelpContents.svg"), tr("Help"), self._help),
        ):
            tool = QToolButton()
            tool.setIcon(icon)
            tool.setText(text)
            tool.setToolTip(text)
            tool.setAutoRaise(True)
            tool.clicked.connect(action)
            layout.addWidget(tool)
        return footer

    def _project_signals(self) -> list[tuple[Any, Callable[..., None]]]:
        project = QgsProject.instance()
        return [
            (project.aboutToBeCleared, self._leave_project),
            (project.cleared, self._restore),
            (project.readProject, self._restore),
            (project.writeProject, end_preview),
        ]

    def _leave_project(self) -> None:
        self.detect_page.forget_project()
        self.session.close()

    def _restore(self) -> None:
        self.detect_page.restore()
        self.session.restore()

    def _help(self) -> None:
        open_manual("first-result" if self.tabs.currentIndex() == DETECT else "reviewing", self)

    def _enter_tab(self, tab: int) -> None:
        self.session.reopen_if_outdated()
        if tab == REVIEW:
            self.review_page.setFocus()

    def _use_improved(self, model: str) -> None:
        self.detect_page.model.set_value(model)
        messages.show(
            tr("The result now comes from the improved model, {path}.", path=model), Qgis.MessageLevel.Success
        )

    def _offer_torch(self) -> None:
        messages.show(tr("Improve needs torch. Install it here, then press Improve again."))
        self.open_settings("train")
