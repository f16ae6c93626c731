"""The accepted and drawn changes, as a file to hand on."""

from __future__ import annotations

from pathlib import Path

from qgis.core import Qgis, QgsFeature, QgsFields, QgsVectorLayer

from ...imaf_core import review_format
from ...imaf_core.errors import InputError
from ...imaf_core.events import Feedback
from ...imaf_core.jobs.detection import POLYGONS
from ...imaf_core.messages import Message
from ..layers.vectors import write_features
from ..processing.outputs import check_destinations, staged
from .direction import Compass
from .queue import Review

_COLUMNS = [name for name in review_format.FIELDS if name != "format_version"]
_TYPES = {str: "string(0)", int: "long", float: "double"}
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def export_accepted(
    review: Review, compass: Compass | None, path: Path, inputs: list[str], feedback: Feedback
) -> int:
    """In the format that the extension names. Returns how many there were."""
    own = review.store.path
    check_destinations([path], [str(own), str(own.with_name(POLYGONS)), *inputs])
    changes = [record for record in review.store.read() if record.values["decision"] in review_format.CHANGES]
    if not changes:
        raise InputError("No change has been accepted or drawn yet. Review some first.")
    feedback.stage(Message("Exporting the accepted changes"), 0, 1)
    fields = _fields()
    features: list[QgsFeature] = []
    for record in changes:
        feedback.advance(len(features) / len(changes))
        values = record.values
        if compass and values["brightness_change"] is None:
            values = {**values, **compass.measure(record.geometry)}
        cells = [values[name] for name in _COLUMNS]
        if path.suffix.lower() == ".csv":  # a spreadsheet would run a note that looks like a formula
            cells = [f"'{c}" if isinstance(c, str) and c.startswith(_FORMULA_STARTS) else c for c in cells]
        features.append(QgsFeature(fields))
        features[-1].setAttributes(cells)
        features[-1].setGeometry(record.geometry)
    with staged([path], feedback) as drafts:
        write_features(drafts[path], features, fields, Qgis.WkbType.MultiPolygon, review.crs)
    return len(features)


def _fields() -> QgsFields:
    # Through a memory layer, because the types that QgsField takes differ between Qt 5 and 6.
    columns = "&".join(f"field={name}:{_TYPES[review_format.FIELDS[name]]}" for name in _COLUMNS)
    return QgsVectorLayer(f"None?{columns}", "", "memory").fields()
