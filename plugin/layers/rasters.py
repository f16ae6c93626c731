"""A raster layer, a file or a folder as a job's `Source`."""

from __future__ import annotations

import dataclasses
import uuid
from pathlib import Path
from typing import Any

from osgeo import gdal
from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsPointXY,
    QgsProviderRegistry,
    QgsRasterLayer,
    QgsRectangle,
)

from ...imaf_core.errors import InputError
from ...imaf_core.events import Feedback
from ...imaf_core.jobs import Source
from ...imaf_core.messages import Message, redact
from .export import (
    ExportGrid,
    copy_dataset,
    export_provider,
    gdal_errors,
    is_picture,
    metres_per_unit,
    needs_warping,
    write_stand_in,
)
from .workspace import Workspace

MOST_WEB_PIXELS = 400_000_000
# What every build of the runtime's GDAL reads. QGIS may open JPEG 2000 with any of four drivers.
_RUNTIME_DRIVERS = frozenset(
    "AAIGrid BMP COG DIMAP EHdr ENVI ERS GIF GPKG GTiff HFA JP2ECW JP2KAK JP2MrSID JP2OpenJPEG JPEG NITF "  # noqa: SIM905
    "PCIDSK PNG RST SAGA SENTINEL2 VRT WEBP".split()
)
_SERVICE_DRIVERS = ("WMS", "WMTS", "WCS", "OGCAPI")
_CREDENTIAL_PREFIXES = ("AWS_", "AZURE_", "GS_", "GOOGLE_", "OSS_", "SWIFT_", "GDAL_HTTP_")
_SESSION = uuid.uuid4().hex  # what a server gave is trusted until QGIS closes


def wkt(crs: QgsCoordinateReferenceSystem) -> str:
    return str(crs.toWkt(Qgis.CrsWktVariant.PreferredGdal))


def has_own_pixels(layer: QgsRasterLayer) -> bool:
    """False for XYZ, WMS and WMTS, which draw at any scale."""
    provider = layer.dataProvider()
    return bool(provider and provider.xSize() and provider.ySize()) and layer.providerType() != "wms"


