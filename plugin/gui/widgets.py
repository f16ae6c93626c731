"""Small pieces that the dock's pages share."""

from __future__ import annotations

from collections.abc import Callable

from qgis.gui import QgsDoubleSpinBox
from qgis.PyQt.QtCore import QLocale, Qt
from qgis.PyQt.QtWidgets import (
    QComboBox,
    QFormLayout,
    QFrame,
    QHBoxLayout,
    QLabel,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

from ...imaf_core.options import Option
from ..i18n import tr, translate


def text_label(text: str = "") -> QLabel:
    """Wraps, and never reads a name as HTML."""
    label = QLabel(text)
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setWordWrap(True)
    label.setMinimumWidth(1)  # a long path must not widen the dock
    label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    return label


def button(text: str, action: Callable[[], object], tip: str = "") -> QPushButton:
    widget = QPushButton(text)
    widget.setToolTip(tip)
    widget.clicked.connect(lambda: action())
    return widget


def shrinkable(combo: QComboBox) -> QComboBox:
    combo.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    combo.setMinimumContentsLength(6)
    combo.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
    return combo


def row(*widgets: QWidget) -> QWidget:
    holder = QWidget()
    layout = QHBoxLayout(holder)
    layout.setContentsMargins(0, 0, 0, 0)
    for widget in widgets:
        layout.addWidget(widget)
    return holder


def column(owner: QWidget, *widgets: QWidget, margins: bool = True) -> QVBoxLayout:
    layout = QVBoxLayout(owner)
    if not margins:
        layout.setContentsMargins(0, 0, 0, 0)
    for widget in widgets:
        layout.addWidget(widget)
    return layout


def form(owner: QWidget, margins: bool = True) -> QFormLayout:
    layout = QFormLayout(owner)
    layout.setRowWrapPolicy(QFormLayout.RowWrapPolicy.WrapLongRows)
    layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    if not margins:
        layout.setContentsMargins(0, 0, 0, 0)
    return layout


def scrolling(page: QWidget) -> QScrollArea:
    area = QScrollArea()
    area.setFrameShape(QFrame.Shape.NoFrame)
    area.setWidgetResizable(True)
    area.setWidget(page)
    return area


def number_box(option: Option, suffix: str = "", decimals: int = 2, unset: str = "") -> QgsDoubleSpinBox:
    """With the option's range and help. With `unset`, that text stands for 0, which means no value."""
    box = QgsDoubleSpinBox()
    box.setDecimals(decimals)
    box.setRange(0 if unset else option.minimum or 0, option.maximum or 1e8)
    box.setSuffix(suffix)
    if unset:
        box.setSpecialValueText(unset)
    box.setToolTip(translate(option.help))
    box.setKeyboardTracking(False)
    box.setMinimumWidth(100)
    box.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
    return box


def number_text(value: float, decimals: int = 0) -> str:
    return str(QLocale().toString(float(value), "f", decimals))


def area_text(square_metres: float) -> str:
    if square_metres >= 1e6:
        return f"{number_text(square_metres / 1e6, 2)} km²"
    return f"{number_text(square_metres, 0 if square_metres >= 10 else 1)} m²"


def duration_text(seconds: float) -> str:
    if seconds < 90:
        return tr("{count} s", count=max(1, round(seconds)))
    if seconds < 5400:
        return tr("{count} min", count=round(seconds / 60))
    return tr("{count} h", count=round(seconds / 3600))
