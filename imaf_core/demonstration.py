"""`imaf demo`: a synthetic town, its new buildings, and a picture of both."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import cv2
import numpy as np

from .detection.report import summary
from .errors import InputError
from .events import Feedback
from .jobs import Source
from .jobs.detection import CHANGE, DemoJob, DetectJob
from .rasters.files import open_raster
from .synthetic import write_town

_SIDE = 768
_SEED = 3


def run(job: DemoJob, feedback: Feedback) -> dict[str, Any]:
    folder = Path(job.out).absolute()
    try:
        # In a folder of its own, so that a user's before.tif is never drawn over.
        before, after, label = write_town(folder / "synthetic-town", _SIDE, _SIDE, _SEED)
    except OSError as error:
        raise InputError(
            "The demo could not be written to {folder} ({reason}). Choose another folder.",
            folder=folder,
            reason=error.strerror or error,
        ) from None
    report = DetectJob(Source(str(before)), Source(str(after)), str(folder), device=job.device).run(feedback)
    earlier, later, built, change = map(_image, (before, after, label, folder / CHANGE))
    count, buildings = cv2.connectedComponents(built)
    found = np.bincount(buildings.ravel(), change.ravel() == 1) > np.bincount(buildings.ravel()) / 2
    picture = folder / "demo.png"
    _side_by_side(earlier, later, change[..., 0] == 1).tofile(picture)
    files = {"before": str(before), "after": str(after), "picture": str(picture)}
    return {**report, **files, "new_buildings": count - 1, "found": int(found[1:].sum())}


def describe(result: dict[str, Any]) -> str:
    return (
        f"Found {result['found']} of the synthetic town's {result['new_buildings']} new buildings.\n"
        f"{summary(result)}\nSee {result['picture']}"
    )


def _image(path: Path) -> np.ndarray:
    with open_raster(path) as dataset:
        return np.ascontiguousarray(np.moveaxis(dataset.read(), 0, -1))


def _side_by_side(before: np.ndarray, after: np.ndarray, changed: np.ndarray) -> np.ndarray:
    marked = after.copy()
    marked[changed] = 0.45 * after[changed] + (140, 16, 16)
    panels = []
    for image, title in (
        (before, "Before (synthetic)"),
        (after, "After (synthetic)"),
        (marked, "Changes found"),
    ):
        panel = cv2.copyMakeBorder(image, 44, 4, 4, 4, cv2.BORDER_CONSTANT, value=(255, 255, 255))
        panels.append(
            cv2.putText(panel, title, (8, 30), cv2.FONT_HERSHEY_SIMPLEX, 0.9, (30, 30, 30), 2, cv2.LINE_AA)
        )
    return cv2.imencode(".png", np.hstack(panels)[..., ::-1])[1]
