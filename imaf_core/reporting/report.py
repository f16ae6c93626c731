"""`imaf report`: gathers what the page shows from a result folder and its two dates."""

from __future__ import annotations

import dataclasses
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from rasterio.crs import CRS

from .. import review_format
from ..errors import InputError
from ..events import Feedback
from ..jobs import Source
from ..jobs.detection import CHANGE, POLYGON_LAYER, POLYGONS
from ..jobs.results import HTML_REPORT, ReportJob
from ..messages import Message
from ..rasters.bands import RGB
from ..rasters.files import open_raster
from ..rasters.grid import Grid, transform_points
from ..rasters.ogr import pyogrio
from ..rasters.pair import open_dates, pair_up
from ..report_format import read_report
from ..whole_files import replacing
from .page import LargeChange, render
from .pictures import Photo, change_map, overview_grid

_LARGEST = f"SELECT * FROM {POLYGON_LAYER} ORDER BY COALESCE(area_m2, ST_Area(geom)) DESC LIMIT 12"  # nosec B608


def run(job: ReportJob, feedback: Feedback) -> dict[str, Any]:
    report = read_report(job.folder)
    folder = Path(report["folder"])
    out = Path(job.out).absolute() if job.out else folder / HTML_REPORT
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError("The report {path} must end in .html.", path=out)
    decisions = review_format.count_decisions(folder / review_format.FILE)
    with ExitStack() as stack:
        with open_raster(folder / CHANGE) as change:
            grid = Grid.of(change)
        view = overview_grid(grid)
        photos = _photos(job, report, view, stack, feedback)
        feedback.stage(Message("Writing the report"), 0.8, 1)
        pictures = [photo.overview for photo in photos]
        with open_raster(folder / CHANGE) as change:
            pictures.append(change_map(change, view, pictures[1] if photos else None, feedback))
        largest = _largest(folder, grid, photos, reviewed=any(decisions.values()))
    with replacing(out) as file:
        file.write_text(render(report, pictures, largest, decisions), encoding="utf-8", errors="replace")
    return {"path": str(out)}


def describe(result: dict[str, Any]) -> str:
    return f"Wrote {result['path']}"


def _photos(
    job: ReportJob, report: dict[str, Any], view: Grid, stack: ExitStack, feedback: Feedback
) -> list[Photo]:
    """Both dates, or neither if they are gone: the figures are still worth a report."""
    sources = (_source(job.before, report["inputs"]["before"]), _source(job.after, report["inputs"]["after"]))
    try:
        before, after = stack.enter_context(open_dates(*sources, feedback.child()))
        has_colours = not (before.missing(RGB) or after.missing(RGB))
        bands = RGB if has_colours else list(report["inputs"]["after"]["bands"])[:3]
        pair_up(before, after, feedback.child(), bands=bands)  # places band files that have no georeferencing
        return [Photo.of(before, bands, view, feedback, 0), Photo.of(after, bands, view, feedback, 0.4)]
    except InputError as error:
        if job.before and job.after:
            raise
        feedback.warn("The report has no pictures of the two dates. {reason}", reason=error.message)
        return []


def _source(given: Source | None, stored: dict[str, Any]) -> Source:
    """Without its mask: the clouds that it hides explain the gaps in the result."""
    source = given or Source(stored["path"])
    return dataclasses.replace(
        source,
        mask=None,
        bands=source.bands or stored["band_mapping"],
        crs=source.crs or stored["crs"],
        nodata=source.nodata or stored["nodata"],
    )


def _largest(folder: Path, grid: Grid, photos: list[Photo], reviewed: bool) -> list[LargeChange]:
    meta, ids, wkb, values = _read(folder / POLYGONS, sql=_LARGEST)
    fields = dict(zip(meta["fields"], values, strict=True))
    return [
        LargeChange(
            id=int(ids[number]),
            area_m2=float(fields["area_m2"][number]) if grid.has_ground_units else None,
            pixels=round(polygon.area / abs(grid.transform.determinant)),
            score=float(fields["score"][number]),
            place=_place(polygon, grid),
            decision=_decision(folder / review_format.FILE, polygon) if reviewed else None,
            pictures=[photo.close_up(grid, polygon) for photo in photos],
        )
        for number, polygon in enumerate(shapely.from_wkb(wkb))
    ]


def _place(polygon: shapely.Polygon, grid: Grid) -> str:
    x, y = shapely.get_coordinates(polygon.point_on_surface()).T
    if not grid.has_ground_units:
        column, row = ~grid.transform * (x[0], y[0])
        return f"column {column:.0f}, row {row:.0f}"
    longitude, latitude = transform_points(grid.crs, CRS.from_epsg(4326), x, y)[:, 0]
    return f"{abs(latitude):.5f}° {'NS'[int(latitude < 0)]}, {abs(longitude):.5f}° {'EW'[int(longitude < 0)]}"


def _decision(review: Path, polygon: shapely.Polygon) -> str | None:
    """The latest decision that covers most of the polygon, since ids change from run to run."""
    _, ids, wkb, (decisions,) = _read(
        review, layer=review_format.LAYER, columns=["decision"], bbox=polygon.bounds
    )
    shared = shapely.area(shapely.intersection(shapely.make_valid(shapely.from_wkb(wkb)), polygon))
    covering = np.flatnonzero(shared > polygon.area / 2)
    return str(decisions[covering[ids[covering].argmax()]]) if len(covering) else None


def _read(path: Path, **query: Any) -> Any:
    try:
        return pyogrio.raw.read(path, return_fids=True, **query)
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError):
        raise InputError("{path} is missing or damaged. Run the detection again.", path=path) from None
