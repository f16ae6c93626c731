"""Parameters for maps of change, which may be rasters or polygons, and for the area that was labelled."""

from __future__ import annotations

from typing import TYPE_CHECKING

from qgis.core import (
    Qgis,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterMapLayer,
)

from ...imaf_core.errors import InputError
from ...imaf_core.jobs.training import LabelledPair
from ...imaf_core.messages import Message
from ...imaf_core.options import Option
from ..i18n import translate
from .parameters import Parameters, described, is_given

if TYPE_CHECKING:
    from ..layers.rasters import RasterInput
    from ..layers.vectors import VectorInput

_POLYGONS = Qgis.ProcessingSourceType.VectorPolygon
_AREA = LabelledPair.options()["area"]


def map_parameter(option: Option, optional: bool = False) -> QgsProcessingParameterDefinition:
    kinds = [int(Qgis.ProcessingSourceType.Raster), int(_POLYGONS)]
    parameter = QgsProcessingParameterMapLayer(
        option.name.upper(), translate(option.label), optional=optional, types=kinds
    )
    return described(parameter, translate(option.help))


def map_value(
    algorithm: QgsProcessingAlgorithm, option: Option, parameters: Parameters, context: QgsProcessingContext
) -> RasterInput | VectorInput:
    from ..layers.pair import layer_input

    layer = layer_input(algorithm.parameterAsLayer(parameters, option.name.upper(), context))
    if layer is None:
        raise InputError("{input}: choose a raster or a polygon layer.", input=Message(option.label))
    return layer


def area_parameter() -> QgsProcessingParameterDefinition:
    parameter = QgsProcessingParameterFeatureSource(
        "AREA", translate(_AREA.label), [_POLYGONS], optional=True
    )
    return described(parameter, translate(_AREA.help))


def area_value(
    algorithm: QgsProcessingAlgorithm, parameters: Parameters, context: QgsProcessingContext
) -> VectorInput | None:
    from ..layers.vectors import VectorInput, file_of

    if not is_given(parameters, "AREA"):
        return None
    source, layer = (
        read(parameters, "AREA", context)
        for read in (algorithm.parameterAsSource, algorithm.parameterAsVectorLayer)
    )
    if source is None:
        raise InputError("The labelled area cannot be opened. Choose a polygon layer.")
    return VectorInput.of_source(source, file_of(layer) if layer else None)
