"""Hard negatives: the places in its own training scenes where a network sees change and there is none."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np
import torch

from imaf_core.networks.base import ChangeNetwork
from imaf_core.training.scenes import UNKNOWN, Batch, Scene

_SIDE = 256
_RIM = np.ones((9, 9), np.uint8)  # an outline that is a little too wide is no false alarm


def around_false_alarms(network: ChangeNetwork, scenes: Sequence[Scene]) -> list[Scene]:
    """Cut-outs around the worst, repeated until they have half as many pixels as the scenes."""
    found = [(*alarm, scene) for scene in dict.fromkeys(scenes) for alarm in _false_alarms(network, scene)]
    found.sort(key=lambda alarm: -alarm[0])
    wanted = sum(np.count_nonzero(scene.label != UNKNOWN) for scene in scenes) // (2 * _SIDE**2)
    cut_outs = []
    for _, column, row, scene in found[: wanted // 3]:
        top, left = (max(int(centre) - _SIDE // 2, 0) for centre in (row, column))
        part = np.s_[..., top : top + _SIDE, left : left + _SIDE]
        cut_outs.append(Scene(scene.before[part], scene.after[part], scene.label[part], scene.name))
    return cut_outs * 3


def _false_alarms(network: ChangeNetwork, scene: Scene) -> list[tuple[int, float, float]]:
    """The area, column and row of each."""
    rows, columns = scene.label.shape
    batch = Batch.from_planes(
        scene.window(0, 0, *(n + -n % network.size_multiple for n in (rows, columns)))[None]
    )
    with torch.no_grad():
        doubtful = network.eval()(batch.before, batch.after)[0, :rows, :columns].sigmoid().numpy() > 0.2
    wrong = doubtful & (cv2.dilate(scene.label, _RIM) == 0)
    _, _, figures, centres = cv2.connectedComponentsWithStats(wrong.astype(np.uint8))
    return [(area, *centre) for area, centre in zip(figures[1:, cv2.CC_STAT_AREA], centres[1:], strict=True)]
