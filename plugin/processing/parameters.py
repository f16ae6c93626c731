"""Processing parameters from the jobs' option declarations, and their values back."""

from __future__ import annotations

import os
from typing import Any

from qgis.core import (
    Qgis,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterEnum,
    QgsProcessingParameterFile,
    QgsProcessingParameterNumber,
    QgsProcessingParameterString,
    QgsVariantUtils,
)

from ...imaf_core import cards
from ...imaf_core.errors import InputError
from ...imaf_core.jobs import Source
from ...imaf_core.messages import Message
from ...imaf_core.options import Option
from .. import user_models
from ..i18n import tr, translate
from .discreet import LayerParameter, RasterParameter

Parameters = dict[str, Any]


def described(
    parameter: QgsProcessingParameterDefinition, help_text: str, advanced: bool = False
) -> QgsProcessingParameterDefinition:
    parameter.setHelp(help_text)
    if advanced:
        parameter.setFlags(parameter.flags() | Qgis.ProcessingParameterFlag.Advanced)
    return parameter


def is_given(parameters: Parameters, name: str) -> bool:
    value = parameters.get(name)
    return not (value is None or QgsVariantUtils.isNull(value) or value == "")


def parameter_for(option: Option) -> QgsProcessingParameterDefinition:
    """Named as the option in capitals. A list is text with commas, and `Source` has `date_parameters`."""
    name, label = option.name.upper(), translate(option.label)
    default, optional = None if option.required else option.default, not option.required
    if option.many:
        parameter = QgsProcessingParameterString(
            name, label, ",".join(map(str, default or ())), optional=optional
        )
    elif option.kind is bool:
        parameter = QgsProcessingParameterBoolean(name, label, default)
    elif option.choices:
        parameter = QgsProcessingParameterEnum(
            name, label, list(option.choices), False, default, default is None and optional, True
        )
    elif option.kind in (int, float):
        kinds = Qgis.ProcessingNumberParameterType
        kind = kinds.Integer if option.kind is int else kinds.Double
        parameter = QgsProcessingParameterNumber(name, label, kind, default, default is None and optional)
        if option.minimum is not None:
            parameter.setMinimum(option.minimum)
        if option.maximum is not None:
            parameter.setMaximum(option.maximum)
    else:
        parameter = QgsProcessingParameterString(name, label, default, optional=optional)
    return described(parameter, translate(option.help), option.advanced)


def option_value(
    algorithm: QgsProcessingAlgorithm, option: Option, parameters: Parameters, context: QgsProcessingContext
) -> Any:
    name = option.name.upper()
    if not is_given(parameters, name) and not option.required:
        return option.default
    if option.many:
        text = algorithm.parameterAsString(parameters, name, context)
        return tuple(part.strip() for part in text.split(",") if part.strip())
    if option.choices:
        return algorithm.parameterAsEnumString(parameters, name, context)
    readers = {
        bool: algorithm.parameterAsBoolean,
        int: algorithm.parameterAsInt,
        float: algorithm.parameterAsDouble,
    }
    return readers.get(option.kind, algorithm.parameterAsString)(parameters, name, context)


def model_parameters(option: Option) -> list[QgsProcessingParameterDefinition]:
    """A model's name or path as text, with the known ones to pick from, and a file chooser beside it."""
    text = parameter_for(option)
    names = [*([option.default] if option.default else []), *cards.BUNDLED, cards.IRMAD.name]
    text.setMetadata({"widget_wrapper": {"value_hints": [*names, *user_models.paths()]}})
    file = QgsProcessingParameterFile(
        f"{text.name()}_FILE",
        tr("Checkpoint file, in place of the model"),
        extension=cards.SUFFIX[1:],
        optional=True,
    )
    return [text, described(file, tr("A model that you trained, or were given."), advanced=True)]


def date_parameters(option: Option) -> list[QgsProcessingParameterDefinition]:
    name, date = option.name.upper(), Message(option.label)
    declared = Source.options()
    layer = RasterParameter(name, translate(option.label), optional=True)
    folder = QgsProcessingParameterFile(
        f"{name}_FOLDER",
        tr("{date}: a folder, in place of the layer", date=date),
        Qgis.ProcessingFileParameterBehavior.Folder,
        optional=True,
    )
    bands = QgsProcessingParameterString(f"{name}_BANDS", tr("{date}: bands", date=date), optional=True)
    kinds = [Qgis.ProcessingSourceType.Raster, Qgis.ProcessingSourceType.VectorPolygon]
    mask = LayerParameter(
        f"{name}_MASK", tr("{date}: mask", date=date), optional=True, types=[int(kind) for kind in kinds]
    )
    return [
        described(layer, translate(option.help)),
        described(folder, tr("A folder of band files or of map sheets."), advanced=True),
        described(bands, translate(declared["bands"].help), advanced=True),
        described(mask, translate(declared["mask"].help), advanced=True),
    ]


def date_value(
    algorithm: QgsProcessingAlgorithm, option: Option, parameters: Parameters, context: QgsProcessingContext
) -> Any:
    """A `DateInput`."""
    from ..layers.pair import DateInput, layer_input
    from ..layers.rasters import RasterInput

    name, date = option.name.upper(), Message(option.label)
    # The dialog fills the layer in by itself, so a folder, which is always a choice, comes first.
    if is_given(parameters, f"{name}_FOLDER"):
        raster = algorithm.parameterAsFile(parameters, f"{name}_FOLDER", context)
    elif is_given(parameters, name):
        text = algorithm.parameterAsString(parameters, name, context)
        direct = isinstance(parameters[name], str) and _is_for_runtime(text)
        # What QGIS cannot open goes to the runtime, which reads it or says why not.
        raster = (not direct and algorithm.parameterAsRasterLayer(parameters, name, context)) or text
    else:
        raise InputError("{date} is missing. Choose a layer or a folder.", date=date)
    mask = algorithm.parameterAsLayer(parameters, f"{name}_MASK", context)
    if mask is None and is_given(parameters, f"{name}_MASK"):
        raise InputError("The mask of {date} cannot be opened. Choose a raster or polygons.", date=date)
    bands = algorithm.parameterAsString(parameters, f"{name}_BANDS", context)
    return DateInput(RasterInput(raster), bands or None, layer_input(mask))


def _is_for_runtime(text: str) -> bool:
    """QGIS would open one raster of a zip, and download the whole of a plain URL."""
    return text.lower().endswith(".zip") or text.startswith(("http://", "https://")) or os.path.isdir(text)  # noqa: PTH112
