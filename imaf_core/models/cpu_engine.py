"""Runs a checkpoint's ONNX graph, compiled by OpenVINO, without torch."""

from __future__ import annotations

import importlib
import os
import queue
import sys
from pathlib import Path
from types import ModuleType

import numpy as np

from ..cards import ModelCard, not_a_checkpoint
from .checkpoint import read_graph
from .engine import Block, blend_tiles
from .normalisation import Statistics, prepare_tile, standardise


def import_openvino() -> ModuleType:
    """OpenVINO without its converter, which is slow to load and sends a usage event when it is."""
    os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
    converter = "openvino.tools.ovc"
    if converter in sys.modules:
        return importlib.import_module("openvino")
    sys.modules[converter] = None  # type: ignore[assignment]
    try:
        return importlib.import_module("openvino")
    finally:
        sys.modules.pop(converter, None)


class CpuEngine:
    """Each caller's thread gets a core to itself, which scales better than sharing all cores on one block."""

    def __init__(self, path: Path, card: ModelCard, threads: int) -> None:
        self._card = card
        graph = read_graph(path)
        core = import_openvino().Core()
        settings = {"NUM_STREAMS": threads, "INFERENCE_NUM_THREADS": threads, "ENABLE_CPU_PINNING": False}
        if "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES"):
            precision = "bf16"
        else:
            precision = "f32"
        try:
            self._compiled = core.compile_model(
                core.read_model(graph), "CPU", {**settings, "INFERENCE_PRECISION_HINT": precision}
            )
        except RuntimeError:
            raise not_a_checkpoint(path) from None
        self._idle: queue.SimpleQueue = queue.SimpleQueue()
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
        try:
            request = self._idle.get_nowait()
        except queue.Empty:
            request = self._compiled.create_infer_request()
        probability: np.ndarray = request.infer({"before": before, "after": after}, share_inputs=True)[0]
        self._idle.put(request)
        return probability
