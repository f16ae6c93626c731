"""Labelled pairs as the trainer's scenes: read as detection reads them, and kept on disk, not in memory."""

from __future__ import annotations

import itertools
import random
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from rasterio.windows import Window

from ..cards import ModelCard
from ..detection.predictor import enlarged, enlarges
from ..errors import InputError
from ..events import Feedback
from ..models.normalisation import standardise
from ..rasters.pair import Pair
from .budget import READING, Budget
from .labels import Labels
from .scenes import UNKNOWN, Scene
from .survey import Piece, open_labelled

_PIECES_PER_VISIT = 12  # of one pair, before the next pair has its turn
LEAST_PIECES = 6  # cached however short the time
_ARENA_BYTES = (2**25, 2**30)
_FARTHEST = 1000  # deviations; keeps a wild value finite in half precision


class Store:
    """Arrays in unnamed files, which the system pages in as needed and deletes even after a kill."""

    def __init__(self, folder: Path | None = None) -> None:
        self._folder, self._used = folder or Path(tempfile.gettempdir()), 0
        self._free: np.ndarray = np.empty(0, np.uint8)

    def keep(self, array: np.ndarray, dtype: type) -> np.ndarray:
        size = array.size * np.dtype(dtype).itemsize
        # Each mapping holds a file open, so many arrays share one.
        if size > len(self._free):
            self._free = self._arena(max(size, int(np.clip(self._used, *_ARENA_BYTES))))
        kept: np.ndarray = self._free[:size].view(dtype).reshape(array.shape)
        self._free, self._used = self._free[-(-size // 8) * 8 :], self._used + size
        kept[...] = array
        return kept

    def _arena(self, size: int) -> np.ndarray:
        # Writing to a mapped file on a full disk would kill the process.
        if shutil.disk_usage(self._folder).free < 2 * size:
            raise InputError(
                "The disk of {folder} has no room for the training data. Free some space, or save the model "
                "on another disk.",
                folder=self._folder,
            )
        with tempfile.TemporaryFile(dir=self._folder) as file:
            return np.asarray(np.memmap(file, np.uint8, "w+", shape=size))


@dataclass(frozen=True, eq=False)
class Cached:
    piece: Piece
    scene: Scene


def in_reading_order(pieces: Sequence[Piece]) -> list[Piece]:
    """An order whose every beginning is a fair sample, with some change in each split."""
    shuffled = random.Random(0).sample(list(pieces), len(pieces))  # nosec B311
    by_pair: dict[str, list[Piece]] = {}
    for piece in _changed_early(shuffled):
        by_pair.setdefault(piece.pair.name, []).append(piece)
    visits: dict[str, list[list[Piece]]] = {}
    for start in range(0, max(map(len, by_pair.values())), _PIECES_PER_VISIT):
        for own in by_pair.values():
            if visit := own[start : start + _PIECES_PER_VISIT]:
                visits.setdefault(visit[0].pair.split, []).append(visit)
    ranked = [(rank / len(split), visit) for split in visits.values() for rank, visit in enumerate(split)]
    return [piece for _, visit in sorted(ranked, key=lambda entry: entry[0]) for piece in visit]


def _changed_early(pieces: list[Piece]) -> list[Piece]:
    kinds = ([piece for piece in pieces if bool(piece.changed) == changed] for changed in (True, False))
    return [piece for both in itertools.zip_longest(*kinds) for piece in both if piece]


def cache_pieces(
    pieces: Sequence[Piece],
    card: ModelCard,
    labels: Labels,
    store: Store,
    feedback: Feedback,
    align: bool = True,
    budget: Budget | None = None,
) -> list[Cached]:
    """The pieces in order, as far as there is time."""
    cached: list[Cached] = []

    def has_enough() -> bool:
        return len(cached) >= LEAST_PIECES and any(entry.piece.pair.split == "train" for entry in cached)

    for pair, own in itertools.groupby(
        (budget or Budget()).take(pieces, READING, has_enough), lambda piece: piece.pair
    ):
        inner = feedback.child()
        with open_labelled(pair, card, labels, inner) as (imagery, label):
            imagery.survey(inner, align, card.normalisation)
            for piece in own:
                values = label.read(imagery.grid, piece.window)
                cached.append(
                    Cached(piece, cache_scene(imagery, piece.window, values, card, store, pair.name))
                )
                feedback.advance(len(cached) / len(pieces))
        for note in inner.notes:
            if note.warning and all(str(note.message) != str(said.message) for said in feedback.notes):
                feedback.say(note)
    return cached


def cache_scene(
    imagery: Pair, window: Window, values: np.ndarray, card: ModelCard, store: Store, name: str = ""
) -> Scene:
    """A window of the imagery with its label's `values`."""
    block = imagery.read(window)
    if enlarges(card, imagery):
        block, values = enlarged(block), values.repeat(2, 0).repeat(2, 1)
    before, after = (
        store.keep(standardise(image, block.valid, statistics).clip(-_FARTHEST, _FARTHEST), np.float16)
        for image, statistics in zip((block.before, block.after), imagery.statistics, strict=True)
    )
    return Scene(before, after, store.keep(np.where(block.valid, values, UNKNOWN), np.uint8), name)
