"""Reruns a paper's protocol, from its data set to its test figures; `costs` counts what the networks need.

python -m benchmarks.learning.papers imaf-oscd WORK --oscd DIR [--minutes N]
"""

from __future__ import annotations

import argparse
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from weakref import WeakSet

import numpy as np
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import FlopCounterMode

from imaf_core.cards import ModelCard
from imaf_core.metrics import Confusion
from imaf_core.models.checkpoint import save_checkpoint
from imaf_core.models.engine import Block
from imaf_core.models.normalisation import measure
from imaf_core.models.torch_engine import TorchEngine, working_gpu
from imaf_core.networks import build_network
from imaf_core.networks.base import RGB
from imaf_core.training.loop import fit
from imaf_core.training.recipes import CCSNET, IMAF, Recipe
from imaf_core.training.scenes import UNKNOWN
from imaf_core.training.starting import new_network

from .packs import SENTINEL2_ALL, SZTAKI_CROP, Labelled, add_data_arguments, pack_all, read_pack


@dataclass(frozen=True)
class Protocol:
    data: str
    recipe: Recipe
    bands: tuple[str, ...] = RGB
    settings: dict[str, bool] = field(default_factory=dict)


PROTOCOLS = {
    "imaf-oscd": Protocol("oscd", IMAF, SENTINEL2_ALL),
    "imaf-oscd-rgb": Protocol("oscd-rgb", IMAF),
    "imaf-sztaki": Protocol("sztaki", IMAF),
    "ccsnet": Protocol("levir", CCSNET),
    "ccsnet-plain": Protocol(
        "levir", CCSNET, settings=dict.fromkeys(("channel", "spatial", "position"), False)
    ),
}


def rerun(name: str, work: Path, minutes: float | None) -> None:
    protocol, device = PROTOCOLS[name], working_gpu() or "cpu"
    recipe, bands = protocol.recipe, protocol.bands
    scheme = recipe.normalisation(bands)

    def pairs(split: str) -> list[Labelled]:
        return read_pack(work / f"{protocol.data}-{split}.npz", bands)

    train = pairs("train")
    # Where the set has no validation split, one of five folds of whole pairs serves.
    validation = pairs("val") if protocol.data == "levir" else train[1::5]
    train = [pair for pair in train if all(pair is not other for other in validation)]
    network = new_network(recipe.network, bands, imagenet=recipe.imagenet, **protocol.settings)
    scenes = [[pair.scene(scheme) for pair in split] for split in (train, validation)]
    run = fit(network, scenes[0], scenes[1], recipe, minutes=minutes, device=device, normalisation=scheme)
    path = work / f"{name}.safetensors"
    card = save_checkpoint(path, network, ModelCard(name, "", bands, normalisation=scheme))

    engine = TorchEngine(path, card, device)
    masks = [(pair, _detect(engine, pair.block)) for pair in pairs("test")]
    rows = {"pooled": sum((_confusion(pair, mask) for pair, mask in masks), Confusion())}
    if protocol.data == "sztaki":
        for pair, mask in masks:
            rows[f"{pair.name}, whole"] = _confusion(pair, mask)
            rows[f"{pair.name}, 784×448"] = _confusion(pair.known_within(*SZTAKI_CROP), mask)
    epochs = run.history[-1]["epoch"]
    print(f"{name}: {run.steps} steps, {epochs:.1f} epochs, {run.seconds:.0f} s ({run.stopped})")
    for row, confusion in rows.items():
        print(f"  {row}:", *(f"{key} {value or 0:.1%}" for key, value in confusion.figures().items()))


def _detect(engine: TorchEngine, block: Block) -> np.ndarray:
    tiling, scheme = engine.card.tiling, engine.card.normalisation
    padding = [(tiling.margin, tiling.margin + -size % tiling.step) for size in block.valid.shape]
    padded = Block(*(np.pad(array, [(0, 0)] * (array.ndim - 2) + padding) for array in vars(block).values()))
    statistics = measure(block.before, block.after, block.valid, scheme)
    (top, bottom), (left, right) = padding
    return engine.predict(padded, statistics)[top:-bottom, left:-right] >= 0.5


def _confusion(pair: Labelled, mask: np.ndarray) -> Confusion:
    known = pair.label != UNKNOWN
    return Confusion.of(mask[known], pair.label[known] == 1)


def costs() -> None:
    for name, settings in (
        ("imaf-fast", {}),
        ("imaf", {}),
        ("imaf", {"ghost": False}),
        ("ccsnet", {}),
        ("ccsnet", PROTOCOLS["ccsnet-plain"].settings),
    ):
        network = build_network(name, 3, **settings).eval()
        side = network.tiling.tile or 256
        with FlopCounterMode(display=False) as counter, sdpa_kernel(SDPBackend.MATH):
            network(*torch.rand(2, (256 // side) ** 2, 3, side, side))
        convolutions = counter.get_flop_counts()["Global"][torch.ops.aten.convolution]
        print(
            f"{name} {settings}: {sum(p.numel() for p in network.parameters()) / 1e6:.2f} M parameters; "
            f"{counter.get_total_flops() / 1e9:.1f} GFLOP for a 256² pair, "
            f"{convolutions / 1e9:.1f} of them in convolutions"
        )
    for mixed, checkpointing in ((False, False), (False, True), (True, False), (True, True)):
        network = build_network("imaf", 3)
        network.checkpointing = checkpointing
        with _PeakMemory() as memory:
            with torch.autocast("cpu", enabled=mixed):
                loss = network(*torch.rand(2, IMAF.batch, 3, IMAF.patch, IMAF.patch)).mean()
            loss.backward()
        print(f"imaf, mixed precision {mixed}, checkpointing {checkpointing}: {memory.peak / 2**20:.0f} MB")


class _PeakMemory(TorchDispatchMode):
    """The most bytes that the tensors made inside it held at once, on any device."""

    def __init__(self) -> None:
        super().__init__()
        self.peak = 0
        self._alive: WeakSet[torch.UntypedStorage] = WeakSet()

    def __torch_dispatch__(self, function: Any, types: Any, args: tuple = (), kwargs: Any = None) -> Any:
        result = function(*args, **kwargs or {})
        outputs = result if isinstance(result, tuple | list) else [result]
        self._alive.update(output.untyped_storage() for output in outputs if torch.is_tensor(output))
        self.peak = max(self.peak, sum(storage.nbytes() for storage in self._alive))
        return result


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("protocol", choices=[*PROTOCOLS, "costs"])
    add_data_arguments(parser)
    parser.add_argument("--minutes", type=float, help="without it, the paper's epochs and early stop")
    arguments = parser.parse_args()
    if arguments.protocol == "costs":
        costs()
    else:
        pack_all(arguments)
        rerun(arguments.protocol, arguments.work, arguments.minutes)
