"""One step of training: augmentation, loss, gradients, the optimiser and the average of the weights."""

from __future__ import annotations

import copy
import math
import time

import torch
from torch import Tensor, nn

from ..networks import ChangeNetwork
from .augmentation import augment
from .losses import LOSSES
from .recipes import Recipe
from .scenes import Batch
from .validation import autocast


class Learner:
    def __init__(
        self,
        network: ChangeNetwork,
        recipe: Recipe,
        device: str,
        normalisation: str,
        teacher: nn.Module | None,
    ) -> None:
        self.recipe, self.device, self.normalisation = recipe, device, normalisation
        self.network = network.to(device).to(memory_format=torch.channels_last)  # type: ignore
        self.network.checkpointing = recipe.gradient_checkpointing
        self.average = copy.deepcopy(self.network) if recipe.averaging else self.network
        self.teacher = teacher and teacher.to(device).eval()
        self.optimiser = _optimiser(self.network, recipe)
        self.scaler = torch.amp.GradScaler(enabled=autocast(device, recipe).fast_dtype == torch.float16)
        self.augmentation_seconds = 0.0  # of the last step
        self._parameters = list(self.network.parameters())
        self._pairs = [
            [tensor for tensor in module.state_dict().values() if tensor.is_floating_point()]
            for module in (self.average, self.network)
        ]

    def step(self, planes: Tensor, number: int, progress: float) -> Tensor:
        """Learns from a batch. Returns its loss and its share of right pixels, without waiting for them."""
        if not self.network.training:
            self.network.train()
        figures = self._gradients(planes)
        for group in self.optimiser.param_groups:
            group["lr"] = self.recipe.learning_rate * group["rate"] * _schedule(progress, self.recipe)
        self.scaler.unscale_(self.optimiser)
        nn.utils.clip_grad_norm_(self._parameters, 5.0, foreach=self.device != "mps")
        self.scaler.step(self.optimiser)
        self.scaler.update()
        if self.recipe.averaging:
            decay = min(self.recipe.averaging, (1 + number) / (10 + number))
            torch._foreach_lerp_(self._pairs[0], self._pairs[1], 1 - decay)
        return figures

    def _gradients(self, planes: Tensor) -> Tensor:
        began = time.monotonic()
        batch = augment(Batch.from_planes(planes.clone(), self.normalisation), self.recipe.augmentation)
        before, after = (
            date.contiguous(memory_format=torch.channels_last) for date in (batch.before, batch.after)
        )
        self.augmentation_seconds = time.monotonic() - began
        label, known = batch.changed[:, 0], batch.known[:, 0]
        target, weight = label, known
        self.optimiser.zero_grad()
        with autocast(self.device, self.recipe):
            if self.teacher:
                with torch.no_grad():
                    taught = self.teacher(before, after).float().sigmoid()
                target = torch.lerp(taught, label, known)
                weight = known + (batch.valid[:, 0] - known) * self.recipe.teacher_weight
            logits = self.network(before, after).float()
        loss = LOSSES[self.recipe.loss](logits, target, weight, self.recipe)
        self.scaler.scale(loss).backward()
        accuracy = (((logits > 0) == (label > 0.5)) * known).sum() / (known.sum() + 1e-6)
        return torch.stack([loss.detach(), accuracy])


def _schedule(progress: float, recipe: Recipe) -> float:
    if progress < recipe.warm_up:
        return 0.05 + 0.95 * progress / recipe.warm_up
    return (
        (1 + math.cos(math.pi * (progress - recipe.warm_up) / (1 - recipe.warm_up))) / 2
        if recipe.cosine
        else 1.0
    )


def _optimiser(network: ChangeNetwork, recipe: Recipe) -> torch.optim.Optimizer:
    groups: dict[tuple[float, float], list[Tensor]] = {}
    for name, parameter in network.named_parameters():
        rate = recipe.encoder_rate if name.startswith("encoder") else 1.0
        groups.setdefault((rate, recipe.weight_decay if parameter.ndim > 1 else 0.0), []).append(parameter)
    settings = [
        {"params": group, "rate": rate, "weight_decay": decay} for (rate, decay), group in groups.items()
    ]
    if recipe.optimiser == "sgd":
        return torch.optim.SGD(settings, recipe.learning_rate, momentum=0.9)
    return torch.optim.AdamW(settings, recipe.learning_rate, fused=True)
