"""Writes rasters that only QGIS can read to GeoTIFFs that the runtime can."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from osgeo import gdal
from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransformContext,
    QgsDistanceArea,
    QgsPointXY,
    QgsRasterBlockFeedback,
    QgsRasterDataProvider,
    QgsRasterFileWriter,
    QgsRasterPipe,
    QgsRectangle,
)
from qgis.PyQt.QtCore import Qt

from ...imaf_core.errors import InputError
from ...imaf_core.events import Feedback
from ..tasks import on_cancel

GEOTIFF_OPTIONS = ["TILED=YES", "COMPRESS=DEFLATE", "ZLEVEL=1", "BIGTIFF=IF_SAFER"]
_REQUEST_SIDE = 1024


@dataclass(frozen=True)
class ExportGrid:
    left: float
    top: float
    step_x: float
    step_y: float
    width: int
    height: int

    @classmethod
    def covering(cls, extent: QgsRectangle, origin: QgsPointXY, step_x: float, step_y: float) -> ExportGrid:
        """Whole pixels counted from `origin`, so that every export of a layer lies on one lattice."""
        slack = 1e-6
        left = origin.x() + math.floor((extent.xMinimum() - origin.x()) / step_x + slack) * step_x
        top = origin.y() - math.floor((origin.y() - extent.yMaximum()) / step_y + slack) * step_y
        width = math.ceil((extent.xMaximum() - left) / step_x - slack)
        height = math.ceil((top - extent.yMinimum()) / step_y - slack)
        return cls(left, top, step_x, step_y, max(width, 1), max(height, 1))

    @property
    def pixels(self) -> int:
        return self.width * self.height

    @property
    def extent(self) -> QgsRectangle:
        right, bottom = self.left + self.width * self.step_x, self.top - self.height * self.step_y
        return QgsRectangle(self.left, bottom, right, self.top)


def metres_per_unit(crs: QgsCoordinateReferenceSystem, place: QgsPointXY) -> tuple[float, float]:
    """On the ground, eastwards and northwards. In Web Mercator a unit is a metre only at the equator."""
    ruler = QgsDistanceArea()
    ruler.setSourceCrs(crs, QgsCoordinateTransformContext())
    ruler.setEllipsoid("EPSG:7030")
    step = 1e-4 if crs.isGeographic() else 10
    east, north = QgsPointXY(place.x() + step, place.y()), QgsPointXY(place.x(), place.y() + step)
    return ruler.measureLine(place, east) / step, ruler.measureLine(place, north) / step


@contextmanager
def gdal_errors() -> Iterator[None]:
    """GDAL's failures as `OSError`, whether or not another plugin has switched its exceptions on."""
    failures = []

    def collect(level: int, number: int, text: str) -> None:
        if level >= gdal.CE_Failure:
            failures.append(text)

    gdal.PushErrorHandler(collect)  # for this thread only
    try:
        yield
    except RuntimeError as error:
        failures.append(str(error))
    except (AttributeError, TypeError, ValueError):  # from the None that a failed call returns
        if not failures:
            raise
    finally:
        gdal.PopErrorHandler()
    if failures:
        raise OSError(failures[0])


def write_stand_in(
    path: Path, grid: ExportGrid, crs: QgsCoordinateReferenceSystem, bands: list[tuple[str, int]]
) -> None:
    """An empty VRT with an export's grid and bands (description, colour): enough to plan a run."""
    with gdal_errors():
        dataset = gdal.GetDriverByName("VRT").Create(str(path), grid.width, grid.height, len(bands))
        dataset.SetGeoTransform((grid.left, grid.step_x, 0, grid.top, 0, -grid.step_y))
        dataset.SetProjection(crs.toWkt(Qgis.CrsWktVariant.PreferredGdal))
        for number, (description, colour) in enumerate(bands, 1):
            dataset.GetRasterBand(number).SetDescription(description)
            dataset.GetRasterBand(number).SetColorInterpretation(colour)
        del dataset


def is_picture(provider: QgsRasterDataProvider) -> bool:
    return provider.dataType(1) in (Qgis.DataType.ARGB32, Qgis.DataType.ARGB32_Premultiplied)


def copy_dataset(dataset: gdal.Dataset, path: Path, extent: QgsRectangle | None, feedback: Feedback) -> None:
    """Keeps band names, masks, scales and nodata. Control points or RPCs are applied, as QGIS shows them."""

    def advance(done: float, *_: object) -> bool:
        if not feedback.cancelled:
            feedback.advance(done)
        return not feedback.cancelled

    window = extent and [extent.xMinimum(), extent.yMaximum(), extent.xMaximum(), extent.yMinimum()]
    try:
        with gdal_errors():
            if needs_warping(dataset):
                unmasked = dataset.GetRasterBand(1).GetMaskFlags() == gdal.GMF_ALL_VALID
                dataset = gdal.Warp("", dataset, format="VRT", dstAlpha=unmasked)
            gdal.Translate(
                str(path),
                dataset,
                format="GTiff",
                projWin=window,
                creationOptions=GEOTIFF_OPTIONS,
                callback=advance,
            )
    finally:
        feedback.check_cancelled()


def needs_warping(dataset: gdal.Dataset) -> bool:
    placed = dataset.GetGeoTransform(can_return_null=True) is not None
    return not placed and bool(dataset.GetGCPCount() or dataset.GetMetadata("RPC"))


def export_provider(
    provider: QgsRasterDataProvider,
    crs: QgsCoordinateReferenceSystem,
    grid: ExportGrid,
    path: Path,
    name: str,
    feedback: Feedback,
) -> None:
    """The provider's own values, unstyled. A tile that a server does not give has alpha 0, so is nodata."""
    pipe = QgsRasterPipe()
    pipe.set(provider.clone())
    writer = QgsRasterFileWriter(str(path))
    writer.setOutputFormat("GTiff")
    writer.setCreateOptions(GEOTIFF_OPTIONS)
    writer.setMaxTileWidth(_REQUEST_SIDE)
    writer.setMaxTileHeight(_REQUEST_SIDE)
    watcher = QgsRasterBlockFeedback()

    def advance(percent: float) -> None:
        if not feedback.cancelled:
            feedback.advance(percent / 100)

    watcher.progressChanged.connect(advance, Qt.ConnectionType.DirectConnection)
    with on_cancel(feedback, watcher.cancel):
        outcome = writer.writeRaster(
            pipe, grid.width, grid.height, grid.extent, crs, QgsCoordinateTransformContext(), watcher
        )
    feedback.check_cancelled()
    if outcome != Qgis.RasterFileWriterResult.Success:
        raise InputError(
            "QGIS could not read {layer} and write it to {folder}. Check that the layer draws, and that the "
            "disk has room.",
            layer=name,
            folder=path.parent.parent,
        )
    if is_picture(provider):
        _check_coverage(path, name, feedback)


def _check_coverage(path: Path, name: str, feedback: Feedback) -> None:
    with gdal_errors():
        dataset = gdal.Open(str(path))
        lowest, highest = dataset.GetRasterBand(4).ComputeRasterMinMax(False)
        del dataset
    if not highest:
        raise InputError(
            "{layer} gave no imagery for this area at this pixel size. Check that it draws there, "
            "or choose a larger pixel size.",
            layer=name,
        )
    if not lowest:
        feedback.warn("{layer} gave no imagery for part of the area, which is left as nodata.", layer=name)
