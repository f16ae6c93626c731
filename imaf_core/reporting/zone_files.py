"""Zones with their attributes, read from a vector file and written again with their figures."""

from __future__ import annotations

import warnings
from pathlib import Path

import numpy as np
import shapely

from ..errors import InputError
from ..jobs.results import ZONE_FIELDS
from ..rasters.files import split_layer
from ..rasters.ogr import pyogrio
from ..rasters.vectors import read_layer
from ..tables import write_table

LAYER = "zones"
_KEY = "imaf_fid"  # a column named fid would have to be unique, which in merged layers it is not
Columns = dict[str, np.ma.MaskedArray]


def read_zones(path: str) -> tuple[np.ndarray, Columns, str | None]:
    """The shapes, their attributes without the figures of an earlier summary, and their CRS."""
    meta, shapes, values = read_layer(path, attributes=True)
    columns = _key_column(path)
    for name, column, kind in zip(meta["fields"], values, meta["dtypes"], strict=True):
        if name.lower() not in ZONE_FIELDS:
            columns[name] = _nullable(column, kind)
    return shapes, columns, meta["crs"]


def _key_column(path: str) -> Columns:
    """A GeoPackage's key is a column to its users, and often the parcel's number."""
    file, layer = split_layer(path)
    layer = layer or next(name for name, kind in pyogrio.list_layers(file) if kind)
    key = pyogrio.read_info(file, layer=layer)["fid_column"]
    if key in ("", _KEY):
        return {}
    ids = pyogrio.raw.read(file, layer=layer, columns=[], read_geometry=False, return_fids=True)[1]
    return {key: np.ma.array(ids)}


def refuse_output(out: Path) -> None:
    if out.suffix.lower() not in (".gpkg", ".csv"):
        raise InputError("The zone summary {path} must end in .gpkg or .csv.", path=out)
    if out.suffix.lower() == ".gpkg" and out.is_file():
        try:
            is_summary = pyogrio.list_layers(out)[:, 0].tolist() == [LAYER]
            is_summary = is_summary and set(ZONE_FIELDS) <= set(pyogrio.read_info(out)["fields"])
        except pyogrio.errors.DataSourceError:
            is_summary = False
        if not is_summary:
            raise InputError("{path} holds other layers, which would be lost. Choose another name.", path=out)


def _nullable(values: np.ndarray, kind: str) -> np.ma.MaskedArray:
    """An integer column with an empty cell is read as floats."""
    if values.dtype.kind != "f":
        return np.ma.array(values)
    return np.ma.array(np.nan_to_num(values).astype(kind), mask=np.isnan(values))


def write_zones(path: Path, columns: Columns, shapes: np.ndarray, crs: str | None) -> None:
    if path.suffix.lower() == ".csv":
        rows = zip(*(values.tolist() for values in columns.values()), strict=True)
        write_table(path, list(columns), (dict(zip(columns, row, strict=True)) for row in rows))
        return
    try:
        with warnings.catch_warnings(action="ignore"):  # that there is no CRS
            pyogrio.raw.write(
                str(path),
                shapely.to_wkb(shapes),
                [values.data for values in columns.values()],
                list(columns),
                field_mask=[np.ma.getmaskarray(values) for values in columns.values()],
                layer=LAYER,
                driver="GPKG",
                geometry_type="MultiPolygon",
                promote_to_multi=True,
                crs=crs,
                layer_options={"FID": _KEY, "GEOMETRY_NAME": "imaf_geom"},
                dataset_options={"VERSION": "1.3"},
            )
    except (pyogrio.errors.DataLayerError, pyogrio.errors.DataSourceError) as error:
        raise OSError(str(error)) from None
