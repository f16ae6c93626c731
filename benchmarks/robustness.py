"""What each bundled model loses on spoilt imagery, through the real detection with default settings.

python -m benchmarks.robustness WORK --levir DIR --oscd DIR --sztaki DIR [--split train]
"""

from __future__ import annotations

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import rasterio
from affine import Affine

import imaf_core
from imaf_core.cards import BUNDLED, read_card
from imaf_core.metrics import Confusion
from imaf_core.training.scenes import UNKNOWN

from .learning.packs import PACK_OF, add_data_arguments, pack_all, read_pack
from .learning.spoiling import as_picture, beside_water, compressed, gamma, hazy, mosaicked, resized, shifted

CUT_OUT = 256
_SQUARE = 128  # the side of the places without labelled change in which false alarms are counted

Detector = Callable[..., np.ndarray]


def in_cut_outs(detect: Detector, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Each piece is a scene of its own, with its own statistics and shift."""
    rows, columns = (np.array_split(range(size), max(round(size / CUT_OUT), 1)) for size in before.shape[1:])
    return np.block([[detect(before[:, r][..., c], after[:, r][..., c]) for c in columns] for r in rows])


CASES: dict[str, Callable[[Detector, np.ndarray, np.ndarray], np.ndarray]] = {
    "Clean": lambda detect, a, b: detect(a, b),
    "Half the pixel size": lambda detect, a, b: detect(resized(a, 2), resized(b, 2), 0.5, a.shape[1:]),
    "Double the pixel size": lambda detect, a, b: detect(resized(a, 0.5), resized(b, 0.5), 2, a.shape[1:]),
    "0.6 of the pixel size": lambda detect, a, b: detect(
        resized(a, 5 / 3), resized(b, 5 / 3), 0.6, a.shape[1:]
    ),
    "A 2 px shift": lambda detect, a, b: detect(shifted(a), b),
    "JPEG on one date": lambda detect, a, b: detect(a, compressed(b)),
    "Haze on one date": lambda detect, a, b: detect(a, hazy(b)),
    "Gamma on one date": lambda detect, a, b: detect(a, gamma(b)),
    "A mosaic of uneven exposure": lambda detect, a, b: detect(a, mosaicked(b)),
    "Half water": lambda detect, a, b: detect(beside_water(a, 1), beside_water(b, 2))[:, : a.shape[2]],
    "Cut-outs": in_cut_outs,
}


def detector(model: str, folder: Path) -> Detector:
    card = read_card(model)

    def detect(
        before: np.ndarray, after: np.ndarray, scale: float = 1, shape: tuple[int, ...] = ()
    ) -> np.ndarray:
        size = (card.pixel_size or 1) * scale
        count, height, width = before.shape
        place = {"crs": "EPSG:32631", "transform": Affine(size, 0, 500_000, 0, -size, 5_000_000)}
        for name, image in (("before.tif", before), ("after.tif", after)):
            with rasterio.open(
                folder / name, "w", "GTiff", width, height, count, dtype="float32", **place
            ) as file:
                file.write(image)
                file.descriptions = card.bands
        result = imaf_core.detect(
            folder / "before.tif", folder / "after.tif", folder / "out", model=model, device="cpu"
        )
        with rasterio.open(result.probability) as file:
            percent = file.read(1, masked=True).filled(0)
        return cv2.resize(percent, (shape or before.shape[1:])[::-1]) >= 100 * card.threshold

    return detect


def alarms(mask: np.ndarray) -> int:
    return cv2.connectedComponents(mask.astype(np.uint8), connectivity=4)[0] - 1


def measure_model(model: str, pack: Path, detect: Detector) -> None:
    card = read_card(model)
    scores, agreement = dict.fromkeys(CASES, Confusion()), Confusion()
    real, made = np.zeros(2), np.zeros(2)  # false alarms, and the pixels that they were counted in
    for pair in read_pack(pack, card.bands):
        before, after = as_picture(pair.block.before), as_picture(pair.block.after)
        masks, known = (
            {name: case(detect, before, after) for name, case in CASES.items()},
            pair.label != UNKNOWN,
        )
        for name, mask in masks.items():
            scores[name] += Confusion.of(mask[known], pair.label[known] == 1)
        agreement += Confusion.of(masks["Cut-outs"], masks["Clean"])
        for row in range(0, known.shape[0] - _SQUARE + 1, _SQUARE):
            for column in range(0, known.shape[1] - _SQUARE + 1, _SQUARE):
                square = np.s_[row : row + _SQUARE, column : column + _SQUARE]
                if not (pair.label[square] == 1).any():
                    real += (alarms(masks["Clean"][square]), _SQUARE**2)
        made += (alarms(detect(compressed(gamma(hazy(shifted(after)))), after)), known.size)

    print(model)
    clean = scores["Clean"].f1 or 0
    for name, score in scores.items():
        print(f"  {name:30} F1 {100 * (score.f1 or 0):.1f} ({100 * ((score.f1 or 0) - clean):+.1f})")
    print(f"  Cut-outs agree with the whole scene at F1 {100 * (agreement.f1 or 0):.1f}")
    for name, (count, pixels) in (
        ("real pairs, where nothing is labelled", real),
        ("one image and a spoilt copy", made),
    ):
        area = pixels * (card.pixel_size or 1) ** 2 / 1e6
        print(
            f"  False alarms in {name}: {count / area:.2f} per km² ({count:.0f} in {area:.1f} km²)",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    add_data_arguments(parser)
    parser.add_argument("--models", nargs="+", choices=BUNDLED, default=BUNDLED)
    parser.add_argument("--split", default="test", help="use train or val while you change a model")
    arguments = parser.parse_args()
    pack_all(arguments)
    with tempfile.TemporaryDirectory() as folder:
        for model in arguments.models:
            pack = arguments.work / f"{PACK_OF[model]}-{arguments.split}.npz"
            measure_model(model, pack, detector(model, Path(folder)))
