"""The recipes of the bundled models, built up one lever at a time."""

from __future__ import annotations

from dataclasses import replace

from imaf_core.training.recipes import DEFAULT, Augmentation, Recipe

LIGHT = Augmentation(brightness=0.25, contrast=0.2, tint=0.08, holed=0.1)
PLAIN = replace(
    DEFAULT, name="bundled", augmentation=LIGHT, batch=32, imagenet=True, encoder_rate=0.5, cuda_graph=True
)
SENSORS = Augmentation(
    warped=0.7,
    rotation=45,
    zoom=(0.6, 1.9),
    brightness=0.3,
    contrast=0.25,
    saturation=0.3,
    tint=0.08,
    gamma=0.15,
    recoloured=0.3,
    blurred=0.2,
    noisy=0.15,
    compressed=0.1,
    hazy=0.12,
    mosaicked=0.1,
    cut_out=0.2,
    misregistered=0.3,
    misregistration=1.0,
    holed=0.1,
    unchanged=0.03,
)
SMALL_CHANGES = replace(PLAIN, augmentation=SENSORS)
SPLICED = replace(PLAIN, augmentation=replace(SENSORS, spliced=0.4))

PLAIN_BUILDINGS = replace(PLAIN, patch=256, batch=16)
BUILDING_SENSORS = replace(
    PLAIN_BUILDINGS, augmentation=replace(SENSORS, zoom=(0.5, 2.6), misregistration=3.0, recoloured=0.4)
)
BUILDINGS = replace(
    BUILDING_SENSORS,
    augmentation=replace(
        BUILDING_SENSORS.augmentation, repainted=0.2, pasted=0.19, drawn=0.19, unchanged=0.07
    ),
)


def taught(recipe: Recipe, share: float = 0.5) -> Recipe:
    return replace(recipe, teacher_share=share)
