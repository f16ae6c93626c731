"""A result's two dates as layers of its own, which stay usable when the user removes theirs."""

from __future__ import annotations

import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from osgeo import gdal, osr
from qgis.core import (
    Qgis,
    QgsApplication,
    QgsContrastEnhancement,
    QgsCoordinateReferenceSystem,
    QgsMultiBandColorRenderer,
    QgsProject,
    QgsRasterLayer,
    QgsRasterMinMaxOrigin,
    QgsRasterRange,
)

from ...imaf_core.errors import InputError
from ...imaf_core.jobs import Source
from ...imaf_core.messages import redact
from .export import gdal_errors
from .rasters import RasterInput
from .workspace import INPUTS, session_workspace

RGB = ("red", "green", "blue")
OpenLayers = dict[str, tuple[str, RasterInput]]  # a layer's id and input, by the path that a report stores


def open_layers() -> OpenLayers:
    """In the main thread. A report holds no tokens, so they can only come from the project's layers."""
    found = {}
    for layer in QgsProject.instance().mapLayers().values():
        if isinstance(layer, QgsRasterLayer) and layer.providerType() == "gdal":
            try:
                raster = RasterInput(layer)
            except InputError:
                continue
            found[redact(raster.path)] = (layer.id(), raster)
    return found


@dataclass(frozen=True)
class DateImagery:
    source: Source  # for jobs that read it again
    layer: QgsRasterLayer | None  # None if the imagery has gone
    bands: dict[str, int]  # in that layer
    statistics: dict[str, tuple[float, float]]  # centre and spread, for the bands that the model read
    users_layer_id: str = ""

    def shown(self) -> QgsRasterLayer:
        """The user's own layer, with their styling, while it is there."""
        users = QgsProject.instance().mapLayer(self.users_layer_id)
        return users if users is not None and users.isValid() else self.layer


def open_date(described: dict[str, Any], folder: Path, layers: OpenLayers) -> DateImagery:
    """From the date's entry in report.json."""

    def whereabouts(path: str) -> str:
        if path in layers:
            return layers[path][1].path
        exported = folder / INPUTS / Path(path).name  # it moves with its result
        return str(exported) if Path(path).parent.name == INPUTS and exported.exists() else path

    layer_id, known = layers.get(described["path"], ("", None))
    source = Source(
        whereabouts(described["path"]),
        described["band_mapping"],
        described["mask"] and whereabouts(described["mask"]),
        described["crs"],
        described["nodata"],
        described["name"],
        known.gdal_options if known else None,
    )
    files, scene = described["files"], described["statistics"]
    statistics = dict(zip(described["bands"], zip(scene["centre"], scene["spread"])))  # noqa: B905
    if {part["path"] for parts in files.values() for part in parts} == {described["path"]}:
        path, bands = source.path, {**described["bands"], **{name: files[name][0]["band"] for name in files}}
    else:
        bands = {name: number for number, name in enumerate(files, 1)}
        try:
            path = _stack(files)
        except OSError:
            return DateImagery(source, None, bands, statistics)
    return DateImagery(source, _layer(path, source, bands), bands, statistics, layer_id)


def _layer(path: str, source: Source, bands: dict[str, int]) -> QgsRasterLayer | None:
    options = QgsRasterLayer.LayerOptions(False)
    options.skipCrsValidation = True
    layer = QgsRasterLayer(path, source.name or "", "gdal", options)
    if not layer.isValid():
        return None
    provider = layer.dataProvider()
    if source.crs:
        layer.setCrs(QgsCoordinateReferenceSystem(source.crs))
    for number in range(1, layer.bandCount() + 1):
        provider.setUserNoDataValue(number, [QgsRasterRange(value, value) for value in source.nodata])
    if all(name in bands for name in RGB):
        layer.setRenderer(QgsMultiBandColorRenderer(provider, *(bands[name] for name in RGB)))
    if provider.dataType(1) != Qgis.DataType.Byte:
        stretch = QgsContrastEnhancement.ContrastEnhancementAlgorithm.StretchToMinimumMaximum
        layer.setContrastEnhancement(stretch, QgsRasterMinMaxOrigin.Limits.CumulativeCut, sampleSize=40_000)
    layer.moveToThread(QgsApplication.instance().thread())
    return layer


def _stack(files: dict[str, list[dict[str, Any]]]) -> str:
    """One VRT over a folder's band files and sheets."""
    folder = session_workspace().folder / f"stack-{uuid.uuid4().hex[:8]}"
    folder.mkdir(parents=True)
    mosaics, crs = [], ""
    with gdal_errors():
        for band, parts in enumerate(files.values()):
            sheets: list[str] = []
            for part in reversed(parts):  # a VRT's last source is on top, and the runtime's first
                sheets.append(str(folder / f"{band}-{len(sheets)}.vrt"))
                sheet = gdal.Translate(sheets[-1], part["path"], format="VRT", bandList=[part["band"]])
                own = sheet.GetProjection()
                crs = crs or own
                del sheet
                if own and not osr.SpatialReference(own).IsSame(osr.SpatialReference(crs)):
                    gdal.Warp(f"{sheets[-1]}.vrt", sheets[-1], format="VRT", dstSRS=crs, dstNodata=0)
                    sheets[-1] += ".vrt"
            mosaics.append(sheets[0] if len(sheets) == 1 else str(folder / f"{band}.vrt"))
            if len(sheets) > 1:
                gdal.BuildVRT(mosaics[-1], sheets, resolution="highest")
        _separate(folder / "stack.vrt", mosaics)
    return str(folder / "stack.vrt")


def _separate(path: Path, bands: list[str]) -> None:
    datasets = [gdal.Open(band) for band in bands]
    if datasets[0].GetGeoTransform(can_return_null=True) is None:
        # Band files without georeferencing show the same ground, at whatever resolution.
        width, height = max((dataset.RasterXSize, dataset.RasterYSize) for dataset in datasets)
        for band, dataset in zip(bands, datasets):  # noqa: B905
            gdal.Translate(f"{band}.vrt", dataset, format="VRT", outputBounds=[0, 0, width, -height])
        bands = [f"{band}.vrt" for band in bands]
    gdal.BuildVRT(str(path), bands, separate=True, resolution="highest")
