"""What training and Improve both need around the loop: torch, a device and the model's file."""

from __future__ import annotations

import hashlib
import importlib.util
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ..cards import SUFFIX, ModelCard, read_card
from ..errors import InputError
from ..models.checkpoint import save_checkpoint
from ..models.engines import likely_device
from ..parallel import usable_cores
from ..whole_files import write_atomically

if TYPE_CHECKING:
    from ..networks import ChangeNetwork

_LIBRARIES = ("torch", "torchvision", "onnx", "sklearn", "matplotlib")
PREVIOUS = f"previous{SUFFIX}"


def require_torch() -> None:
    if missing := [name for name in _LIBRARIES if importlib.util.find_spec(name) is None]:
        raise InputError(
            "Training needs {missing}, which this installation lacks. In QGIS, install it on the Runtime "
            'page of the settings; elsewhere, run pip install ".[torch]" in IMAF\'s folder.',
            missing=", ".join(missing),
        )


def training_device(device: str, threads: int | None) -> str:
    import torch

    from ..models.torch_engine import working_gpu

    # torch's threads spin while they wait for each other, so on a core that QGIS wants too they all but stop.
    torch.set_num_threads(threads or max(1, usable_cores() - 1))
    gpu = working_gpu(device) if likely_device(device) != "cpu" else None
    if gpu is None and device not in ("auto", "cpu"):
        raise InputError(
            "No working {device} GPU was found. It needs a current driver and IMAF's torch extra; "
            "or set the device to auto.",
            device=device,
        )
    return gpu or "cpu"


class ModelFile:
    """The checkpoint to write, and the folder beside it for pictures, the cache and the state to resume."""

    def __init__(self, out: str) -> None:
        self.path = Path(out).absolute()
        if self.path.is_dir() or (self.path.exists() and not self._is_replaceable()):
            raise InputError(
                "{path} exists, and is not a model that can be replaced. Choose another file name.",
                path=self.path,
            )
        self.folder = self.path.with_name(f"{self.path.stem}-training")
        self.resume = self.folder / ".resume"

    def state_of(self, *facts: object) -> Path:
        """A file for what only a run with the same facts may resume."""
        return self.resume / hashlib.sha256(repr(facts).encode()).hexdigest()[:16]

    def _is_replaceable(self) -> bool:
        with suppress(InputError):
            return self.path.stat().st_size == 0 or bool(read_card(str(self.path)))
        return False

    @contextmanager
    def working(self) -> Iterator[None]:
        """Proves the place writable before the work. Only an interrupted run leaves its state behind."""
        new = [folder for folder in (self.resume, *self.resume.parents) if not folder.exists()]
        try:
            write_atomically(self.resume / "probe", b"")
            (self.resume / "probe").unlink()
            yield
            shutil.rmtree(self.resume, ignore_errors=True)
        finally:
            for folder in new:
                with suppress(OSError):
                    folder.rmdir()

    def save(self, network: ChangeNetwork, card: ModelCard) -> ModelCard:
        """A model that was there before is kept, since a run stopped early may be worse than it."""
        if self.path.exists() and self.path.stat().st_size:
            write_atomically(self.folder / PREVIOUS, self.path.read_bytes())
        return save_checkpoint(self.path, network, card)


def joined(*texts: str) -> str:
    """Credits or terms of several sources, each clause once."""
    return "; ".join(
        dict.fromkeys(clause for text in texts if text for clause in text.rstrip(".").split("; "))
    )
