"""`imaf batch`: every pair in turn, past any that fails, and a table of how each went."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Generator
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

from ..cards import BUNDLED, IRMAD, read_card
from ..cluster import ordered_map, worker_threads
from ..errors import Cancelled, InputError
from ..events import Event, Feedback, Progress
from ..jobs import Source
from ..jobs.detection import DetectJob
from ..jobs.results import SUMMARY, BatchJob
from ..messages import Message, redact
from ..report_format import read_report
from ..tables import write_table
from ..whole_files import replacing
from . import stamp
from .pairs import BatchPair, list_pairs

DONE, SKIPPED, FAILED, NOT_RUN = "done", "skipped", "failed", "not run"
COLUMNS = (
    *("name", "status", "changed_area_m2", "changed_share", "polygons", "model", "seconds"),
    *("folder", "before", "after", "message"),
)
Row = dict[str, Any]


def run(job: BatchJob, feedback: Feedback) -> dict[str, Any]:
    pairs = list_pairs(job.table, job.after_folder)
    out, settings = Path(job.out).absolute(), {**job.settings(), "scheduler": None}
    if job.model != "auto":
        read_card(job.model)  # one refusal, not one for each pair
        if Path(job.model).is_file() and job.model not in (*BUNDLED, IRMAD.name):
            settings["model"] = str(Path(job.model).absolute())  # a cluster's workers start elsewhere
    if any(out.resolve() == Path(given).resolve() for given in (job.table, job.after_folder) if given):
        raise InputError("The results would overwrite the input {path}. Choose another folder.", path=out)
    rows = [_row(pair, NOT_RUN) for pair in pairs]
    with replacing(out / SUMMARY, [job.table]) as summary:
        feedback.stage(Message("Detecting changes"), 0, 1)
        if job.scheduler:
            results = ordered_map(partial(_run_on_worker, out, settings), pairs, job.scheduler, feedback)
        else:
            results = _run_here(out, settings, pairs, feedback)
        with suppress(Cancelled), closing(results):  # what is finished still goes into the summary
            for number, row in enumerate(results):
                rows[number] = row
                if row["message"]:
                    feedback.warn("{name}: {message}", name=row["name"], message=row["message"])
                if job.scheduler:
                    feedback.advance((number + 1) / len(pairs))
        write_table(summary, COLUMNS, rows)
    feedback.check_cancelled()
    counts = Counter(row["status"] for row in rows)
    totals = {status: counts[status] for status in (DONE, SKIPPED, FAILED)}
    return {**totals, "summary": str(out / SUMMARY), "pairs": rows}


def describe(result: dict[str, Any]) -> str:
    return "{done} done, {skipped} skipped as finished, {failed} failed. See {summary}".format(**result)


def _run_here(
    out: Path, settings: dict[str, Any], pairs: list[BatchPair], feedback: Feedback
) -> Generator[Row, None, None]:
    began, skipped = time.monotonic(), 0

    def relay(number: int, event: Event) -> None:
        if isinstance(event, Progress):
            done, worked = number + event.fraction, number - skipped + event.fraction
            left = (time.monotonic() - began) * (len(pairs) - done) / worked if worked else None
            stage = Message("Pair {number} of {count}", number=number + 1, count=len(pairs))
            feedback.emit(Progress(stage, done / len(pairs), left))

    for number, pair in enumerate(pairs):
        feedback.check_cancelled()
        row = _run_pair(out, settings, pair, feedback.child(partial(relay, number)))
        skipped += row["status"] != DONE
        yield row


def _run_on_worker(out: Path, settings: dict[str, Any], pair: BatchPair) -> Row:
    return _run_pair(out, settings | {"threads": settings["threads"] or worker_threads()}, pair)


def _run_pair(out: Path, settings: dict[str, Any], pair: BatchPair, feedback: Feedback | None = None) -> Row:
    if pair.problem:
        return _row(pair, FAILED, message=str(pair.problem))
    began, folder = time.monotonic(), out / pair.folder
    try:
        before, after = (_source(pair, date) for date in ("before", "after"))
        job = DetectJob(before, after, str(folder), aoi=pair.cells.get("aoi") or None, **settings)
        inputs = stamp.fingerprint(job)  # before the run, so that a file replaced during it is noticed
        if stamp.is_finished(folder, inputs):
            return _row(pair, SKIPPED, **_figures(read_report(folder)))
        report = job.run(feedback)
        stamp.mark_finished(folder, inputs)
    except Cancelled:
        raise
    except InputError as error:
        return _row(pair, FAILED, message=str(error))
    except Exception as error:  # even a bug on one pair must not cost the others
        message = Message("{error}. Run this pair alone for the details.", error=repr(error))
        return _row(pair, FAILED, message=str(message))
    return _row(pair, DONE, seconds=round(time.monotonic() - began, 2), **_figures(report))


def _source(pair: BatchPair, date: str) -> Source:
    bands, mask = (pair.cells.get(f"{date}_{detail}") or None for detail in ("bands", "mask"))
    return Source(pair.cells[date], bands, mask)


def _row(pair: BatchPair, status: str, **values: object) -> Row:
    dates = {date: redact(pair.cells.get(date, "")) for date in ("before", "after")}
    folder = pair.folder if status in (DONE, SKIPPED) else None
    return {
        **dict.fromkeys(COLUMNS),
        "name": pair.name,
        "status": status,
        "folder": folder,
        **dates,
        **values,
    }


def _figures(report: dict[str, Any]) -> Row:
    return {
        "changed_area_m2": report["changed_area_m2"],
        "changed_share": round(report["changed_pixels"] / max(report["observed_pixels"], 1), 6),
        "polygons": report["polygons"],
        "model": report["model"]["name"],
        "message": " ".join(report["warnings"]) or None,
    }
