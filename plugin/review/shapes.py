"""Overlaps between outlines, quickly: a burn scar may have a million corners and thousands of holes."""

from __future__ import annotations

from qgis.core import Qgis, QgsGeometry, QgsGeometryEngine

_INTRICATE_CORNERS = 5000


def is_intricate(geometry: QgsGeometry) -> bool:
    return bool(geometry.constGet().nCoordinates() > _INTRICATE_CORNERS)


def polygonal(geometry: QgsGeometry) -> QgsGeometry:
    geometry.convertGeometryCollectionToSubclass(Qgis.GeometryType.Polygon)
    return geometry if geometry.type() == Qgis.GeometryType.Polygon else QgsGeometry()


def same(first: QgsGeometry, second: QgsGeometry) -> bool:
    if first.boundingBox() != second.boundingBox():
        return False
    multiples = QgsGeometry(first), QgsGeometry(second)
    for geometry in multiples:
        geometry.convertToMultiType()
    return bool(multiples[0].asWkb() == multiples[1].asWkb())


class Shape:
    """An outline that many others are compared with."""

    def __init__(self, geometry: QgsGeometry) -> None:
        self._geometry = geometry
        self._engine: QgsGeometryEngine | None = None

    def shared_area(self, other: QgsGeometry) -> float:
        if same(self._geometry, other):
            return float(other.area())
        if is_intricate(other) and not is_intricate(self._geometry):
            return Shape(other).shared_area(self._geometry)
        if not is_intricate(other):
            if self._engine is None:
                self._engine = QgsGeometry.createGeometryEngine(self._geometry.constGet())
                self._engine.prepareGeometry()
            inner = other.buffer(-1e-4 * other.boundingBox().width(), 1)  # neighbours touch at corners
            if inner.isEmpty() or not self._engine.intersects(inner.constGet()):
                return 0.0
            if self._engine.contains(inner.constGet()):
                return float(other.area())
        return float(self._geometry.intersection(other).area())
