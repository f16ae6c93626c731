"""imaf:threshold"""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import Qgis, QgsProcessingContext, QgsProcessingOutputFolder, QgsProcessingParameterFile

from ...imaf_core.events import Feedback
from ...imaf_core.jobs.detection import ThresholdJob
from ..i18n import tr, translate
from .parameters import Parameters, described
from .results import ResultAlgorithm


class Threshold(ResultAlgorithm):
    job_type = ThresholdJob
    icon_file = "threshold.svg"

    def name(self) -> str:
        return "threshold"

    def displayName(self) -> str:
        return tr("Apply a new threshold")

    def shortHelpString(self) -> str:
        return tr(
            "Rebuilds the change raster and the polygons in a result folder with another threshold or "
            "minimum area, without running the model. The outputs are copies of them. "
            "Review decisions are kept."
        )

    def initAlgorithm(self, configuration: dict[str, Any] | None = None) -> None:
        option = ThresholdJob.options()["folder"]
        folder = QgsProcessingParameterFile(
            "FOLDER", translate(option.label), Qgis.ProcessingFileParameterBehavior.Folder
        )
        self.addParameter(described(folder, translate(option.help)))
        self.add_options("threshold", "min_area")
        self.add_outputs(raster_optional=True)
        self.addOutput(QgsProcessingOutputFolder("OUTPUT_FOLDER", tr("Result folder")))

    def execute(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: Feedback
    ) -> Parameters:
        from ..runs import apply_threshold

        folder = Path(self.parameterAsFile(parameters, "FOLDER", context)).absolute()
        destinations = self.destinations(parameters, context)
        self.check(destinations, folder, [])
        report = apply_threshold(ThresholdJob(str(folder), **self.values), feedback)
        return {**self.deliver(report, destinations, folder, context, feedback), "OUTPUT_FOLDER": str(folder)}
