"""The array-level trainer: sampling, augmentation, losses and the loop."""

import dataclasses
from dataclasses import replace

import numpy as np
import pytest
import torch

from imaf_core.errors import InputError
from imaf_core.events import Feedback, Measurement
from imaf_core.training import loop
from imaf_core.training.augmentation import augment
from imaf_core.training.learner import Learner
from imaf_core.training.loop import fit
from imaf_core.training.losses import LOSSES
from imaf_core.training.recipes import DEFAULT, IMAF, RECIPES, Augmentation
from imaf_core.training.sampling import Sampler
from imaf_core.training.scenes import UNKNOWN, Batch, Scene
from imaf_core.training.starting import new_network
from imaf_core.training.validation import Validation, choose_threshold

torch.set_num_threads(1)  # small tensors gain nothing from more, and stall on a busy machine
BANDS = ("red", "green", "blue")
QUICK = replace(DEFAULT, patch=64, batch=4)


def squares(seed=0, rows=128, columns=128):
    random = np.random.default_rng(seed)
    before, label = random.normal(0, 0.5, (3, rows, columns)), np.zeros((rows, columns), np.uint8)
    for row, column in random.integers(0, (rows - 10, columns - 10), (4, 2)):
        label[row : row + 24, column : column + 24] = 1
    after = before + random.normal(0, 0.1, before.shape) + 3.0 * label
    return Scene(before.astype(np.float16), after.astype(np.float16), label)


def train(recipe=QUICK, network=None, **options):
    network = network or new_network("imaf-fast", BANDS)
    return network, fit(network, [squares(0)], [squares(1)], recipe, **options)


def same_weights(first, second):
    return all(map(torch.equal, first.state_dict().values(), second.state_dict().values()))


@pytest.mark.parametrize("shape", [(128, 128), (20, 300), (11, 11)])
@pytest.mark.parametrize("recipe", RECIPES.values(), ids=RECIPES)
def test_both_dates_and_the_label_are_cut_alike(recipe, shape):
    batch = Batch.from_planes(Sampler([squares(0, *shape)], recipe).planes(0, 6))
    assert batch.before.shape == (6, 3, recipe.patch, recipe.patch)
    assert batch.known.sum((1, 2, 3)).min() > 0
    assert (batch.after - batch.before - 3 * batch.changed).abs().max() < 0.6


def test_the_papers_patches_with_change_come_six_times_an_epoch():
    scene = squares(0, 128, 320)
    scene.label[:] = 0
    scene.label[:, :60] = 1
    assert Sampler([scene], IMAF).epoch_patches == 6 + 3


def test_scenes_without_a_known_pixel_are_refused():
    scene = squares()
    scene.label[:] = UNKNOWN
    with pytest.raises(InputError, match="No training pixel"):
        Sampler([scene], QUICK)


SHARES = [field.name for field in dataclasses.fields(Augmentation)][4:]


@pytest.mark.parametrize("name", [name for name in SHARES if name != "misregistration"])
def test_each_augmentation_acts_and_keeps_nodata_and_the_masks_sound(name):
    scene = squares()
    scene.before[:, :, :30] = scene.after[:, :, :30] = 0
    scene.label[:, :30] = UNKNOWN
    torch.manual_seed(0)
    planes = Sampler([scene], replace(QUICK, patch=128)).planes(0, 8)
    plain, batch = (
        augment(Batch.from_planes(planes.clone()), Augmentation(**given)) for given in ({}, {name: 1.0})
    )
    assert not (torch.equal(plain.before, batch.before) and torch.equal(plain.after, batch.after))
    for tensor in (batch.before, batch.after, batch.changed, batch.known):
        assert tensor.isfinite().all()
        assert not (tensor * (1 - plain.valid)).any()
    assert 0 <= batch.changed.min() <= batch.changed.max() <= 1


def test_focal_tversky_is_the_papers_formula():
    logits, target = torch.tensor([99.0, 99, 99, -99, -99]), torch.tensor([1.0, 1, 0, 1, 1])
    loss = LOSSES["focal-tversky"](logits, target, torch.ones(5), IMAF)
    assert loss.item() == pytest.approx(1 - (2 + 1) / (2 + 0.3 * 1 + 0.7 * 2 + 1))


