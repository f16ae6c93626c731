"""Band names, the model that `auto` takes, and IR-MAD on real pairs."""

import numpy as np
import pytest
from scenes import UTM, Image, detect, f1, north_up, real_data

from imaf_core import Feedback, Source
from imaf_core.jobs.detection import PlanJob
from imaf_core.rasters.date import Date
from imaf_core.rasters.grid import Grid
from imaf_core.rasters.vectors import Polygons, read_polygons


def plan(town_images, folder, metres, **options):
    placed = {"transform": north_up(metres), "crs": UTM} if metres else {"transform": None, "crs": None}
    path = town_images[0].replace(**placed).save(folder / "image.tif")
    return PlanJob(path, path, **options).run()


@pytest.mark.parametrize(
    ("pixel_size", "model"),
    [
        (None, "buildings"),
        (0.3, "buildings"),
        (1, "buildings"),
        (1.5, "aerial"),
        (4, "aerial"),
        (5, "satellite-rgb"),
        (20, "satellite-rgb"),
        (30, "irmad"),
    ],
)
def test_auto_goes_by_pixel_size_and_says_what_counts_as_change(town_images, tmp_path, pixel_size, model):
    planned = plan(town_images, tmp_path, pixel_size)
    assert planned["model"]["name"] == model
    assert f"Chose {model}" in planned["notes"][0]
    assert any(note.startswith(f"{model} finds") for note in planned["notes"])


def test_a_model_on_imagery_it_was_not_made_for_warns(town_images, tmp_path):
    assert "made for pixels up to 1 m" in plan(town_images, tmp_path, 10, model="buildings")["warnings"][0]
    assert "unknown" in plan(town_images, tmp_path, None)["warnings"][0]
    assert plan(town_images, tmp_path, 0.5)["warnings"] == []


def test_the_pixel_size_gives_a_plain_picture_its_scale(town_images, tmp_path):
    assert plan(town_images, tmp_path, None, pixel_size=10)["model"]["name"] == "satellite-rgb"


@pytest.mark.parametrize(
    ("files", "bands"),
    [
        ("LC08_L2SP_034032_SR_B2 LC08_L2SP_034032_SR_B5 LC08_L2SP_034032_ST_B10", "thermal blue nir"),
        ("LT05_L2SP_034032_SR_B2 LT05_L2SP_034032_SR_B4 LT05_L2SP_034032_SR_B7", "green nir swir2"),
        ("HLS.L30.T13TDE.B04 HLS.L30.T13TDE.B05", "red nir"),
        ("HLS.S30.T13TDE.B04 HLS.S30.T13TDE.B05", "red rededge1"),
        ("T31TEJ_B12_20m T31TEJ_B8A_20m T31TEJ_B08_10m", "nir swir2 nir08"),
        ("nir08 red swir16", "nir08 red swir1"),
        ("scene_B2 scene_B3", "b2 b3"),
    ],
)
def test_band_files_are_named_by_their_products_convention(tmp_path, files, bands):
    for name in files.split():
        Image(np.ones((1, 4, 4), np.uint16), north_up(30), UTM).save(tmp_path / "date" / f"{name}.tif")
    assert sorted(Date(Source(tmp_path / "date"), Feedback()).bands) == sorted(bands.split())


GEO_PAIRS = {
    "rio": ("before", "after", "sentinel2"),
    "taizhou": ("2000TM", "2003TM", "irmad"),
    "two-utm-zones": ("before.tif", "after.tif", "irmad"),
    "two-sensors": ("aerial.tif", "sentinel2.tif", "satellite-rgb"),
    "five-bands": ("before.tif", "after.tif", "irmad"),
    "four-bands-degrees": ("before.tif", "after.tif", "irmad"),
}


@pytest.mark.parametrize("name", GEO_PAIRS)
def test_real_pairs_run_with_default_settings(tmp_path, name):
    *dates, model = GEO_PAIRS[name]
    report = detect(*(real_data(f"geo/{name}/{date}") for date in dates), tmp_path).report
    assert report["model"]["name"] == model
    assert report["changed_pixels"] < 0.3 * report["observed_pixels"]


def test_irmad_on_taizhou_finds_change_and_invents_none(tmp_path):
    folder = real_data("geo/taizhou")
    changed, unchanged = (
        Image.read(folder / f"{name}.bmp").values[0] > 127 for name in ("change", "unchanged")
    )
    result = detect(folder / "2000TM", folder / "2003TM", tmp_path / "all")
    assert list(result.report["inputs"]["after"]["bands"]) == [
        "blue",
        "green",
        "red",
        "nir",
        "swir1",
        "swir2",
    ]
    assert f1((result.mask == 1) & (changed | unchanged), changed) >= 93

    others = Image(np.uint8(~unchanged)[None]).save(tmp_path / "others.tif")
    report = detect(
        folder / "2000TM", folder / "2003TM", tmp_path / "unchanged", "--after-mask", others
    ).report
    assert report["changed_pixels"] < 0.01 * report["observed_pixels"]


def test_irmad_finds_the_cold_springs_burn_and_leaves_the_cloud_out(tmp_path):
    folder = real_data("geo/cold-springs")
    result = detect(folder / "before", folder / "after", tmp_path)
    grid = Grid(result.change.crs, result.change.transform, *result.mask.shape[::-1])
    burn = Polygons(read_polygons(str(folder / "perimeter.shp"), grid.crs)).covers(grid, grid.window)
    cloud = Image.read(next((folder / "before").glob("*pixel_qa*"))).values[0] & 0b101000 > 0
    assert (result.mask[cloud] == 255).all()
    assert (result.mask[burn & (result.mask != 255)] == 1).mean() > 0.6  # the perimeter has unburnt patches


def test_half_a_scene_of_water_does_not_make_irmad_flag_the_land(tmp_path):
    folder, random = real_data("fires/train"), np.random.default_rng(0)
    dry = [folder / date / "DOVE_20241019.tif" for date in "AB"]
    wet = []
    for number, image in enumerate(map(Image.read, dry)):
        water = random.normal(200, 8, image.values.shape)
        wet.append(
            image.replace(np.concatenate([image.values, water], axis=1)).save(tmp_path / f"{number}.tif")
        )
    alone, beside_water = (
        detect(*pair, tmp_path / n, "--model", "irmad").mask for pair, n in ((dry, "a"), (wet, "b"))
    )
    assert f1(beside_water[: len(alone)] == 1, alone == 1) > 97


@pytest.mark.parametrize(
    "padded",
    [lambda v: np.concatenate([v] * 5), lambda v: np.concatenate([v, np.full_like(v[:2], 7)])],
    ids=["repeated", "constant"],
)
def test_bands_that_add_nothing_do_not_move_irmads_threshold(tmp_path, padded):
    images = [Image.read(real_data(f"geo/taizhou/{year}TM")) for year in (2000, 2003)]
    masks = []
    for name, arrange in (("plain", np.asarray), ("padded", padded)):
        paths = [i.replace(arrange(i.values)).save(tmp_path / f"{name}{n}.tif") for n, i in enumerate(images)]
        masks.append(detect(*paths, tmp_path / name).mask == 1)
    assert f1(*masks) > 95
