"""Fine-tuning on a review."""

import shutil

import numpy as np
import pytest
import shapely
from scenes import detect, f1

from imaf_core import InputError, review_format
from imaf_core.cards import model_path, read_card
from imaf_core.jobs.training import ImproveJob
from imaf_core.rasters.grid import Grid
from imaf_core.rasters.ogr import pyogrio
from imaf_core.training.review_label import ReviewLabel


def review(folder, image, *decisions):
    """Each decision is its kind, then left, top, right and bottom in the image's pixels."""
    boxes = [shapely.box(*image.transform * box[:2], *image.transform * box[2:]) for _, box in decisions]
    fields = [np.array([kind for kind, _ in decisions], object), np.ones(len(decisions), int)]
    path = folder / review_format.FILE
    place = {"layer": review_format.LAYER, "geometry_type": "Polygon", "crs": image.crs.to_wkt()}
    pyogrio.raw.write(str(path), shapely.to_wkb(boxes), fields, ["decision", "format_version"], **place)
    return path


def test_decisions_become_labels_and_the_later_one_counts(town_images, tmp_path):
    image = town_images[0]
    path = review(
        tmp_path,
        image,
        ("accepted", (0, 0, 10, 4)),
        ("false_alarm", (2, 0, 10, 4)),
        ("no_interest", (4, 0, 10, 4)),
        ("drawn", (6, 0, 8, 4)),
        ("drawn", (5000, 1020, 5010, 1030)),
    )
    label = ReviewLabel(path, Grid(image.crs, image.transform, 100_000, 100_000))
    windows = list(label.windows())
    assert [(window.col_off, window.row_off) for window in windows] == [(0, 0), (4608, 512), (4608, 1024)]
    assert label.read(windows[0])[0, :12].tolist() == [1, 1, 0, 0, 255, 255, 1, 1, 255, 255, 255, 255]


def test_improve_learns_drawn_changes_and_keeps_finding_buildings(town_images, tmp_path):
    before, after, label = town_images
    ponds = [(column, row, column + 60, row + 50) for column in (40, 260, 480) for row in (60, 330)]
    flooded = after.values.copy()
    for left, top, right, bottom in ponds:
        flooded[:, top:bottom, left:right] = flooded[:, top:bottom, left:right] // 4 + [
            [[10]],
            [[50]],
            [[60]],
        ]
    dates = before.save(tmp_path / "a.tif"), after.replace(flooded).save(tmp_path / "b.tif")
    first = detect(*dates, tmp_path / "result", "--model", "buildings")
    review(first.folder, after, *(("drawn", pond) for pond in ponds[:4]))
    out = tmp_path / "improved.safetensors"
    assert ImproveJob(first.folder, out, steps=30, device="cpu", threads=1).run()["decisions"] == 4
    second, water = detect(*dates, tmp_path / "again", "--model", out), (flooded != after.values).any(0)
    unreviewed = water & (np.arange(640) >= 480)
    assert second.percent[unreviewed].mean() > first.percent[unreviewed].mean() + 10
    assert f1(second.mask[~water], label.values[0][~water]) > 0.8 * f1(
        first.mask[~water], label.values[0][~water]
    )
    assert read_card(str(out)).terms == read_card("buildings").terms


def test_improve_says_why_it_cannot(town, town_images, tmp_path):
    model, out = shutil.copy(model_path("aerial"), tmp_path / "own.safetensors"), tmp_path / "out.safetensors"
    folder = detect(*town[:2], tmp_path / "result", "--model", model).folder

    def refusal(*decisions):
        if decisions:
            review(folder, town_images[0], *decisions)
        with pytest.raises(InputError) as refused:
            ImproveJob(folder, out, steps=1).run()
        return str(refused.value)

    assert "nothing to learn" in refusal()
    assert "nothing to learn" in refusal(("no_interest", (0, 0, 9, 9)))
    assert "lies on this result" in refusal(("drawn", (900, 0, 909, 9)))
    detect(*town[:2], folder, "--model", "irmad")
    assert "Train page" in refusal()
    assert not out.exists()
