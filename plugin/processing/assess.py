"""imaf:assessaccuracy"""

from __future__ import annotations

import shutil
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingOutputNumber,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterRasterDestination,
)

from ...imaf_core.events import Feedback
from ...imaf_core.jobs.training import ERROR_MAP, SCORE_TABLE, SCORES, AssessJob
from ...imaf_core.messages import Message
from ..i18n import tr, translate
from .base import JobAlgorithm
from .labels import area_parameter, area_value, map_parameter, map_value
from .parameters import Parameters

_MAPS = ("prediction", "reference")
_FILES = {"OUTPUT": ERROR_MAP, "OUTPUT_TABLE": SCORE_TABLE, "OUTPUT_JSON": SCORES}
_FIGURES = {
    "precision": Message("Precision"),
    "recall": Message("Recall"),
    "f1": Message("F1"),
    "iou": Message("IoU"),
    "overall_accuracy": Message("Overall accuracy"),
    "kappa": Message("Kappa"),
    "object_precision": Message("Precision by object"),
    "object_recall": Message("Recall by object"),
}


class AssessAccuracy(JobAlgorithm):
    job_type = AssessJob
    icon_file = "assess.svg"
    manual_page = "scoring"

    def name(self) -> str:
        return "assessaccuracy"

    def displayName(self) -> str:
        return tr("Assess accuracy")

    def shortHelpString(self) -> str:
        return tr(
            "Scores a map of change against the true changes, by pixel and by object. Either may be "
            "polygons. Pixels where the map has no data are left out, and counted.\n\n"
            "In the error map a hit is white, correct no change black, a false alarm red and a miss green."
        )

    def initAlgorithm(self, configuration: dict[str, Any] | None = None) -> None:
        for name in _MAPS:
            self.addParameter(map_parameter(AssessJob.options()[name]))
        self.addParameter(area_parameter())
        self.add_options("change_values", "ignore_value", "crop")
        for parameter in (
            QgsProcessingParameterRasterDestination("OUTPUT", tr("Error map"), None, True),
            QgsProcessingParameterFileDestination(
                "OUTPUT_TABLE", tr("Scores as a table"), "CSV (*.csv)", None, True, False
            ),
            QgsProcessingParameterFileDestination(
                "OUTPUT_JSON", tr("Scores as JSON"), "JSON (*.json)", None, True, False
            ),
        ):
            self.addParameter(parameter)
        for name, label in _FIGURES.items():
            self.addOutput(QgsProcessingOutputNumber(name.upper(), translate(label.template)))
        self.addOutput(QgsProcessingOutputNumber("UNOBSERVED_PIXELS", tr("Unobserved pixels")))

    def capture(self, parameters: Parameters, context: QgsProcessingContext) -> None:
        layers = {name: map_value(self, AssessJob.options()[name], parameters, context) for name in _MAPS}
        area = area_value(self, parameters, context)
        self.values["layers"] = {**layers, "area": area} if area else layers

    def execute(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: Feedback
    ) -> Parameters:
        from ..layers.labelled import path_of
        from ..layers.workspace import session_workspace, temporary_folder
        from ..worker import run_job
        from .outputs import check_destinations, convert, staged

        named = {
            name: self.parameterAsFileOutput(parameters, name, context) for name in _FILES if name != "OUTPUT"
        }
        named["OUTPUT"] = self.parameterAsOutputLayer(parameters, "OUTPUT", context)
        destinations = {name: Path(path).absolute() for name, path in named.items() if path}
        layers, folder = self.values.pop("layers"), temporary_folder("assess")
        check_destinations(destinations.values(), [layer.file for layer in layers.values() if layer.file])
        paths: dict[str, Any] = {
            name: path_of(layer, session_workspace(), feedback) for name, layer in layers.items()
        }
        try:
            pooled = run_job(AssessJob(out=str(folder), **paths, **self.values), feedback)["pooled"]
            with staged(destinations.values(), feedback) as drafts:
                for name, path in destinations.items():
                    if name == "OUTPUT":
                        convert(folder / ERROR_MAP, drafts[path], keep_source=False)
                    else:
                        shutil.copyfile(folder / _FILES[name], drafts[path])
        finally:
            shutil.rmtree(folder, ignore_errors=True)
        for name, label in _FIGURES.items():
            if pooled[name] is not None:
                feedback.note("{figure}: {share:.1%}", figure=label, share=pooled[name])
        figures = {name.upper(): pooled[name] for name in (*_FIGURES, "unobserved_pixels")}
        return {**{name: named[name] for name in destinations}, **figures}
