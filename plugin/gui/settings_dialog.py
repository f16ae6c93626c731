"""The settings: a list of pages. It is not modal, since a page may be training or installing."""

from __future__ import annotations

from qgis.PyQt.QtCore import QSize
from qgis.PyQt.QtGui import QIcon
from qgis.PyQt.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QGridLayout,
    QListWidget,
    QListWidgetItem,
    QStackedWidget,
    QWidget,
)

from ..i18n import catalogue, tr
from ..manual import open_manual
from ..runtime.installation import PLUGIN_FOLDER
from .runtime_page import RuntimePage
from .train_page import TrainPage
from .widgets import text_label

# A page takes its parent, has `name`, `icon`, `manual_page` and a title, and may have `shutdown`.
PAGES: list[type[RuntimePage | TrainPage]] = [
    RuntimePage,
    TrainPage,
]


class SettingsDialog(QDialog):
    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.setWindowTitle(tr("IMAF settings"))
        self.resize(860, 640)
        self.pages = {kind.name: kind(self) for kind in PAGES}
        self._list = QListWidget()
        self._list.setIconSize(QSize(24, 24))
        self._stack = QStackedWidget()
        for page in self.pages.values():
            QListWidgetItem(
                QIcon(str(PLUGIN_FOLDER / "resources" / page.icon)), page.windowTitle(), self._list
            )
            self._stack.addWidget(page)
        self._list.setFixedWidth(self._list.sizeHintForColumn(0) + 24)
        self._list.currentRowChanged.connect(self._stack.setCurrentIndex)
        self._list.setCurrentRow(0)

        buttons = QDialogButtonBox(
            QDialogButtonBox.StandardButton.Help | QDialogButtonBox.StandardButton.Close
        )
        buttons.rejected.connect(self.reject)
        buttons.helpRequested.connect(self._open_help)
        layout = QGridLayout(self)
        layout.addWidget(self._list, 0, 0)
        layout.addWidget(self._stack, 0, 1)
        if catalogue():
            layout.addWidget(
                text_label(tr("This translation is machine-made. The manual is in English.")), 1, 1
            )
        layout.addWidget(buttons, 2, 0, 1, 2)

    def show_page(self, name: str) -> None:
        self._list.setCurrentRow(list(self.pages).index(name))
        self.show()
        self.raise_()
        self.activateWindow()

    def shutdown(self) -> None:
        for page in self.pages.values():
            if hasattr(page, "shutdown"):
                page.shutdown()
        self.close()

    def _open_help(self) -> None:
        open_manual(self._stack.currentWidget().manual_page, self)
