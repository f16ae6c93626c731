"""A result's polygons in the order of review, and the decisions that apply to them.

A decision applies to any polygon of which it covers half or more. So it survives a new threshold or a new
run, and a polygon that has more than doubled comes up again.
"""

from __future__ import annotations

import dataclasses
import sqlite3
from contextlib import closing
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from qgis.core import QgsCoordinateTransformContext, QgsDistanceArea, QgsGeometry

from ...imaf_core import review_format
from ...imaf_core.events import Feedback
from ...imaf_core.jobs.detection import POLYGON_LAYER, POLYGONS
from .shapes import Shape, is_intricate, polygonal, same
from .store import Record, Store, crs_of, opened, records

LARGEST, LEAST_CERTAIN = "largest", "least_certain"
_QUERIES = {
    LARGEST: "SELECT id FROM changes ORDER BY area_m2 DESC, id",
    LEAST_CERTAIN: "SELECT id FROM changes ORDER BY score, id",
}
_UNDO_STEPS = 200
_SLIVER = 0.01  # of a shape's area: what reprojection leaves between two copies of it


@dataclasses.dataclass(frozen=True)
class _Step:
    position: int | None
    added: int | None
    replaced: list[Record]
    decided: dict[int | None, int | None] | None = None  # as it was


class Review:
    """Made in a background thread, since it reads every polygon's id; quick to use afterwards."""

    def __init__(self, folder: Path, order: str, feedback: Feedback) -> None:
        self._polygons = folder / POLYGONS
        with opened(self._polygons, POLYGON_LAYER) as layer:
            self.crs = crs_of(layer)
            self.store = Store(folder / review_format.FILE, self.crs)
            self.ids = self._ordered(layer, order)
            self.decided: dict[int | None, int | None] = {}  # a decision's id, by its polygon's
            # Intricate decisions that are exactly one polygon, so need not be read for any other.
            self._exact: dict[int | None, int | None] = {}
            for decision in self.store.read():
                feedback.check_cancelled()
                self._apply(decision, records(layer, decision.geometry.boundingBox()))
        self._steps: list[_Step] = []
        self.position: int | None = self._undecided_from(0)  # None once nothing is left

    def _ordered(self, layer: Any, order: str) -> list[int]:
        if order == LARGEST and not self.crs.isValid():  # without a CRS, area_m2 is empty
            layer.SetAttributeFilter(None)
            sizes = {feature.GetFID(): feature.GetGeometryRef().GetArea() for feature in layer}
            return sorted(sizes, key=lambda fid: -sizes[fid])
        with closing(sqlite3.connect(self._polygons)) as database:
            return [row[0] for row in database.execute(_QUERIES[order])]

    def polygon(self) -> Record | None:
        if self.position is None:
            return None
        with opened(self._polygons, POLYGON_LAYER) as layer:
            return next(iter(records(layer, where=f"id = {self.ids[self.position]:d}")), None)

    def decision(self, decision_id: int | None) -> Record | None:
        if decision_id is None:
            return None
        return next(iter(self.store.read(where=f"fid = {decision_id:d}")), None)

    def skip(self) -> None:
        self.position = self._undecided_from(0 if self.position is None else self.position + 1)

    def step(self, by: int) -> None:
        """To a neighbour in the order, decided or not."""
        if self.ids:
            start = len(self.ids) if self.position is None and by < 0 else self.position
            self.position = 0 if start is None else (start + by) % len(self.ids)

    def decide(self, polygon: Record, values: dict[str, Any]) -> int | None:
        """Takes the place of earlier decisions on this ground, and goes on to the next polygon."""
        shape, trimmed, replaced = Shape(polygon.geometry), [], []
        apart = ", ".join(f"{decision:d}" for decision, own in self._exact.items() if own != polygon.id)
        for old in self.store.read(polygon.geometry, f"fid NOT IN ({apart})"):
            if (
                old.values["decision"] == review_format.DRAWN
                and values["decision"] != review_format.FALSE_ALARM
            ):
                continue
            shared = shape.shared_area(old.geometry)
            if shared > _SLIVER * min(old.geometry.area(), polygon.geometry.area()):
                replaced.append(old)
                if rest := self._rest(old, polygon, shared):
                    trimmed.append(rest)
        gone = {old.id for old in replaced}
        own = {
            "polygon_id": polygon.id,
            "area_m2": polygon.values["area_m2"],
            "score": polygon.values["score"],
        }
        added = self._add(polygon.geometry, {**own, **values}, trimmed, replaced)
        self._refresh([p for p, old in self.decided.items() if old in gone and p != polygon.id])
        self.decided[polygon.id] = added
        if is_intricate(polygon.geometry):
            self._exact[added] = polygon.id
        self.skip()
        return added

    def draw(self, geometry: QgsGeometry, values: dict[str, Any]) -> Record | None:
        """Stores a missed change, unless the outline encloses nothing."""
        geometry = polygonal(geometry.makeValid())
        if geometry.isEmpty() or not geometry.area():
            return None
        values = {**values, "decision": review_format.DRAWN, "area_m2": self._ground_area(geometry)}
        drawn = Record(self._add(geometry, values, [], []), geometry, values)
        with opened(self._polygons, POLYGON_LAYER) as layer:
            self._apply(drawn, records(layer, geometry.boundingBox()))
        return drawn

    def amend(self, decision_id: int | None, values: dict[str, Any]) -> None:
        old = self.decision(decision_id)
        if old and any(old.values[name] != value for name, value in values.items()):
            self.store.write([dataclasses.replace(old, values={**old.values, **values})], [old.id])

    def undo(self) -> bool:
        """After a restart or a new run it goes on, by removing the latest decision that is stored."""
        if self._steps:
            step = self._steps[-1]
        elif latest := self.store.read(where="fid = (SELECT MAX(fid) FROM decisions)"):
            polygon = next((p for p, decision in self.decided.items() if decision == latest[0].id), None)
            step = _Step(self.position if polygon is None else self.ids.index(polygon), latest[0].id, [])
        else:
            return False
        self.store.write(step.replaced, [step.added, *(old.id for old in step.replaced)])
        del self._steps[-1:]
        if step.decided is None:
            self._refresh([polygon for polygon, decision in self.decided.items() if decision == step.added])
        else:
            self.decided = step.decided
        self.position = step.position
        return True

    def _add(
        self, geometry: QgsGeometry, values: dict[str, Any], trimmed: list[Record], replaced: list[Record]
    ) -> int | None:
        now = datetime.now(timezone.utc).isoformat(timespec="seconds")  # noqa: UP017 (Python 3.9)
        new = Record(None, geometry, {**values, "decided_at": now})
        added = self.store.write([*trimmed, new], [old.id for old in replaced])
        self._steps.append(_Step(self.position, added, replaced, dict(self.decided)))
        del self._steps[:-_UNDO_STEPS]
        return added

    def _rest(self, old: Record, polygon: Record, shared: float) -> Record | None:
        """What remains of an older decision: nothing, if it was about this same change."""
        if shared >= (1 - _SLIVER) * old.geometry.area():
            return None
        same_change = 2 * shared >= min(old.geometry.area(), polygon.geometry.area())
        others = any(d == old.id and p != polygon.id for p, d in self.decided.items())
        if same_change and not others and old.values["decision"] != review_format.DRAWN:
            return None
        rest = polygonal(old.geometry.difference(polygon.geometry))
        return Record(old.id, rest, {**old.values, "area_m2": self._ground_area(rest)})

    def _refresh(self, polygon_ids: list[int | None]) -> None:
        for polygon_id in polygon_ids:
            del self.decided[polygon_id]
            with opened(self._polygons, POLYGON_LAYER) as layer:
                polygons = records(layer, where=f"id = {polygon_id:d}")
            for decision in self.store.read(polygons[0].geometry) if polygons else ():
                self._apply(decision, polygons)

    def _apply(self, decision: Record, polygons: list[Record]) -> None:
        shape, area = Shape(decision.geometry), decision.geometry.area()
        for polygon in polygons:
            if is_intricate(polygon.geometry) and same(polygon.geometry, decision.geometry):
                self._exact[decision.id] = polygon.id
            half = polygon.geometry.area() / 2
            if area >= half and shape.shared_area(polygon.geometry) >= half:
                self.decided[polygon.id] = decision.id

    def _undecided_from(self, start: int) -> int | None:
        places = (place % len(self.ids) for place in range(start, start + len(self.ids)))
        return next((place for place in places if self.ids[place] not in self.decided), None)

    def _ground_area(self, geometry: QgsGeometry) -> float | None:
        if not self.crs.isValid():
            return None
        ruler = QgsDistanceArea()
        ruler.setSourceCrs(self.crs, QgsCoordinateTransformContext())
        ruler.setEllipsoid("EPSG:7030")
        return float(ruler.measureArea(geometry))
