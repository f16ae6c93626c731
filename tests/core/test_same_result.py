"""However a pair is stored, the result is the clean pair's."""

import shutil
import zipfile

import cv2
import numpy as np
import pytest
import rasterio
from affine import Affine
from rasterio.control import GroundControlPoint
from rasterio.enums import Resampling
from scenes import SENTINEL2_CODES, Image, agreement, detect, real_data, sentinel2_bands

SAME_GRID, RESCALED, SHIFTED, REPROJECTED = 99, 97, 95, 85


def detect_saved(images, folder, name="image.tif", *options, **saving):
    paths = [image.save(folder / date / name, **saving) for image, date in zip(images, "ab", strict=True)]
    return detect(*paths, folder / "out", *options)


def test_swapped_dates_give_identical_probabilities(suburb_files, tmp_path):
    forward = detect(*suburb_files, tmp_path / "forward", "--no-align")
    backward = detect(*reversed(suburb_files), tmp_path / "backward", "--no-align")
    assert (forward.mask == 1).any()
    assert np.array_equal(forward.percent, backward.percent)


@pytest.mark.parametrize("options", [("--tile-size", 128), ("--tile-size", 300), ("--threads", 1)])
def test_tiles_and_threads_leave_no_trace(suburb_files, clean_suburb, tmp_path, options):
    assert agreement(detect(*suburb_files, tmp_path, *options), clean_suburb) >= SAME_GRID


def test_an_extent_gives_that_part_of_the_whole_result(suburb_files, clean_suburb, tmp_path):
    result = detect(*suburb_files, tmp_path, "--extent", "600037,3349770,600230,3349979.5")
    assert result.mask.shape == (419, 386)
    assert result.change.transform == clean_suburb.change.cut(74, 41, 386, 419).transform
    assert agreement(result, clean_suburb) >= SAME_GRID


@pytest.mark.parametrize(
    ("name", "saving"),
    [
        ("tiled.tif", {"tiled": True, "compress": "lzw", "interleave": "band"}),
        ("cog.tif", {"driver": "COG", "blocksize": 128}),
        ("image.jp2", {"driver": "JP2OpenJPEG", "quality": 100, "reversible": True}),
        ("image.dat", {"driver": "ENVI"}),
        ("image.img", {"driver": "HFA"}),
        ("image.gpkg", {"driver": "GPKG", "tile_format": "PNG"}),
        ("image.png", {"driver": "PNG", "worldfile": True}),
        ("""Zürich 서울 '50%' "#1" a!b?c.TIF""", {}),
    ],
)
def test_formats_and_names(suburb, clean_suburb, tmp_path, name, saving):
    assert (
        agreement(detect_saved(suburb, tmp_path / "dépôt 数据 #!", name, **saving), clean_suburb) >= SAME_GRID
    )


def test_jpeg_with_only_a_world_file(suburb, clean_suburb, tmp_path):
    saving = {"driver": "JPEG", "quality": 100, "worldfile": True}
    paths = [image.save(tmp_path / f"{n}.jpg", **saving) for n, image in enumerate(suburb)]
    for sidecar in tmp_path.glob("*.aux.xml"):
        sidecar.unlink()
    result = detect(*paths, tmp_path / "out")
    assert result.change.transform == clean_suburb.change.transform
    assert agreement(result, clean_suburb) >= RESCALED  # JPEG changes the values even at full quality
    assert result.report["changed_area_m2"] is None
    assert "CRS" in result.report["warnings"][0]


def test_virtual_raster(suburb_files, clean_suburb, tmp_path):
    rasterio.shutil.copy(suburb_files[0], tmp_path / "before.vrt", driver="VRT")
    assert (
        agreement(detect(tmp_path / "before.vrt", suburb_files[1], tmp_path / "out"), clean_suburb)
        >= SAME_GRID
    )


def test_ground_control_points(suburb, suburb_files, clean_suburb, tmp_path):
    corners = [
        (row, column, *(suburb[0].transform * (column, row))) for row in (0, 512) for column in (0, 512)
    ]
    before = (
        suburb[0]
        .replace(transform=None)
        .save(tmp_path / "a.tif", gcps=[GroundControlPoint(*c) for c in corners])
    )
    assert agreement(detect(before, suburb_files[1], tmp_path / "out"), clean_suburb) >= REPROJECTED


def test_inputs_are_never_written_beside(suburb, tmp_path):
    detect_saved(suburb, tmp_path)
    assert [path.name for date in "ab" for path in (tmp_path / date).iterdir()] == ["image.tif"] * 2


def with_band(image, band):
    return image.replace(np.concatenate([image.values, band[None].astype(image.values.dtype)]))


