"""Made-up pairs whose labels are right by construction. Each function changes a batch in place.

Those about buildings take the changed pixels to be roofs on the later date, and serve only such labels.
"""

from __future__ import annotations

import math

import torch
from torch import Tensor
from torch.nn import functional

from .chance import axes, coin, displace, either_way, field, log_uniform, uniform
from .scenes import Batch


def repeat_one_date(batch: Batch) -> None:
    batch.before = batch.after = torch.lerp(batch.before, batch.after, coin(batch.before, 0.7))
    batch.changed, batch.known = torch.zeros_like(batch.changed), batch.valid


def splice(batch: Batch) -> None:
    """Copies both dates of another patch's changes, with their rims and some of its unchanged ground."""
    changed = batch.changed.roll(1, 0)
    region = torch.maximum(functional.max_pool2d(changed, 5, 1, 2), (field(changed, 8) > 1.2).float())
    alpha = functional.avg_pool2d(region, 3, 1, 1) * batch.valid.roll(1, 0)
    for name in ("before", "after", "changed", "known"):
        own = getattr(batch, name)
        setattr(batch, name, torch.lerp(own, own.roll(1, 0), alpha))


def repaint(batch: Batch) -> None:
    batch.after = torch.lerp(batch.after, _repainted(batch.after, batch.changed), _soften(batch.changed))


def paste_buildings(batch: Batch) -> None:
    """Another patch's new buildings: on the later date as a change, or on both, perhaps reroofed, as none."""
    roofs, source = batch.changed.roll(1, 0), batch.after.roll(1, 0)
    # Only on patches with few changes of their own, so that buildings seldom land on buildings.
    roofs = roofs * (batch.changed.mean((2, 3), keepdim=True) < 0.06)
    later = torch.lerp(source, _repainted(source, roofs), coin(roofs, 0.5))
    earlier = torch.lerp(later, _repainted(source, roofs), coin(roofs, 0.4))
    _lay_ground(batch)
    _build(batch, roofs, earlier, later, coin(roofs, 0.35), _suns(roofs))


def draw_buildings(batch: Batch) -> None:
    """Drawn roofs from sheds to warehouses, among drawn roads, yards and vehicles that are no change."""
    _lay_ground(batch)
    like, suns = batch.changed, _suns(batch.changed)
    street = uniform(like, 0, math.pi) * coin(like, 0.8)
    taken = functional.max_pool2d(batch.changed, 3, 1, 1)
    for smallest, largest, chance in ((20, 130, 0.5), (8, 45, 0.7), (5, 20, 0.9), (3, 12, 0.9)):
        along, across = axes(like, street + math.pi / 2 * coin(like, 0.5))
        width = log_uniform(like, smallest, largest)  # half of it, like the length
        length = width * log_uniform(like, 1, 2.5)
        if largest <= 20:  # an estate of like houses
            period = 2 * length + uniform(like, 4, 30)
            houses = uniform(like, 0, 3).floor()  # on either side of the first
            along = along - period * torch.clamp((along / period).round(), -houses, houses)
        wing = _box(along - length * either_way(like, 0.6), across - width, length * 0.4, width * 0.7)
        outline = torch.maximum(_box(along, across, length, width), wing * coin(like, 0.4))
        overlap = (outline * taken).sum((2, 3), keepdim=True) / (outline.sum((2, 3), keepdim=True) + 1)
        outline = outline * coin(like, chance) * (overlap < 0.15)
        relief = _roof_relief(along, across, length, width)
        # A large, dark, even surface is more often a pond than a roof.
        later = _roof_colour(batch.after, darkest=0.2 if smallest >= 20 else -1.5) + relief
        earlier = torch.lerp(later, _roof_colour(batch.after) + relief, coin(like, 0.3))
        _build(batch, outline, earlier, later, coin(like, 0.4), suns)
        taken = torch.maximum(taken, outline)


def _build(batch: Batch, roofs: Tensor, earlier: Tensor, later: Tensor, old: Tensor, suns: Tensor) -> None:
    """Puts roofs and their shadows on the later date, and where `old` is 1 on the earlier date too."""
    alpha = _soften(roofs)
    batch.before = torch.lerp(_shade(batch.before, alpha * old, suns[0]), earlier, alpha * old)
    batch.after = torch.lerp(_shade(batch.after, alpha, suns[1]), later, alpha)
    batch.changed = torch.lerp(batch.changed, 1 - old, roofs)
    batch.known = torch.maximum(batch.known, roofs)


