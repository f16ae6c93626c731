"""Nodata on either date is nodata in every output, and changes nothing else."""

import cv2
import numpy as np
import pyogrio.raw
import pytest
import shapely
from scenes import Image, agreement, detect, real_data, sentinel2_bands

ROWS, COLUMNS = np.mgrid[:512, :512]
CLOUD = np.hypot(ROWS - 330, COLUMNS - 200) < 70
COLLAR = (ROWS + 2 * COLUMNS < 260) | (COLUMNS > 470 + ROWS // 30)


def save_polygons(path, polygons, crs):
    pyogrio.raw.write(str(path), shapely.to_wkb(polygons), [], [], geometry_type="Polygon", crs=str(crs))
    return path


def as_float(image):
    return image.replace(image.values.astype(np.float32))


def alpha(image, gap):
    return image.replace(np.concatenate([image.values, np.uint8(~gap)[None] * 255])).painted(gap, 0)


GAPS = {
    "nodata value": (
        CLOUD,
        lambda i, p: i.replace(i.values.astype(np.int16)).painted(CLOUD, -9999).save(p, nodata=-9999),
    ),
    "NaN": (CLOUD, lambda i, p: as_float(i).painted(CLOUD, np.nan).save(p)),
    "infinity": (CLOUD, lambda i, p: as_float(i).painted(CLOUD, -np.inf).save(p)),
    "mask band": (CLOUD, lambda i, p: i.painted(CLOUD, 250).save(p, mask=~CLOUD)),
    "alpha": (CLOUD, lambda i, p: alpha(i, CLOUD).save(p)),
    "black collar": (COLLAR, lambda i, p: i.painted(COLLAR, 0).save(p)),
    "white collar": (COLLAR, lambda i, p: i.painted(COLLAR, 255).save(p)),
}


def assert_only_the_gap_is_lost(result, clean, gap, rim=3):
    assert (result.mask[gap] == 255).all()
    assert np.array_equal(result.percent == 255, result.mask == 255)
    distance = cv2.distanceTransform(np.uint8(~gap & (clean.mask != 255)), cv2.DIST_C, 3)
    assert (result.mask[distance > rim] != 255).all()
    near_rim = (distance > 0) & (distance < 12)
    assert ((result.mask == 1) & (clean.mask == 0))[near_rim].mean() < 0.02
    assert agreement(result, clean) >= 95


@pytest.mark.parametrize("date", [0, 1])
@pytest.mark.parametrize("kind", GAPS)
def test_gap_on_one_date_is_nodata(suburb, suburb_files, clean_suburb, tmp_path, kind, date):
    gap, save = GAPS[kind]
    files = list(suburb_files)
    files[date] = save(suburb[date], tmp_path / "gap.tif")
    assert_only_the_gap_is_lost(detect(*files, tmp_path / "out"), clean_suburb, gap)


@pytest.mark.parametrize("model", ["auto", "irmad"])
def test_what_lies_under_a_mask_has_no_effect(suburb, suburb_files, tmp_path, model):
    results = [
        detect(
            suburb[0].painted(CLOUD, value).save(tmp_path / f"{value}.tif", mask=~CLOUD),
            suburb_files[1],
            tmp_path / str(value),
            "--model",
            model,
        )
        for value in (10, 240)
    ]
    assert np.array_equal(results[0].percent, results[1].percent)


def test_collar_of_a_jpeg(suburb, suburb_files, clean_suburb, tmp_path):
    after = suburb[1].painted(COLLAR, 0).save(tmp_path / "after.tif", compress="jpeg", jpeg_quality=90)
    result = detect(suburb_files[0], after, tmp_path / "out")
    assert (result.mask[COLLAR] == 255).mean() > 0.995
    assert (result.mask[~COLLAR] == 255).mean() < 0.03


def test_black_shadows_are_not_nodata_even_at_the_edge_or_beside_a_collar(town_images, town, tmp_path):
    collar, shadows = np.zeros((2, 512, 640), bool)
    collar[:, :30] = shadows[200:260, 300:360] = shadows[:10, 400:420] = True
    after = town_images[1].painted(collar | shadows, 0).save(tmp_path / "after.tif")
    assert np.array_equal(detect(town[0], after, tmp_path / "out").mask == 255, collar)


def test_one_channel_at_the_nodata_value_is_a_colour(town_images, town, tmp_path):
    values = town_images[1].values.copy()
    values[2, 100:140] = 0
    after = town_images[1].replace(values).save(tmp_path / "after.tif", nodata=0)
    assert detect(town[0], after, tmp_path / "out").mask.max() == 1


def test_nodata_declared_on_one_16_bit_date_holds_for_both(tmp_path):
    pair = real_data("geo/two-utm-zones")
    result = detect(pair / "before.tif", pair / "after.tif", tmp_path)
    assert (result.mask[(Image.read(pair / "after.tif").values == 0).all(axis=0)] == 255).all()


def test_the_users_own_nodata_value(suburb, suburb_files, clean_suburb, tmp_path):
    after = as_float(suburb[1]).painted(CLOUD, -0.1).save(tmp_path / "after.tif")
    result = detect(suburb_files[0], after, tmp_path / "out", "--after-nodata", "-0.1")
    assert_only_the_gap_is_lost(result, clean_suburb, CLOUD)


@pytest.mark.parametrize("flag", ["--before-mask", "--after-mask"])
@pytest.mark.parametrize("kind", ["raster", "plain picture", "polygons"])
def test_cloud_mask(suburb, suburb_files, clean_suburb, tmp_path, flag, kind):
    cloud = suburb[0].replace(np.uint8(CLOUD)[None])
    if kind == "polygons":
        disc = shapely.Point(suburb[0].transform * (200.5, 330.5)).buffer(35.2, 64)
        mask = save_polygons(tmp_path / "cloud.gpkg", [disc], suburb[0].crs)
    else:
        mask = (cloud if kind == "raster" else Image(cloud.values * 255)).save(
            tmp_path / "cloud.tif", nodata=0
        )
    assert_only_the_gap_is_lost(detect(*suburb_files, tmp_path / "out", flag, mask), clean_suburb, CLOUD)


def test_area_of_interest_polygons_in_another_crs(suburb, suburb_files, clean_suburb, tmp_path):
    from rasterio.warp import transform_geom

    triangle = shapely.Polygon([suburb[0].transform * corner for corner in [(50, 40), (450, 40), (50, 440)]])
    degrees = shapely.geometry.shape(transform_geom(suburb[0].crs, "EPSG:4326", triangle))
    result = detect(
        *suburb_files,
        tmp_path / "out",
        "--aoi",
        save_polygons(tmp_path / "a.geojson", [degrees], "EPSG:4326"),
    )
    assert result.mask.shape == (400, 400)
    assert result.report["observed_pixels"] == pytest.approx(400 * 400 / 2, rel=0.01)
    assert agreement(result, clean_suburb) >= 99


def test_scene_classification_beside_the_bands(clean_montpellier, tmp_path):
    bands = sentinel2_bands("after")
    for code, image in bands.items():
        image.save(tmp_path / "after" / f"T31TEJ_{code}.tif")
    classes = np.full(bands["B05"].values.shape, 4, np.uint8)
    classes[0, 20:40, :120] = np.arange(12).repeat(10)
    bands["B05"].replace(classes).save(tmp_path / "after" / "T31TEJ_SCL.tif")
    result = detect(real_data("geo/montpellier/before"), tmp_path / "after", tmp_path / "out")
    assert np.flatnonzero(result.mask[60, 10:240:20] == 255).tolist() == [0, 1, 3, 8, 9, 10]


def test_scene_classification_beside_a_stack_is_its_own_dates(tmp_path):
    folder = real_data("geo/barbellino")
    result = detect(*sorted(folder.glob("*BOA*")), tmp_path)
    classes = [Image.read(path).values[0] for path in folder.glob("*SCL*")]
    cloud = np.isin(classes, (3, 8, 9, 10)).any(axis=0).repeat(2, 0).repeat(2, 1)
    assert cloud.any()
    assert (result.mask[cloud] == 255).all()
    assert (result.mask[~cloud] == 0).mean() > 0.9
    assert not (result.mask == 1).any()  # all that differs here is the clouds' rims


def test_landsat_collection_2_quality_bits(town_images, tmp_path):
    bits = np.full((1, 512, 640), 1 << 6, np.uint16)
    bits[0, 100:120, :160] = (1 << np.arange(8)).repeat(20)
    for date, image in zip("ab", town_images, strict=False):
        scene = tmp_path / date / "LC09_L2SP_034032_20220707_20220709_02_T1"
        for number, plane in zip((4, 3, 2), image.values, strict=True):
            image.replace(plane[None]).save(scene.with_name(f"{scene.name}_SR_B{number}.TIF"))
        image.replace(bits).save(scene.with_name(f"{scene.name}_QA_PIXEL.TIF"))
    result = detect(tmp_path / "a", tmp_path / "b", tmp_path / "out")
    assert np.flatnonzero(result.mask[110, 10:160:20] == 255).tolist() == [0, 1, 2, 3, 4]
    assert list(result.report["inputs"]["after"]["bands"]) == ["red", "green", "blue"]


def test_a_small_island_of_data_in_a_large_scene_is_found(town_images, tmp_path):
    paths = []
    for date, image in zip("ab", town_images, strict=False):
        values = np.zeros((3, 3000, 3000), np.uint8)
        values[:, 1400:1500, 1400:1500] = image.values[:, :100, :100]
        paths.append(image.replace(values).save(tmp_path / f"{date}.tif", nodata=0, tiled=True))
    assert detect(*paths, tmp_path / "out").report["observed_pixels"] == 100 * 100
