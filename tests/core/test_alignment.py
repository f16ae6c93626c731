import cv2
import numpy as np
import pytest
from scenes import UTM, Image, detect, levir_pair, north_up, sentinel2_bands

from imaf_core import Feedback, Source
from imaf_core.rasters.pair import open_pair
from imaf_core.rasters.shift import NODES
from imaf_core.synthetic import write_town


def shift_between(before, after, folder):
    paths = [Source(image.save(folder / f"{n}.tif")) for n, image in enumerate((before, after))]
    with open_pair(*paths, Feedback()) as pair:
        return pair.shift


def displaced(image, columns, rows):
    """The image with everything moved by these pixels, which may be arrays."""
    y, x = np.indices(image.values.shape[1:], np.float32)
    maps = np.float32(x - columns), np.float32(y - rows)
    planes = [cv2.remap(plane, *maps, cv2.INTER_LANCZOS4, None, cv2.BORDER_REFLECT) for plane in image.values]
    return image.replace(np.stack(planes))


@pytest.mark.parametrize("offset", [(0.3, -0.6), (4.5, 2.25), (-9.8, 9.8)])
def test_a_fraction_of_a_pixel_between_real_dates(tmp_path, offset):
    before, after = (sentinel2_bands(date)["B04"] for date in ("before", "after"))
    own = shift_between(before, after, tmp_path).mean
    assert shift_between(displaced(before, *offset), after, tmp_path).mean - own == pytest.approx(
        offset, abs=0.15
    )


def test_ten_metres_at_a_drones_pixel_size(town_images, tmp_path):
    before, after = (
        Image(image.values.repeat(2, 1).repeat(2, 2), north_up(0.1), UTM) for image in town_images[:2]
    )
    assert shift_between(displaced(before, 93, -30), after, tmp_path).mean == pytest.approx(
        (93, -30), abs=0.3
    )


def test_a_shift_that_varies_over_a_large_scene(tmp_path):
    before, after = map(Image.read, write_town(tmp_path, 2048, 1536)[:2])

    def true_shift(x, y):
        return 10 * x - 5, 3 * np.sin(np.pi * y)

    rows, columns = np.indices((1536, 2048))
    shift = shift_between(displaced(before, *true_shift(columns / 2048, rows / 1536)), after, tmp_path)
    expected = true_shift(*np.meshgrid(*[np.linspace(0, 1, NODES)] * 2))
    assert np.hypot(*(shift.field - expected)).mean() < 0.3
    assert not shift_between(displaced(before, 2, 1), after, tmp_path).varies


@pytest.mark.parametrize("cover", ["cloud", "water"])
def test_most_of_the_scene_hidden(town_images, tmp_path, cover):
    random = np.random.default_rng(0)
    images = [displaced(town_images[0], 3.4, -2), town_images[1]]
    for date in range(1 if cover == "cloud" else 2):
        texture = cv2.GaussianBlur(random.normal(size=(512, 450)), (0, 0), 9 if cover == "cloud" else 1)
        hidden = np.broadcast_to(np.arange(640) < 450, (512, 640))
        images[date] = images[date].painted(hidden, 200 + 10 * texture.ravel() / texture.std())
    assert shift_between(*images, tmp_path).mean == pytest.approx((3.4, -2), abs=0.2)


def test_furrows_and_unrelated_scenes_are_left_alone(tmp_path):
    random = np.random.default_rng(0)
    furrows = [
        Image(
            np.float32(np.sin(np.arange(400) / 1.3 + phase) + random.normal(0, 0.1, (1, 400, 400))),
            north_up(1),
            UTM,
        )
        for phase in (0, 2)
    ]
    assert shift_between(*furrows, tmp_path) is None
    before, after = levir_pair("test_3")[0], levir_pair("test_50")[1]
    result = detect(before.save(tmp_path / "a.tif"), after.save(tmp_path / "b.tif"), tmp_path / "out")
    assert result.report["shift"]["corrected"] is False
