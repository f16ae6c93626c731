"""Scores as files, and as a table for the terminal."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..jobs.training import SCORE_TABLE, SCORES
from ..tables import write_table
from .score import Score

_FORMAT_VERSION = 1
_COLUMNS = {
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "iou": "IoU",
    "overall_accuracy": "Accuracy",
    "kappa": "Kappa",
    "mean_f1": "Mean F1",
    "object_precision": "Obj. prec.",
    "object_recall": "Obj. recall",
}


@contextmanager
def result_files(out: str | None, inputs: Iterable[str | None]) -> Iterator[Path | None]:
    """A folder whose files move into `out` once all are complete. None without `out`."""
    if out is None:
        yield None
        return
    folder = Path(out).resolve()
    is_new, protected = not folder.exists(), {Path(path).resolve() for path in inputs if path}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".imaf-", dir=folder) as partial:
            yield Path(partial)
            moves = {file: folder / file.name for file in sorted(Path(partial).iterdir())}
            for path in protected.intersection(moves.values()):
                raise InputError(
                    "The results would overwrite the input {path}. Choose another folder.", path=path
                )
            for file, target in moves.items():
                file.replace(target)
                target.with_name(f"{target.name}.aux.xml").unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            "Cannot write {path}: {reason}. Free some space, or choose another place.",
            path=folder,
            reason=error.strerror,
        ) from None
    finally:
        if is_new:
            with suppress(OSError):
                folder.rmdir()


def summarise(scores: dict[str, Score], folder: Path | None, /, **facts: Any) -> dict[str, Any]:
    """A job's result, which is also written to `folder`."""
    scenes = [{"name": name, **score.to_json()} for name, score in scores.items()]
    pooled = sum(scores.values(), Score()).to_json()
    result = {"format_version": _FORMAT_VERSION, **facts, "scenes": scenes, "pooled": pooled}
    if folder:
        (folder / SCORES).write_text(json.dumps(result, indent=2) + "\n", encoding="utf-8")
        columns = [column for column in scenes[0] if column != "recall_by_size"]
        write_table(folder / SCORE_TABLE, columns, [*scenes, {"name": "pooled", **pooled}])
    return result


def percent(share: float | None) -> str:
    return "-" if share is None else f"{100 * share:.1f}"


def aligned(rows: list[list[str]]) -> list[str]:
    """A table's lines: names to the left, figures to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows]


def describe(result: dict[str, Any]) -> str:
    pooled = result["pooled"]
    scenes = result["scenes"] + [{"name": "Pooled", **pooled}] * (len(result["scenes"]) > 1)
    rows = [[scene["name"], *(percent(scene[key]) for key in _COLUMNS)] for scene in scenes]
    lines = aligned([["In percent", *_COLUMNS.values()], *rows])
    if sizes := [size for size in pooled["recall_by_size"] if size["objects"]]:
        table = [
            ["Objects from (pixels)", *(f"{size['from_pixels']:,}" for size in sizes)],
            ["Number", *(f"{size['objects']:,}" for size in sizes)],
            ["Recall", *(percent(size["recall"]) for size in sizes)],
        ]
        lines += ["", *aligned(table)]
    if pooled["unobserved_pixels"]:
        lines += [
            "",
            f"{pooled['unobserved_pixels']:,} labelled pixels were unobserved, and are left out. "
            f"Counting them as no change, F1 is {percent(pooled['f1_with_unobserved'])}.",
        ]
    if result["folder"]:
        lines += ["", f"Scores and error maps are in {result['folder']}"]
    return "\n".join(lines)
