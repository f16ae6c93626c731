"""What the algorithms that make a detection's result share: its outputs, and their styles."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import (
    Qgis,
    QgsMapLayer,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingLayerPostProcessorInterface,
    QgsProcessingOutputNumber,
    QgsProcessingParameterRasterDestination,
    QgsProcessingParameterVectorDestination,
)

from ...imaf_core.events import Feedback
from ...imaf_core.jobs.detection import CHANGE, POLYGONS, PROBABILITY
from ..i18n import tr
from .base import JobAlgorithm
from .parameters import Parameters

_FILES = {"OUTPUT": CHANGE, "OUTPUT_POLYGONS": POLYGONS, "OUTPUT_PROBABILITY": PROBABILITY}


class _Styler(QgsProcessingLayerPostProcessorInterface):
    waiting: set[_Styler] = set()  # noqa: RUF012 (Python would collect one before its layer loads)

    def __init__(self, file: str, threshold: float) -> None:
        super().__init__()
        self._file, self._threshold = file, threshold
        self.waiting.add(self)

    def postProcessLayer(
        self, layer: QgsMapLayer, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> None:
        from ..layers import styles

        styles.style_result(layer, self._file, self._threshold)
        self.waiting.discard(self)


class ResultAlgorithm(JobAlgorithm):
    def add_outputs(self, raster_optional: bool) -> None:
        polygons = Qgis.ProcessingSourceType.VectorPolygon
        for parameter in (
            QgsProcessingParameterRasterDestination("OUTPUT", tr("Change"), None, raster_optional),
            QgsProcessingParameterVectorDestination(
                "OUTPUT_POLYGONS", tr("Change polygons"), polygons, None, True
            ),
            QgsProcessingParameterRasterDestination(
                "OUTPUT_PROBABILITY", tr("Probability"), None, True, False
            ),
        ):
            self.addParameter(parameter)
        self.addOutput(QgsProcessingOutputNumber("CHANGED_AREA_M2", tr("Changed area in square metres")))
        self.addOutput(QgsProcessingOutputNumber("POLYGON_COUNT", tr("Number of changes")))

    def destinations(self, parameters: Parameters, context: QgsProcessingContext) -> dict[str, str]:
        named = {name: self.parameterAsOutputLayer(parameters, name, context) for name in _FILES}
        return {name: path for name, path in named.items() if path}

    def copies(self, destinations: dict[str, str], folder: Path | None) -> dict[Path, str]:
        """The result's file for each destination, but for those that are that very file of `folder`."""
        from ..layers.locks import canonical

        return {
            Path(path).absolute(): _FILES[name]
            for name, path in destinations.items()
            if folder is None or canonical(path) != canonical(folder / _FILES[name])
        }

    def check(self, destinations: dict[str, str], folder: Path | None, inputs: list[str]) -> None:
        from ...imaf_core import review_format
        from ...imaf_core.jobs.detection import REPORT
        from .outputs import check_destinations

        own = [folder / file for file in (*_FILES.values(), REPORT, review_format.FILE)] if folder else []
        copied = self.copies(destinations, folder)
        paths = [Path(path).absolute() for path in destinations.values()]
        check_destinations([*own, *(path for path in paths if path in copied)], inputs)

    def deliver(
        self,
        report: dict[str, Any],
        destinations: dict[str, str],
        kept_folder: Path | None,
        context: QgsProcessingContext,
        feedback: Feedback,
    ) -> Parameters:
        from .outputs import convert, staged

        copies = self.copies(destinations, kept_folder)
        # Once a kept folder has been replaced, its copies must follow it, cancelled or not.
        with staged(copies, Feedback() if kept_folder else feedback) as drafts:
            for copy, file in copies.items():
                convert(Path(report["folder"], file), drafts[copy], keep_source=kept_folder is not None)
        for name, path in destinations.items():
            if context.willLoadLayerOnCompletion(path):
                styler = _Styler(_FILES[name], report["settings"]["threshold"])
                context.layerToLoadOnCompletionDetails(path).setPostProcessor(styler)
        return {
            **destinations,
            "CHANGED_AREA_M2": report["changed_area_m2"],
            "POLYGON_COUNT": report["polygons"],
        }
