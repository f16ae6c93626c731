"""Seeded property tests of windows, tiling, blending and resampling, which need no files."""

import numpy as np
import pytest
from affine import Affine
from rasterio.crs import CRS
from rasterio.windows import Window
from scenes import UTM, Image, north_up

from imaf_core.cards import Tiling
from imaf_core.detection.tiling import context_window
from imaf_core.models.engine import blend_tiles
from imaf_core.rasters.grid import Grid, blocks, overlap, slices
from imaf_core.rasters.resample import read_onto
from imaf_core.rasters.shift import NODES, Shift

SEEDS = range(12)


def random_window(random, largest=300):
    return Window(*map(int, random.integers(-50, 200, 2)), *map(int, random.integers(1, largest, 2)))


@pytest.mark.parametrize("seed", SEEDS)
def test_blocks_cover_a_window_once(seed):
    random = np.random.default_rng(seed)
    window = random_window(random)
    covered = np.zeros((window.height, window.width), int)
    for block in blocks(window, *map(int, random.integers(5, 90, 2))):
        covered[slices(block, window)] += 1
    assert (covered == 1).all()


@pytest.mark.parametrize("seed", SEEDS)
def test_context_lies_on_the_scenes_lattice_and_holds_the_block_with_its_margin(seed):
    random = np.random.default_rng(seed)
    block, anchor = random_window(random), tuple(random.integers(0, 999, 2))
    context = context_window(block, Tiling(step=64, margin=32), anchor)
    core = Window(context.col_off + 32, context.row_off + 32, context.width - 64, context.height - 64)
    assert overlap(block, core) == block
    assert not any(
        side % 64 for side in (core.col_off + anchor[0], core.row_off + anchor[1], core.width, core.height)
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_blended_tiles_do_not_depend_on_the_block(seed):
    random = np.random.default_rng(seed)
    tiling = Tiling(step=16, margin=16, tile=32)
    scene, extent = random.random((1, 700, 700), np.float32), Window(-100, -100, 700, 700)

    def depends_on_its_tile(before, after):
        return [tile[0] - tile.mean() for tile in before]

    def predict(block):
        context = context_window(block, tiling)
        image = scene[:, *slices(context, extent)]
        return blend_tiles(depends_on_its_tile, image, image, tiling, batch=3)[slices(block, context)]

    whole = random_window(random, 120)
    expected = predict(whole)
    for block in blocks(whole, 47):
        assert predict(block) == pytest.approx(expected[slices(block, whole)], abs=1e-6)


def smooth_image(random, side=400):
    rows, columns = np.mgrid[:side, :side]
    a, b = random.uniform(15, 30, 2)
    return Image(np.float32(np.sin(rows / a) + np.cos(columns / b))[None], north_up(10), UTM)


@pytest.mark.parametrize("seed", SEEDS)
def test_resampling_agrees_with_gdal_in_any_window(seed):
    random = np.random.default_rng(seed)
    image = smooth_image(random)
    if seed % 2:
        expected = image.warped("EPSG:4326", fill=np.nan)
    else:
        turned = (
            Affine.translation(150, 100) * Affine.rotation(seed * 7) * Affine.scale(random.uniform(0.3, 3.5))
        )
        expected = image.warped(None, image.transform * turned, (150, 150), fill=np.nan)
    source = Grid(CRS.from_user_input(UTM), image.transform, 400, 400)
    target = Grid(CRS.from_user_input(expected.crs), expected.transform, *expected.values.shape[:0:-1])

    def read(window):
        return image.values[:, *window.toslices()], np.ones((window.height, window.width), bool)

    values, valid = read_onto(read, source, target, target.window)
    assert (valid == np.isfinite(expected.values[0])).mean() > 0.99
    assert np.nanmean(np.abs(values - expected.values)[:, valid]) < 0.01
    for block in blocks(target.window, 97):
        inside = valid[block.toslices()]
        if inside.any():
            part = read_onto(read, source, target, block)[0]
            assert np.abs(part - values[:, *block.toslices()])[:, inside].max() < 0.005


@pytest.mark.parametrize("seed", SEEDS)
def test_a_shift_is_undone_alike_in_any_window(seed):
    random = np.random.default_rng(seed)
    offset = random.uniform(-9, 9, 2)
    slope = seed % 2 * 0.01
    ramp = np.linspace(0, 200, NODES) * slope + np.zeros((2, NODES, NODES))
    shift = Shift(offset[:, None, None] + ramp, (200, 200))

    def ground(columns, rows):
        return np.float32(np.sin(columns / 7) + np.cos(rows / 5))

    def read(window):
        rows, columns = np.mgrid[tuple(slice(*span) for span in window.toranges())]
        return ground(columns, rows)[None], np.ones(rows.shape, bool)

    for block in blocks(Window(0, 0, 200, 200), 77):
        rows, columns = np.mgrid[block.toslices()]
        expected = ground(columns + offset[0] + slope * columns, rows + offset[1] + slope * columns)
        assert np.abs(shift.read(read, block, 0)[0][0] - expected).max() < 0.025
