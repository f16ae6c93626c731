"""The `imaf` provider."""

from __future__ import annotations

from qgis.core import QgsProcessingProvider
from qgis.PyQt.QtGui import QIcon

from .assess import AssessAccuracy
from .base import RESOURCES
from .detect import DetectChanges
from .threshold import Threshold
from .train import TrainModel
from .zones import SummariseByZone

ALGORITHMS = (
    DetectChanges,
    Threshold,
    TrainModel,
    AssessAccuracy,
    SummariseByZone,
)
ICON = RESOURCES / "imaf.svg"


class Provider(QgsProcessingProvider):
    def id(self) -> str:
        return "imaf"

    def name(self) -> str:
        return "IMAF"

    def longName(self) -> str:
        return "IMAF Change Detection"

    def icon(self) -> QIcon:
        return QIcon(str(ICON))

    def svgIconPath(self) -> str:
        return str(ICON)

    def supportsNonFileBasedOutput(self) -> bool:
        return False

    def loadAlgorithms(self) -> None:
        for algorithm in ALGORITHMS:
            self.addAlgorithm(algorithm())
