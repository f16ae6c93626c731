"""The Train page's list of pairs: two dates, their known changes and the labelled area in each row."""

from __future__ import annotations

from qgis.core import Qgis, QgsApplication
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import QGridLayout, QLabel, QToolButton, QWidget

from ...imaf_core.errors import InputError
from ...imaf_core.jobs.training import LabelledPair
from ..i18n import tr, translate
from ..layers.labelled import LabelledInput
from ..layers.pair import DateInput, PairInput, layer_input
from ..layers.rasters import RasterInput
from ..layers.vectors import VectorInput
from .date_picker import LayerBox
from .widgets import button, column, text_label

_RASTER, _POLYGONS = Qgis.LayerFilter.RasterLayer, Qgis.LayerFilter.PolygonLayer
_COLUMNS = {"before": _RASTER, "after": _RASTER, "label": _RASTER | _POLYGONS, "area": _POLYGONS}

Row = dict[str, LayerBox]


class LabelledPairs(QWidget):
    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.rows: list[Row] = []
        self._grid = QGridLayout()
        for place, name in enumerate(_COLUMNS):
            self._grid.addWidget(QLabel(translate(LabelledPair.options()[name].label)), 0, place)
            self._grid.setColumnStretch(place, 1)
        self.add_button = button(tr("Add a pair"), self.add_row)
        self.add_button.setAutoDefault(False)
        hint = tr(
            "All that is not marked counts as unchanged. Mark every change, or give the area where you did."
        )
        layout = column(self, text_label(hint))
        layout.addLayout(self._grid)
        layout.addWidget(self.add_button, 0, Qt.AlignmentFlag.AlignLeft)
        layout.addStretch()
        self.add_row()

    def add_row(self) -> None:
        row, line = {}, self._grid.rowCount()
        for place, (name, kinds) in enumerate(_COLUMNS.items()):
            option = LabelledPair.options()[name]
            box = row[name] = LayerBox(kinds, tr("Everywhere") if name == "area" else tr("Choose…"))
            box.setToolTip(translate(option.help))
            box.setAccessibleName(translate(option.label))
            self._grid.addWidget(box, line, place)
        remove = QToolButton()
        remove.setIcon(QgsApplication.getThemeIcon("/symbologyRemove.svg"))
        remove.setToolTip(tr("Remove this pair"))
        remove.clicked.connect(lambda: self._remove(row, remove))
        self._grid.addWidget(remove, line, len(_COLUMNS))
        self.rows.append(row)

    def _remove(self, row: Row, remove: QToolButton) -> None:
        self.rows.remove(row)
        widgets: list[QWidget] = [*row.values(), remove]
        for widget in widgets:
            widget.hide()
            widget.deleteLater()
        if not self.rows:
            self.add_row()

    def inputs(self, pixel_size: float | None) -> list[LabelledInput]:
        """Rows left empty are skipped, unless all are."""
        chosen = [[box.currentLayer() for box in row.values()] for row in self.rows]
        inputs = []
        for number, (before, after, label, area) in enumerate(chosen, 1):
            if not any((before, after, label, area)) and any(map(any, chosen)):
                continue
            known = layer_input(label)
            if before is None or after is None or known is None or before is after:
                raise InputError(
                    "Pair {number} needs two different dates and known changes. Choose their layers.",
                    number=number,
                )
            polygons = None if area is None else VectorInput.of_layer(area)
            dates = PairInput(
                DateInput(RasterInput(before)), DateInput(RasterInput(after)), polygons, None, pixel_size
            )
            inputs.append(LabelledInput(dates, known))
        return inputs
