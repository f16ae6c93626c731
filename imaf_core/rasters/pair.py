"""Two dates on one grid, aligned, with their scene statistics. Detection and training both read this."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial

import numpy as np
from rasterio.windows import Window

from ..cards import IRMAD, ModelCard
from ..errors import InputError
from ..events import Feedback
from ..jobs import Source
from ..models.engine import Block
from ..models.normalisation import Statistics, measure
from .alignment import FURTHEST, PATCH, measure_shift
from .bands import RGB, canonical, position_of, shared_bands, spelt_out
from .caching import plan_reading
from .date import Date
from .grid import Grid
from .layout import Layout, lay_out
from .sample import PATCHES, as_image, sample_scene
from .shift import Shift

_NOT_GROUND = ("watervapour", "cirrus", "pan")


class Pair:
    """`survey()` finds the shift and the statistics; `read()` then gives any window, from any thread."""

    def __init__(
        self, before: Date, after: Date, bands: tuple[str, ...], layout: Layout, by_pixel: bool
    ) -> None:
        self.before, self.after, self.bands, self.layout = before, after, bands, layout
        self.grid: Grid = layout.grid
        self.after_grid = after.grid(bands)
        self.shift: Shift | None = None
        self.statistics: tuple[Statistics, Statistics]
        self.sample: Block
        # A network forgives a sliver of extrapolated rim; a comparison pixel by pixel would flag it.
        self._rim = 0 if by_pixel else 3
        self._by_pixel = by_pixel
        self.panel_width = plan_reading((before, after), self.grid, bands)

    def read(self, window: Window) -> Block:
        return self._read(self.grid, self.bands, self.shift, window)

    def _read(self, grid: Grid, bands: Sequence[str], shift: Shift | None, window: Window) -> Block:
        after, valid = self.after.read(grid, window, bands)
        if not valid.any():
            return Block(after, after, valid)
        read_before = partial(self.before.read, grid, bands=bands)
        before, present = (
            shift.read(read_before, window, self._rim) if shift and shift.matters else read_before(window)
        )
        return Block(before, after, valid & present)

    def survey(self, feedback: Feedback, align: bool = True, normalisation: str = "scene") -> None:
        patches = sample_scene(self.grid, self.read)
        if not patches:
            raise InputError(
                "{before} and {after} have no valid pixel in common. Check their nodata values, masks and "
                "clouds.",
                before=self.before.name,
                after=self.after.name,
            )
        if align:
            patches = self._align(patches, feedback)
        self.sample = as_image(list(patches.values()))
        self.statistics = measure(self.sample.before, self.sample.after, self.sample.valid, normalisation)

    def _align(self, patches: dict[Window, Block], feedback: Feedback) -> dict[Window, Block]:
        """Sets the shift, and returns the patches to take statistics from."""
        size = (self.grid.width, self.grid.height)
        reach = 1.3 * max(10, 10 / (self.layout.pixel_size or 0.5))
        factor = math.ceil(reach / FURTHEST)
        if factor == 1:
            self.shift = self._measure(patches, self.grid, math.ceil(reach))
        else:
            coarse = self.grid.coarsened(factor)
            rough = self._measure(
                sample_scene(coarse, partial(self._read, coarse, self.bands, None)), coarse, FURTHEST
            )
            self.shift = (
                Shift(rough.field * factor, size) if rough else self._measure(patches, self.grid, FURTHEST)
            )
        if self.shift is None:
            feedback.note("No shift between the dates could be measured reliably, so none was corrected.")
            return patches
        if self.shift.largest > 3 or factor > 1:
            # Patches that show the same ground measure what is left more exactly.
            patches = sample_scene(self.grid, self.read) or patches
            if rest := self._measure(patches, self.grid, min(FURTHEST, 10 + 2 * factor)):
                self.shift = Shift(self.shift.field + rest.field, size)
        if self.shift.matters:
            feedback.note(
                "The earlier date was moved by up to {pixels:.1f} pixels to fit the later.",
                pixels=self.shift.largest,
            )
            if self._by_pixel:
                patches = sample_scene(self.grid, self.read) or patches
        return patches

    def _measure(self, patches: dict[Window, Block], grid: Grid, reach: int) -> Shift | None:
        # Visible light keeps its contrast through the seasons, where near infrared reverses it.
        chosen = [self.bands.index(band) for band in RGB if band in self.bands] or list(
            range(len(self.bands))
        )[:3]
        visible = [
            Block(patch.before[chosen], patch.after[chosen], patch.valid) for patch in patches.values()
        ]
        centres = np.array([(window.col_off, window.row_off) for window in patches]) + PATCH / 2
        may_vary = grid.width * grid.height > 1.5 * PATCHES * PATCH**2
        return measure_shift(visible, centres, (grid.width, grid.height), reach, may_vary)


@contextmanager
def open_dates(before: Source, after: Source, feedback: Feedback) -> Iterator[tuple[Date, Date]]:
    with closing(Date(before, feedback)) as earlier, closing(Date(after, feedback)) as later:
        for date, other in ((earlier, later), (later, earlier)):
            for piece in date.pieces:
                piece.file.borrow_nodata(other.pieces[0].file)
        yield earlier, later


def pair_up(
    before: Date,
    after: Date,
    feedback: Feedback,
    card: ModelCard | None = None,
    bands: Sequence[str] | None = None,
    pixel_size: float | None = None,
) -> Pair:
    """The pair's bands and grid, from the files' headers alone."""
    wanted = tuple(map(canonical, bands or (card.bands if card else ())))
    by_pixel = card is not None and card.network == IRMAD.network
    if not wanted:
        wanted = shared_bands(before.bands, after.bands)
        if by_pixel:
            wanted = tuple(band for band in wanted if band not in _NOT_GROUND) or wanted
    for date, flag in ((before, "--before-bands"), (after, "--after-bands")):
        if missing := date.missing(wanted):
            raise InputError(
                "{date} has the bands {has}, but the model needs {missing} too. Choose another model, or "
                "say which "
                "band is which in the Bands option ({flag} {example}).",
                date=date.name,
                has=", ".join(date.bands),
                missing=spelt_out(missing),
                flag=flag,
                example=",".join(f"{band}={number}" for number, band in enumerate(wanted[:3], 1)),
            )
        date.check_sheets_have(wanted)
    if card and card.bands and all(map(position_of, wanted)):
        _check_band_count(before, after, len(wanted))
    return Pair(before, after, wanted, lay_out(before, after, wanted, feedback, card, pixel_size), by_pixel)


def _check_band_count(before: Date, after: Date, expected: int) -> None:
    """A model that knows its bands only by position cannot tell which to take from a larger stack."""
    if min(len(before.bands), len(after.bands)) != expected and not (
        before.source.bands or after.source.bands
    ):
        raise InputError(
            "The model was trained on {expected} unnamed bands, and {date} has {count}. "
            "Say which is which in the Bands option, as in band1=3,band2=2,band3=1.",
            expected=expected,
            date=after.name,
            count=len(after.bands),
        )


@contextmanager
def open_pair(
    before: Source,
    after: Source,
    feedback: Feedback,
    card: ModelCard | None = None,
    *,
    bands: Sequence[str] | None = None,
    pixel_size: float | None = None,
    align: bool = True,
) -> Iterator[Pair]:
    """With a card, its bands at its scale; with `bands`, those; with neither, all that the dates share."""
    with open_dates(before, after, feedback) as dates:
        pair = pair_up(*dates, feedback, card, bands, pixel_size)
        pair.survey(feedback, align, card.normalisation if card else "scene")
        yield pair
