"""Writes one file whole or not at all, and never over an input."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from .errors import InputError


@contextmanager
def replacing(path: Path, inputs: Iterable[str | Path] = ()) -> Iterator[Path]:
    """A file to write, which takes the place of `path` at the end."""
    try:
        if path.exists() and any(Path(given).exists() and path.samefile(given) for given in inputs):
            raise InputError("{path} is an input, and would be overwritten. Choose another name.", path=path)
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".imaf-", dir=path.parent) as folder:
            yield Path(folder, path.name)
            with Path(folder, path.name).open("r+b") as file:
                os.fsync(file.fileno())
            Path(folder, path.name).replace(path)
    except OSError as error:
        raise InputError(
            "{path} could not be written ({reason}). Check that the disk has room, that you may write there, "
            "and that no other program has it open.",
            path=path,
            reason=error.strerror or error,
        ) from None


def write_atomically(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write_bytes(content)
