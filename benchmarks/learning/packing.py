"""Reads the public data sets as detection does. The one part of this package that needs rasterio."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from imaf_core.cards import ModelCard
from imaf_core.events import Feedback
from imaf_core.jobs.training import LabelSettings
from imaf_core.models.engine import Block
from imaf_core.models.normalisation import standardise
from imaf_core.networks.base import RGB
from imaf_core.synthetic import town_blocks
from imaf_core.training.datasets import read_data_set
from imaf_core.training.labels import Labels
from imaf_core.training.survey import open_labelled

from .packs import Labelled


def read_pairs(folder: Path, split: str, bands: tuple[str, ...]) -> Iterator[Labelled]:
    pairs, feedback = read_data_set(folder, rgb=bands == RGB).split(split), Feedback()
    labels = Labels([pair.label for pair in pairs], LabelSettings(), feedback)
    for pair in pairs:
        with open_labelled(pair, ModelCard("", "", bands), labels, feedback) as (dates, label):
            dates.survey(feedback)
            block, known = dates.read(dates.grid.window), label.read(dates.grid, dates.grid.window)
            if bands != RGB:
                images = zip((block.before, block.after), dates.statistics, strict=True)
                before, after = (standardise(image, block.valid, own) for image, own in images)
                block = Block(before, after, block.valid)
            yield Labelled(pair.name, block, known)


def town() -> Labelled:
    """Another seed than any that the demo, the tests or the benchmarks use."""
    before, after, label = (
        np.concatenate(parts, 2)
        for parts in zip(*(cell for _, cell in town_blocks(2048, 512, 9173)), strict=True)
    )
    return Labelled("town", Block(before, after, np.ones(label.shape[1:], bool)), label[0])
