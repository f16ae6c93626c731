"""Change detection between two rasters of one place.

QGIS imports this package for its contract (`messages`, `errors`, `events`, `options`, `jobs`, `cards`),
which needs only the standard library of Python 3.9. The Python API therefore loads on first use.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from .errors import Cancelled, InputError
from .events import Feedback
from .jobs import Source

if TYPE_CHECKING:
    from .api import Detection, assess, batch, demo, detect, evaluate, list_models, threshold, train

__all__ = [
    "Cancelled",
    "Detection",
    "Feedback",
    "InputError",
    "Source",
    "assess",
    "batch",
    "demo",
    "detect",
    "evaluate",
    "list_models",
    "threshold",
    "train",
]


def __getattr__(name: str) -> Any:
    if name in __all__:
        return getattr(importlib.import_module(".api", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