@pytest.mark.parametrize("name", LOSSES)
def test_unknown_pixels_take_no_part_in_a_loss(name):
    logits = torch.randn(8, requires_grad=True)
    LOSSES[name](logits, torch.arange(8.0) % 2, (torch.arange(8) < 4).float(), DEFAULT).backward()
    assert logits.grad[:4].all()
    assert not logits.grad[4:].any()


def test_the_threshold_is_the_best_one_nearest_to_a_half():
    counts = np.zeros((2, 100), int)
    counts[0, 10], counts[1, 30] = 1000, 50
    threshold, confusion = choose_threshold(counts)
    assert (threshold, confusion.f1) == (0.3, 1)


def test_it_learns_reports_curves_and_ends_with_its_best_weights():
    events = []
    network, run = train(steps=60, feedback=Feedback(events.append))
    assert run.best.f1 > 0.85
    assert [event.values for event in events if isinstance(event, Measurement)] == run.history
    assert run.best.f1 == max(point.get("validation_f1", 0) for point in run.history)
    assert Validation([squares(1)], network).score(network).f1 == pytest.approx(run.best.f1, abs=0.005)


def test_a_seed_repeats_a_run_and_a_killed_run_resumes_to_the_same_weights(tmp_path, monkeypatch):
    def kill(event):
        if isinstance(event, Measurement) and event.values["step"] == 4:
            raise KeyboardInterrupt

    monkeypatch.setattr(loop, "_SAVE_SECONDS", 0)
    state, feedback = tmp_path / "state", Feedback()
    with pytest.raises(KeyboardInterrupt):
        train(steps=6, state_path=state, feedback=Feedback(kill))
    resumed, _ = train(steps=6, state_path=state, feedback=feedback)
    assert "from step 3" in str(feedback.notes[0].message)
    assert same_weights(resumed, train(steps=6)[0])
    other, run = train(steps=6, seed=1, state_path=state)
    assert run.history[0]["step"] == 1
    assert not same_weights(resumed, other)


def test_a_time_budget_ends_the_run():
    assert train(minutes=1e-6)[1].steps == 1


def test_cancelling_keeps_the_best_so_far():
    feedback = Feedback(lambda event: isinstance(event, Measurement) and feedback.cancel())
    _, run = train(steps=300, feedback=feedback)
    assert (run.stopped, run.steps) == ("cancelled", 3)
    assert run.best is not None


def test_it_stops_early_when_validation_stands_still(monkeypatch):
    monkeypatch.setattr(Validation, "count", lambda *_: (np.ones((2, 100), int), 0.5))
    _, run = train(replace(QUICK, epochs=100, patience=3, keep="loss"))
    assert (run.stopped, run.steps - run.best_step) == ("early", 3)


def test_a_diverging_loss_stops_the_run_with_a_message():
    with pytest.raises(InputError, match="diverged"):
        train(replace(QUICK, learning_rate=1e30), steps=10)


def test_the_batch_is_halved_until_it_fits(monkeypatch):
    def step(self, planes, *rest):
        if len(planes) > room:
            raise torch.OutOfMemoryError
        return real_step(self, planes, *rest)

    real_step, room = Learner.step, 2
    monkeypatch.setattr(Learner, "step", step)
    assert train(replace(QUICK, batch=8), steps=2)[1].batch == 2
    room = 0
    with pytest.raises(InputError, match="too little free memory"):
        train(steps=2)


def test_a_teacher_supplies_the_pixels_that_have_no_label():
    class Teacher(torch.nn.Module):
        def forward(self, before, after):
            return 4 * ((after - before).mean(1) - 1.5)

    scene, network = squares(), new_network("imaf-fast", BANDS)
    scene.label[scene.label == 1] = UNKNOWN
    assert fit(network, [scene], [squares(1)], QUICK, steps=50, teacher=Teacher()).best.f1 > 0.8
