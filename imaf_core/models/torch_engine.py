"""Runs a checkpoint on a GPU: half precision, channels last, transfers overlapped with computation."""

from __future__ import annotations

import contextlib
import threading
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_eval

from ..cards import ModelCard
from ..errors import InputError
from .checkpoint import load_network
from .engine import Block, blend_tiles
from .normalisation import SCENE, Statistics, prepare_tile

_MOST_PIXELS = 5_000_000  # in one pass; a larger block is split, which keeps well within 4 GB
_TILE_PIXELS = 1_000_000  # in one batch of tiles


def working_gpu(device: str = "auto") -> str | None:
    """The GPU asked for, `cuda` or `mps`, if a half-precision convolution on it agrees with the CPU."""
    generator = torch.Generator().manual_seed(0)
    image, weights = (torch.rand(shape, generator=generator) for shape in ((1, 8, 32, 32), (8, 8, 3, 3)))
    expected = functional.conv2d(image, weights)
    for name in ("cuda", "mps"):
        if device in ("auto", name) and torch.get_device_module(name).is_available():
            with contextlib.suppress(RuntimeError):  # such as a build of torch without this card's kernels
                found = functional.conv2d(image.to(name).half(), weights.to(name).half())
                if torch.allclose(found.float().cpu(), expected, rtol=0.02):
                    return name
    return None


class TorchEngine:
    """Each calling thread moves its blocks on a stream of its own; all share one stream for the network."""

    def __init__(self, path: Path, card: ModelCard, device: str) -> None:
        self.card, self.device = card, device
        self.dtype = torch.float32 if device == "cpu" else torch.float16
        network = fold_batch_norm(load_network(path))
        self.network = network.requires_grad_(False).to(device, self.dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
        hardware = torch.cuda.get_device_name() if device == "cuda" else device.upper()
        self.description = "CPU (torch, fp32)" if device == "cpu" else f"GPU ({hardware}, fp16)"
        self._most_pixels = _MOST_PIXELS
        self._batch = max(_TILE_PIXELS // (card.tiling.tile or 1) ** 2, 1)
        self._lock, self._thread = threading.Lock(), threading.local()
        if device == "cuda":
            self._stream = torch.cuda.Stream()
            torch.cuda.synchronize()

    def predict(self, block: Block, statistics: tuple[Statistics, Statistics]) -> np.ndarray:
        scaling = np.array([(date.centre, date.spread) for date in statistics], np.float32)[..., None, None]
        arrays = [block.before, block.after, block.valid, scaling]
        while True:
            limits = (self._most_pixels, self._batch)
            with contextlib.suppress(torch.OutOfMemoryError):
                return self._in_parts(arrays)
            self._shrink(limits, block.valid.size)

    def _shrink(self, failed: tuple[int, int], pixels: int) -> None:
        tiling = self.card.tiling
        with self._lock:
            if failed != (self._most_pixels, self._batch):
                return  # another thread has just done it
            smallest = (tiling.step + 2 * tiling.margin) ** 2
            if self._batch == 1 if tiling.tile else self._most_pixels <= smallest:
                raise InputError("The GPU has too little free memory. Close other programs, or use the CPU.")
            self._most_pixels, self._batch = min(self._most_pixels, pixels) // 2, max(self._batch // 2, 1)

    def _in_parts(self, arrays: list[np.ndarray]) -> np.ndarray:
        """Halves a block that is too large, with the margin that any two blocks share."""
        tiling, shape = self.card.tiling, arrays[2].shape
        axis = int(np.argmax(shape))
        cut = tiling.margin + (shape[axis] - 2 * tiling.margin) // tiling.step // 2 * tiling.step
        if tiling.tile or arrays[2].size <= self._most_pixels or cut <= tiling.margin:
            return self._transfer_and_run(arrays)

        def part(array: np.ndarray, start: int | None, stop: int | None) -> np.ndarray:
            return array[..., start:stop, :] if axis == 0 else array[..., start:stop]

        first, second = (
            self._in_parts([*(part(array, *bounds) for array in arrays[:3]), arrays[3]])
            for bounds in ((None, cut + tiling.margin), (cut - tiling.margin, None))
        )
        return np.concatenate([part(first, None, cut), part(second, tiling.margin, None)], axis)

    @torch.no_grad()
    def _transfer_and_run(self, arrays: list[np.ndarray]) -> np.ndarray:
        if self.device != "cuda":
            with self._lock:
                inputs = [torch.from_numpy(array.astype(np.float32)).to(self.device) for array in arrays]
                return self._run(*inputs).cpu().numpy()
        if not hasattr(self._thread, "stream"):
            self._thread.stream = torch.cuda.Stream()
        transfers = self._thread.stream
        with torch.cuda.stream(transfers):
            inputs = [_pinned(array).cuda(non_blocking=True) for array in arrays]
            with self._lock, torch.cuda.stream(self._stream):
                self._stream.wait_stream(transfers)
                probability = self._run(*inputs)
                transfers.wait_stream(self._stream)
            result = torch.empty(probability.shape, pin_memory=True).copy_(probability, non_blocking=True)
            transfers.synchronize()
        return result.numpy()

    def _run(self, before: Tensor, after: Tensor, valid: Tensor, scaling: Tensor) -> Tensor:
        first, second = (
            (date.float() - centre).mul_(valid / spread)
            for date, (centre, spread) in zip((before, after), scaling, strict=True)
        )
        if not self.card.tiling.tile:
            return self._probability([first], [second])[0]
        if self.card.normalisation != SCENE:
            first, second = first.cpu(), second.cpu()  # equalising is OpenCV's work
        return blend_tiles(
            self._probability,
            first,
            second,
            self.card.tiling,
            self._batch,
            lambda array: torch.from_numpy(array).to(self.device),
        )

    def _probability(self, before: list[Tensor], after: list[Tensor]) -> Tensor:
        def batch(tiles: list[Tensor]) -> Tensor:
            if self.card.normalisation != SCENE:
                tiles = [
                    torch.from_numpy(prepare_tile(t.cpu().numpy(), self.card.normalisation)) for t in tiles
                ]
            stack = tiles[0][None] if len(tiles) == 1 else torch.stack(tiles)
            return stack.to(self.device, self.dtype, memory_format=torch.channels_last)

        return self.network(batch(before), batch(after)).float().sigmoid_()


def fold_batch_norm(module: nn.Module) -> nn.Module:
    """Merges each convolution with the batch norm that follows it."""
    for child in module.children():
        fold_batch_norm(child)
    for (name, layer), (norm_name, norm) in pairwise(list(module.named_children())):
        if isinstance(layer, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
            setattr(module, name, fuse_conv_bn_eval(layer, norm))
            setattr(module, norm_name, nn.Identity())
    return module


def _pinned(array: np.ndarray) -> Tensor:
    """A copy in page-locked memory, which torch pools. Narrow integers travel as they are."""
    kinds = {"bool": torch.bool, "uint8": torch.uint8, "uint16": torch.uint16, "int16": torch.int16}
    tensor = torch.empty(array.shape, dtype=kinds.get(array.dtype.name, torch.float32), pin_memory=True)
    np.copyto(tensor.numpy(), array, casting="unsafe")
    return tensor
