"""Runs a checkpoint's ONNX graph, compiled by OpenVINO, without torch."""

from __future__ import annotations

import os
import threading
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from ..cards import ModelCard, not_a_checkpoint
from ..imports import import_without
from .checkpoint import read_graph
from .engine import Block, blend_tiles
from .normalisation import Statistics, prepare_tile, standardise

# OpenVINO's Python bindings can deadlock when two threads hand them their first arrays at once.
_BINDINGS = threading.Lock()


def import_openvino() -> ModuleType:
    """OpenVINO without its converter, which is slow to load and sends a usage event when it is."""
    os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
    return import_without("openvino", "openvino.tools.ovc")


class CpuEngine:
    """Each caller's thread gets a core to itself, which scales better than sharing all cores on one block."""

    def __init__(self, path: Path, card: ModelCard, threads: int) -> None:
        self._card = card
        graph = read_graph(path)
        core = import_openvino().Core()
        settings: dict[str, object] = {
            "NUM_STREAMS": threads,
            "INFERENCE_NUM_THREADS": threads,
            "ENABLE_CPU_PINNING": False,
        }
        has_bf16 = "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        # A processor can report bf16 and still lack a kernel for one of the layers.
        for precision in ("bf16", "f32") if has_bf16 else ("f32",):
            with suppress(RuntimeError):
                settings["INFERENCE_PRECISION_HINT"] = precision
                self._compiled = core.compile_model(core.read_model(graph), "CPU", settings)
                break
        else:
            raise not_a_checkpoint(path)
        self._idle: list[Any] = []
        self.description = f"CPU (OpenVINO, {precision})"

    def predict(self, block: Block, statistics: tuple[Statistics, Statistics]) -> np.ndarray:
        before, after = (
            standardise(image, block.valid, own)
            for image, own in zip((block.before, block.after), statistics, strict=True)
        )
        if self._card.tiling.tile:
            blended: np.ndarray = blend_tiles(self._infer_tiles, before, after, self._card.tiling, batch=1)
            return blended
        probability: np.ndarray = self._infer(before[None], after[None])[0]
        return probability

    def _infer_tiles(self, before: list[np.ndarray], after: list[np.ndarray]) -> np.ndarray:
        return self._infer(
            *(np.stack([prepare_tile(t, self._card.normalisation) for t in date]) for date in (before, after))
        )

    def _infer(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        with _BINDINGS:
            request = self._idle.pop() if self._idle else self._compiled.create_infer_request()
            request.start_async({"before": before, "after": after}, share_inputs=True)
        request.wait()
        with _BINDINGS:
            probability: np.ndarray = request.get_output_tensor().data.copy()
            self._idle.append(request)
        return probability
