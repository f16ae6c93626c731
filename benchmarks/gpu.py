"""Mpx/s of a bundled model and of TorchGeo's FC-Siam-diff on one GPU, from and to arrays in host memory.

python -m benchmarks.gpu BEFORE.png AFTER.png && python -m pytest tests/core/test_torch_engine.py
"""

from __future__ import annotations

import argparse
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import torch
from torchgeo.models import FCSiamDiff

from imaf_core.cards import model_path, read_card
from imaf_core.models.engine import Block
from imaf_core.models.normalisation import Statistics, measure
from imaf_core.models.torch_engine import TorchEngine, working_gpu

SIZE = 15_360  # a whole number of the blocks of both
THREADS = 8
PEER_TILE, PEER_MARGIN = 512, 16


def speed(predict: Callable[[Block], object], scene: Block, side: int, margin: int) -> float:
    """The median Mpx/s of five passes over the scene, after one to warm up."""

    def run(corner: tuple[int, int]) -> None:
        place = (..., *(slice(start, start + side + 2 * margin) for start in corner))
        predict(Block(scene.before[place], scene.after[place], scene.valid[place]))

    starts = range(0, SIZE - side + 1, side)
    corners, seconds = [(row, column) for row in starts for column in starts], []
    with ThreadPoolExecutor(THREADS) as pool:
        for _ in range(6):
            began = time.perf_counter()
            list(pool.map(run, corners))
            seconds.append(time.perf_counter() - began)
    return len(corners) * side**2 / 1e6 / statistics.median(seconds[1:])


def peer(scaling: tuple[Statistics, Statistics]) -> Callable[[Block], np.ndarray]:
    """Half precision, channels last; a block's sixteen tiles are one batch, cut and scaled on the GPU."""
    network = FCSiamDiff("resnet18", encoder_weights=None, in_channels=3, classes=1)
    network = network.eval().to("cuda", torch.float16, memory_format=torch.channels_last)
    centre, spread = (
        torch.tensor(np.array([(s.centre, s.spread) for s in scaling])).cuda()[..., None, None].unbind(1)
    )
    step = PEER_TILE - 2 * PEER_MARGIN

    @torch.no_grad()
    def predict(block: Block) -> np.ndarray:
        with torch.cuda.stream(stream):
            dates = (
                torch.from_numpy(np.stack([block.before, block.after])).pin_memory().cuda(non_blocking=True)
            )
            tiles = ((dates - centre) / spread).half().unfold(2, PEER_TILE, step).unfold(3, PEER_TILE, step)
            batch = tiles.permute(0, 2, 3, 4, 5, 1).flatten(1, 2).contiguous().permute(1, 0, 4, 2, 3)
            probability = network(batch).sigmoid()
            result = torch.empty_like(probability, device="cpu", pin_memory=True).copy_(probability, True)
            done = stream.record_event()
        done.synchronize()
        return result.numpy()

    stream = torch.cuda.Stream()
    torch.cuda.synchronize()
    return predict


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dates", nargs=2, help="two RGB pictures, which are repeated to fill the scene")
    parser.add_argument("--model", default="buildings")
    arguments = parser.parse_args()
    if working_gpu("cuda") is None:
        raise SystemExit("No CUDA GPU works here.")
    before, after = (cv2.imread(path)[..., ::-1].transpose(2, 0, 1) for path in arguments.dates)
    pair = Block(before, after, np.ones(before.shape[1:], bool))
    scaling = measure(before, after, pair.valid)
    repeats = [-(-(SIZE + 64) // size) for size in pair.valid.shape]
    scene = Block(*(np.tile(np.ascontiguousarray(array), repeats) for array in vars(pair).values()))

    card = read_card(arguments.model)
    engine, on_cpu = (TorchEngine(model_path(arguments.model), card, device) for device in ("cuda", "cpu"))
    masks = [own.predict(pair, scaling) >= card.threshold for own in (engine, on_cpu)]
    print(engine.description)
    print(f"The CPU's mask on {np.mean(masks[0] == masks[1]):.4%} of pixels ({masks[1].mean():.1%} changed)")
    ours = {}
    for side in (1024, 2048):
        ours[side] = speed(lambda block: engine.predict(block, scaling), scene, side, card.tiling.margin)
        print(f"{card.name}, {side} px blocks: {ours[side]:.0f} Mpx/s")
    print(f"Peak GPU memory: {torch.cuda.max_memory_reserved() / 2**30:.2f} GB")
    theirs = speed(peer(scaling), scene, 4 * (PEER_TILE - 2 * PEER_MARGIN), PEER_MARGIN)
    print(f"FC-Siam-diff: {theirs:.0f} Mpx/s; ratio {ours[2048] / theirs:.1f}")


if __name__ == "__main__":
    main()
