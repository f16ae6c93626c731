"""The torch engine, and training, on each device that works here. Needs neither rasterio nor OpenVINO."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch

from imaf_core.cards import ModelCard, model_path, read_card
from imaf_core.events import Feedback
from imaf_core.models.checkpoint import load_network, save_checkpoint
from imaf_core.models.engine import Block, blend_tiles
from imaf_core.models.normalisation import measure, prepare_tile, standardise
from imaf_core.models.torch_engine import TorchEngine, working_gpu
from imaf_core.networks.base import RGB
from imaf_core.training.loop import fit
from imaf_core.training.recipes import DEFAULT, IMAF
from imaf_core.training.scenes import Scene
from imaf_core.training.starting import new_network

needs_cuda = pytest.mark.skipif(working_gpu("cuda") is None, reason="needs a CUDA GPU")
needs_mps = pytest.mark.skipif(working_gpu("mps") is None, reason="needs an Apple GPU")
DEVICES = ["cpu", pytest.param("cuda", marks=needs_cuda), pytest.param("mps", marks=needs_mps)]


def new_roofs(rows, columns, dtype="uint8", seed=0):
    """A block with its statistics and label."""
    random = np.random.default_rng(seed)
    before = random.normal(90, 14, (3, rows, columns))
    after, label = before + random.normal(0, 5, before.shape), np.zeros((rows, columns), np.uint8)
    for row, column in random.integers(0, (rows - 40, columns - 40), (rows * columns // 16000, 2)):
        after[:, row + 3 : row + 33, column + 3 : column + 39] = 35
        after[:, row : row + 30, column : column + 36] = 150
        after[:, row : row + 15, column : column + 36] = 175
        label[row : row + 30, column : column + 36] = 1
    valid = np.ones((rows, columns), bool)
    valid[:20, :50] = False
    block = Block(before.astype(dtype), after.astype(dtype), valid)
    return block, measure(block.before, block.after, valid), label


def standardised(block, statistics):
    return [
        standardise(date, block.valid, own)
        for date, own in zip((block.before, block.after), statistics, strict=True)
    ]


def buildings(device):
    return TorchEngine(model_path("buildings"), read_card("buildings"), device)


@pytest.fixture
def small_gpu():
    def limit(gigabytes):
        torch.cuda.empty_cache()
        torch.cuda.set_per_process_memory_fraction(gigabytes * 2**30 / torch.cuda.mem_get_info()[1])

    yield limit
    torch.cuda.set_per_process_memory_fraction(1.0)


def test_only_a_gpu_that_was_asked_for_is_offered():
    assert working_gpu("cpu") is None
    assert working_gpu("auto") == (working_gpu("cuda") or working_gpu("mps"))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int16", "float32", "float64"])
def test_gives_the_mask_of_the_plain_network(device, dtype):
    block, statistics, _ = new_roofs(256, 320, dtype)
    with torch.no_grad():
        logits = load_network(model_path("buildings"))(
            *(torch.tensor(d[None]) for d in standardised(block, statistics))
        )
    expected = logits[0].numpy() > 0
    assert expected.any()
    assert np.mean((buildings(device).predict(block, statistics) > 0.5) == expected) > 0.999


@pytest.mark.parametrize("device", DEVICES)
def test_threads_get_their_own_blocks_back(device):
    engine, cases = buildings(device), [new_roofs(128, 192, seed=seed)[:2] for seed in range(3)]
    expected = [engine.predict(*case).copy() for case in cases]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda case: engine.predict(*case), cases * 6))
    np.testing.assert_allclose(found, expected * 6, atol=0.01)


@pytest.mark.parametrize("device", DEVICES)
def test_tiles_are_equalised_and_blended_as_on_the_cpu(device, tmp_path):
    path, (block, _, _) = tmp_path / "imaf.safetensors", new_roofs(128, 192)
    card = save_checkpoint(path, new_network("imaf", RGB), ModelCard("paper", "", RGB, normalisation="clahe"))
    statistics = measure(block.before, block.after, block.valid, "clahe")
    network = load_network(path)

    def plain(*dates):
        with torch.no_grad():
            return (
                network(*(torch.tensor(np.stack([prepare_tile(t, "clahe") for t in d])) for d in dates))
                .sigmoid()
                .numpy()
            )

    expected = blend_tiles(plain, *standardised(block, statistics), card.tiling, batch=1)
    np.testing.assert_allclose(
        TorchEngine(path, card, device).predict(block, statistics), expected, atol=2e-3
    )


def test_a_block_over_the_limit_is_split_without_a_seam(monkeypatch):
    block, statistics, _ = new_roofs(448, 576)
    whole = buildings("cpu").predict(block, statistics)
    monkeypatch.setattr("imaf_core.models.torch_engine._MOST_PIXELS", 100_000)
    assert np.mean((buildings("cpu").predict(block, statistics) > 0.5) == (whole > 0.5)) > 0.999


@needs_cuda
def test_detection_goes_on_when_memory_runs_out(small_gpu):
    block, statistics, _ = new_roofs(2112, 2112)
    whole = buildings("cuda").predict(block, statistics)
    small_gpu(0.2)
    assert np.mean((buildings("cuda").predict(block, statistics) > 0.5) == (whole > 0.5)) > 0.999


def scene(seed):
    block, statistics, label = new_roofs(384, 384, seed=seed)
    return Scene(*standardised(block, statistics), label)


@needs_cuda
def test_training_learns_on_a_gpu():
    assert (
        fit(new_network("imaf-fast", RGB), [scene(0)], [scene(1)], DEFAULT, steps=100, device="cuda").best.f1
        > 0.8
    )


@needs_cuda
def test_the_batch_shrinks_to_fit_four_gigabytes(small_gpu):
    small_gpu(4)
    feedback = Feedback()
    run = fit(
        new_network("imaf", RGB),
        [scene(0)],
        [],
        replace(IMAF, batch=256),
        steps=3,
        device="cuda",
        feedback=feedback,
    )
    assert run.steps == 3
    assert 8 <= run.batch < 256
    assert "batch was cut" in str(feedback.notes[0].message)
