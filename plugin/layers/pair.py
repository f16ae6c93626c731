"""Two dates with their masks and area of interest, as the options of a detection job."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCoordinateTransformContext,
    QgsCsException,
    QgsMapLayer,
    QgsRasterLayer,
    QgsRectangle,
    QgsReferencedRectangle,
)

from ...imaf_core.errors import InputError
from ...imaf_core.events import Feedback
from ...imaf_core.jobs import Source
from .rasters import RasterInput, wkt
from .vectors import VectorInput
from .workspace import Workspace

# Up to these sizes a layer is exported whole, so that its statistics do not depend on the area or the view.
_WHOLE_FILE_PIXELS = 250_000_000
_WHOLE_PREVIEW_PIXELS = 16_000_000


def layer_input(layer: QgsMapLayer | None) -> RasterInput | VectorInput | None:
    if layer is None:
        return None
    return RasterInput(layer) if isinstance(layer, QgsRasterLayer) else VectorInput.of_layer(layer)


def in_crs(extent: QgsReferencedRectangle, crs: QgsCoordinateReferenceSystem) -> QgsRectangle | None:
    """None where the extent has no place in that CRS, as the world has none in a UTM zone."""
    if not (extent.crs().isValid() and crs.isValid()) or extent.crs() == crs:
        return QgsRectangle(extent)
    transform = QgsCoordinateTransform(extent.crs(), crs, QgsCoordinateTransformContext())
    transform.setBallparkTransformsAreAppropriate(True)
    with suppress(QgsCsException):
        moved = transform.transformBoundingBox(extent)
        return moved if moved.isFinite() else None
    return None


@dataclass(frozen=True)
class DateInput:
    raster: RasterInput
    bands: str | None = None
    mask: RasterInput | VectorInput | None = None

    @property
    def files(self) -> list[str]:
        return [part.file for part in (self.raster, self.mask) if part and part.file]

    def source(
        self,
        workspace: Workspace,
        feedback: Feedback,
        extent: QgsRectangle | None = None,
        pixel_size: float | None = None,
        sketch: bool = False,
    ) -> Source:
        mask = None
        if sketch:
            return self.raster.source(workspace, feedback, extent, pixel_size, bands=self.bands, sketch=True)
        if isinstance(self.mask, VectorInput):
            mask = self.mask.path(workspace, feedback)
        elif self.mask:
            mask = self.mask.standalone_path(workspace, feedback)
        return self.raster.source(workspace, feedback, extent, pixel_size, bands=self.bands, mask=mask)


@dataclass(frozen=True)
class PairInput:
    before: DateInput
    after: DateInput
    polygons: VectorInput | None = None
    extent: QgsReferencedRectangle | None = None
    pixel_size: float | None = None

    @property
    def files(self) -> list[str]:
        area = [self.polygons.file] if self.polygons and self.polygons.file else []
        return [*self.before.files, *self.after.files, *area]

    @property
    def has_web_layer(self) -> bool:
        return self.before.raster.needs_pixel_size or self.after.raster.needs_pixel_size

    def options(
        self,
        workspace: Workspace,
        feedback: Feedback,
        view: QgsReferencedRectangle | None = None,
        sketch: bool = False,
    ) -> dict[str, Any]:
        """`before`, `after`, `aoi`, `extent` and `pixel_size`. A `view` narrows the extent, for a preview."""
        if self.polygons and self.polygons.extent().isEmpty():
            raise InputError(
                "{layer} has no polygons to use as the area of interest.", layer=self.polygons.name
            )
        before, after = (
            date.source(
                workspace, feedback, self.export_extent(date.raster, feedback, view), self.pixel_size, sketch
            )
            for date in (self.before, self.after)
        )
        return {
            "before": before,
            "after": after,
            "aoi": self.polygons.path(workspace, feedback) if self.polygons else None,
            "extent": _extent_text(self._extent_within(view)),
            # A web layer already has that size, and asking again would resample it for a rounding error.
            "pixel_size": None if self.has_web_layer else self.pixel_size,
        }

    def export_extent(
        self, raster: RasterInput, feedback: Feedback, view: QgsReferencedRectangle | None = None
    ) -> QgsRectangle | None:
        """How much of a layer to write out, should it need that."""
        if raster.extent is None:
            return None
        if not raster.needs_pixel_size and raster.grid(None, None).pixels <= _WHOLE_FILE_PIXELS:
            return None
        if not raster.needs_export():
            return None
        other = (self.after if raster is self.before.raster else self.before).raster
        limits = [
            self.extent,
            QgsReferencedRectangle(other.extent, other.crs) if other.extent else None,
            QgsReferencedRectangle(self.polygons.extent(), self.polygons.crs) if self.polygons else None,
        ]
        extent = raster.extent
        for limit in filter(None, limits):
            extent = _cut(extent, limit, raster)
        if view and raster.grid(extent, self.pixel_size).pixels > _WHOLE_PREVIEW_PIXELS:
            feedback.warn(
                "Only the view of {layer} was read, so the preview may differ from the full run.",
                layer=raster.label,
            )
            extent = _cut(extent, view, raster)
        return extent

    def _extent_within(self, view: QgsReferencedRectangle | None) -> QgsReferencedRectangle | None:
        if view is None or self.extent is None:
            return view or self.extent
        shared = self.extent.intersect(in_crs(view, self.extent.crs()) or self.extent)
        if shared.isEmpty():
            raise InputError("The map view is outside the area of interest. Move the map there.")
        return QgsReferencedRectangle(shared, self.extent.crs())


def _cut(extent: QgsRectangle, limit: QgsReferencedRectangle, raster: RasterInput) -> QgsRectangle:
    shared = extent.intersect(in_crs(limit, raster.crs) or extent)
    if shared.isEmpty():
        raise InputError(
            "{layer} does not overlap the other date within the area. Choose another layer or area.",
            layer=raster.label,
        )
    return shared


def _extent_text(extent: QgsReferencedRectangle | None) -> str | None:
    if extent is None:
        return None
    corners = (extent.xMinimum(), extent.yMinimum(), extent.xMaximum(), extent.yMaximum())
    crs = extent.crs()
    named = [crs.authid() if crs.authid().startswith("EPSG:") else wkt(crs)] if crs.isValid() else []
    return ",".join([*map(repr, corners), *named])
