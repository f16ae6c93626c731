"""Jobs that train models and score them."""

from __future__ import annotations

from dataclasses import dataclass

from ..options import Declared, option, redeclared
from .base import Job, Source
from .detection import DetectSettings

ERROR_MAP = "errors.tif"
SCORES = "scores.json"
SCORE_TABLE = "scores.csv"


@dataclass(frozen=True)
class LabelledPair(Declared):
    """Two dates, and what is known to have changed between them."""

    before: Source = option(Source, "Before", "The earlier date.")
    after: Source = option(Source, "After", "The later date.")
    label: str = option(str, "Known changes", "Polygons around every change, or a raster of them.")
    area: str | None = option(str, "Labelled area", "Polygons outside which nothing is known.", None)
    name: str = option(str, "Name", "What messages and the report call it.", "")
    split: str = option(str, "Split", "What the pair is for.", "train", choices=("train", "val", "test"))
    pixel_size: float | None = redeclared(DetectSettings, "pixel_size")
    label_grid: str = option(
        str,
        "Label's grid",
        "The date on whose pixels a label without georeferencing lies, if it fits both.",
        "after",
        choices=("before", "after"),
    )


@dataclass(frozen=True)
class LabelSettings(Declared):
    """How to read label rasters whose values do not speak for themselves."""

    change_values: tuple[float, ...] = option(
        float,
        "Change values",
        "The label values that mean change, among several.",
        (),
        many=True,
        advanced=True,
    )
    ignore_value: float | None = option(
        float, "Ignored value", "The label value that means not known.", None, advanced=True
    )


@dataclass(frozen=True)
class _ScoreSettings(LabelSettings):
    out: str | None = option(
        str, "Result folder", "A folder for the error map and the scores as files.", None
    )
    crop: str | None = option(
        str,
        "Crop",
        "Scores only the label's top-left WIDTHxHEIGHT pixels, such as 784x448.",
        None,
        advanced=True,
    )


@dataclass(frozen=True)
class _DataSet(Declared):
    data: str = option(
        str, "Data set", "A folder with A, B and label; OSCD or SZTAKI; or a table of pairs.", positional=True
    )


@dataclass(frozen=True)
class EvaluateJob(Job, _ScoreSettings, DetectSettings, _DataSet):
    """Detect on a labelled data set, and score each scene and all together."""

    command = "evaluate"
    module = "evaluation.evaluate"

    split: str = option(
        str,
        "Split",
        "The pairs to score. auto takes the test pairs, else the validation pairs, else all.",
        "auto",
        choices=("auto", "train", "val", "test", "all"),
    )


@dataclass(frozen=True)
class _Maps(Declared):
    prediction: str = option(
        str, "Prediction", "A result folder, a change raster or polygons to score.", positional=True
    )
    reference: str = option(str, "Reference", "The true changes, as a raster or polygons.", positional=True)


@dataclass(frozen=True)
class AssessJob(Job, _ScoreSettings, _Maps):
    """Score a map of change against a reference."""

    command = "assess"
    module = "evaluation.assess"

    area: str | None = redeclared(LabelledPair, "area")
