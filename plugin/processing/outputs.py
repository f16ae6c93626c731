"""An algorithm's output files: never one of its inputs, and replaced only once all of them are complete."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from osgeo import gdal
from qgis.core import QgsVectorLayer
from qgis.PyQt.QtCore import QLockFile

from ...imaf_core.errors import InputError
from ...imaf_core.events import Feedback
from ..layers.export import gdal_errors
from ..layers.locks import canonical, released
from ..layers.vectors import write_features

# Left beside a replaced file, these would go on describing the old one.
_SIDECARS = (".aux.xml", ".ovr", ".msk", "-wal", "-shm")


def check_destinations(destinations: Iterable[Path], inputs: Iterable[str]) -> None:
    read = {canonical(file) for name in inputs for file in _files_of(name)}
    written: set[str] = set()
    for path in destinations:
        if canonical(path) in read:
            raise InputError("The output {path} is one of the inputs. Choose another file.", path=path)
        if canonical(path) in written:
            raise InputError("Two outputs are both {path}. Give each its own file.", path=path)
        if path.is_dir():
            raise InputError("The output {path} is a folder. Give a file's name.", path=path)
        written.add(canonical(path))


def _files_of(name: str) -> Iterable[str | Path]:
    """With a folder's sheets and a VRT's sources."""
    if not os.path.exists(name):  # noqa: PTH110 (a URL may be too long for a Path)
        return []
    if Path(name).is_dir():
        return Path(name).rglob("*")
    if name.lower().endswith(".vrt"):
        with suppress(OSError), gdal_errors():
            return list(gdal.Open(name).GetFileList())
    return [name]


@contextmanager
def partial_folder(destination: Path) -> Iterator[Path]:
    """Beside the destination, so on its disk. Only a kill leaves it, and the next run then resumes in it."""
    folder = destination.with_name(f".{destination.name}.imaf-partial")
    folder.mkdir(parents=True, exist_ok=True)
    lock = QLockFile(str(folder / "qgis.lock"))
    lock.setStaleLockTime(0)  # stale only when its process is gone
    if not lock.tryLock(0):
        if lock.error() != QLockFile.LockError.LockFailedError:
            raise PermissionError(str(folder))
        raise InputError(
            "Another run is writing {path}. Wait for it, or choose another file.", path=destination
        )
    try:
        yield folder
    finally:
        for leftover in folder.iterdir():
            shutil.rmtree(leftover, ignore_errors=True)
        lock.unlock()
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def staged(destinations: Iterable[Path], feedback: Feedback) -> Iterator[dict[Path, Path]]:
    """Gives a draft path to write for each destination, and puts them all in place if the block succeeds."""
    with ExitStack() as stack:
        drafts = {}
        for path in destinations:
            path.parent.mkdir(parents=True, exist_ok=True)
            folder = stack.enter_context(
                tempfile.TemporaryDirectory(prefix=".imaf-partial-", dir=path.parent)
            )
            drafts[path] = Path(folder, path.name)
        yield drafts
        feedback.check_cancelled()
        with released(drafts):
            _swap(drafts)


def _swap(drafts: dict[Path, Path]) -> None:
    """Moves the old files aside first, so that one that is locked leaves them all as they were."""
    aside, into_place = [], []
    for path, draft in drafts.items():
        new = list(draft.parent.iterdir())  # some formats are several files
        old = {path.with_name(file.name) for file in new} | {Path(f"{path}{suffix}") for suffix in _SIDECARS}
        aside += [(file, draft.with_name(f"old-{file.name}")) for file in old if file.exists()]
        into_place += [(file, path.with_name(file.name)) for file in new]
    done = []
    try:
        for source, target in aside + into_place:
            source.replace(target)
            done.append((source, target))
    except OSError:
        for source, target in reversed(done):
            target.replace(source)
        raise


def convert(source: Path, draft: Path, keep_source: bool) -> None:
    """A result's GeoTIFF or GeoPackage, in the format that the draft's extension names."""
    if draft.suffix.lower().replace(".tiff", ".tif") == source.suffix:
        (shutil.copyfile if keep_source else shutil.move)(str(source), str(draft))
    elif source.suffix == ".tif":
        with gdal_errors():
            gdal.Translate(str(draft), str(source))
    else:
        layer = QgsVectorLayer(str(source), "", "ogr")
        write_features(draft, layer.getFeatures(), layer.fields(), layer.wkbType(), layer.crs())
