"""What a minute of training gives a user: a new kind of change, unfamiliar imagery, and a review.

    python -m benchmarks.own_models new-kind FIRES
    python -m benchmarks.own_models fine-tune LEVIR --init aerial
    python -m benchmarks.own_models improve SZTAKI --init buildings --familiar LEVIR

Each training is the real command with default settings, timed from outside.
"""

from __future__ import annotations

import argparse
import json
import subprocess  # nosec B404
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from rasterio import features

import imaf_core
from imaf_core import review_format
from imaf_core.evaluation.results import percent
from imaf_core.jobs.training import LabelledPair
from imaf_core.rasters.files import open_raster
from imaf_core.rasters.grid import Grid
from imaf_core.rasters.ogr import pyogrio
from imaf_core.rasters.vectors import read_polygons
from imaf_core.tables import write_table
from imaf_core.training.datasets import read_data_set

DECISIONS = 50


def timed(*arguments: object) -> tuple[dict[str, Any], float]:
    started = time.monotonic()
    command = [sys.executable, "-m", "imaf_core", *map(str, arguments), "--json", "--quiet"]
    done = subprocess.run(command, check=True, stdout=subprocess.PIPE)  # nosec B603
    return json.loads(done.stdout), time.monotonic() - started


def f1_on(data: Path, model: object, split: str) -> str:
    return percent(imaf_core.evaluate(data, model=model, split=split)["pooled"]["f1"])


def new_kind(options: argparse.Namespace, work: Path) -> None:
    model = work / "model.safetensors"
    result, seconds = timed(
        "train", options.data / "train", "--out", model, "--minutes", 1, "--seed", options.seed
    )
    print(f"{result['steps']} steps in {seconds:.1f} s; validation F1 {percent(result['validation']['f1'])}")
    print(f"Test F1 {f1_on(options.data, model, 'test')}; irmad {f1_on(options.data, 'irmad', 'test')}")


def fine_tune(options: argparse.Namespace, work: Path) -> None:
    """On two of the data set's training pairs."""
    pairs = read_data_set(options.data.absolute()).split("train")[options.skip :][:2]
    model = work / "model.safetensors"
    rows = [{"before": pair.before.path, "after": pair.after.path, "label": pair.label} for pair in pairs]
    write_table(work / "pairs.csv", ("before", "after", "label"), rows)
    scale = ["--pixel-size", pairs[0].pixel_size] if pairs[0].pixel_size else []
    result, seconds = timed(
        "train",
        work / "pairs.csv",
        "--out",
        model,
        "--init",
        options.init,
        "--minutes",
        1,
        "--seed",
        options.seed,
        *scale,
    )
    first, last = (percent(result[key]["f1"]) for key in ("start", "validation"))
    print(f"{result['steps']} steps in {seconds:.1f} s; validation F1 from {first} to {last}")
    first, last = (f1_on(options.data, name, options.split) for name in (options.init, model))
    print(f"F1 on the {options.split} pairs from {first} to {last}")


def improve(options: argparse.Namespace, work: Path) -> None:
    """Reviews the left half of a pair, and scores the right half."""
    (pair,) = [pair for pair in read_data_set(options.data).pairs if pair.name == options.pair]
    model, result = work / "model.safetensors", work / "result"
    detect(pair, options.init, result)
    decisions = simulate_review(result, pair.label, options.drawn)
    first = f1_on_right_half(result, pair.label)
    improved, seconds = timed("improve", result, "--out", model, "--seed", options.seed)
    detect(pair, model, result)
    print(f"{pair.name}: {decisions}; {improved['steps']} steps in {seconds:.1f} s")
    print(f"F1 on the half not reviewed from {first} to {f1_on_right_half(result, pair.label)}")
    if options.familiar:
        first, last = (f1_on(options.familiar, name, "val") for name in (options.init, model))
        print(f"F1 on the imagery that it knew from {first} to {last}")


def detect(pair: LabelledPair, model: object, result: Path) -> None:
    imaf_core.detect(pair.before, pair.after, result, model=model, pixel_size=pair.pixel_size)


def simulate_review(result: Path, label: str, most_drawn: int) -> dict[str, int]:
    """Takes the largest first: draws changes that were missed, and judges polygons by most of their area."""
    with open_raster(result / "change.tif") as change, open_raster(label) as truth:
        grid, changed = Grid.of(change), truth.read(1) > 127
    shapes = features.shapes(changed.view(np.uint8), changed, transform=grid.transform)
    real = np.array([shapely.geometry.shape(shape) for shape, _ in shapes])
    found = read_polygons(str(result / "changes.gpkg"), grid.crs)

    def largest_on_left(polygons: np.ndarray, others: np.ndarray) -> list[tuple[Any, bool]]:
        cut, cover = shapely.intersection(polygons, half(grid, 0)), shapely.union_all(others)
        kept = sorted(cut[shapely.area(cut) > 0], key=lambda polygon: -polygon.area)
        return [(polygon, polygon.intersection(cover).area >= polygon.area / 2) for polygon in kept]

    missed = [(shape, review_format.DRAWN) for shape, hit in largest_on_left(real, found) if not hit][
        :most_drawn
    ]
    judged = [
        (shape, review_format.ACCEPTED if hit else review_format.FALSE_ALARM)
        for shape, hit in largest_on_left(found, real)
    ]
    polygons, decisions = zip(*judged[: DECISIONS - len(missed)], *missed, strict=True)
    fields = {"decision": np.array(decisions, object), "format_version": np.ones(len(decisions), int)}
    write_polygons(result / review_format.FILE, polygons, grid, fields)
    return {kind: count for kind in review_format.DECISIONS if (count := decisions.count(kind))}


def f1_on_right_half(result: Path, label: str) -> str:
    with open_raster(result / "change.tif") as change:
        grid = Grid.of(change)
    write_polygons(result / "right.gpkg", [half(grid, 1)], grid, {})
    return percent(imaf_core.assess(result, label, area=result / "right.gpkg")["pooled"]["f1"])


def half(grid: Grid, side: int) -> Any:
    left, bottom, right, top = grid.bounds
    edges = (left, (left + right) / 2, right)
    return shapely.box(edges[side], bottom, edges[side + 1], top)


def write_polygons(path: Path, polygons: Any, grid: Grid, fields: dict[str, np.ndarray]) -> None:
    pyogrio.raw.write(
        str(path),
        shapely.to_wkb(polygons),
        list(fields.values()),
        list(fields),
        layer=review_format.LAYER,
        geometry_type="Unknown",
        crs=grid.crs and grid.crs.to_wkt(),
    )


def main() -> None:
    benchmarks = {"new-kind": new_kind, "fine-tune": fine_tune, "improve": improve}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("benchmark", choices=benchmarks)
    parser.add_argument("data", type=Path)
    parser.add_argument("--init", default="buildings", help="the model to start from")
    parser.add_argument("--split", default="test", help="fine-tune: the pairs to score")
    parser.add_argument("--skip", type=int, default=0, help="fine-tune: training pairs to pass over")
    parser.add_argument("--pair", default="Szada/1", help="improve: the pair to review")
    parser.add_argument("--drawn", type=int, default=15, help="improve: the most missed changes to draw")
    parser.add_argument("--familiar", type=Path, help="improve: a data set like the model's own")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        benchmarks[options.benchmark](options, Path(work))


if __name__ == "__main__":
    main()
