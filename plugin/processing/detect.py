"""imaf:detectchanges"""

from __future__ import annotations

from contextlib import ExitStack
from pathlib import Path
from typing import Any

from qgis.core import (
    Qgis,
    QgsProcessingContext,
    QgsProcessingParameterExtent,
    QgsProcessingParameterFolderDestination,
    QgsReferencedRectangle,
)

from ...imaf_core.errors import InputError
from ...imaf_core.events import Feedback
from ...imaf_core.jobs.detection import DetectJob, DetectSettings
from ..i18n import tr, translate
from .discreet import FeaturesParameter
from .parameters import Parameters, described, is_given
from .results import ResultAlgorithm


class DetectChanges(ResultAlgorithm):
    job_type = DetectJob

    def name(self) -> str:
        return "detectchanges"

    def displayName(self) -> str:
        return tr("Detect changes")

    def shortHelpString(self) -> str:
        return tr(
            "Finds what changed between two rasters of one place. The change raster is 1 where there is "
            "change, 0 where there is none and 255 where either date has no data.\n\n"
            "The model auto chooses by bands and pixel size, and the log says what it counts as change. "
            "For fire, flood or clearing, choose irmad. "
            "The other bundled models are for non-commercial use.\n\n"
            "A web layer needs a pixel size. Save the result folder to try other thresholds, "
            "or to review the changes in the IMAF panel."
        )

    def initAlgorithm(self, configuration: dict[str, Any] | None = None) -> None:
        self.add_options("before", "after", *DetectSettings.options())
        area = DetectJob.options()["aoi"]
        polygons = FeaturesParameter(
            "AOI", translate(area.label), [Qgis.ProcessingSourceType.VectorPolygon], optional=True
        )
        self.addParameter(described(polygons, translate(area.help)))
        self.addParameter(QgsProcessingParameterExtent("EXTENT", tr("Extent"), optional=True))
        self.add_outputs(raster_optional=False)
        self.addParameter(
            QgsProcessingParameterFolderDestination("OUTPUT_FOLDER", tr("Result folder"), None, True, False)
        )

    def capture(self, parameters: Parameters, context: QgsProcessingContext) -> None:
        from ..layers.pair import PairInput
        from ..layers.vectors import VectorInput, file_of

        polygons = extent = None
        if is_given(parameters, "AOI"):
            source = self.parameterAsSource(parameters, "AOI", context)
            if source is None:
                raise InputError("The area of interest cannot be opened. Choose a polygon layer.")
            layer = self.parameterAsVectorLayer(parameters, "AOI", context)
            polygons = VectorInput.of_source(source, file_of(layer) if layer else None)
        if is_given(parameters, "EXTENT"):
            crs = self.parameterAsExtentCrs(parameters, "EXTENT", context)
            rectangle = self.parameterAsExtent(parameters, "EXTENT", context)
            extent = QgsReferencedRectangle(
                rectangle, crs if crs.isValid() else self.values["after"].raster.crs
            )
        before, after, pixel_size = (self.values.pop(name) for name in ("before", "after", "pixel_size"))
        self.values["pair"] = PairInput(before, after, polygons, extent, pixel_size)

    def execute(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: Feedback
    ) -> Parameters:
        from ..runs import detect
        from .outputs import partial_folder

        pair = self.values.pop("pair")
        destinations = self.destinations(parameters, context)
        named_folder = self.parameterAsFileOutput(parameters, "OUTPUT_FOLDER", context)
        kept = Path(named_folder).absolute() if named_folder else None
        self.check(destinations, kept, [*pair.files, self.values["model"]])
        with ExitStack() as stack:
            folder = (
                kept
                or stack.enter_context(partial_folder(Path(destinations["OUTPUT"]).absolute())) / "result"
            )
            report = detect(pair, self.values, folder, feedback)
            outputs = self.deliver(report, destinations, kept, context, feedback)
        return {**outputs, "OUTPUT_FOLDER": named_folder} if kept else outputs
