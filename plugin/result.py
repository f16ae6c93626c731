"""A finished detection, opened for tuning and review."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..imaf_core.jobs.detection import POLYGONS, REPORT
from ..imaf_core.report_format import read_report
from .layers.imagery import DateImagery, OpenLayers, open_date


@dataclass(frozen=True)
class Result:
    folder: Path
    report: dict[str, Any]
    before: DateImagery
    after: DateImagery
    written: int  # when report.json was, in nanoseconds

    @classmethod
    def open(cls, folder: Path, layers: OpenLayers) -> Result:
        """Opens the imagery, which may be remote, so this belongs in a background thread."""
        report = read_report(folder, POLYGONS)
        before, after = (open_date(report["inputs"][date], folder, layers) for date in ("before", "after"))
        return cls(folder, report, before, after, (folder / REPORT).stat().st_mtime_ns)

    @property
    def is_outdated(self) -> bool:
        """Whether Processing or the command line has replaced it since."""
        report = self.folder / REPORT
        return report.exists() and report.stat().st_mtime_ns != self.written

    @property
    def threshold(self) -> float:
        return float(self.report["settings"]["threshold"])

    @property
    def pixel(self) -> float:
        """The side of a pixel, in the units of the result's CRS."""
        return abs(float(self.report["grid"]["transform"][0]))

    @property
    def has_imagery(self) -> bool:
        return self.before.layer is not None and self.after.layer is not None
