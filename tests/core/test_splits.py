"""What the trainer is shown: the cached scenes, and the ground held out of them."""
# ruff: noqa: F811

import numpy as np
from labelled_town import town, town_images  # noqa: F401
from rasterio.windows import Window

from imaf_core import Feedback, Source
from imaf_core.jobs.training import LabelledPair, LabelSettings
from imaf_core.models.normalisation import standardise
from imaf_core.rasters.pair import open_pair
from imaf_core.training.budget import Budget
from imaf_core.training.cache import Store, cache_pieces, in_reading_order
from imaf_core.training.datasets import data_set_of
from imaf_core.training.labels import Labels
from imaf_core.training.splits import FOLDS, Units
from imaf_core.training.survey import find_pieces, reading_card


def cached(*triples, budget=None):
    pairs = data_set_of((LabelledPair(*triple) for triple in triples), "").pairs
    card, labels = (
        reading_card(pairs, None, None, Feedback()),
        Labels([p.label for p in pairs], LabelSettings(), Feedback()),
    )
    pieces = in_reading_order(find_pieces(pairs, card, labels, Feedback()))
    return cache_pieces(pieces, card, labels, Store(), Feedback(), budget=budget)


def cut(images, folder, *window):
    return [
        image.cut(*window).save(folder / f"{name}-{window[:2]}.tif")
        for name, image in zip("abl", images, strict=True)
    ]


def test_training_sees_the_pixels_that_detection_sees(town, town_images, tmp_path):
    before, _, label = town_images
    cloud = np.zeros((512, 640), bool)
    cloud[100:200, 100:300] = True
    shifted = before.replace(np.roll(before.values, 4, axis=2)).save(tmp_path / "a.tif", mask=~cloud)
    (entry,) = cached((shifted, *town[1:]))
    with open_pair(Source(str(shifted)), Source(str(town[1])), Feedback()) as pair:
        block = pair.read(Window(0, 0, 640, 512))
        assert pair.shift.matters
        expected = standardise(block.before, block.valid, pair.statistics[0])
    assert np.abs(entry.scene.before - expected).max() < 0.01
    assert (entry.scene.label == np.where(block.valid, label.values[0], 255)).all()
    assert (entry.scene.label[110:190, 110:290] == 255).all()


def test_only_the_labelled_part_of_a_scene_is_cached_and_on_disk(town, town_images, tmp_path):
    (entry,) = cached((*town[:2], town_images[2].cut(200, 200, 100, 150).save(tmp_path / "part.tif")))
    assert entry.scene.label.shape == (150 + 128, 100 + 128)
    assert (entry.scene.label != 255).sum() == 100 * 150
    owner = entry.scene.before
    while isinstance(owner, np.ndarray) and not isinstance(owner, np.memmap):
        owner = owner.base
    assert isinstance(owner, np.memmap)


def test_a_single_pair_is_split_into_blocks_that_training_never_sees(town):
    (entry,) = cached(town)
    units, scored = Units([entry], FOLDS), np.zeros((512, 640), int)
    for fold in range(FOLDS):
        split = units.split(np.flatnonzero(units.folds == fold), Store())
        (learnt,), (held,) = split.train, split.validation
        inside = held.label != 255
        assert (held.label == 1).any() and 0.1 < inside.mean() < 0.3
        assert not learnt.planes(slice(None), slice(None)).numpy()[:, inside].any()
        assert (learnt.label[~inside] == entry.scene.label[~inside]).all()
        scored += inside
    assert (scored == (entry.scene.label != 255)).all()


def test_pairs_of_one_place_stay_on_one_side(town_images, tmp_path):
    corners = [(0, 0), (8, 8), (320, 0), (328, 8), (0, 256), (8, 264)]
    units = Units(cached(*(cut(town_images, tmp_path, *corner, 240, 240) for corner in corners)), 3)
    split = units.usual_split(Store())
    assert units.by_scene and len(split.train) == 4
    assert {scene.name for scene in split.validation} in [
        {f"b-{corner}" for corner in corners[first : first + 2]} for first in (0, 2, 4)
    ]


def test_three_dates_of_one_place_hold_out_the_same_blocks(town):
    split = Units(cached(town, (town[1], town[0], town[2])), 3).usual_split(Store())
    first, second = (scene.label[8:-8, 8:-8] == 255 for scene in split.validation)
    assert (first == second).all()


def test_reading_stops_with_a_sample_when_its_time_is_up(town_images, tmp_path):
    triples = [cut(town_images, tmp_path, column, 0, 64, 512) for column in range(0, 640, 64)]
    budget = Budget(minutes=1e-9)
    assert len(cached(*triples, budget=budget)) == 6
    assert budget.share_taken == 0.6
    budget.remember(tmp_path / "record")
    resumed = Budget(minutes=60)
    resumed.recall(tmp_path / "record")
    assert len(cached(*triples, budget=resumed)) == 6
