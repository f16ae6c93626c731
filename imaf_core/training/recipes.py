"""Recipes as data: everything about a training but its scenes, its network and its budget."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..errors import InputError
from ..models.normalisation import CLAHE, SCENE
from ..networks.base import RGB


@dataclass(frozen=True)
class Augmentation:
    """Every recipe has flips and quarter turns as well. A share is of the patches."""

    # Geometry, the same for both dates and the label.
    warped: float = 0.0  # the share that is turned and zoomed
    rotation: float = 0.0  # degrees either way
    zoom: tuple[float, float] = (1.0, 1.0)
    shift: int = 0  # pixels either way
    # Light and colour, drawn for each date. In deviations of the band, or as a ratio.
    brightness: float = 0.0
    contrast: float = 0.0
    saturation: float = 0.0
    tint: float = 0.0  # gain and offset of single bands
    gamma: float = 0.0
    # Shares that imitate other sensors, weather and processing.
    recoloured: float = 0.0  # both dates alike
    blurred: float = 0.0
    noisy: float = 0.0
    compressed: float = 0.0
    hazy: float = 0.0
    mosaicked: float = 0.0
    exposed: float = 0.0  # wholly inside a brighter or darker sheet, or under a bank of haze
    cut_out: float = 0.0  # standardised by the patch's own statistics
    misregistered: float = 0.0
    misregistration: float = 2.0  # pixels either way
    holed: float = 0.0
    lakes: float = 0.0  # with flat, unchanged ground far from the scene's usual values
    # Shares of made-up pairs.
    unchanged: float = 0.0  # one image as both dates
    spliced: float = 0.0  # with another patch's changes
    repainted: float = 0.0  # new buildings in other colours
    pasted: float = 0.0  # with another patch's new buildings, on one date or both
    drawn: float = 0.0  # with drawn roofs, on one date or both


@dataclass(frozen=True)
class Recipe:
    name: str
    network: str = "imaf-fast"  # the one that it was made for
    patch: int = 128
    batch: int = 8
    # With a stride, patches lie on a grid, and those with over 1% of change are repeated.
    stride: int = 0
    changed_repeats: int = 1
    around_change: float = 0.0  # without a stride: the share of patches placed on a changed pixel
    clahe: bool = False
    augmentation: Augmentation = Augmentation()
    loss: str = "cross-entropy+dice"
    tversky_alpha: float = 0.3  # the weight of a false alarm; a miss has the rest
    tversky_gamma: float = 1.0
    optimiser: str = "adamw"
    learning_rate: float = 2e-3
    encoder_rate: float = 1.0  # relative to the rest
    weight_decay: float = 0.05
    warm_up: float = 0.0  # share of the budget
    cosine: bool = True
    averaging: float = 0.0  # the decay of the running average of the weights, or 0 for none
    epochs: int = 0  # at most; 0 leaves the length to the budget
    patience: int = 0  # epochs without a better validation before it stops; 0 never stops early
    keep: str = "f1"  # the weights of the best validation "f1" or "loss"
    calibrate: bool = True  # choose the threshold on validation, rather than 0.5
    imagenet: bool = False  # a new network starts from ImageNet weights
    teacher_weight: float = 1.0  # of the unlabelled pixels, where a teacher supplies their targets
    mixed_precision: bool = True
    gradient_checkpointing: bool = False

    def normalisation(self, bands: Sequence[str]) -> str:
        """The scheme for a new network on these bands. CLAHE is defined for RGB alone."""
        return CLAHE if self.clahe and tuple(bands) == RGB else SCENE


DEFAULT = Recipe(
    "default",
    around_change=0.5,
    augmentation=Augmentation(
        warped=0.7,
        rotation=45,
        zoom=(0.6, 1.7),
        brightness=0.25,
        contrast=0.2,
        tint=0.08,
        cut_out=0.5,
        holed=0.1,
    ),
    warm_up=0.05,
    averaging=0.995,
)
FINE_TUNE = replace(DEFAULT, name="fine-tune", learning_rate=8e-4, encoder_rate=0.5)
# A network with random weights has met nothing but the user's few scenes.
FROM_SCRATCH = replace(
    DEFAULT, augmentation=replace(DEFAULT.augmentation, spliced=0.5, recoloured=0.3, lakes=0.3)
)
IMAF = Recipe(
    "imaf",
    network="imaf",
    stride=64,
    changed_repeats=6,
    clahe=True,
    augmentation=Augmentation(
        warped=1.0, rotation=15, zoom=(0.95, 1.05), shift=10, brightness=0.3, contrast=0.3, saturation=0.3
    ),
    loss="focal-tversky",
    learning_rate=1e-3,
    weight_decay=1e-4,
    epochs=100,
    patience=10,
    keep="loss",
    calibrate=False,
    gradient_checkpointing=True,
)
CCSNET = Recipe(
    "ccsnet",
    network="ccsnet",
    patch=256,
    augmentation=Augmentation(warped=0.5, rotation=180, blurred=0.25),
    loss="cross-entropy",
    optimiser="sgd",
    learning_rate=0.01,
    weight_decay=5e-4,
    cosine=False,
    epochs=200,
    calibrate=False,
    imagenet=True,
)
RECIPES = {recipe.name: recipe for recipe in (FROM_SCRATCH, FINE_TUNE, IMAF, CCSNET)}


def get_recipe(name: str) -> Recipe:
    if name not in RECIPES:
        raise InputError(
            "There is no recipe {name}. Use one of: {names}.", name=name, names=", ".join(RECIPES)
        )
    return RECIPES[name]
