"""Which way a change goes: brighter or darker, and greener or less green."""

from __future__ import annotations

from statistics import fmean
from typing import Optional, cast

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransformContext,
    QgsGeometry,
    QgsRasterLayer,
    QgsRasterProjector,
    QgsRectangle,
)
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QImage, QPainter, QPen

from ..layers.imagery import RGB, DateImagery
from ..result import Result

Direction = dict[str, Optional[float]]  # noqa: UP045 (evaluated on Python 3.9)
_MOST_SAMPLES = 40  # along each side
_SENTINEL2_OFFSET = 1000


class _Date:
    def __init__(
        self, imagery: DateImagery, crs: QgsCoordinateReferenceSystem, shift: tuple[float, float]
    ) -> None:
        self.bands, self.statistics, self._shift = imagery.bands, imagery.statistics, shift
        layer = cast(QgsRasterLayer, imagery.layer)
        self._provider = layer.dataProvider().clone()
        self._projector = QgsRasterProjector()
        self._projector.setInput(self._provider)
        self._projector.setCrs(layer.crs(), crs, QgsCoordinateTransformContext())

    def mean(self, band: str, box: QgsRectangle, size: tuple[int, int], inside: list[int]) -> float | None:
        east, north = self._shift
        place = QgsRectangle(
            box.xMinimum() + east, box.yMinimum() + north, box.xMaximum() + east, box.yMaximum() + north
        )
        block = self._projector.block(self.bands[band], place, *size)
        values = (
            [block.value(i) for i in inside if not block.isNoData(i)] if block and block.isValid() else []
        )
        return fmean(values) if values else None

    def darkest(self, band: str) -> float:
        return float(self._provider.cumulativeCut(self.bands[band], 0.02, 0.98, QgsRectangle(), 10_000)[0])


def _has_offset_over(date: _Date, other: _Date) -> bool:
    """Sentinel-2 products from 2022 on add 1000, which lifts even the darkest pixels by that much."""
    if "nir08" not in date.bands:
        return False
    lifts = (date.darkest(band) - other.darkest(band) for band in ("red", "nir"))
    return date.darkest("red") >= _SENTINEL2_OFFSET and all(
        0.7 < lift / _SENTINEL2_OFFSET < 1.3 for lift in lifts
    )


class Compass:
    """Made in the main thread, for a result that has its imagery, and used by one background task."""

    def __init__(self, result: Result, crs: QgsCoordinateReferenceSystem) -> None:
        self._pixel, shift = result.pixel, result.report["shift"]
        moved = (
            (shift["columns"] * self._pixel, -shift["rows"] * self._pixel) if shift["corrected"] else (0, 0)
        )
        self._dates = (_Date(result.before, crs, moved), _Date(result.after, crs, (0, 0)))

    def measure(self, geometry: QgsGeometry) -> Direction:
        """By the names of review.gpkg's fields; None for what the imagery cannot tell."""
        box = geometry.boundingBox()
        width, height = (
            max(1, min(_MOST_SAMPLES, round(s / self._pixel))) for s in (box.width(), box.height())
        )
        inside = _samples_inside(geometry, width, height)
        shared = [
            band for band in self._dates[0].statistics if all(band in date.bands for date in self._dates)
        ]
        visible = [band for band in shared if band in RGB] or shared[:6]
        infrared = ["red", "nir"] if all({"red", "nir"} <= date.bands.keys() for date in self._dates) else []
        means = [
            {band: date.mean(band, box, (width, height), inside) for band in {*visible, *infrared}}
            for date in self._dates
        ]
        known = [{band: mean for band, mean in own.items() if mean is not None} for own in means]
        if known != means or not visible:
            return {"brightness_change": None, "ndvi_change": None}
        before, after = (
            fmean(
                (own[band] - date.statistics[band][0]) / (date.statistics[band][1] or 1) for band in visible
            )
            for date, own in zip(self._dates, known)  # noqa: B905
        )
        return {
            "brightness_change": round(after - before, 2),
            "ndvi_change": self._ndvi_change(known) if infrared else None,
        }

    def _ndvi_change(self, means: list[dict[str, float]]) -> float | None:
        raised = [_has_offset_over(*self._dates), _has_offset_over(*reversed(self._dates))]
        indices = []
        for own, has_offset in zip(means, raised):  # noqa: B905
            # On both dates it cannot be told from bright ground, and leaves the direction as it is.
            total = own["nir"] + own["red"] - (2 * _SENTINEL2_OFFSET if has_offset else 0)
            if total <= 0:
                return None
            indices.append((own["nir"] - own["red"]) / total)
        return round(indices[1] - indices[0], 3)


def _samples_inside(geometry: QgsGeometry, width: int, height: int) -> list[int]:
    """Places in a `width` by `height` grid over the geometry's bounding box."""
    box = geometry.boundingBox()
    for pen in (QPen(Qt.PenStyle.NoPen), QPen(Qt.GlobalColor.white, 0)):  # a thin shape may miss every sample
        image = QImage(width, height, QImage.Format.Format_RGB32)
        image.fill(Qt.GlobalColor.black)
        shape = QgsGeometry(geometry)
        shape.translate(-box.xMinimum(), -box.yMaximum())
        painter = QPainter(image)
        painter.scale(width / box.width(), -height / box.height())
        painter.setPen(pen)
        painter.setBrush(Qt.GlobalColor.white)
        painter.drawPath(shape.constGet().asQPainterPath())
        painter.end()
        inside = [i for i in range(width * height) if image.pixel(i % width, i // width) & 1]
        if inside:
            break
    return inside
