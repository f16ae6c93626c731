"""What a detection is settled on before any pixel is compared: model, bands, grid and area."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from ..cards import ModelCard, read_card
from ..events import Feedback
from ..jobs.detection import DetectJob, PlanJob
from ..models.choice import choose_model, explain_model
from ..rasters.pair import Pair, open_dates, pair_up
from .area import Area, area_of_interest


@dataclass(frozen=True)
class Setup:
    model: str  # a name or a file
    card: ModelCard
    pair: Pair
    area: Area


@contextmanager
def set_up(job: DetectJob | PlanJob, feedback: Feedback) -> Iterator[Setup]:
    with open_dates(job.before, job.after, feedback) as dates:
        model = choose_model(*dates, job.pixel_size, feedback) if job.model == "auto" else job.model
        card = read_card(model)
        pair = pair_up(*dates, feedback, card, pixel_size=job.pixel_size)
        area = area_of_interest(job, pair.grid)
        explain_model(card, pair.layout.pixel_size, feedback)
        if job.min_area and not pair.grid.has_ground_units:
            feedback.warn("Without a CRS, the minimum area counts in pixels.")
        yield Setup(model, card, pair, area)