class RasterInput:
    """Made in the main thread and resolved in any, even after its layer has been removed."""

    def __init__(self, raster: QgsRasterLayer | str) -> None:
        self.crs = QgsCoordinateReferenceSystem()
        self.extent: QgsRectangle | None = None  # unknown for a path
        self.needs_pixel_size = False
        self._provider: Any = None
        self._file = ""
        self._open_options: list[str] = []
        self._nodata: tuple[float, ...] = ()
        self._nodata_is_off = False
        self._crs_override: str | None = None
        self.gdal_options = {
            key: value
            for key, value in getattr(
                gdal, "GetConfigOptions", dict
            )().items()  # QGIS for macOS may have GDAL 3.3
            if key.startswith(_CREDENTIAL_PREFIXES) and "PROXY" not in key
        }
        if isinstance(raster, str):
            self.name: str | None = None
            self.path = str(Path(raster).absolute()) if Path(raster).exists() else raster
            self._is_layer = False
        else:
            self._is_layer = True
            self._describe(raster)

    def _describe(self, layer: QgsRasterLayer) -> None:
        self.name = redact(layer.name())
        provider = layer.dataProvider()
        if not layer.isValid() or provider is None:
            raise InputError(
                "The layer {layer} is unavailable. Repair its data source, or choose another.",
                layer=self.name,
            )
        self.crs, self.extent = layer.crs(), layer.extent()
        if self.crs.isValid() and self.crs != provider.crs():
            self._crs_override = wkt(self.crs)
        self._nodata = _user_nodata(layer)
        self._nodata_is_off = provider.sourceHasNoDataValue(1) and not provider.useSourceNoDataValue(1)
        self._size = (provider.xSize(), provider.ySize())
        self.needs_pixel_size = not has_own_pixels(layer)
        if layer.providerType() != "gdal":
            self.path = layer.source()
            self._provider = provider.clone()  # only once: a virtual layer's second clone reads garbage
            return
        registry = QgsProviderRegistry.instance()
        parts = registry.decodeUri("gdal", provider.dataSourceUri(True))  # with the login of an authcfg
        self._open_options = list(parts.pop("openOptions", None) or [])
        self.gdal_options.update(parts.pop("credentialOptions", None) or {})
        parts.pop("authcfg", None)
        self.path = registry.encodeUri("gdal", parts)
        self._file = parts.get("path", "")
        if self._file == self.path and Path(self.path).exists():
            self.path = str(Path(self.path).absolute())

    @property
    def file(self) -> str:
        """The file or folder that no output may replace."""
        return self._file or self.path

    @property
    def label(self) -> str:
        return self.name or redact(Path(self.path).name)

    def grid(self, extent: QgsRectangle | None, pixel_size: float | None) -> ExportGrid:
        """The layer's own pixels over `extent`, or for a web layer pixels of `pixel_size` metres."""
        whole = self.extent or QgsRectangle()
        extent = whole.intersect(extent) if extent else whole
        if extent.isEmpty():
            raise InputError(
                "{layer} does not cover the area. Choose another layer or area.", layer=self.label
            )
        if not self.needs_pixel_size:
            corner = QgsPointXY(whole.xMinimum(), whole.yMaximum())
            steps = whole.width() / self._size[0], whole.height() / self._size[1]
            return ExportGrid.covering(extent, corner, *steps)
        if pixel_size is None:
            raise InputError(
                "{layer} is a web layer, with no pixel size of its own. Give one to download it at.",
                layer=self.label,
            )
        east, north = metres_per_unit(self.crs, extent.center())
        if not self.crs.isGeographic():
            east = north = (east + north) / 2
        # Rounded, so that nearby areas share a lattice.
        step_x, step_y = (float(f"{pixel_size / metres:.4g}") for metres in (east, north))
        return ExportGrid.covering(extent, QgsPointXY(0, 0), step_x, step_y)

    def needs_export(self) -> bool:
        if not self._is_layer or self._provider is not None:
            return self._is_layer
        if self._open_options or self._nodata_is_off or "/vsimem/" in self.path:
            return True
        if ("/vsi" in self.path or "://" in self.path) and self._file.lower().partition("?")[0].endswith(
            (".tif", ".tiff", ".jp2")
        ):
            return False  # saves opening a remote file twice
        try:
            dataset = self._open()
        except OSError:
            return False  # the runtime says what is wrong with it
        drivers = {dataset.GetDriver().ShortName}
        if drivers == {"VRT"}:
            parts = (dataset.GetFileList() or [])[1:]
            if any("/vsimem/" in part for part in parts):
                return True
            drivers |= {driver.ShortName for driver in map(gdal.IdentifyDriver, parts[:50]) if driver}
        is_jpeg_xl = dataset.GetMetadataItem("COMPRESSION", "IMAGE_STRUCTURE") == "JXL"
        return is_jpeg_xl or needs_warping(dataset) or not drivers <= _RUNTIME_DRIVERS

    def source(
        self,
        workspace: Workspace,
        feedback: Feedback,
        extent: QgsRectangle | None = None,
        pixel_size: float | None = None,
        *,
        bands: str | None = None,
        mask: str | None = None,
        sketch: bool = False,
    ) -> Source:
        """A layer that the runtime cannot read is exported first, over `extent` in the layer's CRS.

        With `sketch`, only the shape of that export is written.
        """
        exported = self.needs_export()
        write = self._stand_in if sketch else self._export
        return Source(
            write(workspace, feedback, extent, pixel_size) if exported else self.path,
            bands=bands or None,
            mask=mask,
            crs=self._crs_override,
            nodata=self._nodata,
            name=self.name,
            gdal_options=None if exported else self.gdal_options or None,
        )

    def standalone_path(self, workspace: Workspace, feedback: Feedback) -> str:
        """For where a job takes a path and no `Source`: a CRS or nodata set on the layer goes into a VRT."""
        source = self.source(workspace, feedback)
        if not (source.crs or source.nodata):
            return source.path

        def write(path: Path) -> None:
            with gdal_errors():
                nodata = source.nodata[0] if source.nodata else None
                gdal.Translate(str(path), source.path, format="VRT", outputSRS=source.crs, noData=nodata)

        if redact(source.path) != source.path:  # a VRT would store the URL's secret
            source = dataclasses.replace(source, path=self._export(workspace, feedback, None, None))
        return workspace.file("raster", ".vrt", (source.path, source.crs, source.nodata), write)

    def _open(self) -> gdal.Dataset:
        with gdal_errors():
            return gdal.OpenEx(
                self.path, gdal.OF_RASTER | gdal.OF_VERBOSE_ERROR, open_options=self._open_options
            )

    def _checked_grid(
        self, dataset: gdal.Dataset | None, extent: QgsRectangle | None, pixel_size: float | None
    ) -> ExportGrid:
        grid = self.grid(extent, pixel_size)
        remote = self.needs_pixel_size or (dataset and dataset.GetDriver().ShortName in _SERVICE_DRIVERS)
        if remote and grid.pixels > MOST_WEB_PIXELS:
            raise InputError(
                "{layer} would be a download of {pixels:,.0f} million pixels; the limit is {limit:,.0f} "
                "million. Choose a smaller area or a larger pixel size.",
                layer=self.label,
                pixels=grid.pixels / 1e6,
                limit=MOST_WEB_PIXELS / 1e6,
            )
        return grid

    def _stand_in(
        self, workspace: Workspace, feedback: Feedback, extent: QgsRectangle | None, pixel_size: float | None
    ) -> str:
        dataset = None if self._provider else self._open()
        grid = self._checked_grid(dataset, extent, pixel_size)
        if dataset is not None:
            own = map(dataset.GetRasterBand, range(1, dataset.RasterCount + 1))
            bands = [(band.GetDescription(), band.GetColorInterpretation()) for band in own]
        else:
            count = 3 if is_picture(self._provider) else self._provider.bandCount()
            bands = [("", gdal.GCI_Undefined)] * count
        feedback.note("{layer} will first be read through QGIS.", layer=self.label)
        key = (grid, wkt(self.crs), bands)
        return workspace.file("plan", ".vrt", key, lambda path: write_stand_in(path, grid, self.crs, bands))

    def _export(
        self, workspace: Workspace, feedback: Feedback, extent: QgsRectangle | None, pixel_size: float | None
    ) -> str:
        dataset = None if self._provider else self._open()
        grid = self._checked_grid(dataset, extent, pixel_size)

        def write(path: Path) -> None:
            feedback.stage(Message("Reading {layer} through QGIS", layer=self.label), 0, 1)
            if dataset is None:
                export_provider(self._provider, self.crs, grid, path, self.label, feedback)
            else:
                whole = (grid.width, grid.height) == self._size
                copy_dataset(dataset, path, None if whole else grid.extent, self._nodata_is_off, feedback)

        key = (self.path, self._open_options, self._nodata_is_off, grid, self._version(dataset))
        return workspace.file("raster", ".tif", key, write)

    def _version(self, dataset: gdal.Dataset | None) -> object:
        """Differs whenever the pixels may."""
        if self.needs_pixel_size:
            return _SESSION
        files = [Path(name) for name in (dataset and dataset.GetFileList()) or []]
        if files and all(file.exists() for file in files):
            return [(file.stat().st_mtime_ns, file.stat().st_size) for file in files]
        return uuid.uuid4().hex


def _user_nodata(layer: QgsRasterLayer) -> tuple[float, ...]:
    """The additional nodata value of the layer's Transparency page, which only the project holds."""
    provider = layer.dataProvider()
    ranges = [r for band in range(1, layer.bandCount() + 1) for r in provider.userNoDataValues(band)]
    if any(r.min() != r.max() for r in ranges):
        raise InputError(
            "{layer} has a range of nodata values. Set single values, or save it with the range as nodata.",
            layer=layer.name(),
        )
    return tuple(sorted({r.min() for r in ranges}))
