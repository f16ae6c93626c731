"""The state of a training run, written now and then so that a killed run goes on where it was."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from ..metrics import Confusion
from ..whole_files import write_atomically
from .learner import Learner
from .validation import Score


@dataclass
class Run:
    """How far a training has come, and the best that it has reached."""

    batch: int
    steps: int = 0
    seconds: float = 0.0
    data_seconds: float = 0.0  # of those, spent waiting for patches and augmenting them
    history: list[dict[str, float]] = field(default_factory=list)
    best: Score | None = None
    best_step: int = 0
    start: Score | None = None  # of the starting weights, where they were scored
    stopped: str = "budget"  # or "early", or "cancelled"


def save_state(
    path: Path, identity: str, run: Run, learner: Learner, best_weights: dict[str, Tensor]
) -> None:
    parts = {
        "network": learner.network.state_dict(),
        "average": learner.average.state_dict(),
        "best": best_weights,
    }
    parts |= {str(index): state for index, state in learner.optimiser.state_dict()["state"].items()}
    tensors = {
        f"{part}/{name}": tensor.to("cpu", copy=True).contiguous()
        for part, named in parts.items()
        for name, tensor in named.items()
    }
    write_atomically(path, save(tensors, {"identity": identity, "run": json.dumps(asdict(run))}))


def load_state(path: Path, identity: str, learner: Learner) -> tuple[Run, dict[str, Tensor]] | None:
    """Restores the learner, and returns the run and its best weights. None if the file is not this run's."""
    parts: dict[str, dict[str, Tensor]] = {}
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            if metadata.get("identity") != identity:
                return None
            for key in file.keys():  # noqa: SIM118 (not a dict)
                part, name = key.split("/")
                parts.setdefault(part, {})[name] = file.get_tensor(key).clone()
    except (OSError, SafetensorError):
        return None
    learner.network.load_state_dict(parts.pop("network"))
    learner.average.load_state_dict(parts.pop("average"))
    best_weights = parts.pop("best", {})
    state = {int(index): named for index, named in parts.items()}
    learner.optimiser.load_state_dict({**learner.optimiser.state_dict(), "state": state})
    # The fused optimiser reads a moment in its parameter's memory layout, which the file does not keep.
    for parameter, named in learner.optimiser.state.items():
        named |= {
            name: torch.empty_like(parameter).copy_(value) for name, value in named.items() if value.ndim > 1
        }
    fields = json.loads(metadata["run"])
    for name in ("best", "start"):
        if score := fields[name]:
            fields[name] = Score(score["threshold"], Confusion(**score["confusion"]), score["loss"])
    return Run(**fields), best_weights
