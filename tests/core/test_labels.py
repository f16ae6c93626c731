"""Labels in the forms that people have them in, read through `assess` against one known map."""

import json

import cv2
import numpy as np
import pytest
import rasterio
import shapely
from rasterio.enums import Resampling
from rasterio.warp import transform_geom
from scenes import Image, imaf, north_up

from imaf_core import InputError, assess
from imaf_core.tables import read_table

CRS = "EPSG:32614"
BOXES = ((4, 6, 30, 20), (40, 30, 58, 44))  # left, top, right and bottom, in pixels
TRUTH = np.zeros((48, 64), np.uint8)
for left, top, right, bottom in BOXES:
    TRUTH[top:bottom, left:right] = 1
UNSURE = np.zeros_like(TRUTH, bool)
UNSURE[:, 50:] = True


def raster(path, values, **options):
    return Image(np.array(values, ndmin=3), north_up(2), CRS).save(path, **options)


def picture(path, values, *settings):
    cv2.imwrite(str(path), values.astype(np.uint8), settings)
    return path


def ground(left, top, right, bottom):
    return shapely.box(*north_up(2) * (left, bottom), *north_up(2) * (right, top))


def polygons(path, *shapes):
    geometries = [transform_geom(CRS, "EPSG:4326", shape.__geo_interface__) for shape in shapes]
    features = [{"type": "Feature", "properties": {}, "geometry": geometry} for geometry in geometries]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def with_stray_greys():
    values = TRUTH * 255
    values[0, :3], values[7, 5:7] = (3, 40, 127), (128, 213)
    return values


def with_reversed_palette(path):
    with rasterio.open(path, "w", "PNG", 64, 48, 1, dtype="uint8") as file:
        file.write(1 - TRUTH, 1)
        file.write_colormap(1, {0: (255, 255, 255), 1: (0, 0, 0)})
    return path


def spiked(box):
    """An invalid polygon that covers the box: its ring ends in a spike."""
    corners = list(ground(*box).exterior.coords)
    return shapely.Polygon([*corners, (corners[0][0] + 9, corners[0][1] - 9), corners[0]])


@pytest.fixture
def prediction(tmp_path):
    return raster(tmp_path / "prediction.tif", TRUTH, nodata=255)


