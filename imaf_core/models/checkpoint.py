"""A checkpoint: one safetensors file with a card, the weights, their ONNX graph and a digest of all three.

Opening one never runs code, and reading its graph needs no torch.
"""

from __future__ import annotations

import dataclasses
import hashlib
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from ..cards import METADATA_KEY, ModelCard, not_a_checkpoint, read_card
from ..whole_files import write_atomically

if TYPE_CHECKING:
    from ..networks import ChangeNetwork

_GRAPH = "onnx"
_DIGEST = "sha256"


def save_checkpoint(path: Path, network: ChangeNetwork, card: ModelCard) -> ModelCard:
    """Writes the file whole or not at all. Returns `card` with the network's name, settings and tiling."""
    from .export import export_graph, stored_weights

    card = dataclasses.replace(
        card, network=network.name, network_settings=network.settings, tiling=network.tiling
    )
    arrays = stored_weights(network)
    arrays[_GRAPH] = np.frombuffer(export_graph(_build(card, arrays), len(card.bands)), np.uint8)
    metadata = card.to_metadata()
    metadata[_DIGEST] = _digest(arrays, metadata)
    write_atomically(path, save(arrays, metadata))
    return card


def load_network(path: Path) -> ChangeNetwork:
    """The torch module, in evaluation mode, in float32 on the CPU."""
    card, arrays = read_card(str(path)), _read_arrays(path)
    del arrays[_GRAPH]
    try:
        return _build(card, arrays)
    except (RuntimeError, TypeError, KeyError):  # the weights or settings are not this network's
        raise not_a_checkpoint(path) from None


def read_graph(path: Path) -> bytes:
    """The ONNX graph: standardised `before` and `after` as `(N, C, H, W)` in, `(N, H, W)` probability out."""
    return _read_arrays(path)[_GRAPH].tobytes()


def _read_arrays(path: Path) -> dict[str, np.ndarray]:
    read_card(str(path))  # names a missing file, or one of a newer format, as such
    try:
        with safe_open(path, "numpy") as file:
            metadata = file.metadata()
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not a dict)
    except (SafetensorError, TypeError):
        raise not_a_checkpoint(path) from None
    if _GRAPH not in arrays or metadata.get(_DIGEST) != _digest(arrays, metadata):
        raise not_a_checkpoint(path)
    return arrays


def _digest(arrays: dict[str, np.ndarray], metadata: dict[str, str]) -> str:
    digest = hashlib.sha256(metadata[METADATA_KEY].encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name}{array.dtype}{array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()


def _build(card: ModelCard, weights: dict[str, np.ndarray]) -> ChangeNetwork:
    import torch

    from ..networks import build_network

    network = build_network(card.network, len(card.bands), **card.network_settings)
    network.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
    return network.eval()
