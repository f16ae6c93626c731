"""The engine for a model on the device that was asked for."""

from __future__ import annotations

import ctypes
import importlib.util
import platform
import sys
from functools import lru_cache
from pathlib import Path

from ..cards import model_path, read_card
from ..errors import InputError
from ..parallel import usable_cores
from .engine import Engine


def load_engine(model: str, device: str = "auto", threads: int | None = None) -> Engine:
    """Engines are kept, so a worker's next job on the same model starts at once."""
    path = model_path(model).absolute()
    stat = path.stat()
    return _load(path, (stat.st_mtime_ns, stat.st_size), device, threads or usable_cores())


@lru_cache(maxsize=3)
def _load(path: Path, version: tuple[int, int], device: str, threads: int) -> Engine:
    card = read_card(str(path))
    if likely_device(device) != "cpu":
        from .torch_engine import TorchEngine, working_gpu

        if gpu := working_gpu(device):
            return TorchEngine(path, card, gpu)
    if device not in ("auto", "cpu"):
        raise InputError(
            "No working {device} GPU was found. It needs a current driver and IMAF's torch extra; "
            "or set the device to auto.",
            device=device,
        )
    from .cpu_engine import CpuEngine

    return CpuEngine(path, card, threads)


def likely_device(device: str) -> str:
    """`cpu` unless a GPU is worth the seconds that importing torch takes."""
    if device == "cpu" or importlib.util.find_spec("torch") is None:
        return "cpu"
    if sys.platform == "darwin":
        return "mps" if platform.machine() == "arm64" and device != "cuda" else "cpu"
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return "cpu"
    return "cuda" if device != "mps" and driver.cuInit(0) == 0 else "cpu"
