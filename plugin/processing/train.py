"""imaf:trainmodel"""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import (
    Qgis,
    QgsProcessingContext,
    QgsProcessingOutputFolder,
    QgsProcessingOutputNumber,
    QgsProcessingParameterFile,
    QgsProcessingParameterFileDestination,
)

from ...imaf_core import cards
from ...imaf_core.events import Feedback
from ...imaf_core.jobs.training import LabelledPair, TrainJob
from ..i18n import tr, translate
from .base import JobAlgorithm
from .labels import area_parameter, area_value, map_parameter, map_value
from .parameters import Parameters, date_parameters, date_value, described, is_given

_DATES = ("before", "after")
_SET_BY_HAND = ("out", "data", "pairs", "before_bands", "after_bands")


class TrainModel(JobAlgorithm):
    job_type = TrainJob
    icon_file = "train.svg"
    manual_page = "training"

    def name(self) -> str:
        return "trainmodel"

    def displayName(self) -> str:
        return tr("Train a model")

    def shortHelpString(self) -> str:
        return tr(
            "Trains a model on your own idea of change, or fine-tunes one. Give two dates and their known "
            "changes, or a data set folder, or a table of several pairs.\n\n"
            "All that is not marked counts as unchanged, so mark every change, or give the area in which you "
            "did. Part of the labels is held out for validation. Cancel keeps the best model so far."
        )

    def initAlgorithm(self, configuration: dict[str, Any] | None = None) -> None:
        pair, job = LabelledPair.options(), TrainJob.options()
        folder = QgsProcessingParameterFile(
            "DATA",
            tr("Data set folder, in place of the layers"),
            Qgis.ProcessingFileParameterBehavior.Folder,
            optional=True,
        )
        table = QgsProcessingParameterFile(
            "TABLE", tr("Table of pairs, in place of the layers"), optional=True
        )
        for parameter in (
            *(parameter for date in _DATES for parameter in date_parameters(pair[date])),
            map_parameter(pair["label"], optional=True),
            area_parameter(),
            described(folder, translate(job["data"].help)),
            described(table, tr("A CSV file with the columns before, after and label."), advanced=True),
        ):
            self.addParameter(parameter)
        self.add_options(*(name for name in job if name not in _SET_BY_HAND))
        self.addParameter(
            QgsProcessingParameterFileDestination(
                "OUTPUT", translate(job["out"].label), f"safetensors (*{cards.SUFFIX})"
            )
        )
        self.addOutput(QgsProcessingOutputNumber("F1", tr("Validation F1")))
        self.addOutput(QgsProcessingOutputNumber("START_F1", tr("Validation F1 of the starting model")))
        self.addOutput(QgsProcessingOutputFolder("OUTPUT_FOLDER", tr("Curves and pictures")))

    def capture(self, parameters: Parameters, context: QgsProcessingContext) -> None:
        from ..layers.labelled import LabelledInput
        from ..layers.pair import PairInput

        declared = LabelledPair.options()
        for name in ("DATA", "TABLE"):
            if is_given(parameters, name):
                self.values["data"] = str(Path(self.parameterAsFile(parameters, name, context)).absolute())
                for date in _DATES:
                    self.values[f"{date}_bands"] = (
                        self.parameterAsString(parameters, f"{date.upper()}_BANDS", context) or None
                    )
                return
        before, after = (date_value(self, declared[date], parameters, context) for date in _DATES)
        dates = PairInput(
            before, after, area_value(self, parameters, context), None, self.values.pop("pixel_size")
        )
        self.values["inputs"] = [
            LabelledInput(dates, map_value(self, declared["label"], parameters, context))
        ]

    def execute(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: Feedback
    ) -> Parameters:
        from ..training import train

        out = str(Path(self.parameterAsFileOutput(parameters, "OUTPUT", context)).absolute())
        result = train(self.values.pop("inputs", ()), {**self.values, "out": out}, feedback)
        new, start = (result[key] and result[key]["f1"] for key in ("validation", "start"))
        return {"OUTPUT": result["path"], "F1": new, "START_F1": start, "OUTPUT_FOLDER": result["folder"]}
