"""Importing a library without the optional parts that it would load at once."""

from __future__ import annotations

import importlib
import sys
from types import ModuleType

owns_process = False  # true for the command and the worker, false inside a user's program


def import_without(name: str, *unwanted: str) -> ModuleType:
    hidden = [other for other in unwanted if other not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        return importlib.import_module(name)
    finally:
        for other in hidden:
            sys.modules.pop(other, None)
