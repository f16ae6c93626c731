"""Vector layers as files for the runtime: also memory layers, filters, selections and unsaved edits."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterable
from pathlib import Path

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransformContext,
    QgsFeature,
    QgsFeatureRequest,
    QgsFields,
    QgsProcessingFeatureSource,
    QgsProviderRegistry,
    QgsRectangle,
    QgsVectorFileWriter,
    QgsVectorLayer,
    QgsVectorLayerFeatureSource,
    QgsWkbTypes,
)

from ...imaf_core.errors import InputError
from ...imaf_core.events import Feedback
from .workspace import Workspace


class VectorInput:
    """Made in the main thread and read in any, even after its layer has been removed."""

    def __init__(
        self,
        described: QgsVectorLayer | QgsProcessingFeatureSource,
        features: Callable[[], Iterable[QgsFeature]],
        file: str | None = None,
    ) -> None:
        self.name = described.sourceName()
        self.crs = described.sourceCrs()
        self.file = file  # which no output may replace
        self._fields = described.fields()
        self._type = QgsWkbTypes.multiType(QgsWkbTypes.linearType(QgsWkbTypes.flatType(described.wkbType())))
        self._features = features

    @classmethod
    def of_layer(cls, layer: QgsVectorLayer, selected_only: bool = False) -> VectorInput:
        snapshot, request = QgsVectorLayerFeatureSource(layer), QgsFeatureRequest()
        if selected_only:
            if not layer.selectedFeatureCount():
                raise InputError("Nothing is selected in {layer}. Select some features.", layer=layer.name())
            request.setFilterFids(layer.selectedFeatureIds())
        return cls(layer, lambda: snapshot.getFeatures(request), file_of(layer))

    @classmethod
    def of_source(cls, source: QgsProcessingFeatureSource, file: str | None = None) -> VectorInput:
        # The runtime repairs invalid polygons, where Processing would stop at them.
        unchecked = Qgis.ProcessingFeatureSourceFlag.SkipGeometryValidityChecks
        return cls(source, lambda: source.getFeatures(QgsFeatureRequest(), unchecked), file)

    def extent(self) -> QgsRectangle:
        extent = QgsRectangle()
        for feature in self._features():
            extent.combineExtentWith(feature.geometry().boundingBox())
        return extent

    def path(self, workspace: Workspace, feedback: Feedback, attributes: bool = False) -> str:
        """A GeoPackage of the features. The same features give the same file, so a killed run can resume."""
        digest = hashlib.sha256(self.crs.toWkt().encode())
        for feature in self._features():
            feedback.check_cancelled()
            digest.update(bytes(feature.geometry().asWkb()))
            if attributes:
                digest.update(repr((self._fields.names(), feature.attributes())).encode())
        fields = self._fields if attributes else QgsFields()

        def copies() -> Iterable[QgsFeature]:
            for feature in self._features():
                feedback.check_cancelled()
                if not attributes:
                    feature.setAttributes([])
                    feature.setFields(fields)
                geometry = feature.geometry()
                geometry.convertToStraightSegment()
                feature.setGeometry(geometry)
                yield feature

        def write(path: Path) -> None:
            # A column named fid would have to be unique, which in merged layers it is not.
            write_features(path, copies(), fields, self._type, self.crs, layer_options=["FID=imaf_fid"])

        return workspace.file("polygons", ".gpkg", digest.hexdigest(), write)


def file_of(layer: QgsVectorLayer) -> str | None:
    return QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source()).get("path") or None


def write_features(
    path: Path,
    features: Iterable[QgsFeature],
    fields: QgsFields,
    geometry_type: Qgis.WkbType,
    crs: QgsCoordinateReferenceSystem,
    layer_options: list[str] | None = None,
) -> None:
    """In the format that the file's extension names."""
    options = QgsVectorFileWriter.SaveVectorOptions()
    options.driverName = QgsVectorFileWriter.driverForExtension(path.suffix.lower())
    options.fileEncoding = "UTF-8"
    options.layerOptions = layer_options or []
    if not options.driverName:
        raise InputError("No vector format ends in {suffix}. Use .gpkg, for example.", suffix=path.suffix)
    writer = QgsVectorFileWriter.create(
        str(path), fields, geometry_type, crs, QgsCoordinateTransformContext(), options
    )
    try:
        failed = writer.hasError() != QgsVectorFileWriter.WriterError.NoError
        if failed or not all(writer.addFeature(feature) for feature in features):
            raise OSError(writer.errorMessage())
    finally:
        del writer  # closes the file
