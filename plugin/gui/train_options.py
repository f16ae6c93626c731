"""The Train page's form: the model to start from, the time budget, the file, and the advanced options."""

from __future__ import annotations

import html
import itertools
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

from qgis.core import QgsApplication
from qgis.gui import QgsCollapsibleGroupBoxBasic, QgsFileWidget
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import QCheckBox, QComboBox, QDoubleSpinBox, QFormLayout, QLineEdit, QWidget

from ...imaf_core import cards
from ...imaf_core.errors import InputError
from ...imaf_core.jobs.training import DEFAULT_MINUTES, TrainJob
from ...imaf_core.options import Option
from .. import user_models
from ..i18n import tr, translate
from .widgets import form, number_box, shrinkable

_OPTIONS = TrainJob.options()
_ADVANCED = (
    "network",
    "recipe",
    "bands",
    "pixel_size",
    "change_values",
    "ignore_value",
    "device",
    "cross_validate",
)


class TrainOptions(QWidget):
    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.finds = QLineEdit()
        self.finds.setPlaceholderText(tr("Such as: burnt areas"))
        self.init = shrinkable(QComboBox())
        self.minutes = number_box(_OPTIONS["minutes"], tr(" min"))
        self.minutes.setClearValue(DEFAULT_MINUTES)
        self.minutes.setValue(DEFAULT_MINUTES)
        self.out = QgsFileWidget()
        self.out.setStorageMode(QgsFileWidget.StorageMode.SaveFile)
        self.out.setFilter(f"safetensors (*{cards.SUFFIX})")
        self.out.lineEdit().setPlaceholderText(tr("A new file in your QGIS profile"))
        layout = form(self, margins=False)
        for name in ("finds", "init", "minutes", "out"):
            _add_row(layout, _OPTIONS[name], getattr(self, name))

        self.advanced = {name: _editor(_OPTIONS[name]) for name in _ADVANCED}
        self.advanced_box = QgsCollapsibleGroupBoxBasic(tr("Advanced"))
        inner = form(self.advanced_box)
        for name, editor in self.advanced.items():
            _add_row(inner, _OPTIONS[name], editor)
        self.advanced_box.setCollapsed(True)
        layout.addRow(self.advanced_box)
        user_models.signals.changed.connect(self.list_models)
        self.list_models()

    def list_models(self) -> None:
        chosen = self.init.currentData()
        self.init.clear()
        self.init.addItem(tr("Nothing: learn a new kind of change"), None)
        for model in (*cards.BUNDLED, *user_models.paths()):
            with suppress(InputError):
                card = cards.read_card(model)
                title = translate(card.title)
                self.init.addItem(f"{title} ({card.name})" if title != card.name else title, model)
                terms = (
                    tr("The new model inherits its terms: {terms}", terms=translate(card.terms))
                    if card.terms
                    else ""
                )
                self.init.setItemData(
                    self.init.count() - 1,
                    f"<p>{html.escape(terms)}</p>" if terms else None,
                    Qt.ItemDataRole.ToolTipRole,
                )
        self.init.setCurrentIndex(max(0, self.init.findData(chosen)))

    def values(self) -> dict[str, Any]:
        finds = self.finds.text().strip()
        return {
            "finds": finds or None,
            "init": self.init.currentData(),
            "minutes": self.minutes.value(),
            "out": str(self._file(finds)),
            **{name: _value(_OPTIONS[name], editor) for name, editor in self.advanced.items()},
        }

    def _file(self, finds: str) -> Path:
        folder = Path(QgsApplication.qgisSettingsDirPath(), "imaf", "models")
        if named := self.out.filePath().strip():
            return folder / (named if named.endswith(cards.SUFFIX) else named + cards.SUFFIX)
        # A killed run left no file, so it gets the same name again, and resumes.
        stem = "-".join(re.findall(r"\w+", finds.lower()))[:60] or "model"
        names = (f"{stem}-{number}{cards.SUFFIX}" for number in itertools.count(1))
        return next(folder / name for name in names if not (folder / name).exists())


def _add_row(layout: QFormLayout, option: Option, editor: QWidget) -> None:
    editor.setToolTip(translate(option.help))
    layout.addRow(translate(option.label), editor)


def _editor(option: Option) -> QWidget:
    if option.choices:
        box = shrinkable(QComboBox())
        box.addItems(option.choices)
        return box
    if option.kind is bool:
        return QCheckBox()
    return number_box(option, " m", 3, tr("Automatic")) if option.name == "pixel_size" else QLineEdit()


def _value(option: Option, editor: QWidget) -> Any:
    if isinstance(editor, QComboBox):
        return editor.currentText()
    if isinstance(editor, QCheckBox):
        return editor.isChecked()
    if isinstance(editor, QDoubleSpinBox):
        return editor.value() or None
    text = cast(QLineEdit, editor).text().strip()
    return tuple(re.findall(r"[^\s,;]+", text)) if option.many else text or None
