"""Layer parameters that keep passwords out of Processing's log and history, which quote a layer's source."""

from __future__ import annotations

from typing import Any
from urllib.parse import unquote

from qgis.core import (
    QgsMapLayer,
    QgsProcessingContext,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterMapLayer,
    QgsProcessingParameterRasterLayer,
    QgsProcessingUtils,
)

from ...imaf_core.messages import redact


def _in_public(value: Any, context: QgsProcessingContext) -> str | None:
    """What to write in place of a remote layer: its name, by which Processing can find it again."""
    if isinstance(value, QgsProcessingFeatureSourceDefinition):
        value = value.source.staticValue()
    if isinstance(value, str):
        value = QgsProcessingUtils.mapLayerFromString(value, context, False) or value
    if not isinstance(value, (str, QgsMapLayer)):
        return None
    source = unquote(value if isinstance(value, str) else value.source())
    if "://" not in source and redact(source) == source:
        return None
    return redact(source if isinstance(value, str) else value.name())


def _discreet(kind: Any) -> Any:
    class Discreet(kind):
        def valueAsPythonString(self, value: Any, context: QgsProcessingContext) -> str:
            public = _in_public(value, context)
            return repr(public) if public else str(super().valueAsPythonString(value, context))

        def valueAsJsonObject(self, value: Any, context: QgsProcessingContext) -> Any:
            return _in_public(value, context) or super().valueAsJsonObject(value, context)

        def valueAsString(self, value: Any, context: QgsProcessingContext) -> Any:
            public = _in_public(value, context)
            return (public, True) if public else super().valueAsString(value, context)

        def valueAsStringList(self, value: Any, context: QgsProcessingContext) -> Any:
            public = _in_public(value, context)
            return ([public], True) if public else super().valueAsStringList(value, context)

    return Discreet


RasterParameter = _discreet(QgsProcessingParameterRasterLayer)
LayerParameter = _discreet(QgsProcessingParameterMapLayer)
FeaturesParameter = _discreet(QgsProcessingParameterFeatureSource)
