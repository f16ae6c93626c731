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

from qgis.core import Qgis, QgsCoordinateTransformContext, QgsDistanceArea, QgsGeometry

from ...imaf_core import review_format
from ...imaf_core.events import Feedback
from ...imaf_core.jobs.detection import POLYGON_LAYER, POLYGONS
from .store import Record, Store, crs_of, opened, records

LARGEST, LEAST_CERTAIN = "largest", "least_certain"
_QUERIES = {
    LARGEST: "SELECT id FROM changes ORDER BY area_m2 DESC, id",
    LEAST_CERTAIN: "SELECT id FROM changes ORDER BY score, id",
}
_SLIVER = 0.01  # of a shape's area: what reprojection leaves between two copies of it


def _shared(first: QgsGeometry, second: QgsGeometry) -> float:
    return float(first.intersection(second).area()) if first.intersects(second) else 0.0


def _polygonal(geometry: QgsGeometry) -> QgsGeometry:
    geometry.convertGeometryCollectionToSubclass(Qgis.GeometryType.Polygon)
    return geometry if geometry.type() == Qgis.GeometryType.Polygon else QgsGeometry()


@dataclasses.dataclass(frozen=True)
class _Step:
    position: int | None
    added: int | None
    replaced: list[Record]


class Review:
    """Made in a background thread, since it reads every polygon's id; quick to use afterwards."""

    def __init__(self, folder: Path, order: str, feedback: Feedback) -> None:
        self._polygons = folder / POLYGONS
        with opened(self._polygons, POLYGON_LAYER) as layer:
            self.crs = crs_of(layer)
            self.store = Store(folder / review_format.FILE, self.crs)
            self.ids = self._ordered(layer, order)
            self.decided: dict[int | None, int | None] = {}  # a decision's id, by its polygon's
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
        trimmed, replaced = [], []
        for old in self.store.read(polygon.geometry):
            if (
                old.values["decision"] == review_format.DRAWN
                and values["decision"] != review_format.FALSE_ALARM
            ):
                continue
            shared = _shared(old.geometry, polygon.geometry)
            if shared > _SLIVER * min(old.geometry.area(), polygon.geometry.area()):
                replaced.append(old)
                if rest := self._rest(old, polygon, shared):
                    trimmed.append(rest)
        own = {
            "polygon_id": polygon.id,
            "area_m2": polygon.values["area_m2"],
            "score": polygon.values["score"],
        }
        added = self._add(polygon.geometry, {**own, **values}, trimmed, replaced)
        self.skip()
        return added

    def draw(self, geometry: QgsGeometry, values: dict[str, Any]) -> Record | None:
        """Stores a missed change, unless the outline encloses nothing."""
        geometry = _polygonal(geometry.makeValid())
        if geometry.isEmpty() or not geometry.area():
            return None
        values = {**values, "decision": review_format.DRAWN, "area_m2": self._ground_area(geometry)}
        return Record(self._add(geometry, values, [], []), geometry, values)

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
        undone = self.decision(step.added)
        self.store.write(step.replaced, [step.added, *(old.id for old in step.replaced)])
        del self._steps[-1:]
        self._refresh([*filter(None, [undone]), *step.replaced])
        self.position = step.position
        return True

    def _add(
        self, geometry: QgsGeometry, values: dict[str, Any], trimmed: list[Record], replaced: list[Record]
    ) -> int | None:
        now = datetime.now(timezone.utc).isoformat(timespec="seconds")  # noqa: UP017 (Python 3.9)
        new = Record(None, geometry, {**values, "decided_at": now})
        added = self.store.write([*trimmed, new], [old.id for old in replaced])
        self._steps.append(_Step(self.position, added, replaced))
        self._refresh([new, *replaced])
        return added

    def _rest(self, old: Record, polygon: Record, shared: float) -> Record | None:
        """What remains of an older decision: nothing, if it was about this same change."""
        rest = _polygonal(old.geometry.difference(polygon.geometry))
        if rest.area() <= _SLIVER * old.geometry.area():
            return None
        same_change = 2 * shared >= min(old.geometry.area(), polygon.geometry.area())
        others = any(d == old.id and p != polygon.id for p, d in self.decided.items())
        if same_change and not others and old.values["decision"] != review_format.DRAWN:
            return None
        return Record(old.id, rest, {**old.values, "area_m2": self._ground_area(rest)})

    def _refresh(self, changed: list[Record]) -> None:
        with opened(self._polygons, POLYGON_LAYER) as layer:
            near = [
                polygon for record in changed for polygon in records(layer, record.geometry.boundingBox())
            ]
        touched = {p.id: p for p in near if any(p.geometry.intersects(record.geometry) for record in changed)}
        for polygon_id in touched:
            self.decided.pop(polygon_id, None)
        if touched:
            around = QgsGeometry.collectGeometry([polygon.geometry for polygon in touched.values()])
            for decision in self.store.read(around):
                self._apply(decision, list(touched.values()))

    def _apply(self, decision: Record, polygons: list[Record]) -> None:
        for polygon in polygons:
            if 2 * _shared(decision.geometry, polygon.geometry) >= polygon.geometry.area():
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
