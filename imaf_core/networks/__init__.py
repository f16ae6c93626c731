"""The networks, by name. A new one is a file and an entry here, and the contract test then covers it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..errors import InputError
from .base import ChangeNetwork
from .ccsnet import CcsNet
from .imaf import Imaf
from .imaf_fast import ImafFast

NETWORKS: dict[str, type[ChangeNetwork]] = {network.name: network for network in (ImafFast, Imaf, CcsNet)}


def build_network(name: str, bands: int, **settings: Any) -> ChangeNetwork:
    """A network with random weights, for `bands` bands on each date."""
    if name not in NETWORKS:
        raise InputError(
            "There is no network {name}. Use one of: {names}.", name=name, names=", ".join(NETWORKS)
        )
    build: Callable[..., ChangeNetwork] = NETWORKS[name]
    return build(bands, **settings)
