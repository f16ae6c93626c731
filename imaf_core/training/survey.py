"""What is settled before any imagery is read: the bands, the scale, and where labels are. Needs no torch."""

from __future__ import annotations

import dataclasses
import math
import random
import statistics
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import cv2
import numpy as np
from rasterio.windows import Window

from ..cards import ModelCard
from ..errors import InputError
from ..events import Feedback
from ..jobs.training import LabelledPair
from ..rasters.bands import RGB, canonical, position_of, shared_bands, spelt_out
from ..rasters.grid import Grid, blocks, grown, moved, overlap
from ..rasters.pair import Pair, open_dates, pair_up
from .budget import CHECKING, Budget
from .label_values import CHANGED, UNKNOWN
from .labels import Label, Labels, places_on

PIECE = 1024
CONTEXT = 64  # pixels around the labelled ones that the network may look at
_SAMPLE = 24  # pairs that settle the bands and the scale, and are checked however short the time
_SAME_SCALE = 1.5  # imagery up to this much finer than a model's is used as it is


@dataclass(frozen=True)
class Piece:
    """A part of a pair that holds labels. Large scenes are cached, and trained on, piece by piece."""

    pair: LabelledPair
    grid: Grid  # the whole pair's
    window: Window
    changed: int
    known: int


def in_checking_order(pairs: Sequence[LabelledPair]) -> Sequence[LabelledPair]:
    """Many pairs are shuffled, so that any beginning is a fair sample."""
    return pairs if len(pairs) <= _SAMPLE else random.Random(0).sample(pairs, len(pairs))  # nosec B311


def reading_card(
    pairs: Sequence[LabelledPair], start: ModelCard | None, bands: str | None, feedback: Feedback
) -> ModelCard:
    """The bands and the scale at which the new model reads imagery, in training and in detection alike."""
    sample = in_checking_order(pairs)[:_SAMPLE]
    chosen = _choose_bands(sample, start, bands, feedback)
    card = dataclasses.replace(start, bands=chosen) if start else ModelCard("", "", chosen)
    sizes: list[float] = []
    for pair in sample:
        with open_dates(pair.before, pair.after, feedback.child()) as dates:
            # Like detection, it coarsens to the starting model's scale, unless the user names one.
            scale = None if pair.pixel_size else card
            laid = pair_up(*dates, feedback.child(), scale, chosen, pair.pixel_size)
            sizes += filter(None, [laid.layout.pixel_size])
    if not sizes:
        return card
    size = statistics.median_high(sizes)
    feedback.note("The model will work on pixels of {size:.3g} m.", size=size)
    return dataclasses.replace(
        card, pixel_size=size, finest_pixel_size=size / _SAME_SCALE, coarsest_pixel_size=2 * max(sizes)
    )


def _choose_bands(
    pairs: Sequence[LabelledPair], start: ModelCard | None, named: str | None, feedback: Feedback
) -> tuple[str, ...]:
    if named and named.strip().lower() != "all":
        return tuple(dict.fromkeys(map(canonical, filter(str.strip, named.split(",")))))
    shared, fit_start = [], start is not None and not named
    for pair in pairs:
        with open_dates(pair.before, pair.after, feedback.child()) as (before, after):
            shared.append(shared_bands(before.bands, after.bands))
            if start and (before.missing(start.bands) or after.missing(start.bands)):
                fit_start = False
            if not fit_start and not set(shared[-1]) <= set(before.bands) & set(after.bands):
                raise _mismatch(pair.before.name or pair.before.path, before.bands, after.name, after.bands)
    if start and fit_start:
        if len(shared[0]) > len(start.bands):
            feedback.note(
                "Training on the starting model's bands, {bands}. Set the bands to all to use more.",
                bands=", ".join(start.bands),
            )
        return start.bands
    for pair, bands in zip(pairs, shared, strict=True):
        if set(bands) != set(shared[0]):
            raise _mismatch(pair.after.name or pair.after.path, bands, pairs[0].after.path, shared[0])
    return RGB if set(shared[0]) == set(RGB) else shared[0]


