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
    QgsRasterBlock,
    QgsRasterBlockFeedback,
    QgsRasterDataProvider,
    QgsRectangle,
)
from qgis.PyQt.QtGui import QImage

from ...imaf_core.errors import InputError
from ...imaf_core.events import Feedback
from ..tasks import on_cancel

GEOTIFF_OPTIONS = ["TILED=YES", "COMPRESS=DEFLATE", "ZLEVEL=1", "BIGTIFF=IF_SAFER"]
_REQUEST_SIDE = 1024
_RIM_SHARE = 0.001  # rounding the extent to whole pixels may pass the edge of the imagery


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

    def windows(self, side: int) -> Iterator[tuple[tuple[int, int], ExportGrid]]:
        """Each one's first column and row, and its grid."""
        for row in range(0, self.height, side):
            for column in range(0, self.width, side):
                corner = self.left + column * self.step_x, self.top - row * self.step_y
                size = min(side, self.width - column), min(side, self.height - row)
                yield (column, row), ExportGrid(*corner, self.step_x, self.step_y, *size)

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
        dataset = _create("VRT", path, grid, crs, len(bands))
        for number, (description, colour) in enumerate(bands, 1):
            dataset.GetRasterBand(number).SetDescription(description)
            dataset.GetRasterBand(number).SetColorInterpretation(colour)
        del dataset


def is_picture(provider: QgsRasterDataProvider) -> bool:
    return provider.dataType(1) in (Qgis.DataType.ARGB32, Qgis.DataType.ARGB32_Premultiplied)


def copy_dataset(
    dataset: gdal.Dataset, path: Path, extent: QgsRectangle | None, drop_nodata: bool, feedback: Feedback
) -> None:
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
                noData="none" if drop_nodata else None,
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
    """The provider's own values, unstyled. A tile that a server does not give is transparent, so nodata."""
    watcher, picture = QgsRasterBlockFeedback(), is_picture(provider)
    count, kind = (3, gdal.GDT_Byte) if picture else (provider.bandCount(), gdal.GDT_Float32)
    windows, observed = list(grid.windows(_REQUEST_SIDE)), 0
    with on_cancel(feedback, watcher.cancel), gdal_errors():
        # An alpha band could be taken for near infrared, so the mask is a mask.
        dataset = _create("GTiff", path, grid, crs, count, kind, GEOTIFF_OPTIONS)
        try:
            dataset.CreateMaskBand(gdal.GMF_PER_DATASET)
            for done, (place, part) in enumerate(windows):
                feedback.advance(done / len(windows))
                numbers = [1] if picture else range(1, count + 1)
                blocks = [provider.block(n, part.extent, part.width, part.height, watcher) for n in numbers]
                feedback.check_cancelled()
                if not all(block and block.isValid() for block in blocks):
                    raise InputError("QGIS could not read {layer}. Check that it draws.", layer=name)
                window = (*place, part.width, part.height)
                mask = (_write_picture if picture else _write_values)(dataset, window, blocks)
                dataset.GetRasterBand(1).GetMaskBand().WriteRaster(*window, mask)
                observed += len(mask) - mask.count(0)
        finally:
            del dataset
    if not observed:
        raise InputError(
            "{layer} gave no imagery for this area at this pixel size. Check that it draws there, "
            "or choose a larger pixel size.",
            layer=name,
        )
    if picture and observed < (1 - _RIM_SHARE) * grid.pixels:
        feedback.warn("{layer} gave no imagery for part of the area, which is left as nodata.", layer=name)


def _write_picture(dataset: gdal.Dataset, window: tuple[int, ...], blocks: list[QgsRasterBlock]) -> bytes:
    """Returns the mask. A half-transparent pixel is a blend with a missing tile, so is left out too."""
    image = blocks[0].image().convertToFormat(QImage.Format.Format_RGBA8888)
    data = image.constBits().asstring(image.sizeInBytes())
    layout = {"buf_pixel_space": 4, "buf_line_space": image.bytesPerLine(), "buf_band_space": 1}
    dataset.WriteRaster(*window, data, **layout)
    return bytes(data[3::4].translate(bytes(255) + b"\xff"))


def _write_values(dataset: gdal.Dataset, window: tuple[int, ...], blocks: list[QgsRasterBlock]) -> bytes:
    """Returns the mask."""
    mask = bytearray(b"\xff" * window[2] * window[3])
    for number, block in enumerate(blocks, 1):
        band = dataset.GetRasterBand(number)
        if block.hasNoDataValue():
            band.SetNoDataValue(block.noDataValue())
        elif block.hasNoData():
            for place in filter(block.isNoData, range(len(mask))):
                mask[place] = 0
        kind = gdal.GetDataTypeByName(Qgis.DataType(block.dataType()).name)
        band.WriteRaster(*window, bytes(block.data()), buf_type=kind)
    return bytes(mask)


def _create(
    driver: str, path: Path, grid: ExportGrid, crs: QgsCoordinateReferenceSystem, *layout: object
) -> gdal.Dataset:
    dataset = gdal.GetDriverByName(driver).Create(str(path), grid.width, grid.height, *layout)
    dataset.SetGeoTransform((grid.left, grid.step_x, 0, grid.top, 0, -grid.step_y))
    dataset.SetProjection(crs.toWkt(Qgis.CrsWktVariant.PreferredGdal))
    return dataset
