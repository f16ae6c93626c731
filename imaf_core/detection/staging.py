"""Results are made in a hidden folder, and take the place of earlier ones only when all are complete."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ..errors import InputError
from ..jobs.detection import CHANGE, POLYGONS, PROBABILITY, REPORT

PARTIAL = ".imaf-partial"
JOURNAL = "blocks.journal"
OUTPUTS = (PROBABILITY, CHANGE, POLYGONS, REPORT)  # the report moves last, and so marks a complete result
_SIDECARS = ("", ".aux.xml", ".ovr", "-wal", "-shm", "-journal")
_LOCK = "lock"
_PREVIOUS = "previous"


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """A folder to write outputs to. They move into `folder` on success, and nothing is left on failure."""
    partial = folder / PARTIAL
    try:
        with ExitStack() as stack:
            for new in reversed([path for path in (folder, *folder.parents) if not path.exists()]):
                stack.callback(_remove_if_empty, new)
            partial.mkdir(parents=True, exist_ok=True)
            stack.enter_context(_locked(partial))
            _roll_back(partial, folder)
            for leftover in partial.iterdir():
                if leftover.is_file() and leftover.name not in (_LOCK, JOURNAL):
                    leftover.unlink()
            yield partial
            _publish(partial, folder)
    except Timeout:
        raise InputError(
            "Another job is writing to {folder}. Wait for it, or choose another folder.", folder=folder
        ) from None
    except OSError as error:
        raise InputError(
            "The results could not be written to {folder} ({reason}). Check that it is a folder you may "
            "write to, "
            "that the disk has room, and that no other program has its files open.",
            folder=folder,
            reason=error.strerror or error,
        ) from None


def refuse_overwriting(folder: Path, inputs: list[str]) -> None:
    for target in (folder, *(folder / name for name in OUTPUTS)):
        with suppress(OSError):  # no such target
            found = target.stat()
            for path in inputs:
                if Path(path).exists() and os.path.samestat(found, Path(path).stat()):
                    raise InputError(
                        "The results would overwrite the input {path}. Choose another folder.", path=path
                    )


def refuse_too_little_room(folder: Path, pixels: int) -> None:
    needed, free = pixels // 20, shutil.disk_usage(folder).free
    if needed > free:
        raise InputError(
            "The results need {needed:.0f} MB or more, and the disk of {folder} has {free:.0f} MB free. "
            "Make room, or choose another folder or a smaller area.",
            needed=needed / 1e6,
            free=free / 1e6,
            folder=folder,
        )


@contextmanager
def _locked(partial: Path) -> Iterator[None]:
    lock = FileLock(partial / _LOCK, timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise
    except OSError:
        shutil.rmtree(partial, ignore_errors=True)
        raise
    try:
        yield
    finally:
        if not _half_published(partial):
            shutil.rmtree(partial, ignore_errors=True)
        lock.release()
        if os.name == "nt":  # which deletes no open file
            with suppress(OSError):
                (partial / _LOCK).unlink(missing_ok=True)
                partial.rmdir()


def _publish(partial: Path, folder: Path) -> None:
    names = [name for name in OUTPUTS if (partial / name).exists()]
    for name in names:
        if (folder / name).is_dir():
            raise IsADirectoryError(0, f"{name} is a folder")
        with (partial / name).open("r+b") as file:
            os.fsync(file.fileno())
    (partial / _PREVIOUS).mkdir()
    try:
        # An old file's statistics or write-ahead log would be taken for the new file's, so they go with it.
        for old in (folder / f"{name}{sidecar}" for name in names for sidecar in _SIDECARS):
            if old.exists():
                old.replace(partial / _PREVIOUS / old.name)
        for name in names:
            (partial / name).replace(folder / name)
    finally:
        _roll_back(partial, folder)


def _half_published(partial: Path) -> bool:
    return (partial / _PREVIOUS).exists() and (partial / REPORT).exists()


def _roll_back(partial: Path, folder: Path) -> None:
    """Puts the earlier results back, if a lock or a kill stopped the exchange halfway."""
    if _half_published(partial):
        for old in (partial / _PREVIOUS).iterdir():
            old.replace(folder / old.name)
    shutil.rmtree(partial / _PREVIOUS, ignore_errors=True)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
