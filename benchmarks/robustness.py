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

CUT_OUT = 256
_SQUARE = 128  # the side of the places without labelled change in which false alarms are counted

Detector = Callable[..., np.ndarray]


def resized(image: np.ndarray, zoom: float) -> np.ndarray:
    how = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
    return np.stack([cv2.resize(plane, None, fx=zoom, fy=zoom, interpolation=how) for plane in image])


def shifted(image: np.ndarray) -> np.ndarray:
    return np.pad(image, ((0, 0), (0, 0), (2, 0)), mode="edge")[..., :-2]


def compressed(image: np.ndarray) -> np.ndarray:
    levels = image.clip(0, 255).round().astype(np.uint8)
    pictures = [levels[::-1].transpose(1, 2, 0)] if len(image) == 3 else list(levels)
    decoded = [cv2.imdecode(cv2.imencode(".jpg", p, [cv2.IMWRITE_JPEG_QUALITY, 50])[1], -1) for p in pictures]
    return (decoded[0].transpose(2, 0, 1)[::-1] if len(image) == 3 else np.stack(decoded)).astype(np.float32)


def hazy(image: np.ndarray) -> np.ndarray:
    """A veil that lets 60 to 90% of the ground through, unevenly."""
    bumps = np.random.default_rng(0).uniform(0.1, 0.4, (4, 4)).astype(np.float32)
    veil = cv2.resize(bumps, image.shape[:0:-1], interpolation=cv2.INTER_CUBIC)
    return image * (1 - veil) + 220 * veil


def gamma(image: np.ndarray) -> np.ndarray:
    return 255 * (image.clip(0) / 255) ** 0.6


def mosaicked(image: np.ndarray) -> np.ndarray:
    exposures = np.array([[0.8, 1.1], [1.25, 0.95]], np.float32)
    return image * cv2.resize(exposures, image.shape[:0:-1], interpolation=cv2.INTER_NEAREST)


def beside_water(image: np.ndarray, seed: int) -> np.ndarray:
    random = np.random.default_rng(seed)
    dark = np.quantile(image, 0.01, axis=(1, 2), keepdims=True) * random.uniform(0.6, 1.0, (len(image), 1, 1))
    return np.concatenate([image, dark + random.normal(0, 1.2, image.shape)], 2).astype(np.float32)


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
        # A pack holds Sentinel-2 standardised; this puts it on the scale of the 8-bit pictures.
        before, after = (
            (image if len(image) == 3 else 90 + 25 * image).astype(np.float32)
            for image in (pair.block.before, pair.block.after)
        )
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
