"""The block function on the workers of a Dask cluster, which read the inputs from shared storage."""

from __future__ import annotations

import dataclasses
import threading
import uuid
from collections import OrderedDict
from collections.abc import Generator, Iterable
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from rasterio.windows import Window

from ..cards import BUNDLED, IRMAD
from ..cluster import ordered_map, worker_threads
from ..events import Feedback
from ..jobs.detection import DetectJob
from ..models.engine import Engine
from ..models.engines import load_engine
from ..models.normalisation import Statistics
from ..rasters.files import absolute
from ..rasters.shift import Shift
from .journal import pack
from .predictor import Predictor
from .setup import Setup, set_up

_BLOCKS_PER_TASK = 22  # two rows of a panel: neighbours share the tiles that a worker has decoded
_RUNS_KEPT_OPEN = 4
_open_runs: OrderedDict[str, tuple[Predictor, ExitStack]] = OrderedDict()
_lock = threading.Lock()


@dataclass(frozen=True, repr=False)  # Dask logs a failed task's repr, and a source may hold a password
class RemoteBlocks:
    """All that a worker needs to give the same blocks as the process that surveyed the scene."""

    job: DetectJob
    shift: Shift | None
    statistics: tuple[Statistics, Statistics]
    fitted: Engine | None
    run: str = field(default_factory=lambda: uuid.uuid4().hex)

    def __call__(self, windows: list[Window]) -> list[bytes]:
        with _lock:
            if self.run not in _open_runs:
                _open_runs[self.run] = self._open()
            _open_runs.move_to_end(self.run)
            if len(_open_runs) > _RUNS_KEPT_OPEN:
                _open_runs.popitem(last=False)[1][1].close()
            predictor = _open_runs[self.run][0]
        return [pack(predictor(window)) for window in windows]

    def _open(self) -> tuple[Predictor, ExitStack]:
        stack = ExitStack()
        setup = stack.enter_context(set_up(self.job, Feedback()))
        setup.pair.shift, setup.pair.statistics = self.shift, self.statistics
        engine = self.fitted or load_engine(setup.model, self.job.device, worker_threads())
        return Predictor(setup.pair, setup.area, setup.card, engine, self.job.thorough), stack


def predict_on_cluster(
    job: DetectJob, setup: Setup, fitted: Engine | None, windows: Iterable[Window], feedback: Feedback
) -> Generator[bytes, None, None]:
    before, after = (
        dataclasses.replace(source, path=absolute(source.path), mask=source.mask and absolute(source.mask))
        for source in (job.before, job.after)
    )
    model = setup.model if setup.model in (*BUNDLED, IRMAD.name) else str(Path(setup.model).absolute())
    anywhere = dataclasses.replace(
        job, before=before, after=after, model=model, aoi=job.aoi and absolute(job.aoi)
    )
    task = RemoteBlocks(anywhere, setup.pair.shift, setup.pair.statistics, fitted)
    remaining = iter(windows)
    groups = iter(lambda: list(islice(remaining, _BLOCKS_PER_TASK)), [])
    with closing(ordered_map(task, groups, str(job.scheduler), feedback)) as results:
        for records in results:
            yield from records
