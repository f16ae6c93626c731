"""`report.json`: what was compared, how, and what came out."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from ..events import Feedback
from ..jobs.detection import REPORT
from ..messages import redact
from ..rasters.date import Date
from ..rasters.files import absolute
from ..rasters.grid import Grid
from ..rasters.pair import Pair
from ..report_format import FORMAT_VERSION


def stored_path(path: str) -> str:
    return redact(absolute(path))


def describe_inputs(pair: Pair) -> dict[str, Any]:
    return {
        key: {
            "path": stored_path(date.source.path),
            "name": date.name,
            "bands": date.band_numbers(pair.bands),
            "files": _files_by_band(date),
            "band_mapping": date.source.bands,
            "crs": date.source.crs,
            "nodata": [str(value) for value in date.source.nodata],
            "mask": date.source.mask and stored_path(date.source.mask),
            "statistics": {"centre": statistics.centre.tolist(), "spread": statistics.spread.tolist()},
        }
        for key, date, statistics in zip(
            ("before", "after"), (pair.before, pair.after), pair.statistics, strict=True
        )
    }


def _files_by_band(date: Date) -> dict[str, list[dict[str, Any]]]:
    return {
        band: [
            {"path": stored_path(p.file.path), "band": p.bands[band]} for p in date.pieces if band in p.bands
        ]
        for band in date.bands
    }


def describe_grid(grid: Grid, pixel_size: float | None) -> dict[str, Any]:
    return {
        "crs": grid.crs.to_string() if grid.crs else None,
        "transform": list(grid.transform[:6]),
        "width": grid.width,
        "height": grid.height,
        "georeferenced": grid.georeferenced,
        "pixel_size_m": pixel_size,
    }


def describe_shift(pair: Pair) -> dict[str, Any]:
    shift = pair.shift
    columns, rows = shift.mean.round(3).tolist() if shift else (None, None)
    return {
        "corrected": bool(shift and shift.matters),
        "columns": columns,
        "rows": rows,
        "varies": bool(shift and shift.varies),
        "largest_pixels": shift and round(shift.largest, 3),
    }


def describe_notes(feedback: Feedback) -> dict[str, list[str]]:
    return {
        "notes": [str(note.message) for note in feedback.notes if not note.warning],
        "warnings": [str(note.message) for note in feedback.notes if note.warning],
    }


def write_report(folder: Path, report: dict[str, Any]) -> None:
    text = json.dumps({"format_version": FORMAT_VERSION, **report}, indent=2)
    (folder / REPORT).write_text(text + "\n", encoding="utf-8")


def summary(report: dict[str, Any]) -> str:
    area = report["changed_area_m2"]
    size = f"{report['changed_pixels']:,} pixels" if area is None else f"{area:,.0f} m²"
    share = report["changed_pixels"] / max(report["observed_pixels"], 1)
    return (
        f"{report['polygons']:,} changes, {size} ({share:.1%} of what both dates show), in {report['folder']}"
    )
