"""The first view: two dates, what to look for, Detect."""

from __future__ import annotations

import hashlib
import re
from pathlib import Path
from typing import Any

from qgis.core import QgsProject, QgsRasterLayer
from qgis.gui import QgsFileWidget
from qgis.PyQt.QtCore import QStandardPaths
from qgis.PyQt.QtWidgets import QWidget

from ...imaf_core.errors import InputError
from ...imaf_core.jobs.detection import DetectJob
from ...imaf_core.messages import Message, redact
from .. import runtime
from ..i18n import tr, translate
from ..layers.pair import DateInput, PairInput, layer_input
from ..layers.rasters import RasterInput, has_own_pixels
from . import project_settings
from .date_picker import DatePicker
from .model_picker import ModelPicker
from .options_box import DATES, OptionsBox
from .plan_label import PlanLabel
from .widgets import form, number_box


def results_home() -> Path:
    """Never a temporary folder: a review must still be there tomorrow."""
    documents = QStandardPaths.writableLocation(QStandardPaths.StandardLocation.DocumentsLocation)
    return Path(QgsProject.instance().homePath() or documents, "IMAF")


def short_path(path: Path) -> str:
    """From the project's folder, if it lies there."""
    home = QgsProject.instance().homePath()
    return str(path.relative_to(home) if home and path.is_relative_to(home) else path)


class DetectPage(QWidget):
    """Only the choices. `Detection` acts on them."""

    def __init__(self) -> None:
        super().__init__()
        declared = DetectJob.options()
        self._remembering = False
        self.dates = {date: DatePicker() for date in DATES}
        self.web_pixel_size = number_box(declared["pixel_size"], " m", 3, unset=tr("Ask me"))
        self.web_pixel_size.setToolTip(tr("The size on the ground of the pixels to download."))
        self.model = ModelPicker()
        self.folder = QgsFileWidget()
        self.folder.setStorageMode(QgsFileWidget.StorageMode.GetDirectory)
        self.options = OptionsBox()
        self.plan = PlanLabel(self._planned)

        self._form = form(self)
        for date, picker in self.dates.items():
            picker.setToolTip(translate(declared[date].help))
            self._form.addRow(translate(declared[date].label), picker)
        self._form.addRow(translate(declared["pixel_size"].label), self.web_pixel_size)
        self._form.addRow(tr("Look for"), self.model.chooser)
        self._form.addRow(self.model)
        self._form.addRow(tr("Save in"), self.folder)
        self._form.addRow(self.options)
        self._form.addRow(self.plan)
        for picker in self.dates.values():
            picker.changed.connect(self._changed)
        self.model.changed.connect(self._changed)
        self.options.changed.connect(self._changed)
        self.web_pixel_size.valueChanged.connect(self._changed)
        self.folder.fileChanged.connect(self._changed)

    def web_layers(self) -> list[QgsRasterLayer]:
        values = [picker.value() for picker in self.dates.values()]
        return [v for v in values if isinstance(v, QgsRasterLayer) and v.isValid() and not has_own_pixels(v)]

    def request(self) -> tuple[PairInput, dict[str, Any]]:
        """The pair and the job's settings. Raises `InputError` for the first thing that is missing."""
        dates = []
        for date, picker in self.dates.items():
            if picker.value() is None:
                raise InputError(
                    "{date} is missing. Choose a layer or a folder.",
                    date=Message(DetectJob.options()[date].label),
                )
            mask = layer_input(self.options.masks[date].currentLayer())
            dates.append(
                DateInput(RasterInput(picker.value()), self.options.bands[date].text().strip(), mask)
            )
        if not self.model.value():
            raise InputError("Choose what to look for.")
        settings = {**self.options.settings(), "model": self.model.value()}
        pixel_size = settings.pop("pixel_size", None)
        if self.web_layers():
            pixel_size = self.web_pixel_size.value() or None
        area = self.options.area
        return PairInput(dates[0], dates[1], area.polygons(), area.extent(), pixel_size), settings

    def result_folder(self) -> Path:
        typed = self.folder.filePath().strip().strip('"')
        return results_home().parent / Path(typed).expanduser() if typed else self._default_folder()

    def restore(self) -> None:
        state = project_settings.read("detect")
        self._remembering = False
        for date, picker in self.dates.items():
            picker.restore(state.get(date, {}))
        self.model.set_value(
            project_settings.restored_path(state.get("checkpoint")) or state.get("model", "")
        )
        self.folder.setFilePath(project_settings.restored_path(state.get("folder")))
        self.web_pixel_size.setValue(state.get("web_pixel_size", 0))
        self.options.restore(state.get("options", {}))
        self._changed()
        self._remembering = True

    def forget_project(self) -> None:
        """The layers of a closing project go one by one, which is no choice of the user's."""
        self._remembering = False
        self.plan.stop()

    def _changed(self) -> None:
        is_web = bool(self.web_layers())
        self.web_pixel_size.setVisible(is_web)
        self._form.labelForField(self.web_pixel_size).setVisible(is_web)
        self.options.numbers["pixel_size"].setEnabled(not is_web)
        self.folder.lineEdit().setPlaceholderText(short_path(self._default_folder()))
        self.plan.refresh()
        if self._remembering:
            model = self.model.value()
            state = {
                **{date: picker.state() for date, picker in self.dates.items()},
                **(
                    {"checkpoint": project_settings.stored_path(model)}
                    if Path(model).is_absolute()
                    else {"model": model}
                ),
                "folder": project_settings.stored_path(self.folder.filePath()),
                "web_pixel_size": self.web_pixel_size.value(),
                "options": self.options.state(),
            }
            project_settings.write("detect", state)

    def _default_folder(self) -> Path:
        """One for each pair, so that another pair's run neither replaces it nor inherits its review."""
        values = [value for picker in self.dates.values() if (value := picker.value()) is not None]
        if len(values) < len(DATES):
            return results_home()
        names = [Path(v).stem if isinstance(v, str) else redact(v.name()) for v in values]
        sources = [v if isinstance(v, str) else v.source() for v in values]
        words = [re.sub(r"\W+", "-", name).strip("-")[:30] for name in names]
        return results_home() / "_".join([*words, hashlib.sha256(repr(sources).encode()).hexdigest()[:6]])

    def _planned(self) -> tuple[PairInput, dict[str, Any]]:
        if all(picker.value() is None for picker in self.dates.values()):
            raise InputError("Choose two rasters of one place, or press Try it to see an example.")
        request = self.request()
        if not runtime.is_ready():
            raise InputError("Install the runtime first, with the button above.")
        return request
