"""`imaf detect`: two dates in; probability, change raster, polygons and report out."""

from __future__ import annotations

import hashlib
import itertools
import json
import time
from collections.abc import Callable, Generator
from contextlib import closing
from pathlib import Path
from typing import Any

from rasterio.windows import Window

from ..cards import IRMAD, model_path
from ..events import Feedback
from ..jobs.detection import PROBABILITY, DetectJob
from ..messages import Message, redact
from ..models.engine import Engine
from ..models.engines import load_engine
from ..models.irmad import fit_irmad
from ..parallel import in_background, threaded_map, usable_cores
from ..rasters.files import is_local, split_layer
from ..rasters.grid import blocks, moved
from ..version import version
from . import report as reports
from .journal import Journal, pack, unpack
from .predictor import Predictor, block_side
from .setup import Setup, set_up
from .staging import JOURNAL, refuse_overwriting, refuse_too_little_room, staged
from .tiling import round_up
from .writers import byte_raster

describe = reports.summary


def run(job: DetectJob, feedback: Feedback) -> dict[str, Any]:
    started = time.monotonic()
    folder = Path(job.out).absolute()
    feedback.stage(Message("Opening the rasters"), 0, 0)
    with set_up(job, feedback) as setup:
        window = setup.area.window
        refuse_overwriting(folder, _input_files(job, setup))
        with staged(folder) as partial:
            refuse_too_little_room(partial, window.width * window.height)
            feedback.stage(Message("Aligning the dates"), 0.02, 0.02)
            engine = _survey_and_load(job, setup, feedback)
            surveyed = time.monotonic()

            report = _report(job, setup, folder, engine)
            with in_background(_polygon_stage) as polygon_stage:
                _write_probability(job, setup, engine, partial, _fingerprint(job, setup, report), feedback)
            report["timings"] = {
                "preparation_s": round(surveyed - started, 3),
                "detection_s": round(time.monotonic() - surveyed, 3),
            }

            feedback.stage(Message("Tracing changes"), 0.9, 1)
            report |= reports.describe_notes(feedback)
            polygon_stage.result()(partial / PROBABILITY, partial, report, feedback)
    return report


def _polygon_stage() -> Callable[[Path, Path, dict[str, Any], Feedback], None]:
    """Its libraries load while the network runs."""
    from ..rasters import ogr  # noqa: F401
    from .threshold import finish

    return finish


def _survey_and_load(job: DetectJob, setup: Setup, feedback: Feedback) -> Engine | None:
    """No engine where a cluster's workers load their own."""
    engine: Engine | None = None
    if setup.card.network == IRMAD.network:
        setup.pair.survey(feedback, job.align)
        engine = fit_irmad(setup.pair.sample)
    elif job.scheduler:
        setup.pair.survey(feedback, job.align, setup.card.normalisation)
    else:
        with in_background(load_engine, setup.model, job.device, job.threads) as loading:
            setup.pair.survey(feedback, job.align, setup.card.normalisation)
            engine = loading.result()
    del setup.pair.sample
    feedback.note("Running on {device}.", device=_device(job, engine))
    return engine


def _device(job: DetectJob, engine: Engine | None) -> str:
    return engine.description if engine and not job.scheduler else f"Dask, {redact(str(job.scheduler))}"


def _write_probability(
    job: DetectJob, setup: Setup, engine: Engine | None, partial: Path, fingerprint: bytes, feedback: Feedback
) -> None:
    area = setup.area.window
    side = round_up(job.tile_size or block_side(setup.card, setup.pair, engine), setup.card.tiling.step)
    count = -(-area.width // side) * -(-area.height // side)
    panels = blocks(area, round_up(setup.pair.panel_width, side), area.height)
    windows = (window for panel in panels for window in blocks(panel, side))
    with (
        byte_raster(partial / PROBABILITY, setup.pair.grid.cut(area), "probability of change (%)") as raster,
        closing(Journal(partial / JOURNAL, fingerprint + side.to_bytes(4))) as journal,
    ):

        def write(block: Any, window: Window) -> None:
            place = moved(window, -area.col_off, -area.row_off)
            raster.write(block.reshape(1, window.height, window.width), window=place)

        done = 0
        for block, window in zip(journal.replay(), windows, strict=False):
            feedback.check_cancelled()
            write(block, window)
            done += 1
        if done:
            feedback.note(
                "Resuming an interrupted run: {done} of {count} blocks were finished.", done=done, count=count
            )

        feedback.stage(Message("Detecting changes"), 0.05 + 0.85 * done / count, 0.9)
        asked, answered = itertools.tee(windows)
        with closing(_predict(job, setup, engine, asked, feedback)) as records:
            for number, (record, window) in enumerate(zip(records, answered, strict=True), 1):
                journal.append(record)
                write(unpack(record), window)
                feedback.advance(number / (count - done))


def _predict(
    job: DetectJob, setup: Setup, engine: Engine | None, windows: Any, feedback: Feedback
) -> Generator[bytes, None, None]:
    if job.scheduler or engine is None:
        from .remote import predict_on_cluster

        return predict_on_cluster(job, setup, engine, windows, feedback)
    predictor = Predictor(setup.pair, setup.area, setup.card, engine, job.thorough)
    return threaded_map(lambda window: pack(predictor(window)), windows, job.threads or usable_cores())


def _report(job: DetectJob, setup: Setup, folder: Path, engine: Engine | None) -> dict[str, Any]:
    card, pair = setup.card, setup.pair
    file = None if card is IRMAD else model_path(setup.model)
    return {
        "folder": str(folder),
        "inputs": reports.describe_inputs(pair),
        "model": {
            "name": card.name,
            "path": file and str(file.absolute()),
            "sha256": file and hashlib.sha256(file.read_bytes()).hexdigest(),
            "finds": card.finds,
            "terms": card.terms,
        },
        "settings": {
            **job.settings(),
            "threshold": job.threshold or card.threshold,
            "scheduler": job.scheduler and redact(job.scheduler),
            "aoi": job.aoi and reports.stored_path(job.aoi),
            "extent": job.extent,
        },
        "device": _device(job, engine),
        "grid": reports.describe_grid(pair.grid.cut(setup.area.window), pair.layout.pixel_size),
        "shift": reports.describe_shift(pair),
    }


def _input_files(job: DetectJob, setup: Setup) -> list[str]:
    named = [job.before.path, job.after.path, job.before.mask, job.after.mask, job.aoi, job.model]
    read = [
        name
        for date in (setup.pair.before, setup.pair.after)
        for file in date.files.values()
        for name in file.files
    ]
    return [split_layer(path)[0] for path in (*named, *read) if path and is_local(path)]


def _fingerprint(job: DetectJob, setup: Setup, report: dict[str, Any]) -> bytes:
    """Differs unless every block would come out the same."""
    files = [Path(name) for name in _input_files(job, setup)]
    stamps = [(file.stat().st_size, file.stat().st_mtime_ns) for file in files if file.is_file()]
    settings = [job.thorough, job.aoi, version()]
    facts = [stamps, settings, *(report[key] for key in ("inputs", "model", "grid", "shift"))]
    return hashlib.sha256(json.dumps(facts).encode()).digest()
