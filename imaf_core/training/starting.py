"""The network that a training starts from."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from ..cards import read_card
from ..errors import InputError
from ..events import Feedback
from ..models.checkpoint import load_network
from ..networks import ChangeNetwork, build_network


def new_network(
    name: str,
    bands: Sequence[str],
    seed: int = 0,
    imagenet: bool = False,
    feedback: Feedback | None = None,
    **settings: Any,
) -> ChangeNetwork:
    """Seeded random weights, with ImageNet's in the encoder if asked for and the network has such."""
    torch.manual_seed(seed)
    network = build_network(name, len(bands), **settings)
    if imagenet and network.imagenet_weights:
        if feedback:
            feedback.note(
                "Starting from the ImageNet weights {name}, downloaded on first use.",
                name=network.imagenet_weights,
            )
        try:
            network.load_imagenet(bands)
        except OSError as error:
            raise InputError(
                "Cannot download the ImageNet weights {name}. Go online, or use another recipe.",
                name=network.imagenet_weights,
            ) from error
    return network


def network_on_bands(checkpoint: Path, bands: Sequence[str]) -> ChangeNetwork:
    """A checkpoint's network, with its first layer refitted to `bands` if they are not its own."""
    network = load_network(checkpoint)
    network.change_bands(read_card(str(checkpoint)).bands, bands)
    return network
