"""Other light, sensors and processing, imitated on whole batches of standardised patches."""

from __future__ import annotations

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from . import pasting
from .chance import coin, displace, either_way, field, half_plane, log_uniform, some, uniform
from .recipes import Augmentation
from .scenes import Batch


def augment(batch: Batch, settings: Augmentation) -> Batch:
    """Changes the batch in place, and returns it. Nodata stays 0 in both dates."""
    for share, invent in (
        (settings.repainted, pasting.repaint),
        (settings.spliced, pasting.splice),
        (settings.unchanged, pasting.repeat_one_date),
        (settings.pasted, pasting.paste_buildings),
        (settings.drawn, pasting.draw_buildings),
        (settings.recoloured, _recolour),
        (settings.lakes, _add_lake),
        (settings.holed, _cut_hole),
        (settings.cut_out, _restandardise),
    ):
        if share and len(chosen := some(batch.before, share)):
            part = Batch(*(tensor[chosen] for tensor in vars(batch).values()))
            invent(part)
            for name, tensor in vars(batch).items():
                tensor[chosen] = getattr(part, name)

    # The label belongs to the later date, so the earlier one moves.
    reach = settings.misregistration
    _apply(batch.before, settings.misregistered, lambda date: displace(date, either_way(date, reach, 2)))
    images = torch.cat([batch.before, batch.after])
    _apply(images, settings.hazy, _haze)
    _apply(images, settings.mosaicked, _mosaic)
    _apply(images, settings.exposed, _expose)
    _apply(images, settings.blurred, _blur)
    _apply(images, settings.noisy, _noise)
    _apply(images, settings.compressed, _compress)
    batch.valid = (batch.valid > 0.5).float()
    batch.before, batch.after = (date * batch.valid for date in _relight(images, settings).chunk(2))
    batch.changed = (batch.changed / batch.known.clamp(min=1e-3)).clamp(0, 1) * batch.valid
    batch.known = batch.known * batch.valid
    return batch


def _apply(images: Tensor, share: float, change: Callable[[Tensor], Tensor]) -> None:
    if share and len(chosen := some(images, share)):
        images[chosen] = change(images[chosen])


def _relight(images: Tensor, settings: Augmentation) -> Tensor:
    bands = images.shape[1]
    if settings.gamma:
        # A parabola through the usual range of values, and straight beyond it.
        usual = images.clamp(-2.5, 2.5)
        images = images + either_way(images, settings.gamma) * (usual * (2 * images - usual) - 1) / 2
    if settings.saturation:
        images = torch.lerp(images.mean(1, keepdim=True), images, 1 + either_way(images, settings.saturation))
    gain = (either_way(images, settings.contrast) + either_way(images, settings.tint, bands)).exp()
    offset = either_way(images, settings.brightness) + either_way(images, settings.tint, bands)
    return torch.addcmul(offset, images, gain)


def _recolour(batch: Batch) -> None:
    """Another country's soil and roofs: one mixing of the bands, gain and offset for both dates."""
    images, bands = batch.before, batch.before.shape[1]
    mixing = either_way(images, 1.0, bands)
    vividness, gain = log_uniform(images, 0.4, 2.2), log_uniform(images, 0.65, 1.4)
    offset = either_way(images, 0.5) + either_way(images, 0.25, bands)

    def recoloured(date: Tensor) -> Tensor:
        grey = date.mean(1, keepdim=True)
        colour = date - grey
        return (grey + vividness * (colour + mixing * colour.roll(1, 1))) * gain + offset

    batch.before, batch.after = recoloured(batch.before), recoloured(batch.after)


def _add_lake(batch: Batch) -> None:
    lake = (field(batch.valid, 4) > 0.7).float()
    colour = either_way(lake, 2.0, batch.before.shape[1]) - uniform(lake, 0, 4)
    batch.before, batch.after = (
        torch.lerp(date, colour + date / 10, lake) for date in (batch.before, batch.after)
    )
    batch.changed = batch.changed * (1 - lake)


def _cut_hole(batch: Batch) -> None:
    hole = torch.lerp(half_plane(batch.valid), (field(batch.valid, 5) > 0.9).float(), coin(batch.valid, 0.4))
    batch.valid = batch.valid * (1 - hole)


def _restandardise(batch: Batch) -> None:
    """Moves part or all of the way to the statistics that a cut-out of just this patch would have."""
    way, pixels = uniform(batch.valid, 0.3, 1), batch.valid.sum((2, 3), keepdim=True) + 1

    def restandardised(date: Tensor) -> Tensor:
        mean = (date * batch.valid).sum((2, 3), keepdim=True) / pixels
        variance = ((date - mean).square() * batch.valid).sum((2, 3), keepdim=True) / pixels
        return (date - way * mean) / (variance + 0.05) ** (way / 2)

    batch.before, batch.after = restandardised(batch.before), restandardised(batch.after)


def _haze(images: Tensor) -> Tensor:
    thickness = (uniform(images, 0, 0.3) * (field(images, 3) + 0.5)).clamp(0, 0.6)
    return torch.lerp(images, uniform(images, 1, 3), thickness) - thickness.mean((2, 3), keepdim=True)


def _mosaic(images: Tensor) -> Tensor:
    other_sheet = images * log_uniform(images, 0.7, 1.4) + either_way(images, 1.0)
    return torch.lerp(images, other_sheet + either_way(images, 0.15, images.shape[1]), half_plane(images))


def _expose(images: Tensor) -> Tensor:
    """Scales the values about black, as exposure does, or about white, as haze does."""
    fixed_point = uniform(images, 2, 5) * (2 * coin(images, 0.4) - 1)
    return torch.lerp(fixed_point, images, log_uniform(images, 0.72, 1.3))


def _blur(images: Tensor) -> Tensor:
    """A Gaussian blur, or for a quarter of the patches its opposite."""
    taps = torch.arange(-3, 4, device=images.device)
    kernel = (
        (-((taps / uniform(images, 0.4, 1.4)) ** 2) / 2).softmax(-1).repeat_interleave(images.shape[1], 0)
    )
    planes = functional.pad(images, (3, 3, 3, 3), mode="replicate").flatten(0, 1)[None]
    for weights in (kernel, kernel.transpose(2, 3)):
        planes = functional.conv2d(planes, weights, groups=len(kernel))
    return torch.lerp(images, planes.reshape(images.shape), 1 - 2 * coin(images, 0.25))


def _noise(images: Tensor) -> Tensor:
    grain = torch.randn_like(images[:, :1]) * uniform(images, 0, 0.15)
    return images + grain + torch.randn_like(images) * uniform(images, 0, 0.06)


def _compress(images: Tensor) -> Tensor:
    """As JPEG does: the cosine transform of each 8×8 block is rounded, more coarsely at high frequencies."""
    order = torch.arange(8.0, device=images.device)
    basis = functional.normalize(torch.cos(order[:, None] * (order + 0.5) * math.pi / 8), dim=1)
    steps = uniform(images, 0.05, 0.45)[..., None, None] * (1 + (order[:, None] + order) / 2)
    blocks = images.unflatten(3, (-1, 8)).unflatten(2, (-1, 8)).transpose(3, 4).flatten(4)
    transform, steps = torch.kron(basis, basis), steps.flatten(4)
    blocks = ((blocks @ transform.T / steps).round() * steps) @ transform
    return blocks.unflatten(4, (8, 8)).transpose(3, 4).reshape(images.shape)
