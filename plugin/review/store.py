"""`review.gpkg`. Each change is one transaction, on disk when the call returns. No file stays open."""

from __future__ import annotations

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from osgeo import gdal, ogr, osr
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCoordinateTransformContext,
    QgsGeometry,
    QgsRectangle,
)

from ...imaf_core import review_format
from ..layers.export import gdal_errors
from ..layers.rasters import wkt

_TYPES = {str: ogr.OFTString, int: ogr.OFTInteger64, float: ogr.OFTReal}


@dataclass(frozen=True)
class Record:
    """A row of a GeoPackage: a decision, or one of a result's polygons."""

    id: int | None
    geometry: QgsGeometry
    values: dict[str, Any]


@contextmanager
def opened(path: Path, name: str, update: bool = False) -> Iterator[ogr.Layer]:
    with gdal_errors():
        flags = gdal.OF_VECTOR | gdal.OF_VERBOSE_ERROR | (gdal.OF_UPDATE if update else 0)
        dataset = gdal.OpenEx(str(path), flags, allowed_drivers=["GPKG"])
        try:
            yield dataset.GetLayerByName(name)
        finally:
            del dataset


def records(layer: ogr.Layer, within: QgsRectangle | None = None, where: str | None = None) -> list[Record]:
    if within is not None:
        layer.SetSpatialFilterRect(within.xMinimum(), within.yMinimum(), within.xMaximum(), within.yMaximum())
    layer.SetAttributeFilter(where)
    found = []
    for feature in layer:
        if feature.GetGeometryRef() is not None:
            geometry = QgsGeometry()
            geometry.fromWkb(bytes(feature.GetGeometryRef().ExportToIsoWkb()))
            found.append(Record(feature.GetFID(), geometry, feature.items()))
    return found


def crs_of(layer: ogr.Layer) -> QgsCoordinateReferenceSystem:
    own = layer.GetSpatialRef()
    if own is None or own.GetName().lower().startswith("undefined"):
        return QgsCoordinateReferenceSystem()
    return QgsCoordinateReferenceSystem.fromWkt(own.ExportToWkt(["FORMAT=WKT2"]))


def moved(
    geometry: QgsGeometry, source: QgsCoordinateReferenceSystem, target: QgsCoordinateReferenceSystem
) -> QgsGeometry:
    copy = QgsGeometry(geometry)
    if source.isValid() and target.isValid() and source != target:
        copy.transform(QgsCoordinateTransform(source, target, QgsCoordinateTransformContext()))
    return copy


class Store:
    """Geometries come and go in `crs`. The file keeps the CRS of the run that it began with."""

    def __init__(self, path: Path, crs: QgsCoordinateReferenceSystem) -> None:
        self.path, self._crs = path, crs
        if not path.exists():
            _create(path, crs)
        review_format.count_decisions(path)  # refuses a damaged or newer file
        with opened(path, review_format.LAYER) as layer:
            self._own_crs = crs_of(layer)

    def read(self, near: QgsGeometry | None = None, where: str | None = None) -> list[Record]:
        """The oldest first."""
        within = None if near is None else moved(near, self._crs, self._own_crs).boundingBox()
        with opened(self.path, review_format.LAYER) as layer:
            found = sorted(records(layer, within, where), key=lambda record: record.id or 0)
        return [Record(r.id, moved(r.geometry, self._own_crs, self._crs), r.values) for r in found]

    def write(self, put: Iterable[Record] = (), remove: Iterable[int | None] = ()) -> int | None:
        """Removes, then stores records under their own id or a new one. Returns the last one's."""
        last = None
        with opened(self.path, review_format.LAYER, update=True) as layer:
            outcomes = [layer.StartTransaction()]
            for gone in remove:
                if layer.SetAttributeFilter(f"fid = {gone:d}") or layer.GetFeatureCount():
                    outcomes.append(layer.DeleteFeature(gone))
            for record in put:
                feature = self._feature(layer, record)
                outcomes.append(layer.CreateFeature(feature))
                last = feature.GetFID()
            if any(outcomes) or layer.CommitTransaction():
                layer.RollbackTransaction()
                raise OSError(str(self.path))
        return last

    def _feature(self, layer: ogr.Layer, record: Record) -> ogr.Feature:
        feature = ogr.Feature(layer.GetLayerDefn())
        shape = ogr.CreateGeometryFromWkb(bytes(moved(record.geometry, self._crs, self._own_crs).asWkb()))
        feature.SetGeometry(ogr.ForceToMultiPolygon(shape))
        if record.id is not None:
            feature.SetFID(record.id)
        for name, value in {**record.values, "format_version": review_format.FORMAT_VERSION}.items():
            if value is not None:
                feature.SetField(name, value)
        return feature


def _create(path: Path, crs: QgsCoordinateReferenceSystem) -> None:
    with tempfile.TemporaryDirectory(prefix=".imaf-partial-", dir=path.parent) as folder:
        draft = Path(folder, path.name)
        with gdal_errors():
            dataset = ogr.GetDriverByName("GPKG").CreateDataSource(str(draft))
            system = osr.SpatialReference(wkt(crs)) if crs.isValid() else None
            layer = dataset.CreateLayer(review_format.LAYER, system, ogr.wkbMultiPolygon)
            for name, kind in review_format.FIELDS.items():
                layer.CreateField(ogr.FieldDefn(name, _TYPES[kind]))
            del layer, dataset
        draft.replace(path)
