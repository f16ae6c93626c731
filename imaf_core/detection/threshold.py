"""`imaf threshold`: a new change raster and polygons from a result's probabilities."""

from __future__ import annotations

import time
from contextlib import closing
from pathlib import Path
from typing import Any

from rasterio.env import set_gdal_config

from ..events import Feedback
from ..jobs import Source
from ..jobs.detection import PROBABILITY, ThresholdJob
from ..messages import Message
from ..rasters.files import RasterFile
from ..report_format import read_report
from .changes import write_changes
from .report import summary, write_report
from .staging import staged

describe = summary


def run(job: ThresholdJob, feedback: Feedback) -> dict[str, Any]:
    folder = Path(job.folder).absolute()
    read_report(folder)  # before anything is created in a folder that is no result
    feedback.stage(Message("Tracing changes"), 0, 1)
    with staged(folder) as partial:
        report = read_report(folder)
        for name in ("threshold", "min_area"):
            if getattr(job, name) is not None:
                report["settings"][name] = getattr(job, name)
        finish(folder / PROBABILITY, partial, report, feedback)
    return report


def finish(probability_path: Path, partial: Path, report: dict[str, Any], feedback: Feedback) -> None:
    """Writes the change raster, the polygons, and the report with their totals."""
    started = time.monotonic()
    set_gdal_config("GDAL_CACHEMAX", 64 * 2**20)
    path, settings = str(probability_path), report["settings"]
    with closing(RasterFile(path, Source(path), feedback.check_cancelled)) as probability:
        report |= write_changes(
            probability, probability.grid, partial, settings["threshold"], settings["min_area"], feedback
        )
    report["timings"]["polygons_s"] = round(time.monotonic() - started, 3)
    write_report(partial, report)
    feedback.advance(1)
