"""The large network that IMAF-fast learns from: EfficientNet-B0 and DINOv2-small under a wide decoder."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

import timm
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from timm.layers import resample_abs_pos_embed
from timm.models.vision_transformer import Block
from torch import Tensor, nn
from torch.nn import functional

from imaf_core.cards import Tiling
from imaf_core.networks.base import RGB, ChangeNetwork, Residual, convolution, enlarge
from imaf_core.networks.imaf_fast import Join

_PATCH, _WIDTH = 14, 384
_TAPPED = (5, 11)  # the transformer layers whose tokens are used


class Dino(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Conv2d(3, _WIDTH, _PATCH, _PATCH)
        self.register_buffer("first_token", torch.zeros(1, 1, _WIDTH))
        self.register_buffer("positions", torch.zeros(1, 1 + 37**2, _WIDTH))
        self.layers = nn.ModuleList(Block(_WIDTH, 6, qkv_bias=True, init_values=1.0) for _ in range(12))
        self._resampled: dict[tuple[int, int], Tensor] = {}

    def download(self) -> None:
        source = load_file(hf_hub_download("facebook/dinov2-small", "model.safetensors"))
        weights = {
            "first_token": source["embeddings.cls_token"],
            "positions": source["embeddings.position_embeddings"],
        }
        names = {
            "norm1": "norm1",
            "norm2": "norm2",
            "mlp.fc1": "mlp.fc1",
            "mlp.fc2": "mlp.fc2",
            "attn.proj": "attention.output.dense",
        }
        for kind in ("weight", "bias"):
            weights[f"embed.{kind}"] = source[f"embeddings.patch_embeddings.projection.{kind}"]
            for index in range(len(self.layers)):
                ours, theirs = f"layers.{index}", f"encoder.layer.{index}"
                weights |= {f"{ours}.{a}.{kind}": source[f"{theirs}.{b}.{kind}"] for a, b in names.items()}
                weights |= {f"{ours}.ls{n}.gamma": source[f"{theirs}.layer_scale{n}.lambda1"] for n in (1, 2)}
                parts = [
                    source[f"{theirs}.attention.attention.{part}.{kind}"]
                    for part in ("query", "key", "value")
                ]
                weights[f"{ours}.attn.qkv.{kind}"] = torch.cat(parts)
        self.load_state_dict(weights)

    def forward(self, images: Tensor, cell: int) -> Tensor:
        """A feature for each `cell` pixels a side."""
        grid = (images.shape[2] // cell, images.shape[3] // cell)
        images = functional.interpolate(images, [size * _PATCH for size in grid], mode="bilinear")
        if grid not in self._resampled:
            self._resampled[grid] = resample_abs_pos_embed(self.positions, list(grid))
        tokens = self.embed(images).flatten(2).transpose(1, 2)
        tokens = torch.cat([self.get_buffer("first_token").expand(len(tokens), -1, -1), tokens], 1)
        tokens, tapped = (tokens + self._resampled[grid]), []
        for index, layer in enumerate(self.layers):
            tokens = layer(tokens)
            if index in _TAPPED:
                tapped.append(functional.layer_norm(tokens[:, 1:], (_WIDTH,)))
        return torch.cat(tapped, 2).unflatten(1, grid).permute(0, 3, 1, 2)


class Teacher(ChangeNetwork):
    """`cell` is the pixels a side that one DINOv2 token covers, 8 or 16, or 0 to do without DINOv2."""

    name = "teacher"
    tiling = Tiling(step=64, margin=32)
    size_multiple = 64
    gentle_parts: ClassVar[dict[str, float]] = {"dino": 0.02}

    def __init__(self, bands: Sequence[str], cell: int = 16) -> None:
        super().__init__(cell=cell)
        self.cell, self.rgb = cell, [bands.index(band) for band in RGB]
        net = timm.create_model("efficientnet_b0.ra_in1k", pretrained=True)
        stages = [[net.conv_stem, net.bn1, net.blocks[0]], net.blocks[1:2], net.blocks[2:3], net.blocks[3:5]]
        self.encoder = nn.ModuleList(nn.Sequential(*stage) for stage in stages)
        self.change_bands(RGB, bands)
        if cell:
            self.dino = Dino()
            self.dino.download()
        self.lateral = nn.ModuleList(
            convolution(channels + 2 * _WIDTH * (cell == scale), width, 1, relu=False)
            for channels, scale, width in ((24, 4, 64), (40, 8, 96), (112, 16, 160))
        )
        self.downward = nn.ModuleList(
            [convolution(96, 64, 1, relu=False), convolution(160, 96, 1, relu=False)]
        )
        self.smooth = nn.ModuleList(Residual(convolution(width, width)) for width in (64, 96, 160))
        self.decoder = nn.ModuleList(
            [Join(160, 0, 160, 2), Join(96, 160, 96, 2), Join(64, 96, 64, 2), Join(16, 64, 32, 1)]
        )
        self.head = nn.Conv2d(32, 4, 1)
        nn.init.constant_(self.get_parameter("head.bias"), -2.0)

    def forward(self, before: Tensor, after: Tensor) -> Tensor:
        images = features = torch.cat([before, after]).clamp(-10, 10)
        levels = [features := stage(features) for stage in self.encoder]
        for index in (3, 2, 1):
            own = levels[index]
            if self.cell == 2 ** (index + 1):
                rgb = torch.stack([images[:, band] for band in self.rgb], 1)
                own = torch.cat([own, self.dino(rgb * 0.8, self.cell).to(own.dtype)], 1)
            own = self.lateral[index - 1](own)
            if index < 3:
                own = own + enlarge(self.downward[index - 1](levels[index + 1]))
            levels[index] = self.smooth[index - 1](own)
        joined = None
        for join, level in zip(self.decoder, reversed(levels), strict=True):
            a, b = level.chunk(2)
            joined = join((a - b).abs(), a + b, joined)
        return functional.pixel_shuffle(self.head(joined), 2).squeeze(1)


class Ensemble(nn.Module):
    def __init__(self, networks: Sequence[nn.Module]) -> None:
        super().__init__()
        self.networks = nn.ModuleList(networks)

    def forward(self, before: Tensor, after: Tensor) -> Tensor:
        return torch.stack([network(before, after).float() for network in self.networks]).mean(0)
