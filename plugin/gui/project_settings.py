"""What the dock remembers with the project. No layer's source, and so no secret, is among it."""

from __future__ import annotations

import hashlib
import json
from pathlib import Path
from typing import Any

from qgis.core import QgsMapLayer, QgsProject

_SCOPE = "imaf"


def read(key: str) -> dict[str, Any]:
    return dict(json.loads(QgsProject.instance().readEntry(_SCOPE, key)[0] or "{}"))


def write(key: str, state: dict[str, Any]) -> None:
    if state != read(key):
        QgsProject.instance().writeEntry(_SCOPE, key, json.dumps(state))


def stored_layer(layer: QgsMapLayer | None) -> str:
    """Not the id itself, which holds the token of a layer that QGIS named after its URL."""
    return hashlib.sha256(layer.id().encode()).hexdigest()[:16] if layer is not None else ""


def restored_layer(stored: str | None) -> QgsMapLayer | None:
    layers = QgsProject.instance().mapLayers().values()
    return next((layer for layer in layers if stored_layer(layer) == stored), None)


def stored_path(path: str) -> list[str]:
    """Relative to the project, so that both can move; and absolute, for a project saved elsewhere since."""
    return [QgsProject.instance().writePath(path), path] if path else []


def restored_path(stored: list[str] | None) -> str:
    if not stored:
        return ""
    relative = QgsProject.instance().readPath(stored[0])
    return str(relative if Path(relative).exists() else stored[1])
