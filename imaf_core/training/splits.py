"""Holding ground out for validation: whole scenes where there are enough, and otherwise spatial blocks."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, field

import numpy as np
import shapely
import torch
from rasterio.crs import CRS
from rasterio.windows import Window

from ..rasters.grid import Grid, blocks, transform_points
from .cache import Cached, Store
from .scenes import UNKNOWN, Scene

FOLDS = 5
_BLOCK_SIDES = (256, 128, 64, 32, 16)
_SAME_GROUND = 0.1  # the share of two scenes that overlaps, beyond a margin between neighbours


@dataclass(frozen=True)
class Split:
    train: list[Scene]
    validation: list[Scene]


@dataclass(frozen=True, eq=False)
class _WithoutBlocks(Scene):
    """Shows the held-out blocks as nodata, so that no training patch sees even their imagery."""

    whole_label: np.ndarray = field(default_factory=lambda: np.empty(0))

    def planes(self, rows: slice, columns: slice) -> torch.Tensor:
        shown = self.label[rows, columns] == self.whole_label[rows, columns]
        return super().planes(rows, columns) * torch.from_numpy(shown)


class Units:
    """The scenes or blocks that go to one side of a split as a whole, each with its fold."""

    def __init__(self, cached: Sequence[Cached], least_scenes: int) -> None:
        """Scenes are the units if `least_scenes` separate places have changes."""
        self._scenes = [entry.scene for entry in cached]
        places = _places(cached)
        self._parts: list[list[tuple[Hashable, Window]]] = [
            [(place, _whole(scene))] for place, scene in zip(places, self._scenes, strict=True)
        ]
        changes = self._changes()
        self.by_scene = len(+changes) >= least_scenes
        for side in () if self.by_scene else _BLOCK_SIDES:
            self._parts = [
                _blocks_of(entry, place, cached[place].piece.grid, side)
                for entry, place in zip(cached, places, strict=True)
            ]
            changes = self._changes()
            if len(changes) >= 3 * FOLDS and len(+changes) >= FOLDS:
                break
        # Dealt out from the most changed to the least, so that each fold has its share of change.
        self._units = [unit for unit, _ in changes.most_common()]
        self.folds = np.arange(len(self._units)) % FOLDS
        self.changed_units = len(+changes)

    def _changes(self) -> Counter[Hashable]:
        changes: Counter[Hashable] = Counter()
        for scene, parts in zip(self._scenes, self._parts, strict=True):
            for unit, window in parts:
                label = scene.label[window.toslices()]
                if (label != UNKNOWN).any():
                    changes[unit] += int(np.count_nonzero(label == 1))
        return changes

    def usual_split(self, store: Store) -> Split:
        """Holds out the middle fold. With change in a single block, nothing can be."""
        fold = min(FOLDS // 2, self.changed_units - 1) or FOLDS
        return self.split(np.flatnonzero(self.folds == fold).tolist(), store)

    def split(self, held_out: Collection[int], store: Store) -> Split:
        held, split = {self._units[index] for index in held_out}, Split([], [])
        for scene, parts in zip(self._scenes, self._parts, strict=True):
            windows = [window for unit, window in parts if unit in held]
            if len(windows) in (0, len(parts)):
                (split.validation if windows else split.train).append(scene)
                continue
            inside = np.zeros(scene.label.shape, bool)
            for window in windows:
                inside[window.toslices()] = True
            learnt, scored = (
                store.keep(np.where(m, UNKNOWN, scene.label), np.uint8) for m in (inside, ~inside)
            )
            split.train.append(_WithoutBlocks(scene.before, scene.after, learnt, scene.name, scene.label))
            split.validation.append(Scene(scene.before, scene.after, scored, scene.name))
        return split


def _whole(scene: Scene) -> Window:
    return Window(0, 0, *scene.label.shape[::-1])


def _blocks_of(entry: Cached, place: int, first: Grid, side: int) -> list[tuple[Hashable, Window]]:
    """Blocks are named by where they lie on the place's first pair, so that all its dates agree."""
    windows, piece = blocks(_whole(entry.scene), side), entry.piece
    zoom = entry.scene.label.shape[1] / piece.window.width
    centres = np.array([(window.col_off, window.row_off) for window in windows]).T + side / 2
    columns, rows = piece.grid.cut(piece.window).to_pixels_of(first, *(centres / zoom))
    return [
        ((place, column * zoom // side, row * zoom // side), window)
        for column, row, window in zip(columns, rows, windows, strict=True)
    ]


def _places(cached: Sequence[Cached]) -> list[int]:
    """For each piece, the first one of the same place: of its own pair, or of a pair that overlaps it."""
    places = list(range(len(cached)))

    def first_of(index: int) -> int:
        while places[index] != index:
            index = places[index]
        return index

    by_image: dict[str, int] = {}
    links = [
        (index, by_image.setdefault(date.path, index))
        for index, entry in enumerate(cached)
        for date in (entry.piece.pair.before, entry.piece.pair.after)
    ]
    outlines = np.array([_outline(entry.piece.grid.cut(entry.piece.window)) for entry in cached])
    ones, others = shapely.STRtree(outlines).query(outlines)
    shared = shapely.area(shapely.intersection(outlines[ones], outlines[others]))
    same = shared > _SAME_GROUND * shapely.area(outlines[ones])
    for one, other in [*links, *zip(ones[same].tolist(), others[same].tolist(), strict=True)]:
        low, high = sorted((first_of(one), first_of(other)))
        places[high] = low
    return [first_of(index) for index in range(len(cached))]


def _outline(grid: Grid) -> shapely.Geometry:
    """In longitude and latitude, and empty where the place is unknown."""
    if not grid.has_ground_units:
        return shapely.Polygon()
    corners = shapely.get_coordinates(shapely.box(*grid.bounds)).T
    return shapely.convex_hull(
        shapely.multipoints(transform_points(grid.crs, CRS.from_epsg(4326), *corners).T)
    )
