"""Input that cannot be used gets exit status 2, one line that names the cause, and no output."""

import json
import pickle
import shutil

import numpy as np
import pytest
from affine import Affine
from scenes import Result, imaf, north_up

from imaf_core.cards import model_path


def test_missing_and_non_raster_files(town, tmp_path, refusal):
    assert "nothing.tif was not found" in refusal(tmp_path / "nothing.tif", town[1])
    (tmp_path / "notes.tif").write_text("not a raster")
    assert "notes.tif is damaged, or is not a raster" in refusal(town[0], tmp_path / "notes.tif")
    (tmp_path / "empty").mkdir()
    assert "holds no rasters" in refusal(tmp_path / "empty", town[1])
    (tmp_path / "product.zip").write_text("half a download")
    assert "product.zip is damaged" in refusal(tmp_path / "product.zip", town[1])


@pytest.mark.parametrize(
    ("name", "driver"),
    [
        ("a.tif", "GTiff"),
        ("a.png", "PNG"),
        ("a.jpg", "JPEG"),
        ("a.jp2", "JP2OpenJPEG"),
        ("a.dat", "ENVI"),
        ("a.img", "HFA"),
    ],
)
def test_truncated_file(town, town_images, tmp_path, refusal, name, driver):
    path = town_images[0].save(tmp_path / name, driver)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * 0.7)])
    assert f"{name} is damaged" in refusal(path, town[1])


def test_rasters_that_cannot_be_compared(town, town_images, tmp_path, refusal):
    before = town_images[0]
    assert "do not overlap" in refusal(
        before.replace(transform=north_up(0.5)).save(tmp_path / "far.tif"), town[1]
    )
    assert "do not overlap" in refusal(before.replace(crs="EPSG:32755").save(tmp_path / "south.tif"), town[1])
    plain = before.replace(transform=None, crs=None)
    assert "plain.tif is not" in refusal(plain.save(tmp_path / "plain.tif"), town[1])
    smaller = plain.replace(plain.values[:, :100]).save(tmp_path / "smaller.tif")
    assert "differ in size" in refusal(tmp_path / "plain.tif", smaller)
    left = np.broadcast_to(np.arange(640) < 320, (512, 640))
    halves = [before.save(tmp_path / f"{n}.tif", mask=half) for n, half in enumerate((left, ~left))]
    assert "no valid pixel in common" in refusal(*halves)


def test_missing_and_ambiguous_bands(town, town_images, tmp_path, refusal):
    message = refusal(*town[:2], "--model", "sentinel2")
    assert "nir (B08)" in message
    assert "--before-bands" in message
    unnamed = (
        town_images[1]
        .replace(town_images[1].values[[0, 1, 2, 0]].astype(np.uint16))
        .save(tmp_path / "four.tif")
    )
    message = refusal(town[0], unnamed, "--model", "buildings")
    assert "band1, band2, band3, band4" in message
    assert "--after-bands red=1" in message
    for mapping in ("red=5", "red=1,red=2", "red=1,green=1", "3,2,1"):
        assert "cannot use" in refusal(town[0], unnamed, "--after-bands", mapping)


def test_a_bad_sheet_is_named(town, town_images, tmp_path, refusal):
    folder = tmp_path / "sheets"
    town_images[0].cut(0, 0, 320, 512).save(folder / "west.tif")
    east = town_images[0].cut(320, 0, 320, 512)
    (folder / "east.tif").write_bytes(b"II*\0")
    assert "east.tif is damaged" in refusal(folder, town[1])
    (folder / "east.tif").unlink()
    east.replace(transform=None, crs=None).save(folder / "east.tif")
    assert "east.tif has no georeferencing" in refusal(folder, town[1])
    east.replace(east.values[:1]).save(folder / "east.tif")
    assert "east.tif has other bands" in refusal(folder, town[1], "--model", "buildings")
    assert "may be different dates" in refusal(town[0].parent, town[1])


def test_bad_checkpoints(town, tmp_path, refusal):
    good = model_path("buildings").read_bytes()
    flipped = bytearray(good)
    flipped[len(good) // 2] ^= 0xFF
    bad = {"pickle.pt": pickle.dumps({"a": 1}), "empty": b"", "short": good[:-100], "flipped": bytes(flipped)}
    for name, content in bad.items():
        (tmp_path / name).write_bytes(content)
        assert "is not an IMAF checkpoint" in refusal(*town[:2], "--model", tmp_path / name)
    (tmp_path / "newer").write_bytes(good.replace(b'format_version\\": 1', b'format_version\\": 9'))
    assert "newer IMAF" in refusal(*town[:2], "--model", tmp_path / "newer")
    assert "one of: auto, buildings" in refusal(*town[:2], "--model", "bildings")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (("--threshold", "50"), "1 or less"),
        (("--threshold", "nan"), "or more"),
        (("--min-area", "-1"), "0 or more"),
        (("--device", "tpu"), "auto, cpu, cuda"),
        (("--extent", "-1,-1,0,0"), "outside the overlap"),
        (("--extent", "1,2,3"), "XMIN,YMIN,XMAX,YMAX"),
        (("--aoi", "nowhere.gpkg"), "not found"),
        (("--after-mask", "nowhere.gpkg"), "not found"),
        (("--after-crs", "UTM"), "not a CRS"),
    ],
)
def test_bad_options(town, refusal, options, expected):
    assert expected in refusal(*town[:2], *options)


def huge(path, side):
    bands = "".join(f'<VRTRasterBand dataType="Byte" band="{band}"/>' for band in (1, 2, 3))
    place = ",".join(map(str, Affine(0.5, 0, 0, 0, -0.5, 0).to_gdal()))
    size = f'rasterXSize="{side}" rasterYSize="{side}"'
    path.write_text(
        f"<VRTDataset {size}><SRS>EPSG:3857</SRS><GeoTransform>{place}</GeoTransform>{bands}</VRTDataset>"
    )
    return path


def test_a_grid_past_the_limit_or_the_disk(tmp_path, refusal):
    assert "the limit is" in refusal(*[huge(tmp_path / "planet.vrt", 5_000_000)] * 2)
    if shutil.disk_usage(tmp_path).free < 1_400_000**2 // 20:
        assert "Make room" in refusal(*[huge(tmp_path / "country.vrt", 1_400_000)] * 2)


def test_an_output_is_never_an_input(town, town_result, tmp_path, capsys):
    earlier = Result(shutil.copytree(town_result.folder, tmp_path / "out"))
    contents = earlier.contents()
    for arguments in (
        (earlier.folder / "probability.tif", earlier.folder / "change.tif", "--out", earlier.folder),
        (*town[:2], "--out", earlier.folder, "--aoi", earlier.folder / "changes.gpkg"),
        (*town[:2], "--out", town[1]),
    ):
        assert imaf("detect", *arguments) == 2
        assert "would overwrite the input" in capsys.readouterr().err
    assert earlier.contents() == contents


def test_unwritable_place(town, tmp_path, capsys):
    (tmp_path / "file").touch()
    assert imaf("detect", *town[:2], "--out", tmp_path / "file" / "out") == 2
    assert "could not be written" in capsys.readouterr().err


def test_threshold_needs_a_result_of_a_known_format(town_result, tmp_path, capsys):
    assert imaf("threshold", tmp_path, "--threshold", 0.3) == 2
    assert "holds no complete result" in capsys.readouterr().err
    (tmp_path / "report.json").write_text(json.dumps({**town_result.report, "format_version": 2}))
    assert imaf("threshold", tmp_path, "--threshold", 0.3) == 2
    assert "newer IMAF" in capsys.readouterr().err