FORMS = {
    "0/255": lambda to: raster(to / "l.tif", TRUTH * 255),
    "1/2": lambda to: raster(to / "l.tif", TRUTH + 1),
    "float": lambda to: raster(to / "l.tif", TRUTH.astype(np.float32)),
    "0 declared as nodata": lambda to: raster(to / "l.tif", TRUTH, nodata=0),
    "stray greys": lambda to: picture(to / "l.bmp", with_stray_greys()),
    "JPEG": lambda to: picture(to / "l.jpg", TRUTH * 255, cv2.IMWRITE_JPEG_QUALITY, 70),
    "white RGB": lambda to: picture(to / "l.png", TRUTH[..., None] * [255, 255, 255]),
    "blue RGB": lambda to: picture(to / "l.png", TRUTH[..., None] * [255, 0, 0]),
    "red on transparent": lambda to: picture(to / "l.png", TRUTH[..., None] * [0, 0, 255, 255]),
    "reversed palette": lambda to: with_reversed_palette(to / "l.png"),
    "polygons in degrees": lambda to: polygons(to / "l.geojson", *(ground(*box) for box in BOXES)),
    "multipart and invalid": lambda to: polygons(to / "l.geojson", shapely.MultiPolygon(map(spiked, BOXES))),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_label_reads_as_the_same_changes(form, prediction, tmp_path):
    pooled = assess(prediction, FORMS[form](tmp_path))["pooled"]
    assert (pooled["hits"], pooled["correct_unchanged"]) == (TRUTH.sum(), TRUTH.size - TRUTH.sum())


@pytest.mark.parametrize(
    ("values", "saved", "options"),
    [
        (np.where(UNSURE, 255, TRUTH), {}, {}),
        (np.where(UNSURE, 255, TRUTH + 1), {}, {}),
        (np.where(UNSURE, -1, TRUTH.astype(np.int16)), {}, {}),
        (np.where(UNSURE, np.nan, TRUTH), {}, {}),
        (np.where(UNSURE, 7, TRUTH), {"nodata": 7}, {}),
        (np.where(UNSURE, 0, TRUTH + 1), {"nodata": 0}, {}),
        (np.where(UNSURE, 128, TRUTH * 255), {}, {"ignore_value": 128}),
        (np.where(UNSURE, 0, TRUTH * 3 + 2), {}, {"ignore_value": 0, "change_values": [5]}),
    ],
)
def test_ignored_pixels_take_no_part(values, saved, options, prediction, tmp_path):
    pooled = assess(prediction, raster(tmp_path / "l.tif", values, **saved), **options)["pooled"]
    assert (pooled["f1"], pooled["hits"] + pooled["correct_unchanged"]) == (1, (~UNSURE).sum())


@pytest.mark.parametrize(
    "values",
    [
        np.where(UNSURE, 2, TRUTH),
        np.where(UNSURE, 128, TRUTH * 255),
        np.where(UNSURE, 255, TRUTH * np.arange(1, 49, dtype=np.uint8)[:, None] % 4),
        np.random.default_rng(0).integers(0, 256, TRUTH.shape, np.uint8),
    ],
)
def test_values_that_could_mean_several_things_are_refused(values, prediction, tmp_path):
    with pytest.raises(InputError, match=r"l\.tif holds the values 0, .*--change-values"):
        assess(prediction, raster(tmp_path / "l.tif", values))


def test_a_reference_is_scored_on_its_own_pixels(prediction, tmp_path):
    finer = Image(TRUTH[None], north_up(2), CRS).warped(CRS, north_up(1), (96, 128), Resampling.nearest)
    assert assess(prediction, finer.save(tmp_path / "l.tif"))["pooled"]["hits"] == 4 * TRUTH.sum()


def test_an_area_or_a_crop_limits_what_is_scored(prediction, tmp_path):
    area = polygons(tmp_path / "area.geojson", ground(0, 0, 20, 10))
    for options in ({"area": area}, {"crop": "20x10"}):
        pooled = assess(prediction, prediction, **options)["pooled"]
        assert (pooled["hits"], pooled["correct_unchanged"]) == (16 * 4, 200 - 16 * 4)


def test_scores_error_map_and_table_of_a_map_with_each_kind_of_error(tmp_path, capsys):
    found = np.zeros_like(TRUTH)
    found[6:20, 4:20], found[0:2, 40:43], found[40:] = 1, 1, 255
    prediction, truth = raster(tmp_path / "=p.tif", found, nodata=255), raster(tmp_path / "l.tif", TRUTH)
    assert imaf("assess", prediction, truth, "--out", tmp_path / "out") == 0
    assert "512 labelled pixels were unobserved" in capsys.readouterr().out
    pooled = json.loads((tmp_path / "out/scores.json").read_text())["pooled"]
    assert (pooled["hits"], pooled["false_alarms"], pooled["misses"]) == (224, 6, 140 + 180)
    assert pooled["f1_with_unobserved"] == pytest.approx(448 / (448 + 6 + 320 + 72))
    assert (pooled["object_precision"], pooled["object_recall"]) == (0.5, 0.5)
    assert [(s["from_pixels"], s["recall"]) for s in pooled["recall_by_size"] if s["objects"]] == [
        (64, 0),
        (256, 1),
    ]
    with rasterio.open(tmp_path / "out/errors.tif") as errors:
        codes, colours = errors.read(1), errors.colormap(1)
    places = ((7, 5), (0, 0), (0, 40), (31, 41))
    assert [colours[codes[p]][:3] for p in places] == [(255, 255, 255), (0, 0, 0), (255, 0, 0), (0, 255, 0)]
    assert (codes[40:] == 255).all()
    assert read_table(tmp_path / "out/scores.csv", ["name"])[0].cells["name"] == "'=p.tif"


def test_a_reference_that_lies_elsewhere_is_refused(prediction, tmp_path):
    far = Image(TRUTH[None], north_up(2, left=700_000), CRS).save(tmp_path / "far.tif")
    for reference in (far, polygons(tmp_path / "far.geojson", ground(900, 0, 910, 10))):
        with pytest.raises(InputError, match="no pixel in common"):
            assess(prediction, reference, out=tmp_path / "out")
    with pytest.raises(InputError, match="cannot be placed"):
        assess(prediction, picture(tmp_path / "small.png", TRUTH[1:]))
    assert not (tmp_path / "out").exists()


def test_the_error_map_never_replaces_an_input(prediction, tmp_path):
    reference = raster(tmp_path / "errors.tif", TRUTH)
    with pytest.raises(InputError, match="overwrite"):
        assess(prediction, reference, out=tmp_path)
    assert (Image.read(reference).values[0] == TRUTH).all()
