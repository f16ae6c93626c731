"""Two dates with their known changes, as a training job's pair."""

from __future__ import annotations

from dataclasses import dataclass

from ...imaf_core.events import Feedback
from ...imaf_core.jobs.training import LabelledPair
from .pair import PairInput
from .rasters import RasterInput
from .vectors import VectorInput
from .workspace import Workspace


def path_of(layer: RasterInput | VectorInput, workspace: Workspace, feedback: Feedback) -> str:
    if isinstance(layer, VectorInput):
        return layer.path(workspace, feedback)
    return layer.standalone_path(workspace, feedback)


@dataclass(frozen=True)
class LabelledInput:
    dates: PairInput  # its polygons are the labelled area
    label: RasterInput | VectorInput

    def pair(self, workspace: Workspace, feedback: Feedback) -> LabelledPair:
        options = self.dates.options(workspace, feedback)
        return LabelledPair(
            options["before"],
            options["after"],
            path_of(self.label, workspace, feedback),
            options["aoi"],
            pixel_size=options["pixel_size"],
            label_name=self.label.name,
        )
