"""Pictures to check a training by eye: its curves, its patches and its network's features."""

from __future__ import annotations

import io
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import torch
from matplotlib.figure import Figure

from ..cards import ModelCard
from ..networks import ChangeNetwork
from ..rasters.bands import RGB
from ..whole_files import write_atomically
from .augmentation import augment
from .recipes import Recipe
from .sampling import Sampler
from .scenes import Batch, Scene

_PATCHES, _CHANNELS = 8, 6
_CELL, _CAPTION = 128, 96  # pixels
_CURVES = {
    "Loss": {"loss": "training", "validation_loss": "validation"},
    "Accuracy and F1": {
        "accuracy": "training accuracy",
        "validation_accuracy": "validation accuracy",
        "validation_f1": "validation F1",
    },
}


def sample_patches(scenes: Sequence[Scene], recipe: Recipe, card: ModelCard) -> Batch:
    planes = Sampler(scenes, recipe).planes(0, _PATCHES)
    return augment(Batch.from_planes(planes, card.normalisation), recipe.augmentation)


def draw_patches(path: Path, batch: Batch, bands: Sequence[str]) -> None:
    _write_sheet(path, _patch_rows(batch, bands))


def draw_features(path: Path, network: ChangeNetwork, batch: Batch, bands: Sequence[str]) -> None:
    """The encoder's middle stage: the channels that differ most between the dates, and the prediction."""
    with torch.no_grad():
        levels = network.encode(batch.before, batch.after)
        probability = network(batch.before, batch.after).sigmoid()
    first, second = levels[len(levels) // 2]
    difference = (first - second).abs()
    rows = _patch_rows(batch, bands) | {"predicted": [_grey(image) for image in probability.numpy()]}
    for channel in difference.var((0, 2, 3)).topk(_CHANNELS).indices.tolist():
        maps = (difference[:, channel] / (difference[:, channel].max() + 1e-6)).numpy()
        rows[f"feature {channel}"] = [cv2.applyColorMap(_grey(image), cv2.COLORMAP_VIRIDIS) for image in maps]
    _write_sheet(path, rows)


def draw_curves(path: Path, history: Sequence[dict[str, float]]) -> None:
    figure = Figure(figsize=(10, 4))
    figure.subplots_adjust(left=0.06, right=0.98, top=0.92, bottom=0.13, wspace=0.16)
    for axes, (title, curves) in zip(figure.subplots(1, 2), _CURVES.items(), strict=True):
        for key, label in curves.items():
            points = np.array([(point["step"], point[key]) for point in history if key in point]).reshape(
                -1, 2
            )
            axes.plot(
                *points.T, label=label, marker="o" if key.startswith("validation") else "", markersize=3
            )
        axes.set(title=title, xlabel="Step")
        axes.grid(alpha=0.3)
        axes.legend(loc="upper right" if title == "Loss" else "lower right")
    picture = io.BytesIO()
    figure.savefig(picture, format="png")
    write_atomically(path, picture.getvalue())


def _patch_rows(batch: Batch, bands: Sequence[str]) -> dict[str, list[np.ndarray]]:
    shown = [bands.index(band) for band in RGB] if set(RGB) <= set(bands) else np.arange(3) % len(bands)
    before, after = (
        [_bytes(image[shown][::-1].transpose(1, 2, 0) / 5 + 0.45) for image in date.numpy()]
        for date in (batch.before, batch.after)
    )
    labels = torch.where(batch.known > 0.5, batch.changed, 0.5)[:, 0]
    return {"before": before, "after": after, "label": [_grey(label) for label in labels.numpy()]}


def _bytes(image: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(image.clip(0, 1) * 255, np.uint8)


def _grey(image: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(_bytes(image), cv2.COLOR_GRAY2BGR)


def _write_sheet(path: Path, rows: dict[str, list[np.ndarray]]) -> None:
    pitch = _CELL + 4
    sheet = np.full((len(rows) * pitch, _CAPTION + _PATCHES * pitch, 3), 255, np.uint8)
    for row, (caption, images) in enumerate(rows.items()):
        top = row * pitch + 2
        cv2.putText(
            sheet, caption, (4, top + _CELL // 2), cv2.FONT_HERSHEY_SIMPLEX, 0.45, (0, 0, 0), 1, cv2.LINE_AA
        )
        for column, image in enumerate(images):
            left = _CAPTION + column * pitch
            cell = cv2.resize(image, (_CELL, _CELL), interpolation=cv2.INTER_NEAREST)
            sheet[top : top + _CELL, left : left + _CELL] = cell
    write_atomically(path, cv2.imencode(".png", sheet)[1].tobytes())
