"""A model's card: all that is needed to use it rightly, read from its file's header without its weights."""

from __future__ import annotations

import dataclasses
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .errors import InputError
from .messages import Message

FORMAT_VERSION = 1
METADATA_KEY = "imaf"
SUFFIX = ".safetensors"
BUNDLED_FOLDER = Path(__file__).parent / "models" / "bundled"
BUNDLED = ("buildings", "aerial", "satellite-rgb", "sentinel2")
_LARGEST_HEADER = 10_000_000


@dataclass(frozen=True)
class Tiling:
    """How a network wants a scene cut up.

    A block starts on a multiple of `step` in the scene, and is read with `margin` pixels of context.
    With `tile` 0 the network takes that whole block, and the margin is then cropped. Otherwise it takes
    `tile`-pixel squares, `step` apart, which are blended, and the margin is `tile - step`.
    """

    step: int = 64
    margin: int = 0
    tile: int = 0


@dataclass(frozen=True)
class ModelCard:
    name: str
    network: str
    bands: tuple[str, ...]  # in the network's order; names as in `rasters.bands`
    network_settings: dict[str, Any] = field(default_factory=dict)
    tiling: Tiling = Tiling()
    normalisation: str = "scene"
    threshold: float = 0.5
    # In metres, and None for a model trained without georeferencing.
    pixel_size: float | None = None
    finest_pixel_size: float | None = None  # finer imagery is resampled to `pixel_size`
    enlarge_above: float | None = None  # coarser imagery is shown to the network at twice its size
    coarsest_pixel_size: float | None = None  # coarser imagery draws a warning
    title: str = ""  # what it finds, in two or three words
    finds: str = ""
    ignores: str = ""
    imagery: str = ""
    smallest_change: str = ""
    training_data: str = ""
    terms: str = ""
    figures: dict[str, float] = field(default_factory=dict)
    training: dict[str, Any] = field(default_factory=dict)  # recipe, seed, steps, starting model

    def to_metadata(self) -> dict[str, str]:
        return {METADATA_KEY: json.dumps({"format_version": FORMAT_VERSION, **dataclasses.asdict(self)})}


IRMAD = ModelCard(
    name="irmad",
    network="irmad",
    bands=(),
    tiling=Tiling(step=1, margin=1),
    title=Message("Any change").template,
    finds=Message("any kind of change, such as fire, flood, clearing or building").template,
    ignores=Message("differences in light and sensor that affect the whole scene").template,
    imagery=Message("any bands and any pixel size; best with infrared bands, in the same season").template,
    smallest_change=Message("one pixel, where the change is strong").template,
    training_data=Message("none: it fits each pair's own statistics (IR-MAD; Nielsen, 2007)").template,
    terms=Message("no limits on use").template,
)


def model_path(model: str) -> Path:
    """The file of a bundled model's name, or else the argument as a path."""
    return BUNDLED_FOLDER / f"{model}{SUFFIX}" if model in BUNDLED else Path(model)


def built_in_cards() -> list[ModelCard]:
    return [read_card(name) for name in (*BUNDLED, IRMAD.name)]


def read_card(model: str) -> ModelCard:
    """The card of a bundled model, of `irmad`, or of a checkpoint file."""
    if model == IRMAD.name:
        return IRMAD
    path = model_path(model)
    try:
        with path.open("rb") as file:
            length = int.from_bytes(file.read(8), "little")
            fields = json.loads(
                json.loads(file.read(min(length, _LARGEST_HEADER)))["__metadata__"][METADATA_KEY]
            )
        if fields.pop("format_version") > FORMAT_VERSION:
            raise InputError("The model {path} is from a newer IMAF. Update IMAF to use it.", path=path)
        return ModelCard(**{**fields, "bands": tuple(fields["bands"]), "tiling": Tiling(**fields["tiling"])})
    except OSError:
        raise InputError(
            "There is no model {model}. Give a checkpoint file, or one of: {names}.",
            model=model,
            names=", ".join(("auto", *BUNDLED, IRMAD.name)),
        ) from None
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise not_a_checkpoint(path) from None


def not_a_checkpoint(path: Path) -> InputError:
    return InputError(
        "{path} is not an IMAF checkpoint, or is damaged. Use a .safetensors file that IMAF trained; "
        "pickles (.pt, .pth) are never opened.",
        path=path,
    )
