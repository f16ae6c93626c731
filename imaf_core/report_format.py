"""Opening a result's `report.json`, which QGIS and the runtime both do."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from .errors import InputError
from .jobs.detection import PROBABILITY, REPORT

FORMAT_VERSION = 1


def read_report(folder: str | Path, *also_needed: str) -> dict[str, Any]:
    """The report of a result, with `folder` set to where it is now."""
    try:
        report = json.loads(Path(folder, REPORT).read_bytes())
        if report["format_version"] > FORMAT_VERSION:
            raise InputError(
                "The result in {folder} is from a newer IMAF. Update IMAF to open it.", folder=folder
            )
        for name in (PROBABILITY, *also_needed):
            Path(folder, name).stat()
    except (OSError, ValueError, KeyError, TypeError):
        raise InputError(
            "{folder} holds no complete result. Choose the folder that a detection saved to.", folder=folder
        ) from None
    return {**report, "folder": str(Path(folder).absolute())}
