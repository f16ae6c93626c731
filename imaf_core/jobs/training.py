"""Jobs that train models and score them."""

from __future__ import annotations

from dataclasses import dataclass

from ..options import Declared, option, redeclared
from .base import Job, Source
from .detection import DetectSettings

ERROR_MAP = "errors.tif"
SCORES = "scores.json"
SCORE_TABLE = "scores.csv"
DEFAULT_MINUTES = 10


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
    label_name: str | None = option(str, "Name", "What messages and the report call it.", None)

    @property
    def shown_label(self) -> str:
        return self.label_name or self.label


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
class DataSettings(LabelSettings):
    """What holds for every pair of a data set, and its files do not say."""

    before_bands: str | None = option(
        str,
        "Bands before",
        "Which band is which in the earlier dates, such as red=3,green=2,blue=1.",
        None,
        advanced=True,
    )
    after_bands: str | None = option(str, "Bands after", "The same for the later dates.", None, advanced=True)


@dataclass(frozen=True)
class _ScoreSettings(Declared):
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
class EvaluateJob(Job, DataSettings, _ScoreSettings, DetectSettings, _DataSet):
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
        str, "Prediction", "The map to score: a change raster, polygons or a result folder.", positional=True
    )
    reference: str = option(str, "Reference", "The true changes, as a raster or polygons.", positional=True)


@dataclass(frozen=True)
class AssessJob(Job, LabelSettings, _ScoreSettings, _Maps):
    """Score a map of change against a reference."""

    command = "assess"
    module = "evaluation.assess"

    area: str | None = redeclared(LabelledPair, "area")


@dataclass(frozen=True)
class _ModelFile(Declared):
    out: str = option(str, "Model file", "The checkpoint to write, such as fires.safetensors.")


@dataclass(frozen=True)
class _Effort(Declared):
    minutes: float | None = option(
        float,
        "Time budget",
        "Minutes for the whole job. By default 10, unless steps or the recipe set the length.",
        None,
        minimum=0.01,
    )
    steps: int | None = option(
        int,
        "Steps",
        "A fixed number of batches, which a seed repeats exactly.",
        None,
        minimum=1,
        advanced=True,
    )
    seed: int = option(int, "Seed", "Sets the random draws.", 0, minimum=0, maximum=2**31 - 1, advanced=True)
    device: str = redeclared(DetectSettings, "device")
    threads: int | None = option(
        int, "Threads", "Processor cores to use. By default all but one.", None, minimum=1, advanced=True
    )


@dataclass(frozen=True)
class TrainJob(Job, DataSettings, _Effort, _ModelFile):
    """Train a model on labelled pairs, or fine-tune one. The same command resumes an interrupted run."""

    command = "train"
    module = "training.train"

    data: str | None = option(str, "Data set", _DataSet.options()["data"].help, None, positional=True)
    pairs: tuple[LabelledPair, ...] = option(
        LabelledPair, "Pairs", "Labelled pairs, given one by one.", (), many=True, internal=True
    )
    init: str | None = option(str, "Start from", "A bundled model or a checkpoint to fine-tune.", None)
    finds: str | None = option(
        str, "What it finds", "A few words for the list of models, such as burnt areas.", None
    )
    bands: str | None = option(
        str,
        "Bands to use",
        "Such as red,green,blue, or all. By default the starting model's if the data has them, else all.",
        None,
        advanced=True,
    )
    pixel_size: float | None = redeclared(DetectSettings, "pixel_size")
    align: bool = redeclared(DetectSettings, "align")
    network: str = option(
        str,
        "Network",
        "auto takes the starting model's, or else the recipe's.",
        "auto",
        choices=("auto", "imaf-fast", "imaf", "ccsnet"),
        advanced=True,
    )
    recipe: str = option(
        str,
        "Recipe",
        "imaf and ccsnet follow those papers. auto takes fine-tune with a starting model, else default.",
        "auto",
        choices=("auto", "default", "fine-tune", "imaf", "ccsnet"),
        advanced=True,
    )
    learning_rate: float | None = option(
        float, "Learning rate", "Replaces the recipe's.", None, minimum=1e-9, advanced=True
    )
    batch: int | None = option(
        int,
        "Batch size",
        "Patches in a step. By default the recipe's.",
        None,
        minimum=1,
        maximum=1024,
        advanced=True,
    )
    channel_attention: bool = option(bool, "Channel attention", "A switch of CCSNet.", True, advanced=True)
    spatial_attention: bool = option(bool, "Spatial attention", "A switch of CCSNet.", True, advanced=True)
    position_attention: bool = option(bool, "Position attention", "A switch of CCSNet.", True, advanced=True)
    cross_validate: bool = option(
        bool, "Cross-validate", "Scores the recipe on five folds before training.", False, advanced=True
    )
    search: tuple[str, ...] = option(
        str,
        "Grid search",
        "Values to choose among by cross-validation, such as learning_rate=0.001,0.003.",
        (),
        many=True,
        advanced=True,
    )


@dataclass(frozen=True)
class _Reviewed(Declared):
    folder: str = option(str, "Result folder", "A result that has been reviewed in QGIS.", positional=True)


@dataclass(frozen=True)
class ImproveJob(Job, _Effort, _ModelFile, _Reviewed):
    """Fine-tune a result's model on the decisions of its review."""

    command = "improve"
    module = "training.improve"

    minutes: float | None = option(
        float, "Time budget", "Minutes for the whole job. By default 1.", None, minimum=0.01
    )
    before: Source | None = option(
        Source, "Before", "The earlier date, if it has moved.", None, advanced=True
    )
    after: Source | None = option(Source, "After", "The later date, if it has moved.", None, advanced=True)