@pytest.mark.parametrize(
    ("arrange", "saving"),
    [
        (lambda i: i.replace(i.values[::-1]), {"names": ("Blue", "GREEN", "red")}),
        (lambda i: i.replace(i.values[::-1]), {"colours": ("blue", "green", "red")}),
        (
            lambda i: with_band(i.replace(i.values[::-1]), 255 - i.values[0]),
            {"names": ("B2", "B3", "B4", "B8")},
        ),
        (lambda i: with_band(i, np.full(i.values.shape[1:], 255)), {}),
        (lambda i: with_band(i, np.clip(i.values[1].astype(int) - 70, 0, 255)), {}),
    ],
    ids=[
        "descriptions",
        "colour interpretation",
        "Sentinel-2 numbers",
        "RGBA",
        "near infrared tagged as alpha",
    ],
)
def test_band_layouts(suburb, clean_suburb, tmp_path, arrange, saving):
    result = detect_saved(map(arrange, suburb), tmp_path, **saving)
    assert agreement(result, clean_suburb) >= SAME_GRID
    assert np.array_equal(result.mask == 255, clean_suburb.mask == 255)


def test_unnamed_bands_follow_the_mapping(suburb, clean_suburb, tmp_path):
    images = [with_band(i.replace(i.values[::-1].astype(np.uint16)), i.values[0]) for i in suburb]
    mappings = ("--before-bands", "red=3, green=2, blue=1", "--after-bands", "B,G,R,NIR")
    assert agreement(detect_saved(images, tmp_path, "image.tif", *mappings), clean_suburb) >= SAME_GRID


@pytest.mark.parametrize(
    ("convert", "saving"),
    [
        (lambda v: v.astype(np.uint16) * 8, {}),
        (lambda v: v.astype(np.int16) * 40 - 2000, {}),
        (lambda v: v.astype(np.float32) / 255, {}),
        (lambda v: v.astype(np.float64) / 255, {}),
        (lambda v: v.astype(np.uint16) * 100 + 7273, {"scale": (2.75e-5, -0.2)}),
    ],
    ids=["11-bit", "int16", "float32", "float64", "scale and offset"],
)
def test_value_ranges(suburb, suburb_files, clean_suburb, tmp_path, convert, saving):
    before = suburb[0].replace(convert(suburb[0].values)).save(tmp_path / "before.tif", **saving)
    assert agreement(detect(before, suburb_files[1], tmp_path / "out"), clean_suburb) >= RESCALED


def test_map_sheets_cut_differently(suburb, clean_suburb, tmp_path):
    for name, cut in {
        "B1": (0, 0, 200, 512),
        "B2": (200, 0, 312, 300),
        "sub/B3": (180, 300, 332, 212),
    }.items():
        suburb[0].cut(*cut).save(tmp_path / "a" / f"{name}.tif")
    for name, cut in {"north.TIF": (0, 0, 512, 251), "south.tiff": (0, 251, 512, 261)}.items():
        suburb[1].cut(*cut).save(tmp_path / "b" / name)
    (tmp_path / "a" / "readme.txt").write_text("sheets")
    (tmp_path / "a" / "._B1.tif").write_text("what macOS leaves on other disks")
    result = detect(tmp_path / "a", tmp_path / "b", tmp_path / "out")
    assert np.array_equal(result.percent, clean_suburb.percent)


def test_more_sheets_than_may_be_open_and_a_gap_between_them(town_images, tmp_path, town):
    places = [(column, row) for column in range(0, 640, 40) for row in range(0, 512, 52)]
    for column, row in set(places) - {(200, 208)}:
        town_images[1].cut(column, row, 40, 52).save(tmp_path / "b" / f"{column}_{row}.tif")
    gap = np.zeros((512, 640), bool)
    gap[208:260, 200:240] = True
    assert np.array_equal(detect(town[0], tmp_path / "b", tmp_path / "out").mask == 255, gap)


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3857", "EPSG:32615"])
@pytest.mark.parametrize("date", [0, 1])
def test_one_date_in_another_crs(suburb, clean_suburb, tmp_path, crs, date):
    images = [image.warped(crs) if number == date else image for number, image in enumerate(suburb)]
    result = detect_saved(images, tmp_path)
    assert result.change.crs == images[1].crs
    assert agreement(result, clean_suburb) >= REPROJECTED


@pytest.mark.parametrize(
    "store",
    [
        lambda i: i.replace(i.values[:, ::-1], transform=i.transform * Affine(1, 0, 0, 0, -1, 512)),
        lambda i: i.replace(i.values.transpose(0, 2, 1), transform=i.transform * Affine(0, 1, 0, 1, 0, 0)),
        lambda i: i.warped(
            None, i.transform * Affine.rotation(20, (256, 256)) * Affine.translation(-90, -90), (692, 692)
        ),
    ],
    ids=["south-up", "transposed", "rotated"],
)
def test_results_are_north_up(suburb, clean_suburb, tmp_path, store):
    result = detect_saved([suburb[0], store(suburb[1])], tmp_path)
    a, b, _, d, e, _ = result.change.transform[:6]
    assert (a, b, d, e) == pytest.approx((0.5, 0, 0, -0.5))
    assert agreement(result, clean_suburb) >= REPROJECTED


def test_same_size_but_another_extent_is_compared_by_place(suburb, clean_suburb, tmp_path):
    result = detect_saved([suburb[0].cut(30, 20, 482, 492), suburb[1].cut(0, 0, 482, 492)], tmp_path)
    assert result.mask.shape == (472, 452)
    assert result.change.transform == suburb[1].cut(30, 20, 1, 1).transform
    assert agreement(result, clean_suburb) >= SHIFTED


