"""imaf:summarisebyzone"""

from __future__ import annotations

import csv
import tempfile
from pathlib import Path
from typing import Any

from qgis.core import (
    Qgis,
    QgsFeature,
    QgsFeatureRequest,
    QgsField,
    QgsFields,
    QgsProcessingContext,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterRasterLayer,
)
from qgis.PyQt.QtCore import QMetaType

from ...imaf_core.errors import InputError
from ...imaf_core.events import Feedback
from ...imaf_core.jobs.results import ZONE_FIELDS, ZonesJob
from ..i18n import tr, translate
from .base import JobAlgorithm
from .parameters import Parameters, described

_COUNT = "change_count"


class SummariseByZone(JobAlgorithm):
    job_type = ZonesJob
    icon_file = "zones.svg"
    manual_page = "batch"

    def name(self) -> str:
        return "summarisebyzone"

    def displayName(self) -> str:
        return tr("Summarise by zone")

    def shortHelpString(self) -> str:
        return tr(
            "Gives each parcel or district its area, changed area, number of changes and unobserved area, "
            "and the changed share of what was observed. Areas are square metres on the ground."
        )

    def initAlgorithm(self, configuration: dict[str, Any] | None = None) -> None:
        change, zones, out = (ZonesJob.options()[name] for name in ("change", "zones", "out"))
        polygons = Qgis.ProcessingSourceType.VectorPolygon
        self.addParameter(QgsProcessingParameterRasterLayer("CHANGE", translate(change.label)))
        source = QgsProcessingParameterFeatureSource("ZONES", translate(zones.label), [int(polygons)])
        self.addParameter(described(source, translate(zones.help)))
        self.addParameter(QgsProcessingParameterFeatureSink("OUTPUT", translate(out.label), polygons))

    def capture(self, parameters: Parameters, context: QgsProcessingContext) -> None:
        from ..layers.vectors import file_of

        raster = self.parameterAsRasterLayer(parameters, "CHANGE", context)
        self._zones = self.parameterAsSource(parameters, "ZONES", context)
        if raster is None or self._zones is None:
            raise InputError("Choose a change raster and a layer of polygons.")
        self._change = file_of(raster) or raster.source()
        layer = self.parameterAsVectorLayer(parameters, "ZONES", context)
        self._zone_file = layer and file_of(layer)

    def execute(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: Feedback
    ) -> Parameters:
        from .outputs import check_destinations

        output = self.parameterAsOutputLayer(parameters, "OUTPUT", context)
        if Path(output).is_absolute():  # not a temporary layer, nor a table that is added to a database
            check_destinations([Path(output)], filter(None, (self._change, self._zone_file)))
        # The runtime sees only the shapes, so the output keeps every attribute as QGIS has it.
        unchecked = Qgis.ProcessingFeatureSourceFlag.SkipGeometryValidityChecks
        zones = list(self._zones.getFeatures(QgsFeatureRequest(), unchecked))
        rows = self._measure(zones, feedback)

        kept = [field for field in self._zones.fields() if field.name().lower() not in ZONE_FIELDS]
        added = [
            QgsField(n, QMetaType.Type.Int if n == _COUNT else QMetaType.Type.Double) for n in ZONE_FIELDS
        ]
        fields = QgsFields()
        for field in (*kept, *added):
            fields.append(field)
        sink, destination = self.parameterAsSink(
            parameters, "OUTPUT", context, fields, self._zones.wkbType(), self._zones.sourceCrs()
        )
        for zone, row in zip(zones, rows):  # noqa: B905 (Python 3.9)
            figures = [(int if n == _COUNT else float)(row[n]) if row[n] else None for n in ZONE_FIELDS]
            feature = QgsFeature(fields)
            feature.setGeometry(zone.geometry())
            feature.setAttributes([*(zone[field.name()] for field in kept), *figures])
            if not sink.addFeature(feature):
                raise OSError(sink.lastError())
        return {"OUTPUT": destination}

    def _measure(self, zones: list[QgsFeature], feedback: Feedback) -> list[dict[str, str]]:
        from ..layers.vectors import VectorInput
        from ..layers.workspace import Workspace
        from ..worker import run_job

        with tempfile.TemporaryDirectory(prefix="imaf-zones-") as name:
            shapes = VectorInput(self._zones, lambda: map(QgsFeature, zones)).path(
                Workspace(Path(name)), feedback
            )
            table = Path(name, "zones.csv")
            run_job(ZonesJob(self._change, shapes, str(table)), feedback)
            return list(csv.DictReader(table.read_text(encoding="utf-8-sig").splitlines()))