def _lay_ground(batch: Batch) -> None:
    """A road, and a pond or a yard with vehicles: flat, sharp-edged things that are no buildings."""
    like, bands = batch.changed, batch.after.shape[1]
    clear = 1 - functional.max_pool2d(like, 5, 1, 2)
    along, across = axes(like, uniform(like, 0, math.pi))
    bend = either_way(like, 0.003) * coin(like, 0.5) * along.square()
    road = (log_uniform(like, 3, 14) - (across + bend).abs()).clamp(0, 1) * coin(like, 0.4)
    dry = coin(like, 0.55)
    yard = ((field(like, 4) - torch.lerp(uniform(like, -0.3, 0.7), uniform(like, 0.4, 0.9), dry)) * 30).clamp(
        0, 1
    )
    yard = yard * coin(like, 0.6)
    size = uniform(like, 2, 4)
    bays = _box(along % (3 * size) - 1.5 * size, across % (9 * size) - 4 * size, size * 0.8, size * 2)
    paint = 1.5 * field(like, 24) + 0.4 * field(like, 24, bands)
    paving = uniform(like, -1.2, 2.2) + either_way(like, 0.25, bands)
    paving = paving + uniform(like, 0.05, 0.3) * batch.after.roll(1, 0)
    paving = paving + bays * (field(like, 16) > 0) * yard * coin(like, 0.6) * paint
    water = uniform(like, -1.8, 1.0) + either_way(like, 0.5, bands) + 0.05 * field(like, 6)
    paving = torch.lerp(water + torch.randn_like(like) * uniform(like, 0, 0.05), paving, dry)
    alpha, on_later = torch.maximum(road, yard) * clear, coin(like, 0.7)
    batch.after = torch.lerp(batch.after, paving, alpha * on_later)
    batch.before = torch.lerp(batch.before, paving, alpha * (1 - on_later))


def _box(along: Tensor, across: Tensor, length: Tensor, width: Tensor) -> Tensor:
    return (torch.minimum(length - along.abs(), width - across.abs()) + 0.5).clamp(0, 1)


def _roof_colour(images: Tensor, darkest: float = -1.5) -> Tensor:
    """Slate to white, and two times in five painted or tiled."""
    paint = either_way(images, 1.3, images.shape[1]) * coin(images, 0.4)
    return uniform(images, darkest, 3.2) + either_way(images, 0.25, images.shape[1]) + paint


def _roof_relief(along: Tensor, across: Tensor, length: Tensor, width: Tensor) -> Tensor:
    """Brightness over a roof: its slopes, ribs, skylights, parapet and weathering."""
    like = along
    hipped = (length - along.abs() < width - across.abs()) * coin(like, 0.5)
    slopes = torch.lerp(across.sign() * either_way(like, 0.5), along.sign() * either_way(like, 0.5), hipped)
    ribs = torch.sin(along * uniform(like, 0.4, 2.5)) * uniform(like, 0.03, 0.18) * coin(like, 0.7)
    spacing = uniform(like, 10, 40)
    lights = (along % spacing < uniform(like, 1, 4)) & (
        across.abs() % (width * 0.5) > width * uniform(like, 0, 0.45)
    )
    parapet = torch.minimum(length - along.abs(), width - across.abs()).abs() < 1.5
    weathering = (field(like, 12) + field(like, 64) + torch.randn_like(like)) * uniform(like, 0.02, 0.09)
    details = lights * either_way(like, 1.0) * coin(like, 0.5) + parapet * either_way(like, 0.7) * coin(
        like, 0.4
    )
    return slopes * coin(like, 0.75) + ribs + details + weathering


def _repainted(images: Tensor, roofs: Tensor) -> Tensor:
    mean = (images * roofs).sum((2, 3), keepdim=True) / (roofs.sum((2, 3), keepdim=True) + 1)
    return (images - mean) * uniform(images, 0.5, 1.1) + torch.lerp(
        mean, _roof_colour(images), uniform(images, 0.4, 1)
    )


def _soften(mask: Tensor) -> Tensor:
    return torch.lerp(mask, functional.avg_pool2d(mask, 3, 1, 1), uniform(mask, 0, 1))


def _suns(like: Tensor) -> Tensor:
    """For each date, the offset of a shadow in pixels."""
    return torch.stack([either_way(like, 1.0, 2) * log_uniform(like, 2, 10) for _ in range(2)])


def _shade(images: Tensor, roofs: Tensor, sun: Tensor) -> Tensor:
    return torch.lerp(images, uniform(images, -2.4, -1.4), displace(roofs, sun) * uniform(images, 0.3, 0.9))
