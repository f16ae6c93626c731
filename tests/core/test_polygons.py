"""Seeded property tests of the change raster and its polygons, against GDAL and OpenCV."""

import shutil

import cv2
import numpy as np
import pyogrio.raw
import pytest
import shapely
from affine import Affine
from rasterio import features
from scenes import UTM, Image, Result, detect, imaf, north_up

from imaf_core.detection import changes, writers
from imaf_core.detection.threshold import finish
from imaf_core.events import Feedback


def traced(percent, folder, threshold=0.5, min_area=0, transform=None, crs=UTM):
    path = Image(percent[None], transform or north_up(1, 500_000), crs).save(
        folder / "probability.tif", nodata=255
    )
    finish(
        path, folder, {"settings": {"threshold": threshold, "min_area": min_area}, "timings": {}}, Feedback()
    )
    return Result(folder)


def polygons_of(result):
    _, _, wkb, (areas, scores) = pyogrio.raw.read(result.folder / "changes.gpkg", layer="changes")
    return shapely.from_wkb(wkb), areas, scores


@pytest.mark.parametrize("seed", range(24))
def test_polygons_are_valid_whole_and_burn_back_exactly(seed, tmp_path, monkeypatch):
    monkeypatch.setattr(changes, "TILE", 16)
    monkeypatch.setattr(changes, "_WIDEST_READ", 48)
    monkeypatch.setattr(writers, "_POLYGONS_PER_WRITE", 200)
    random = np.random.default_rng(seed)
    noise = cv2.blur(random.random(random.integers(1, 130, 2)), (seed % 3 + 1,) * 2)
    percent = (100 * noise).astype(np.uint8)
    threshold, min_area = np.quantile(percent, random.uniform(0.25, 0.75)).round() / 100, seed % 4 * 5.5
    percent[random.random(percent.shape) < 0.02] = 255
    result = traced(percent, tmp_path, threshold, min_area)

    _, labels = cv2.connectedComponents(
        np.uint8((percent >= round(100 * threshold)) & (percent < 255)), connectivity=4
    )
    sizes = np.bincount(labels.ravel())
    expected = (labels > 0) & (sizes >= min_area)[labels]
    assert np.array_equal(result.mask, np.where(percent == 255, 255, expected))

    polygons, areas, scores = polygons_of(result)
    assert len(polygons) == len(np.unique(labels[expected])) == result.report["polygons"]
    assert shapely.is_valid(polygons).all()
    numbered = zip(polygons, range(1, len(polygons) + 1), strict=True)
    burnt = features.rasterize(numbered, percent.shape, transform=result.change.transform, dtype=np.int32)
    assert np.array_equal(burnt > 0, expected)
    pixels = np.bincount(burnt.ravel())[1:]
    assert np.array_equal(shapely.area(polygons), pixels)
    assert areas == pytest.approx(pixels / 0.9996**2, rel=1e-5)
    assert scores == pytest.approx(np.bincount(burnt.ravel(), percent.ravel())[1:] / pixels / 100, abs=1e-4)


@pytest.mark.parametrize(
    ("crs", "transform", "pixel_m2"),
    [
        ("EPSG:4326", Affine(1e-4, 0, 10, 0, -1e-4, 45.001), 7.8847 * 11.1132),
        ("EPSG:4326", Affine(1e-4, 0, 179.9995, 0, -1e-4, 0.001), 11.1319 * 11.0574),
        ("EPSG:3857", Affine(10, 0, 0, 0, -10, 5_621_621), 50),
        ("EPSG:2263", Affine(10, 0, 984_250, 0, -10, 200_000), 9.2903),
    ],
    ids=["degrees", "antimeridian", "Web Mercator at 45°", "feet"],
)
def test_areas_are_square_metres_on_the_ground(tmp_path, crs, transform, pixel_m2):
    result = traced(np.full((20, 30), 80, np.uint8), tmp_path, transform=transform, crs=crs)
    assert polygons_of(result)[1] == pytest.approx([600 * pixel_m2], rel=2e-4)
    assert result.report["changed_area_m2"] == pytest.approx(600 * pixel_m2, rel=2e-4)


def test_without_georeferencing_areas_are_empty_and_polygons_fit_the_raster(town_images, tmp_path):
    paths = [
        Image(image.values).save(tmp_path / f"{n}.png", "PNG") for n, image in enumerate(town_images[:2])
    ]
    result = detect(*paths, tmp_path / "out")
    polygons, areas, _ = polygons_of(result)
    assert np.isnan(areas).all()
    assert result.change.crs is None
    assert np.array_equal(
        features.rasterize(polygons, (512, 640), transform=result.change.transform), result.mask
    )


@pytest.mark.parametrize("model", ["buildings", "aerial", "satellite-rgb", "irmad"])
@pytest.mark.parametrize("gain", [1, 0.7])
def test_the_same_image_twice_has_no_change(suburb, suburb_files, tmp_path, model, gain):
    again = suburb[1].replace((suburb[1].values * gain + 40 * (1 - gain)).round().astype(np.uint8))
    result = detect(suburb_files[1], again.save(tmp_path / "again.tif"), tmp_path / "out", "--model", model)
    assert not result.mask.any()
    assert len(polygons_of(result)[0]) == 0


def test_a_new_threshold_equals_a_direct_run(town, town_result, tmp_path):
    settings = ("--threshold", 0.29, "--min-area", 160)
    tuned = Result(shutil.copytree(town_result.folder, tmp_path / "tuned"))
    (tuned.folder / "change.tif.aux.xml").write_text("<PAMDataset/>")
    assert imaf("threshold", tuned.folder, *settings) == 0
    direct = detect(*town[:2], tmp_path / "direct", *settings)
    assert tuned.contents().keys() == {"change.tif", "probability.tif", "changes.gpkg", "report.json"}
    assert np.array_equal(tuned.mask, direct.mask)
    assert not np.array_equal(tuned.mask, town_result.mask)
    assert shapely.equals_exact(polygons_of(tuned)[0], polygons_of(direct)[0]).all()
    assert tuned.report["settings"] == direct.report["settings"]
