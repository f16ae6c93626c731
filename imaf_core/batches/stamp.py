"""Tells whether a pair's result is still what a new run would give."""

from __future__ import annotations

import contextlib
import glob
import hashlib
import json
import urllib.request
from http.client import HTTPException
from pathlib import Path

from ..cards import BUNDLED, model_path
from ..errors import InputError
from ..jobs.detection import CHANGE, POLYGONS, PROBABILITY, REPORT, DetectJob
from ..rasters.files import is_local, open_raster, split_layer

STAMP = "batch.json"
FORMAT_VERSION = 1
_WITHOUT_EFFECT = {"out", "device", "threads", "scheduler"}


class _UnknownState(Exception):
    """Nothing tells whether this input has changed."""


def fingerprint(job: DetectJob) -> str | None:
    """A hash of the settings and of each input file's size and time, or None where those cannot be had."""
    settings = {name: value for name, value in job.to_json().items() if name not in _WITHOUT_EFFECT}
    models = [model_path(name) for name in (BUNDLED if job.model == "auto" else [job.model])]
    inputs = filter(None, (job.before.path, job.after.path, job.before.mask, job.after.mask, job.aoi))
    try:
        states = [_state(path) for path in inputs]
    except (_UnknownState, OSError, HTTPException):
        return None
    hashes = [hashlib.sha256(path.read_bytes()).hexdigest() for path in models if path.is_file()]
    return hashlib.sha256(json.dumps([settings, states, hashes]).encode()).hexdigest()


def _state(path: str) -> list[object]:
    if path.lower().startswith(("http://", "https://")):
        with urllib.request.urlopen(urllib.request.Request(path, method="HEAD"), timeout=20) as reply:  # nosec B310
            if not (version := reply.headers["ETag"] or reply.headers["Last-Modified"]):
                raise _UnknownState
            return [version, reply.headers["Content-Length"]]
    if not is_local(path):
        raise _UnknownState
    file = Path(split_layer(path)[0])
    # Beside a file may lie its world file, mask or header, or the rest of a shapefile.
    found = file.rglob("*") if file.is_dir() else {file, *file.parent.glob(f"{glob.escape(file.stem)}.*")}
    states: list[object] = []
    for part in sorted(part for part in found if not part.is_dir()):
        states.append([str(part), part.stat().st_size, part.stat().st_mtime_ns])
        if part.suffix.lower() == ".vrt" and (part == file or file.is_dir()):
            with contextlib.suppress(InputError), open_raster(part) as mosaic:
                states.extend(_state(source) for source in mosaic.files[1:])
    return states


def _stamp(folder: Path, inputs: str) -> str:
    # The report changes with any later detection or threshold in this folder.
    report = hashlib.sha256((folder / REPORT).read_bytes()).hexdigest()
    return json.dumps({"format_version": FORMAT_VERSION, "inputs": inputs, "report": report})


def mark_finished(folder: Path, inputs: str | None) -> None:
    if inputs:
        (folder / STAMP).write_text(_stamp(folder, inputs), encoding="utf-8")


def is_finished(folder: Path, inputs: str | None) -> bool:
    if not inputs or not all((folder / n).is_file() for n in (CHANGE, PROBABILITY, POLYGONS, REPORT, STAMP)):
        return False
    return (folder / STAMP).read_bytes() == _stamp(folder, inputs).encode()
