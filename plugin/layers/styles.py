"""How results look. The colours stay apart for colour-blind eyes, and on green and grey imagery."""

from __future__ import annotations

import math

from qgis.core import (
    QgsCategorizedSymbolRenderer,
    QgsColorRampShader,
    QgsFillSymbol,
    QgsMapLayer,
    QgsPalettedRasterRenderer,
    QgsRasterLayer,
    QgsRasterShader,
    QgsRendererCategory,
    QgsSingleBandPseudoColorRenderer,
    QgsSingleSymbolRenderer,
    QgsVectorLayer,
)
from qgis.PyQt.QtGui import QColor

from ...imaf_core import review_format
from ...imaf_core.jobs.detection import CHANGE, POLYGONS
from ..i18n import tr

CHANGE_COLOUR = "#ff2d95"
HIGHLIGHT_COLOUR = "#ffe600"
_DECISION_COLOURS = {
    review_format.ACCEPTED: "#00d68f",
    review_format.FALSE_ALARM: "#ff8c1a",
    review_format.NO_INTEREST: "#c8c8c8",
    review_format.DRAWN: "#35b6ff",
}
_FILL_ALPHA = 120


def decision_names() -> dict[str, str]:
    return {
        review_format.ACCEPTED: tr("Accepted"),
        review_format.FALSE_ALARM: tr("False alarm"),
        review_format.NO_INTEREST: tr("Of no interest"),
        review_format.DRAWN: tr("Drawn"),
    }


def _translucent(name: str, alpha: int = _FILL_ALPHA) -> QColor:
    colour = QColor(name)
    colour.setAlpha(alpha)
    return colour


def style_result(layer: QgsMapLayer, file: str, threshold: float) -> None:
    if file == CHANGE:
        changed = QgsPalettedRasterRenderer.Class(1, _translucent(CHANGE_COLOUR), tr("Change"))
        layer.setRenderer(QgsPalettedRasterRenderer(layer.dataProvider(), 1, [changed]))
    elif file == POLYGONS:
        layer.setRenderer(QgsSingleSymbolRenderer(_outline(CHANGE_COLOUR, 0.4)))
    else:
        style_probability(layer, threshold)


def style_probability(layer: QgsRasterLayer, threshold: float) -> None:
    """Shows the pixels that this threshold would count as changed."""
    percent = math.ceil(round(100 * threshold, 6))
    steps = [
        QgsColorRampShader.ColorRampItem(percent - 0.5, _translucent(CHANGE_COLOUR, 0), f"< {percent}%"),
        QgsColorRampShader.ColorRampItem(100, _translucent(CHANGE_COLOUR), f"≥ {percent}%"),
    ]
    ramp = QgsColorRampShader(0, 100, None, QgsColorRampShader.Type.Discrete)
    ramp.setColorRampItemList(steps)
    shader = QgsRasterShader(0, 100)
    shader.setRasterShaderFunction(ramp)
    renderer = QgsSingleBandPseudoColorRenderer(layer.dataProvider(), 1, shader)
    renderer.setClassificationMin(0)
    renderer.setClassificationMax(100)
    layer.setRenderer(renderer)


def style_decisions(layer: QgsVectorLayer) -> None:
    categories = [
        QgsRendererCategory(decision, _outline(_DECISION_COLOURS[decision], 0.8), name)
        for decision, name in decision_names().items()
    ]
    layer.setRenderer(QgsCategorizedSymbolRenderer("decision", categories))


def _outline(colour: str, millimetres: float) -> QgsFillSymbol:
    return QgsFillSymbol.createSimple(
        {"style": "no", "outline_color": colour, "outline_width": str(millimetres)}
    )
