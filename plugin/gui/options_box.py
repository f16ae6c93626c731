"""The options that most runs leave alone, folded away."""

from __future__ import annotations

from typing import Any

from qgis.core import Qgis
from qgis.gui import QgsCollapsibleGroupBoxBasic
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QCheckBox, QComboBox, QLineEdit

from ...imaf_core.jobs import Source
from ...imaf_core.jobs.detection import DetectJob
from ...imaf_core.messages import Message
from ..i18n import tr, translate
from .area_picker import AreaPicker
from .date_picker import LayerBox
from .widgets import form, number_box, shrinkable

DATES = ("before", "after")


class OptionsBox(QgsCollapsibleGroupBoxBasic):
    changed = pyqtSignal()

    def __init__(self) -> None:
        super().__init__(tr("More options"))
        declared, of_date = DetectJob.options(), Source.options()
        layout = form(self)
        self.area = AreaPicker()
        self.area.changed.connect(self.changed)
        layout.addRow(translate(declared["aoi"].label), self.area)

        kinds = Qgis.LayerFilter.RasterLayer | Qgis.LayerFilter.PolygonLayer
        self.masks = {date: LayerBox(kinds, tr("None")) for date in DATES}
        self.bands = {date: QLineEdit() for date in DATES}
        for date, mask in self.masks.items():
            mask.setToolTip(translate(of_date["mask"].help))
            mask.currentIndexChanged.connect(self.changed)
            layout.addRow(tr("{date}: mask", date=Message(declared[date].label)), mask)
        for date, bands in self.bands.items():
            bands.setToolTip(translate(of_date["bands"].help))
            bands.setPlaceholderText("red=3,green=2,blue=1")
            bands.setMinimumWidth(120)
            bands.textChanged.connect(self.changed)
            layout.addRow(tr("{date}: bands", date=Message(declared[date].label)), bands)

        self.numbers = {
            "threshold": number_box(declared["threshold"], unset=tr("Default")),
            "min_area": number_box(declared["min_area"], " m²", 1),
            "pixel_size": number_box(declared["pixel_size"], " m", 3, unset=tr("Default")),
        }
        self.numbers["threshold"].setSingleStep(0.05)
        for name, box in self.numbers.items():
            box.valueChanged.connect(self.changed)
            layout.addRow(translate(declared[name].label), box)
        self.device = shrinkable(QComboBox())
        self.device.addItems(declared["device"].choices)
        self.device.setToolTip(translate(declared["device"].help))
        self.device.currentIndexChanged.connect(self.changed)
        layout.addRow(translate(declared["device"].label), self.device)
        self.switches = {name: QCheckBox(translate(declared[name].label)) for name in ("align", "thorough")}
        for name, switch in self.switches.items():
            switch.setToolTip(translate(declared[name].help))
            switch.toggled.connect(self.changed)
            layout.addRow(switch)
        self.setCollapsed(True)

    def settings(self) -> dict[str, Any]:
        """By the names of a job's options. A number that is not set is left out."""
        return {
            **{name: box.value() for name, box in self.numbers.items() if box.value()},
            **{name: switch.isChecked() for name, switch in self.switches.items()},
            "device": self.device.currentText(),
        }

    def state(self) -> dict[str, Any]:
        return {
            **self.settings(),
            "area": self.area.state(),
            "masks": {date: mask.state() for date, mask in self.masks.items()},
            "bands": {date: bands.text() for date, bands in self.bands.items()},
        }

    def restore(self, state: dict[str, Any]) -> None:
        declared = DetectJob.options()
        self.area.restore(state.get("area", {}))
        for date in DATES:
            self.masks[date].restore(state.get("masks", {}).get(date))
            self.bands[date].setText(state.get("bands", {}).get(date, ""))
        for name, box in self.numbers.items():
            box.setValue(state.get(name, 0))
        for name, switch in self.switches.items():
            switch.setChecked(state.get(name, declared[name].default))
        self.device.setCurrentText(state.get("device", declared["device"].default))
