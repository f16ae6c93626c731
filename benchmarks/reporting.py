"""Times `imaf batch`, `imaf zones` and `imaf report` on synthetic towns, with start-up included.

python benchmarks/reporting.py DIR      makes the inputs in DIR, or reuses them
"""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pyogrio.raw
import shapely

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from imaf_core.rasters.files import open_raster  # noqa: E402
from imaf_core.synthetic import write_town  # noqa: E402

SIDE, PAIRS, PAIR_SIDE = 8192, 20, 512
PARCELS = (100, 100_000)


def imaf(*arguments: object) -> float:
    began = time.perf_counter()
    command = [sys.executable, "-m", "imaf_core", *map(str, arguments), "--quiet"]
    subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - began


def make_inputs(folder: Path) -> None:
    before, after, _ = write_town(folder / "large", SIDE, SIDE)
    imaf("detect", before, after, "--out", folder / "result")
    with open_raster(after) as dataset:
        bounds, crs = dataset.bounds, dataset.crs.to_wkt()
    for count in PARCELS:
        seeds = shapely.multipoints(np.random.default_rng(0).uniform(bounds[:2], bounds[2:], (count, 2)))
        parcels = shapely.clip_by_rect(shapely.get_parts(shapely.voronoi_polygons(seeds)), *bounds)
        path = str(folder / f"parcels-{count}.gpkg")
        pyogrio.raw.write(path, shapely.to_wkb(parcels), [], [], crs=crs, geometry_type="Polygon")
    pairs = (write_town(folder / f"pair-{seed}", PAIR_SIDE, PAIR_SIDE, seed) for seed in range(PAIRS))
    rows = [f"{before.parent.name},{before},{after}" for before, after, _ in pairs]
    (folder / "pairs.csv").write_text("\n".join(["name,before,after", *rows]), encoding="utf-8")


def main(folder: Path) -> None:
    if not (folder / "pairs.csv").exists():
        make_inputs(folder)
    batch = ("batch", folder / "pairs.csv", "--out", folder / f"batch-{time.time_ns()}")
    one = (folder / "pair-0" / "before.tif", folder / "pair-0" / "after.tif")
    print(f"detect, one pair of {PAIR_SIDE}²: {imaf('detect', *one, '--out', folder / 'one'):.1f} s")
    print(f"batch, {PAIRS} such pairs: {imaf(*batch):.1f} s; again, all skipped: {imaf(*batch):.1f} s")
    for count in PARCELS:
        zones = ("zones", folder / "result", folder / f"parcels-{count}.gpkg", "--out", folder / "zones.gpkg")
        print(f"zones, {count:,} parcels on {SIDE}²: {imaf(*zones):.1f} s")
    seconds = imaf("report", folder / "result")
    print(
        f"report on {SIDE}²: {seconds:.1f} s, {(folder / 'result/report.html').stat().st_size / 1e6:.1f} MB"
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
