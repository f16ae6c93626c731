"""The layout of `review.gpkg`, which QGIS writes and the runtime reads. Standard library only.

Each decision keeps its own multipolygon, in the layer's CRS, so it outlives the polygons of any one run.
Where two overlap, the one with the higher feature id is the later.
"""

from __future__ import annotations

import sqlite3
from contextlib import closing
from pathlib import Path

from .errors import InputError

FILE = "review.gpkg"
LAYER = "decisions"
FORMAT_VERSION = 1

ACCEPTED = "accepted"
FALSE_ALARM = "false_alarm"
NO_INTEREST = "no_interest"  # real, but not what the analyst looks for
DRAWN = "drawn"  # a change that the model missed
DECISIONS = (ACCEPTED, FALSE_ALARM, NO_INTEREST, DRAWN)
CHANGES = (ACCEPTED, DRAWN)
CLASSES = ("new", "extended", "removed")  # stored in English; any other text is the user's own

FIELDS: dict[str, type] = {
    "decision": str,
    "class": str,
    "note": str,
    "polygon_id": int,  # in changes.gpkg at the time; empty if drawn
    "area_m2": float,
    "score": float,
    "brightness_change": float,  # after minus before, in units of each scene's own spread
    "ndvi_change": float,
    "decided_at": str,  # ISO 8601, UTC
    "format_version": int,
}


def count_decisions(path: Path) -> dict[str, int]:
    """How many there are of each decision; none without a file. Refuses a damaged or newer file."""
    counts = dict.fromkeys(DECISIONS, 0)
    if not path.exists():
        return counts
    try:
        with closing(sqlite3.connect(path)) as database:
            rows = database.execute(
                "SELECT decision, COUNT(*), MAX(format_version) FROM decisions GROUP BY decision"
            ).fetchall()
    except sqlite3.Error as error:
        raise InputError(
            "The review {path} cannot be read ({reason}). Restore it, or move it away to start again.",
            path=path,
            reason=error,
        ) from None
    if any((version or 0) > FORMAT_VERSION for _, _, version in rows):
        raise InputError("The review {path} is from a newer IMAF. Update IMAF to use it.", path=path)
    return {**counts, **{decision: count for decision, count, _ in rows if decision in counts}}
