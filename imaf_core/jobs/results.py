"""Jobs that make many results, hand one on, or check the runtime."""

from __future__ import annotations

from dataclasses import dataclass

from ..options import Declared, option, redeclared
from .base import Job, Source
from .detection import DetectSettings

SUMMARY = "summary.csv"
HTML_REPORT = "report.html"
ZONE_FIELDS = ("zone_m2", "changed_m2", "changed_share", "change_count", "unobserved_m2")


@dataclass(frozen=True)
class _Pairs(Declared):
    table: str = option(
        str,
        "Pairs",
        "A table with the columns before, after and optionally name; or a folder of earlier dates.",
        positional=True,
    )
    out: str = option(str, "Result folder", "Gets a folder for each pair, and summary.csv.")
    after_folder: str | None = option(
        str, "Later dates", "A folder of later dates, matched to the earlier by name.", None, positional=True
    )


@dataclass(frozen=True)
class BatchJob(Job, DetectSettings, _Pairs):
    """Detect changes in many pairs. Run again, it skips those that are finished."""

    command = "batch"
    module = "batches.run"


@dataclass(frozen=True)
class ZonesJob(Job):
    """Sum up the changed area, share, count and unobserved area of each parcel or district."""

    command = "zones"
    module = "reporting.zones"

    change: str = option(str, "Change raster", "A result folder, or its change.tif.", positional=True)
    zones: str = option(str, "Zones", "Polygons in any CRS. They may overlap.", positional=True)
    out: str = option(str, "Zone summary", "The zones with their figures: a .gpkg or .csv file.")


@dataclass(frozen=True)
class ReportJob(Job):
    """Write a result as one HTML page that needs no other file."""

    command = "report"
    module = "reporting.report"

    folder: str = option(str, "Result folder", "The folder of an earlier detection.", positional=True)
    out: str | None = option(
        str, "Report", "The HTML file. By default report.html in the result folder.", None
    )
    before: Source | None = option(Source, "Before", "The earlier date, if it has moved since.", None)
    after: Source | None = option(Source, "After", "The later date, if it has moved since.", None)


@dataclass(frozen=True)
class DoctorJob(Job):
    """Show versions, device and engine, and run a self-test, ready to paste into a bug report."""

    command = "doctor"
    module = "doctor"

    device: str = redeclared(DetectSettings, "device")
