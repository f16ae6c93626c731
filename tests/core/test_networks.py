"""One contract for every network, and what is promised of each."""

import itertools

import numpy as np
import pytest
import torch

from imaf_core.cards import ModelCard, read_card
from imaf_core.errors import InputError
from imaf_core.models.checkpoint import load_network, read_graph, save_checkpoint
from imaf_core.models.cpu_engine import import_openvino
from imaf_core.models.torch_engine import fold_batch_norm
from imaf_core.networks import NETWORKS, build_network

BANDS = ("red", "green", "blue", "nir")
every_network = pytest.mark.parametrize("name", [*NETWORKS, "imaf-fast fine"])


def dates(count=2, rows=64, columns=64, bands=4):
    return torch.randn(2, count, bands, rows, columns, generator=torch.Generator().manual_seed(rows)).unbind()


def warmed(name, **settings):
    """Random weights under batch statistics that fit them, so that the output depends on every layer."""
    torch.manual_seed(0)
    name, *switches = name.split()
    network = build_network(name, len(BANDS), **settings, **dict.fromkeys(switches, True))
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
    with torch.no_grad():
        network(*dates(4))
    return network.eval().requires_grad_(False)


@every_network
def test_gives_a_logit_for_each_pixel_whichever_date_comes_first(name):
    network, (a, b) = warmed(name), dates(2, 64, 128)
    logits = network(a, b)
    assert logits.shape == (2, 64, 128)
    assert logits.std() > 0.01
    assert torch.equal(logits, network(b, a))


@every_network
def test_its_tiling_gives_sizes_that_it_takes(name):
    network = warmed(name)
    tiling, multiple = network.tiling, network.size_multiple
    assert 256 % tiling.step == 0
    assert (tiling.tile or tiling.step + 2 * tiling.margin) % multiple == 0


@every_network
def test_the_saved_module_and_its_graph_give_what_the_network_gave(name, tmp_path):
    network, path = warmed(name), tmp_path / "model.safetensors"
    card = save_checkpoint(path, network, ModelCard("mine", "", BANDS))
    assert card == read_card(str(path))
    assert (card.network, card.tiling) == (network.name, network.tiling)
    core = import_openvino().Core()
    graph = core.compile_model(core.read_model(read_graph(path)), "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    loaded = load_network(path).requires_grad_(False)
    for a, b in (dates(1, 128, 64), dates(2, 64, 192)):
        expected = loaded(a, b).sigmoid()
        assert (network(a, b).sigmoid() - expected).abs().mean() < 0.005  # stored in half precision
        np.testing.assert_allclose(graph({"before": a.numpy(), "after": b.numpy()})[0], expected, atol=0.03)


@every_network
def test_every_weight_learns_and_gradient_checkpointing_only_saves_memory(name):
    def backward(checkpointing):
        network, kept = warmed(name).train().requires_grad_(), []
        network.checkpointing = checkpointing
        with torch.autograd.graph.saved_tensors_hooks(lambda t: kept.append(t.numel()) or t, lambda t: t):
            loss = network(*dates()).square().mean()
        loss.backward()
        return [parameter.grad for parameter in network.parameters()], sum(kept)

    (plain, plain_size), (recomputed, size) = backward(False), backward(True)
    assert all(gradient is not None for gradient in plain)
    torch.testing.assert_close(recomputed, plain)
    assert size < 0.6 * plain_size


@every_network
def test_folding_batch_norm_and_shifting_logits_do_what_they_say(name):
    network, (a, b) = warmed(name), dates()
    expected = network(a, b) + 0.7
    network.shift_logits(0.7)
    torch.testing.assert_close(fold_batch_norm(network)(a, b), expected, atol=2e-3, rtol=0)


@every_network
def test_moved_onto_other_bands_it_keeps_what_it_knew(name):
    network, (a, b) = warmed(name), dates()
    a[:, 3], b[:, 3] = a[:, 0], b[:, 0]
    expected = network(a, b)
    # Near infrared is gone; the new band takes its filters, and here holds the same values.
    network.change_bands(BANDS, ("blue", "swir1", "green", "red"))
    torch.testing.assert_close(network(a[:, [2, 3, 1, 0]], b[:, [2, 3, 1, 0]]), expected, atol=2e-3, rtol=0)
    network.change_bands(("blue", "swir1", "green", "red"), ("band1",))
    assert network(a[:, :1], b[:, :1]).shape == expected.shape


def test_imaf_fast_finds_no_change_between_equal_images_whatever_its_weights():
    network, (a, _) = warmed("imaf-fast"), dates()
    network.shift_logits(100)
    assert network(a, a + 1e-4).sigmoid().max() < 0.001


def test_a_wild_pixel_does_not_overflow():
    a, b = dates()
    a[..., 30, 30] = 1e30
    assert warmed("imaf-fast")(a, b).isfinite().all()


def test_imaf_has_the_size_of_its_layer_list_and_attends_at_the_scales_asked_for():
    sizes = {
        s: sum(p.numel() for p in build_network("imaf", 3, scales=s).parameters()) for s in ((), (4,), (2, 4))
    }
    assert round(sizes[4,] / 1e6, 2) == 0.44
    assert sizes[()] < sizes[4,] < sizes[2, 4]
    network, (a, b) = warmed("imaf", scales=(1, 2)), dates(1, 32, 32)
    assert torch.equal(network(a, b), network(b, a))


def test_each_of_ccsnets_attentions_can_be_switched_off():
    sizes = set()
    for channel, spatial, position in itertools.product((False, True), repeat=3):
        network = build_network("ccsnet", 4, channel=channel, spatial=spatial, position=position).eval()
        assert network(*dates(1, 32, 32)).shape == (1, 32, 32)
        sizes.add(sum(parameter.numel() for parameter in network.parameters()))
    assert len(sizes) == 8


def test_an_unknown_network_is_refused_with_the_known_ones():
    with pytest.raises(InputError, match="imaf-fast, imaf, ccsnet"):
        build_network("unet", 3)
