import dataclasses
import subprocess
import sys

import numpy as np
import pytest

from imaf_core.cards import BUNDLED, model_path, read_card
from imaf_core.errors import InputError
from imaf_core.models.bundled_cards import CARDS
from imaf_core.models.checkpoint import load_network, read_graph, save_checkpoint


@pytest.mark.parametrize("name", BUNDLED)
def test_a_bundled_model_is_small_calibrated_and_has_its_card(name):
    card = read_card(name)
    assert model_path(name).stat().st_size < 5_000_000
    assert card.threshold == 0.5
    assert "test_f1" in card.figures
    measured = {key: getattr(card, key) for key in ("figures", "training", "tiling", "network_settings")}
    assert card == dataclasses.replace(CARDS[name], **measured)
    assert load_network(model_path(name)).tiling == card.tiling


def test_the_graph_is_read_without_torch():
    code = (
        "import sys; from imaf_core.cards import model_path;"
        "from imaf_core.models.checkpoint import read_graph;"
        "assert read_graph(model_path('buildings')); assert not {'torch', 'onnx'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True, cwd=model_path("buildings").parents[3])


def test_any_flipped_bit_or_lost_tail_is_noticed(tmp_path):
    content, path = model_path("buildings").read_bytes(), tmp_path / "model.safetensors"
    random, header = np.random.default_rng(0), int.from_bytes(content[:8], "little")
    threshold = content.index(b"0.5", content.index(b"threshold")) + 2
    places = [threshold, *random.integers(header - 8, size=40), *random.integers(len(content), size=10)]
    damaged = [content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :] for place in places]
    for variant in (*damaged, content[:-1], content[: header + 8], content[:5], b""):
        path.write_bytes(variant)
        for read in (read_graph, load_network):
            with pytest.raises(InputError, match=r"damaged|newer"):
                read(path)


def test_a_failed_save_leaves_the_old_file_whole(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    path = tmp_path / "model.safetensors"
    path.write_bytes(b"the old model")
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(InputError, match="No space left"):
        save_checkpoint(path, load_network(model_path("buildings")), read_card("buildings"))
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"the old model"]
