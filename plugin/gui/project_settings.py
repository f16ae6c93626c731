"""What the dock remembers with the project. A layer is kept by its id, so no source and no secret is."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from qgis.core import QgsProject

_SCOPE = "imaf"


def read(key: str) -> dict[str, Any]:
    return dict(json.loads(QgsProject.instance().readEntry(_SCOPE, key)[0] or "{}"))


def write(key: str, state: dict[str, Any]) -> None:
    if state != read(key):
        QgsProject.instance().writeEntry(_SCOPE, key, json.dumps(state))


def stored_path(path: str) -> list[str]:
    """Relative to the project, so that both can move; and absolute, for a project saved elsewhere since."""
    return [QgsProject.instance().writePath(path), path] if path else []


def restored_path(stored: list[str] | None) -> str:
    if not stored:
        return ""
    relative = QgsProject.instance().readPath(stored[0])
    return str(relative if Path(relative).exists() else stored[1])
