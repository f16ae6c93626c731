"""What every job is, and the raster input that they share."""

from __future__ import annotations

import importlib
from dataclasses import dataclass
from types import ModuleType
from typing import Any, ClassVar

from ..events import Feedback
from ..options import Declared, option


@dataclass(frozen=True)
class Source(Declared):
    """One date's imagery, with what the user knows about it that its files do not say."""

    path: str = option(str, "Raster", "A raster, a URL, or a folder or zip of band files or map sheets.")
    bands: str | None = option(
        str, "Bands", "Which band is which, such as red=3,green=2,blue=1.", None, advanced=True
    )
    mask: str | None = option(
        str, "Mask", "Clouds or other places to leave out: polygons, or a raster that is not 0 there.", None
    )
    crs: str | None = option(str, "CRS", "Replaces the file's CRS, such as EPSG:32633.", None, advanced=True)
    nodata: tuple[float, ...] = option(
        float, "Nodata", "A further value that means no data.", (), many=True, advanced=True
    )
    name: str | None = option(str, "Name", "What messages and the report call it.", None, internal=True)
    gdal_options: dict[str, str] | None = option(
        dict,
        "GDAL options",
        "Settings for reading it, such as credentials. Never stored.",
        None,
        internal=True,
    )


@dataclass(frozen=True)
class Job(Declared):
    """A subclass's docstring is its help.

    Its `module` has `run(job, feedback)`, which returns a JSON object, and `describe(result)`, which puts
    that into words. A result with a true "failed" makes the command exit with status 1.
    """

    command: ClassVar[str]
    module: ClassVar[str]  # relative to `imaf_core`, and imported only to run the job

    def run(self, feedback: Feedback | None = None) -> dict[str, Any]:
        result: dict[str, Any] = self._implementation().run(self, feedback or Feedback())
        return result

    def describe(self, result: dict[str, Any]) -> str:
        return str(self._implementation().describe(result))

    def _implementation(self) -> ModuleType:
        return importlib.import_module(f"..{self.module}", __package__)
