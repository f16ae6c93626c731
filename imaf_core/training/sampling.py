"""Where patches are cut, and how they are turned and zoomed on the way."""

from __future__ import annotations

import math
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..errors import InputError
from .recipes import Recipe
from .scenes import UNKNOWN, Scene

_PLACES_PER_STRIP = 2000
_STRIP = 256


class Sampler:
    """A batch depends on the seed and the step alone, so a resumed run sees what it would have."""

    def __init__(self, scenes: Sequence[Scene], recipe: Recipe, seed: int = 0, device: str = "cpu") -> None:
        self.scenes, self.recipe, self.seed, self.device = scenes, recipe, seed, device
        self._known, self._changed = (_Places(scenes, changed) for changed in (False, True))
        if not self._known.pixels:
            raise InputError("No training pixel has a label. Check that the labels overlap the images.")
        self._grid = _grid_patches(scenes, recipe) if recipe.stride else np.empty((0, 3))
        self.epoch_patches = len(self._grid) or math.ceil(self._known.pixels / recipe.patch**2)
        self._resident = _upload(scenes) if device == "cuda" else []
        self._cutter = ThreadPoolExecutor(1)
        self._ahead: dict[tuple[int, int], Future[Tensor]] = {}
        self._ramp = torch.arange(recipe.patch, device=device) - (recipe.patch - 1) / 2

    def planes(self, step: int, count: int) -> Tensor:
        """`count` patches, as `Scene.planes` stacks them."""
        rng = np.random.default_rng([self.seed, step])
        cuts = [self._cut(*centre, rng) for centre in self._centres(step, count, rng)]
        transforms = torch.from_numpy(np.stack([transform for _, transform in cuts])).float().to(self.device)
        per_column, per_row, origin = transforms[..., None, None].unbind(2)
        grids = (per_column * self._ramp + (per_row * self._ramp[:, None] + origin)).permute(0, 2, 3, 1)
        return torch.cat(
            [
                functional.grid_sample(source[None], grid[None], align_corners=False)
                for (source, _), grid in zip(cuts, grids, strict=True)
            ]
        )

    def fetch(self, step: int, count: int) -> Tensor:
        """`planes`, while on a CPU another thread goes on to cut the next step's."""
        if self.device != "cpu":  # a GPU works on while this thread cuts
            return self.planes(step, count)
        ready, self._ahead = self._ahead.get((step, count)), {}
        planes = ready.result() if ready else self.planes(step, count)
        self._ahead = {(step + 1, count): self._cutter.submit(self.planes, step + 1, count)}
        return planes

    def _centres(self, step: int, count: int, rng: np.random.Generator) -> list[tuple[int, float, float]]:
        if len(self._grid):
            epoch, start = divmod(step * count, len(self._grid))
            order = np.random.default_rng([self.seed, epoch, 1]).permutation(len(self._grid))
            return list(self._grid[order.take(range(start, start + count), mode="wrap")])
        around = rng.binomial(count, self.recipe.around_change) if self._changed.pixels else 0
        return [*self._changed.draw(around, rng), *self._known.draw(count - around, rng)]

    def _cut(
        self, index: int, row: float, column: float, rng: np.random.Generator
    ) -> tuple[Tensor, np.ndarray]:
        """The part of the scene that a patch needs, and the map from the patch's pixels into that part."""
        patch, augmentation = self.recipe.patch, self.recipe.augmentation
        angle, zoom = rng.integers(4) * math.pi / 2, 1.0
        if rng.random() < augmentation.warped:
            angle += math.radians(rng.uniform(-augmentation.rotation, augmentation.rotation))
            zoom = math.exp(rng.uniform(*np.log(augmentation.zoom)))
        cos, sin, flip = math.cos(angle), math.sin(angle), rng.choice((-1, 1))
        matrix = np.array([[cos * flip, -sin], [sin * flip, cos]]) / zoom

        size, half = np.array(self.scenes[index].label.shape[::-1]), patch / 2 / zoom
        wander = augmentation.shift if len(self._grid) else 0.8 * half
        inset = np.minimum(0.85 * half, size / 2)  # a patch may hang a little over the edge, as blocks do
        centre = (np.array([column, row]) + rng.uniform(-wander, wander, 2)).clip(inset, size - inset).round()
        reach = math.ceil(half * (abs(cos) + abs(sin))) + 1
        start, stop = (centre - reach).clip(0).astype(int), np.minimum(centre + reach, size).astype(int)
        rows, columns = slice(start[1], stop[1]), slice(start[0], stop[0])
        if self._resident:
            source = self._resident[index][:, rows, columns]
        else:
            source = self.scenes[index].planes(rows, columns).to(self.device)
        transform = np.column_stack([matrix, centre - (start + stop) / 2]) * 2 / (stop - start)[:, None]
        return source, transform


class _Places:
    """A sample of the known, or of the changed, pixels of some scenes, to draw from."""

    def __init__(self, scenes: Sequence[Scene], changed: bool) -> None:
        rng = np.random.default_rng(0)
        places, weights, self.pixels = [np.empty((0, 3), int)], [np.empty(0)], 0
        for index, scene in enumerate(scenes):
            for top in range(0, len(scene.label), _STRIP):
                strip = scene.label[top : top + _STRIP]
                found = np.flatnonzero(strip == 1 if changed else strip != UNKNOWN)
                if len(found):
                    rows, columns = np.divmod(rng.choice(found, _PLACES_PER_STRIP), strip.shape[1])
                    places.append(np.column_stack([np.full_like(rows, index), top + rows, columns]))
                    # The root keeps one great change from crowding out many small ones.
                    weights.append(np.full(len(rows), len(found) ** (0.5 if changed else 1.0)))
                    self.pixels += len(found)
        self._places, self._cumulative = np.concatenate(places), np.concatenate(weights).cumsum()

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        if not count:
            return self._places[:0]
        return self._places[self._cumulative.searchsorted(rng.uniform(0, self._cumulative[-1], count))]


def _grid_patches(scenes: Sequence[Scene], recipe: Recipe) -> np.ndarray:
    """Scene, row and column of the centre of each patch of an epoch."""
    centres = []
    for index, scene in enumerate(scenes):
        rows, columns = (
            range(0, max(n - recipe.patch, 0) + recipe.stride, recipe.stride) for n in scene.label.shape
        )
        for row in rows:
            for column in columns:
                label = scene.label[row : row + recipe.patch, column : column + recipe.patch]
                if (label != UNKNOWN).any():
                    repeats = recipe.changed_repeats if (label == 1).mean() > 0.01 else 1
                    centres += [(index, row + recipe.patch // 2, column + recipe.patch // 2)] * repeats
    return np.array(centres)


def _upload(scenes: Sequence[Scene]) -> list[Tensor]:
    """The scenes on the GPU, or none of them if they would take over a tenth of its free memory."""
    size = sum(4 * (2 * len(scene.before) + 3) * scene.label.size for scene in scenes)
    if size > torch.cuda.mem_get_info()[0] / 10:
        return []
    return [scene.planes(slice(None), slice(None)).cuda() for scene in scenes]
