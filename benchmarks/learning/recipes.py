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
# Few, small changes: the encoder must keep most of what it learnt before.
SATELLITE = replace(
    SPLICED,
    patch=96,
    batch=6,
    around_change=0.35,
    learning_rate=1.4e-3,
    encoder_rate=0.25,
    augmentation=replace(
        SPLICED.augmentation,
        zoom=(0.6, 1.7),
        hazy=0.2,
        mosaicked=0.2,
        exposed=0.4,
        cut_out=0.3,
        misregistration=0.8,
    ),
)
# Only its surroundings tell a ploughed field from a brighter sheet.
AERIAL = replace(
    SPLICED,
    patch=256,
    batch=4,
    augmentation=replace(
        SPLICED.augmentation, zoom=(0.5, 1.7), hazy=0.3, mosaicked=0.3, exposed=0.7, cut_out=0.4
    ),
)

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
BUILDINGS_WIDE = replace(
    BUILDINGS,
    patch=192,
    batch=6,
    learning_rate=1.2e-3,
    augmentation=replace(
        BUILDINGS.augmentation,
        zoom=(0.75, 2.1),
        recoloured=0.25,
        blurred=0.1,
        noisy=0.06,
        compressed=0.05,
        exposed=0.1,
        unchanged=0.03,
        spliced=0.12,
        repainted=0.12,
        pasted=0.04,
        drawn=0.1,
    ),
)
BUILDINGS_FINISH = replace(BUILDINGS_WIDE, patch=256, batch=4, learning_rate=5e-4, averaging=0.998)