def test_a_coarser_earlier_date_coarsens_the_result(suburb, clean_suburb, tmp_path):
    coarse = suburb[0].warped(None, suburb[0].transform * Affine.scale(2), (256, 256), Resampling.average)
    result = detect_saved([coarse, suburb[1]], tmp_path)
    assert result.change.transform == coarse.transform
    assert agreement(result, clean_suburb) >= REPROJECTED


def test_a_drone_image_is_resampled_to_the_models_scale(suburb, tmp_path):
    small = [image.cut(256, 256, 256, 256) for image in suburb]
    fine = [image.warped(None, image.transform * Affine.scale(0.1), (2560, 2560)) for image in small]
    result = detect_saved(fine, tmp_path / "fine")
    assert result.change.transform.a == pytest.approx(0.5)
    assert any("resampled" in note for note in result.report["notes"])
    assert agreement(result, detect_saved(small, tmp_path / "clean")) >= REPROJECTED


@pytest.mark.parametrize("offset", [(3, -2), (-9.5, 6.3), (14, 14)])
def test_a_shift_is_measured_and_undone(suburb, clean_suburb, tmp_path, offset):
    moved = suburb[0].replace(transform=suburb[0].transform * Affine.translation(*offset))
    result = detect_saved([moved, suburb[1]], tmp_path)
    found, own = ([r.report["shift"][axis] for axis in ("columns", "rows")] for r in (result, clean_suburb))
    assert np.subtract(found, own) == pytest.approx(offset, abs=0.25)
    assert agreement(result, clean_suburb) >= SHIFTED


@pytest.mark.parametrize("model", ["auto", "irmad"])
@pytest.mark.parametrize("size", [(1, 1), (300, 1), (1, 70), (2, 2), (67, 131)])
def test_tiny_and_odd_sizes(town_images, tmp_path, size, model):
    result = detect_saved(
        [i.cut(40, 40, *size) for i in town_images[:2]], tmp_path, "image.tif", "--model", model
    )
    assert result.mask.shape == size[::-1]
    assert result.mask.max() <= 1


def test_palette_image(town_images, town, tmp_path):
    grey = cv2.cvtColor(np.moveaxis(town_images[0].values, 0, -1), cv2.COLOR_RGB2GRAY)
    plain = town_images[0].replace(np.stack([grey] * 3)).save(tmp_path / "plain.tif")
    coded = town_images[0].replace(grey[None] ^ 0x55).save(tmp_path / "coded.tif", photometric="palette")
    with rasterio.open(coded, "r+") as dataset:
        dataset.write_colormap(1, {code: (code ^ 0x55,) * 3 for code in range(256)})
    assert np.array_equal(*(detect(path, town[1], tmp_path / path.stem).percent for path in (plain, coded)))


def test_zipped_l2a_safe_product_with_the_new_offset(clean_montpellier, tmp_path):
    granule = tmp_path / "product" / "S2B_MSIL2A_20230101.SAFE" / "GRANULE" / "L2A_T31TEJ"
    bands = sentinel2_bands("after")
    lossless = {"driver": "JP2OpenJPEG", "quality": 100, "reversible": True}
    for code, image in bands.items():
        metres = round(10 * bands["B02"].values.shape[2] / image.values.shape[2], -1)
        if code != "B10":
            name = f"IMG_DATA/R{metres:.0f}m/T31TEJ_20230101T104151_{code}_{metres:.0f}m.jp2"
            image.replace(image.values + 1000).save(granule / name, **lossless)
    for decoy in ("IMG_DATA/R20m/T31TEJ_B02_20m", "IMG_DATA/R20m/T31TEJ_AOT_20m", "QI_DATA/MSK_DETFOO_B05"):
        bands["B12"].save(granule / f"{decoy}.jp2", **lossless)
    archive = shutil.make_archive(tmp_path / "product", "zip", tmp_path / "product")
    assert zipfile.is_zipfile(archive)
    for number, product in enumerate((granule.parents[1], archive)):
        result = detect(real_data("geo/montpellier/before"), product, tmp_path / f"out{number}")
        assert result.report["model"]["name"] == "sentinel2"
        assert agreement(result, clean_montpellier) >= SAME_GRID


def test_band_files_in_lower_case_and_a_stack_in_another_order(clean_montpellier, tmp_path):
    for code, image in sentinel2_bands("before").items():
        image.save(tmp_path / "a" / f"{code.lower().replace('b0', 'b')}.TIF")
    bands = sentinel2_bands("after")
    fine = bands["B02"]
    codes = sorted(SENTINEL2_CODES, reverse=True)
    planes = [
        bands[c].warped(None, fine.transform, fine.values.shape[1:], Resampling.bilinear).values
        for c in codes
    ]
    stack = Image(np.concatenate(planes), fine.transform, fine.crs).save(tmp_path / "stack.tif", names=codes)
    assert agreement(detect(tmp_path / "a", stack, tmp_path / "out"), clean_montpellier) >= SAME_GRID
