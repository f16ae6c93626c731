"""Jobs that find change, and the names of what they write."""

from __future__ import annotations

from dataclasses import dataclass

from ..options import Declared, option, redeclared
from .base import Job, Source

CHANGE = "change.tif"
PROBABILITY = "probability.tif"
POLYGONS = "changes.gpkg"
POLYGON_LAYER = "changes"
REPORT = "report.json"
NODATA = 255


@dataclass(frozen=True)
class DetectSettings(Declared):
    """How to detect. Every job that runs detections inherits these."""

    model: str = option(str, "Model", "auto, the name of a bundled model, or a checkpoint file.", "auto")
    threshold: float | None = option(
        float,
        "Threshold",
        "The probability from which a pixel counts as changed. By default the model's own.",
        None,
        minimum=0.01,
        maximum=1,
    )
    min_area: float = option(
        float,
        "Minimum area",
        "Drops smaller changes. In square metres, or in pixels without georeferencing.",
        0.0,
        minimum=0,
    )
    device: str = option(
        str,
        "Device",
        "auto takes a GPU that works, else the CPU.",
        "auto",
        choices=("auto", "cpu", "cuda", "mps"),
        advanced=True,
    )
    thorough: bool = option(
        bool, "Thorough", "Averages four flips, in four times the time.", False, advanced=True
    )
    align: bool = option(
        bool, "Align", "Measures and corrects a shift between the dates.", True, advanced=True
    )
    pixel_size: float | None = option(
        float,
        "Pixel size",
        "Metres on the ground. Coarsens the result, or gives the scale of images without georeferencing.",
        None,
        minimum=0.001,
        advanced=True,
    )
    tile_size: int | None = option(
        int, "Tile size", "The side of the blocks, in pixels.", None, minimum=64, maximum=4096, advanced=True
    )
    threads: int | None = option(
        int, "Threads", "Processor cores to use. By default all.", None, minimum=1, advanced=True
    )
    scheduler: str | None = option(
        str, "Dask scheduler", "The address of a Dask cluster that shares this storage.", None, advanced=True
    )

    def settings(self) -> dict[str, object]:
        return {name: getattr(self, name) for name in DetectSettings.options()}


@dataclass(frozen=True)
class _Dates(Declared):
    before: Source = option(Source, "Before", "The earlier date.", positional=True)
    after: Source = option(Source, "After", "The later date. Results lie on its grid.", positional=True)


@dataclass(frozen=True)
class _ResultFolder(Declared):
    out: str = option(str, "Result folder", "The folder to write the results to.")


@dataclass(frozen=True)
class PairSettings(DetectSettings):
    """How and where to detect."""

    aoi: str | None = option(str, "Area of interest", "Polygons outside which nothing is detected.", None)
    extent: str | None = option(
        str, "Extent", "XMIN,YMIN,XMAX,YMAX in the later date's CRS, or followed by ,EPSG:CODE or ,WKT.", None
    )


# Dataclasses order fields from the last base to the first, which keeps the required ones in front.
@dataclass(frozen=True)
class DetectJob(Job, PairSettings, _ResultFolder, _Dates):
    """Find what changed between two dates."""

    command = "detect"
    module = "detection.detect"


@dataclass(frozen=True)
class PlanJob(Job, PairSettings, _Dates):
    """Say what a detection would do: overlap, pixel size, bands, model, device and rough time."""

    command = "plan"
    module = "detection.plan"


@dataclass(frozen=True)
class ThresholdJob(Job):
    """Rebuild a result's change raster and polygons, without running the model."""

    command = "threshold"
    module = "detection.threshold"

    folder: str = option(str, "Result folder", "The folder of an earlier detection.", positional=True)
    threshold: float | None = option(
        float,
        "Threshold",
        "The probability from which a pixel counts as changed. By default unchanged.",
        None,
        minimum=0.01,
        maximum=1,
    )
    min_area: float | None = option(
        float,
        "Minimum area",
        "Drops smaller changes, in square metres. By default unchanged.",
        None,
        minimum=0,
    )


@dataclass(frozen=True)
class DemoJob(Job, _ResultFolder):
    """Draw a synthetic town at two dates, and find its new buildings."""

    command = "demo"
    module = "demonstration"

    device: str = redeclared(DetectSettings, "device")


@dataclass(frozen=True)
class ModelsJob(Job):
    """Describe the bundled models, or one model in full."""

    command = "models"
    module = "models.listing"

    model: str | None = option(str, "Model", "A model's name or file.", None, positional=True)
