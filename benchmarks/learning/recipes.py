"""The recipes of the bundled models, built up one lever at a time. They are sized for a CPU."""

from __future__ import annotations

from dataclasses import replace

from imaf_core.training.recipes import DEFAULT, Augmentation

PLAIN = replace(
    DEFAULT,
    name="bundled",
    augmentation=Augmentation(brightness=0.25, contrast=0.2, tint=0.08, holed=0.1),
    imagenet=True,
    encoder_rate=0.5,
)
SENSORS = replace(
    PLAIN,
    augmentation=Augmentation(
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
    ),
)
SPLICED = replace(SENSORS, augmentation=replace(SENSORS.augmentation, spliced=0.4))

BUILDINGS = replace(
    PLAIN,
    around_change=0.6,
    warm_up=0.02,
    averaging=0.999,
    augmentation=replace(
        SENSORS.augmentation,
        warped=0.6,
        zoom=(0.65, 2.2),
        brightness=0.25,
        contrast=0.2,
        blurred=0.15,
        noisy=0.1,
        compressed=0.06,
        hazy=0.08,
        mosaicked=0.07,
        cut_out=0.15,
        misregistered=0.2,
        misregistration=3.0,
        holed=0.06,
        unchanged=0.05,
        repainted=0.15,
        pasted=0.08,
        drawn=0.12,
    ),
)
# Larger patches, nearer to real imagery, at a lower rate.
BUILDINGS_FINISH = replace(
    BUILDINGS,
    patch=192,
    batch=6,
    learning_rate=8e-4,
    warm_up=0.05,
    averaging=0.998,
    augmentation=replace(
        BUILDINGS.augmentation,
        warped=0.5,
        zoom=(0.8, 2.0),
        recoloured=0.2,
        blurred=0.1,
        noisy=0.05,
        compressed=0.04,
        hazy=0.06,
        mosaicked=0.05,
        misregistered=0.15,
        holed=0.05,
        unchanged=0.03,
        repainted=0.1,
        pasted=0.0,
        drawn=0.08,
    ),
)
