import numpy as np
import pytest

from imaf_core.models.normalisation import measure, prepare_tile, standardise


def land(seed=0, shape=(3, 200, 260)):
    return np.random.default_rng(seed).gamma(9, 10, shape).astype(np.float32)


def everywhere(image):
    return np.ones(image.shape[1:], bool)


def measure_alone(image, valid, normalisation="scene"):
    return measure(image, image, valid, normalisation)[0]


def assert_alike(found, expected, within):
    assert np.abs((found.centre - expected.centre) / expected.spread).max() < within
    assert np.abs(found.spread / expected.spread - 1).max() < within


@pytest.mark.parametrize("seed", range(12))
def test_gain_and_offset_leave_the_standardised_image_unchanged(seed):
    random = np.random.default_rng(seed)
    image = land(seed, (random.integers(1, 11), *random.integers(1, 150, 2)))
    valid = random.random(image.shape[1:]) < 0.9
    gain = 10 ** random.uniform(-4, 3, (len(image), 1, 1))
    other = (image + random.uniform(-1000, 1000, gain.shape)) * gain
    first, second = measure(image, other, valid)
    expected = standardise(image, valid, measure_alone(image, valid))
    np.testing.assert_allclose(standardise(image, valid, first), expected, atol=2e-3)
    np.testing.assert_allclose(standardise(other, valid, second), expected, atol=2e-3)


@pytest.mark.parametrize("share", [0.1, 0.2, 0.35])
def test_a_large_change_leaves_the_dates_alike_on_the_other_ground(share):
    before, rows = land(), round(share * 200)
    after = 1.3 * (before + land(1) / 20)
    after[1:, :rows] -= 60
    valid = everywhere(before)
    statistics = measure(before, after, valid)
    difference = standardise(before, valid, statistics[0]) - standardise(after, valid, statistics[1])
    assert np.abs(difference[:, rows:]).mean((1, 2)).max() < 0.12
    for own, swapped in zip(statistics, reversed(measure(after, before, valid)), strict=True):
        assert_alike(own, swapped, 1e-5)


@pytest.mark.parametrize(
    ("level", "noise", "share"),
    [(15, 1, 0.5), (15, 1, 0.75), (900, 2, 0.5), (900, 60, 0.2)],
    ids=["half water", "mostly water", "flat cloud", "textured cloud"],
)
def test_water_and_cloud_barely_move_the_statistics(level, noise, share):
    image = land()
    covered, rows = image.copy(), round(share * 25) * 8
    covered[:, :rows] = np.random.default_rng(1).normal(level, noise, covered[:, :rows].shape)
    valid = everywhere(image)
    for found in (measure_alone(covered, valid), *measure(image, covered, valid)):
        assert_alike(found, measure_alone(image, valid), 0.15)


@pytest.mark.parametrize("ripples", [3, 5, 8])
def test_rippled_water_does_not_take_the_place_of_the_land(ripples):
    ground, valid = land() + 100, everywhere(land())
    dates = [ground.copy(), ground.copy()]
    for seed, date in enumerate(dates):
        date[:, :120] = np.random.default_rng(seed).normal(15 + 5 * seed, ripples, date[:, :120].shape)
    for found in measure(*dates, valid):
        assert_alike(found, measure_alone(ground, valid), 0.15)


def test_wild_pixels_and_nodata_do_not_count():
    image, valid = land(), everywhere(land())
    spoilt = np.where(np.random.default_rng(1).random(image.shape) < 0.005, np.float32(1e30), image)
    spoilt[:, :, :101], valid[:, :101] = -3e38, False
    assert_alike(measure_alone(spoilt, valid), measure_alone(image, valid), 0.05)


@pytest.mark.parametrize("shape", [(1, 1), (1, 300), (40, 40)])
def test_a_constant_or_empty_image_standardises_to_zero(shape):
    image = np.full((2, *shape), 7, np.uint16)
    for valid in (everywhere(image), ~everywhere(image)):
        assert not standardise(image, valid, measure_alone(image, valid)).any()


def test_a_small_object_on_a_constant_ground_stands_out():
    image = np.zeros((1, 100, 100), np.uint8)
    image[:, :5, :5] = 200
    assert standardise(image, everywhere(image), measure_alone(image, everywhere(image))).max() > 3


def test_the_papers_scheme_equalises_applies_imagenet_and_keeps_nodata():
    image = (110 + land(shape=(1, 128, 128)) / 8).repeat(3, 0).astype(np.uint8)
    valid = everywhere(image)
    valid[:, :16] = False
    tile = standardise(image, valid, measure_alone(image, valid, "clahe"))
    prepared = prepare_tile(tile, "clahe")
    assert prepared.dtype == np.float32
    assert not prepared[:, ~valid].any()
    red = (prepared[0, valid] * 0.229 + 0.485) * 255
    assert abs(red.mean() - image[0].mean()) < 20
    assert red.std() > 1.5 * image[0].std()
    assert prepare_tile(tile, "scene") is tile


def test_the_papers_scheme_stretches_imagery_that_is_not_8_bit():
    image = land() * 40
    tile = standardise(image, everywhere(image), measure_alone(image, everywhere(image), "clahe"))
    assert np.mean((tile > 0) & (tile < 1)) > 0.95
