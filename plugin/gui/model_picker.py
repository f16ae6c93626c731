"""What to look for: the models by what they find, and the chosen one's card."""

from __future__ import annotations

from pathlib import Path

from qgis.PyQt.QtCore import Qt, pyqtSignal
from qgis.PyQt.QtWidgets import QComboBox, QDialog, QDialogButtonBox, QFileDialog, QToolButton, QWidget

from ...imaf_core import cards
from ...imaf_core.errors import InputError
from .. import user_models
from ..i18n import tr, translate
from . import messages
from .widgets import column, form, row, shrinkable, text_label

AUTO = "auto"
_BROWSE = "browse"


def _text(card_text: str) -> str:
    return translate(card_text).rstrip(".")


def terms_text(card_terms: str) -> str:
    return tr("Terms: {terms}.", terms=_text(card_terms)) if card_terms else ""


def _summary(card: cards.ModelCard) -> str:
    lines = [
        card.finds and tr("Finds: {finds}.", finds=_text(card.finds)),
        card.imagery and tr("Imagery: {imagery}.", imagery=_text(card.imagery)),
    ]
    return "\n".join(filter(None, lines))


class ModelPicker(QWidget):
    """Nothing is chosen at first: a model of buildings would show a flood as an empty map."""

    changed = pyqtSignal()

    def __init__(self) -> None:
        super().__init__()
        self._value = ""
        self._cards: dict[str, cards.ModelCard] = {}
        self.box = shrinkable(QComboBox())
        self.box.activated.connect(self._choose)
        self.details = QToolButton()
        self.details.setText(tr("Card"))
        self.details.setToolTip(tr("All about this model"))
        self.details.clicked.connect(self._show_card)
        self.summary, self.terms = text_label(), text_label()
        self.terms.setStyleSheet("font-weight: bold")
        self.chooser = row(self.box, self.details)  # placed by the page, beside its label
        column(self, self.summary, self.terms, margins=False)
        user_models.signals.changed.connect(self._fill)
        self._fill()

    def value(self) -> str:
        return self._value

    def set_value(self, model: str) -> None:
        self._value = model
        self._fill()
        self.changed.emit()

    def _fill(self) -> None:
        self.box.clear()
        self._cards.clear()
        self.box.addItem(tr("Choose…"), "")
        for model in (*cards.BUNDLED, cards.IRMAD.name):
            self._add(model)
        self.box.addItem(tr("Whichever model suits the imagery"), AUTO)
        self.box.insertSeparator(self.box.count())
        for model in dict.fromkeys([*user_models.paths(), self._value]):
            if self.box.findData(model) < 0:
                self._add(model)
        self.box.addItem(tr("Checkpoint file…"), _BROWSE)
        self.box.view().setMinimumWidth(self.box.view().sizeHintForColumn(0) + 24)
        self.box.setCurrentIndex(max(0, self.box.findData(self._value)))
        self._value = self.box.currentData()
        self._describe()

    def _add(self, model: str) -> None:
        try:
            card = self._cards[model] = cards.read_card(model)
        except InputError:
            return
        if Path(model).is_absolute():
            text = f"{Path(model).stem} ({Path(model).parent.name})"
        else:
            text = f"{translate(card.title)} ({card.name})"
        self.box.addItem(text, model)
        if not Path(model).is_absolute():  # a tip is read as HTML, so only our own cards get one
            tip = "\n".join((_summary(card), terms_text(card.terms)))
            self.box.setItemData(self.box.count() - 1, tip, Qt.ItemDataRole.ToolTipRole)

    def _describe(self) -> None:
        card = self._cards.get(self._value)
        summary, terms = (_summary(card), terms_text(card.terms)) if card else ("", "")
        if self._value == AUTO:
            summary = tr("Chooses by bands and pixel size. Most models find only built-up change.")
            terms = tr("Every bundled model but irmad is for non-commercial use only.")
        for label, text in ((self.summary, summary), (self.terms, terms)):
            label.setText(text)
            label.setVisible(bool(text))
        self.details.setEnabled(card is not None)

    def _choose(self) -> None:
        model = self.box.currentData()
        if model == _BROWSE:
            kinds = f"{tr('IMAF checkpoints')} (*{cards.SUFFIX})"
            path = QFileDialog.getOpenFileName(self, tr("Checkpoint file…"), "", kinds)[0]
            self.set_value(self._value)
            if path:
                messages.guarded(self.use_file)(path)
        else:
            self.set_value(model)

    def use_file(self, path: str) -> None:
        cards.read_card(path)
        user_models.add(path)
        self.set_value(str(Path(path).absolute()))

    def _show_card(self) -> None:
        CardDialog(self._cards[self._value], self).show()


class CardDialog(QDialog):
    def __init__(self, card: cards.ModelCard, parent: QWidget) -> None:
        super().__init__(parent)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setWindowTitle(card.name)
        self.setMinimumWidth(560)
        layout = form(self)
        for name, text in (
            (tr("Finds"), translate(card.finds)),
            (tr("Ignores"), translate(card.ignores)),
            (tr("Imagery"), translate(card.imagery)),
            (tr("Bands"), ", ".join(card.bands)),
            (tr("Smallest change"), translate(card.smallest_change)),
            (tr("Training data"), translate(card.training_data)),
            (tr("Terms"), translate(card.terms)),
            (tr("Figures"), "\n".join(f"{name}: {value:.4g}" for name, value in card.figures.items())),
        ):
            if text:
                layout.addRow(name, text_label(text))
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
        buttons.rejected.connect(self.reject)
        layout.addRow(buttons)
