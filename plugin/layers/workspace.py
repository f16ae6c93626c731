"""Where layers that the runtime cannot read are written out for it."""

from __future__ import annotations

import hashlib
import os
import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from qgis.core import QgsProcessingUtils

INPUTS = "inputs"
_PREFIX = "imaf-"  # nothing else in the folder is ever removed


class Workspace:
    """A folder of files named by what they hold, so that each is written once."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.used: set[Path] = set()
        self.created: set[Path] = set()

    def file(self, kind: str, suffix: str, key: object, write: Callable[[Path], None]) -> str:
        digest = hashlib.sha256(repr(key).encode()).hexdigest()[:12]
        path = self.folder / f"{_PREFIX}{kind}-{digest}{suffix}"
        self.used.add(path)
        if not path.exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=f"{_PREFIX}partial-", dir=self.folder) as partial:
                write(Path(partial, path.name))
                for written in sorted(Path(partial).iterdir(), reverse=True):  # its sidecars first
                    self.created.add(written.replace(self.folder / written.name))
        return str(path)


def session_workspace() -> Workspace:
    """In QGIS's temporary folder, which goes when QGIS closes."""
    return Workspace(Path(QgsProcessingUtils.tempFolder(), "imaf-inputs"))


def temporary_folder(purpose: str) -> Path:
    return Path(QgsProcessingUtils.tempFolder(), f"imaf-{purpose}-{uuid.uuid4().hex[:8]}")


@contextmanager
def result_workspace(result_folder: Path) -> Iterator[Workspace]:
    """Beside the results, because review, the report and Improve read the imagery again.

    A failure takes away what it added; a success takes away what only earlier runs used.
    """
    workspace = Workspace(result_folder / INPUTS)
    was_there = result_folder.exists()
    try:
        yield workspace
    except BaseException:
        unwanted = workspace.created
        raise
    else:
        kept = tuple(path.name for path in workspace.used)
        unwanted = {path for path in workspace.folder.glob(f"{_PREFIX}*") if not path.name.startswith(kept)}
    finally:
        for path in unwanted:
            with suppress(OSError):  # still open somewhere; the next run tries again
                (shutil.rmtree if path.is_dir() else os.unlink)(path)
        for folder in [workspace.folder] if was_there else [workspace.folder, result_folder]:
            with suppress(OSError):
                folder.rmdir()
