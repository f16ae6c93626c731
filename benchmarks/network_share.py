"""The network alone over a pair's blocks, beside this machine's matrix-multiply rate on the same engine.

network_share.py BEFORE AFTER
"""

import sys
import time
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from imaf_core import Feedback, Source
from imaf_core.cards import model_path, read_card
from imaf_core.detection.predictor import CPU_BLOCK
from imaf_core.detection.tiling import context_window
from imaf_core.models.cpu_engine import import_openvino
from imaf_core.models.engines import load_engine
from imaf_core.parallel import threaded_map
from imaf_core.rasters.grid import blocks
from imaf_core.rasters.pair import open_pair

MODEL = "buildings"
MATRIX = 2048


def operations_per_pixel() -> float:
    import torch
    from torch.utils.flop_counter import FlopCounterMode

    from imaf_core.models.checkpoint import load_network

    with FlopCounterMode(display=False) as counter:
        load_network(model_path(MODEL))(*torch.zeros(2, 1, 3, 256, 256))
    return counter.get_total_flops() / 256**2


def matrix_rate() -> float:
    openvino = import_openvino()
    matrix = np.random.default_rng(0).random((MATRIX, MATRIX), np.float32)
    left = openvino.opset13.parameter(matrix.shape, np.float32)
    product = openvino.compile_model(
        openvino.Model([openvino.opset13.matmul(left, matrix, False, True)], [left]), "CPU"
    )
    seconds = []
    for _ in range(10):
        began = time.perf_counter()
        product(matrix, share_inputs=True, share_outputs=True)
        seconds.append(time.perf_counter() - began)
    return 2 * MATRIX**3 / min(seconds)


def main(before: str, after: str) -> None:
    card, engine = read_card(MODEL), load_engine(MODEL, "cpu")
    with open_pair(Source(before), Source(after), Feedback(), card) as pair:
        inputs = [
            pair.read(context_window(window, card.tiling)) for window in blocks(pair.grid.window, CPU_BLOCK)
        ]
    began = time.perf_counter()
    pixels = sum(
        result.size for result in threaded_map(lambda block: engine.predict(block, pair.statistics), inputs)
    )
    seconds = time.perf_counter() - began
    peak, rate = matrix_rate(), pixels * operations_per_pixel() / seconds
    print(f"network alone: {seconds:.2f} s, {rate / 1e9:.0f} GFLOP/s, {rate / peak:.0%} of {peak / 1e9:.0f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