def _mismatch(first: str, bands: Sequence[str], second: str, others: Sequence[str]) -> InputError:
    return InputError(
        "{first} has the bands {bands}, but {second} has {others}. Say which band is which, or name the "
        "bands to use (--bands).",
        first=first,
        bands=spelt_out(bands),
        second=second,
        others=spelt_out(others),
    )


@contextmanager
def open_labelled(
    pair: LabelledPair, card: ModelCard, labels: Labels, feedback: Feedback
) -> Iterator[tuple[Pair, Label]]:
    """The imagery as detection with this card would lay it out, and its label."""
    with open_dates(pair.before, pair.after, feedback) as dates:
        imagery = pair_up(*dates, feedback, card, pixel_size=pair.pixel_size)
        with labels.open(pair.label, pair.area, places_on(pair, *dates), dates[1].name) as label:
            yield imagery, label


def find_pieces(
    pairs: Sequence[LabelledPair],
    card: ModelCard,
    labels: Labels,
    feedback: Feedback,
    budget: Budget | None = None,
) -> list[Piece]:
    """Refuses labels from which nothing can be learnt."""
    pieces: list[Piece] = []
    first: tuple[str, tuple[str, ...]] | None = None

    def has_enough() -> bool:
        return len(pieces) >= _SAMPLE and any(
            piece.changed for piece in pieces if piece.pair.split == "train"
        )

    for number, pair in enumerate((budget or Budget()).take(in_checking_order(pairs), CHECKING, has_enough)):
        feedback.advance(number / len(pairs))
        with open_labelled(pair, card, labels, feedback.child()) as (imagery, label):
            own = imagery.after.name, imagery.after.bands
            first = first or own
            # A band without a name is only the same band in files of the same layout.
            if any(map(position_of, card.bands)) and len(own[1]) != len(first[1]):
                raise _mismatch(*own, *first)
            found = list(pieces_of(pair, imagery.grid, label, feedback))
            # One layer of polygons may serve many pairs, and need not have changes on each.
            if not found or (label.lies_off(imagery.grid) and sum(p.label == pair.label for p in pairs) == 1):
                raise InputError(
                    "{label} labels no pixel of {after}. Check that they show one place, their CRS, and the "
                    "labelled area.",
                    label=pair.shown_label,
                    after=imagery.after.name,
                )
        pieces += found
    learnt = [piece for piece in pieces if piece.pair.split == "train"]
    label_file = learnt[0].pair.shown_label
    if not any(piece.changed for piece in learnt):
        raise InputError(
            "No training label marks any change; {label} is the first. Mark the changes with polygons, or "
            "with 1 or 255 in a raster.",
            label=label_file,
        )
    if all(piece.changed == piece.known for piece in learnt):
        raise InputError(
            "The training labels mark only change; {label} is the first. Include unchanged ground, as 0 in a "
            "raster or as part of the labelled area.",
            label=label_file,
        )
    return pieces


def pieces_of(pair: LabelledPair, grid: Grid, label: Label, feedback: Feedback) -> Iterator[Piece]:
    extent = label.extent(grid)
    if extent is None:
        return
    extent = overlap(grown(extent, CONTEXT), grid.window) or extent
    # Equal parts, so that no piece is a sliver.
    sides = (math.ceil(side / max(1, round(side / PIECE))) for side in (extent.width, extent.height))
    for window in blocks(extent, *sides):
        feedback.check_cancelled()
        values = label.read(grid, window)
        known = values != UNKNOWN
        if known.any():
            box = moved(Window(*cv2.boundingRect(known.view(np.uint8))), window.col_off, window.row_off)
            counts = (int(np.count_nonzero(mask)) for mask in (values == CHANGED, known))
            yield Piece(pair, grid, overlap(grown(box, CONTEXT), window) or window, *counts)
