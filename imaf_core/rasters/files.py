"""One raster file: opening it with plain errors, and reading it with every kind of nodata it may have."""

from __future__ import annotations

import re
import threading
import warnings
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.crs import CRS
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import CRSError, NotGeoreferencedWarning, RasterioError
from rasterio.vrt import WarpedVRT
from rasterio.windows import Window

from ..errors import InputError
from ..jobs import Source
from ..parallel import usable_cores
from .bands import RGB, name_bands
from .collar import Collar, find_collar, may_be_blank
from .grid import Grid, overlap

warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)

_GDAL_OPTIONS = {
    # Otherwise the missing part of a truncated JPEG reads as grey.
    "GDAL_ERROR_ON_LIBJPEG_WARNING": "TRUE",
    "GDAL_PNG_WHOLE_IMAGE_OPTIM": "NO",
    # One thread at a time reads a file, which would starve a GPU or many cores.
    # JPEG 2000 uses all cores by default.
    **({"GDAL_NUM_THREADS": "ALL_CPUS"} if usable_cores() > 4 else {}),
    "GDAL_HTTP_CONNECTTIMEOUT": "20",
    "GDAL_HTTP_MAX_RETRY": "2",
    "GDAL_HTTP_RETRY_DELAY": "1",
}
_URL = re.compile(r"(?i)(https?|ftp)://")
_MOST_OPEN_FILES = 128


def is_local(path: str) -> bool:
    """False for URLs, GDAL's virtual files and subdataset names."""
    return not re.match(r"/vsi|[A-Za-z]\w+:|\s*<", path)


def split_layer(path: str) -> tuple[str, str]:
    """The file and the layer of `file|layername=NAME`. The layer is empty if none is named."""
    file, _, layer = path.partition("|layername=")
    return file, layer


def absolute(path: str) -> str:
    return str(Path(path).absolute()) if is_local(path) else path


def gdal_environment(path: str, options: dict[str, str] | None = None) -> rasterio.Env:
    remote = {"GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR"} if "://" in path else {}
    return rasterio.Env(**{**_GDAL_OPTIONS, **remote, **(options or {})})


def parse_crs(text: str) -> CRS:
    try:
        with rasterio.Env():
            return CRS.from_user_input(text)
    except (CRSError, ValueError):
        raise InputError("{crs} is not a CRS. Give a code such as EPSG:32633, or WKT.", crs=text) from None


@contextmanager
def open_raster(path: str | Path, gdal_options: dict[str, str] | None = None) -> Iterator[Any]:
    """An open dataset. A failure to open or to read it becomes an `InputError` that names it."""
    with _reading(str(path), gdal_environment(str(path), gdal_options)), _open(str(path)) as dataset:
        yield dataset


@contextmanager
def _reading(path: str, environment: AbstractContextManager[object]) -> Iterator[None]:
    try:
        with environment:
            yield
    except RasterioError as error:
        raise _damaged(path, error.__cause__ or error) from None


def _damaged(path: str, reason: object) -> InputError:
    return InputError(
        "{path} is damaged or incomplete ({reason}). Copy or download it again.", path=path, reason=reason
    )


def _open(path: str) -> Any:
    if is_local(path) and not Path(path).exists():
        raise InputError("{path} was not found. Check the path.", path=path)
    try:
        dataset = rasterio.open(f"/vsicurl/{path}" if _URL.match(path) else path)
    except RasterioError as error:
        if "://" in path:
            raise InputError(
                "{path} could not be read ({reason}). Check the address and the credentials.",
                path=path,
                reason=error,
            ) from None
        raise InputError(
            "{path} is damaged, or is not a raster in a format that can be read. Save it as a GeoTIFF.",
            path=path,
        ) from None
    with ExitStack() as on_error:
        on_error.callback(dataset.close)
        _check_readable(dataset, path)
        on_error.pop_all()
    return dataset


def _check_readable(dataset: Any, path: str) -> None:
    if dataset.count == 0:
        raise InputError(
            "{path} holds several rasters. Give one of: {names}.",
            path=path,
            names=", ".join(dataset.subdatasets[:8]),
        )
    if dataset.dtypes[0].startswith("complex"):
        raise InputError("{path} holds complex numbers. Convert it to amplitude first.", path=path)
    if dataset.driver == "ENVI" and is_local(path) and "file_compression" not in dataset.tags(ns="ENVI"):
        # GDAL reads the missing part of a short ENVI file as zeros.
        expected = dataset.count * dataset.width * dataset.height * np.dtype(dataset.dtypes[0]).itemsize
        if Path(path).stat().st_size < expected:
            raise _damaged(path, f"< {expected} B")


class RasterFile:
    """A file's picture bands. Any thread may read it, and it stays open only while recently used."""

    _recently_used: OrderedDict[RasterFile, None] = OrderedDict()  # noqa: RUF012
    _registry_lock = threading.Lock()

    def __init__(self, path: str, source: Source, check_cancelled: Callable[[], None]) -> None:
        self.path = path
        self._source = source
        self._check_cancelled = check_cancelled
        self._lock = threading.RLock()
        self._handles = ExitStack()
        self._dataset: Any = None
        self._collar: list[Collar | None] = []  # empty until it has been looked for
        with self._opened() as dataset:
            self.grid = Grid.of(dataset, parse_crs(source.crs) if source.crs else None)
            self.descriptions: tuple[str | None, ...] = dataset.descriptions
            self.block_shape: tuple[int, int] = dataset.block_shapes[0]
            self.bytes_per_pixel = sum(np.dtype(dtype).itemsize for dtype in dataset.dtypes)
            self.files: list[str] = dataset.files
            self._dtypes, self._nodata = dataset.dtypes, dataset.nodatavals
            self._scales, self._offsets = np.array([dataset.scales, dataset.offsets], np.float32)
            flags = dataset.mask_flag_enums[0]
            self._has_mask = MaskFlags.per_dataset in flags and MaskFlags.alpha not in flags
            self._lossy = dataset.driver in ("JPEG", "WEBP") or dataset.profile.get("compress") in (
                "jpeg",
                "webp",
            )
            self._alpha = _alpha_band(dataset)
            self._palette = _palette(dataset)
            self.indexes = [index for index in dataset.indexes if index != self._alpha]
            self.names = name_bands(dataset, self.indexes, Path(path).name)
            if self._palette is not None:
                self.indexes, self.names = [1, 2, 3], list(RGB)

    def read(self, indexes: Sequence[int], window: Window) -> tuple[np.ndarray, np.ndarray]:
        """Values and validity within the file's own extent."""
        values, valid = self._read_declared(indexes, window)
        if (self._lossy or may_be_blank(values[0])) and (collar := self._find_collar(indexes)):
            valid &= ~collar.covers(window)
        if self._palette is None:
            scales, offsets = (
                tag[np.subtract(indexes, 1), None, None] for tag in (self._scales, self._offsets)
            )
            if (scales != 1).any() or offsets.any():
                values = values * scales + offsets
        return values, valid

    def _find_collar(self, indexes: Sequence[int]) -> Collar | None:
        with self._lock:
            if not self._collar:
                read = partial(self._read_declared, indexes)
                self._collar.append(find_collar(read, self.grid.width, self.grid.height, self._lossy))
            return self._collar[0]

    def borrow_nodata(self, other: RasterFile) -> None:
        """Takes the other date's nodata value if it has none. In 8 bits that value could be a real colour."""
        if self._nodata[0] is None and self._dtypes[0] == other._dtypes[0] != "uint8":
            self._nodata = other._nodata[:1] * len(self._nodata)

    def read_codes(self, index: int, window: Window) -> np.ndarray:
        """A band as it is stored, for masks."""
        with self._opened() as dataset:
            codes: np.ndarray = dataset.read(index, window=window)
        return codes

    def _read_declared(self, indexes: Sequence[int], window: Window) -> tuple[np.ndarray, np.ndarray]:
        self._check_cancelled()
        stored = [1] if self._palette is not None else list(indexes)
        with self._opened() as dataset:
            if len({self._dtypes[index - 1] for index in stored}) == 1:
                values = dataset.read(stored, window=window)
            else:
                values = np.stack([dataset.read(index, window=window) for index in stored])
            valid = np.ones(values.shape[1:], bool)
            if self._has_mask:
                valid &= dataset.read_masks(1, window=window) > 0
            if self._alpha:
                valid &= dataset.read(self._alpha, window=window) > 0
        valid &= ~self._is_nodata(values, stored)
        if self._palette is not None:
            colours = self._palette[:, values[0]]
            return colours[np.subtract(indexes, 1)], valid & (colours[3] > 0)
        if values.dtype not in (np.uint8, np.uint16, np.int16) and not valid.all():
            values[:, ~valid] = 0
        return values if values.dtype in (np.uint8, np.uint16, np.int16) else values.astype(
            np.float32, copy=False
        ), valid

    def _is_nodata(self, values: np.ndarray, indexes: Sequence[int]) -> np.ndarray:
        missing = np.zeros(values.shape[1:], bool)
        if values.dtype.kind == "f":
            missing |= ~(np.abs(values) < 1e30).all(axis=0)
        declared = [self._nodata[index - 1] for index in indexes]
        for per_band in (declared, *([value] * len(indexes) for value in self._source.nodata)):
            hits = [
                band == _as_stored(value)
                for band, value in zip(values, per_band, strict=True)
                if value is not None
            ]
            if hits:
                # In an 8-bit picture, one channel at 0 or 255 is only a shadow or a strong colour.
                missing |= (np.logical_and if values.dtype == np.uint8 else np.logical_or).reduce(hits)
        return missing

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        with self._lock, _reading(self.path, self._environment()):
            if self._dataset is None:
                dataset = _open(self.path)
                self._handles.callback(dataset.close)
                if dataset.transform.is_identity and (dataset.gcps[0] or dataset.rpcs):
                    dataset = self._warped(dataset)
                self._dataset = dataset
            self._close_least_used()
            yield self._dataset

    def _environment(self) -> AbstractContextManager[object]:
        # Setting one up takes longer than a small read, and an open GeoTIFF on disk needs none.
        if self._dataset is not None and self._dataset.driver == "GTiff" and is_local(self.path):
            return nullcontext()
        environment: AbstractContextManager[object] = gdal_environment(self.path, self._source.gdal_options)
        return environment

    def _warped(self, dataset: Any) -> Any:
        if not dataset.gcps[0]:
            raise InputError(
                "{path} is placed only by a sensor model (RPC). Orthorectify it first.", path=self.path
            )
        has_mask = dataset.nodata is not None or ColorInterp.alpha in dataset.colorinterp
        warped = WarpedVRT(dataset, src_crs=dataset.gcps[1], crs=dataset.gcps[1], add_alpha=not has_mask)
        self._handles.callback(warped.close)
        return warped

    def _close_least_used(self) -> None:
        with self._registry_lock:
            self._recently_used[self] = None
            self._recently_used.move_to_end(self)
            oldest = next(iter(self._recently_used)) if len(self._recently_used) > _MOST_OPEN_FILES else None
        if oldest is not None and oldest._lock.acquire(blocking=False):
            try:
                oldest.close()
            finally:
                oldest._lock.release()

    def close(self) -> None:
        with self._lock, self._registry_lock:
            self._recently_used.pop(self, None)
            self._handles.close()
            self._dataset = None


def _as_stored(value: float) -> float:
    """A whole number as an int, which numpy compares without widening the band."""
    return int(value) if abs(value) < 2**31 and value == int(value) else value


def _alpha_band(dataset: Any) -> int | None:
    """The band tagged as alpha, unless it holds a picture: near infrared is often tagged so."""
    if ColorInterp.alpha not in dataset.colorinterp or dataset.count == 1:
        return None
    index: int = dataset.colorinterp.index(ColorInterp.alpha) + 1
    whole = Window(0, 0, dataset.width, dataset.height)
    shares = (0.1, 0.3, 0.5, 0.7, 0.9)
    probes = [Window(int(x * dataset.width), int(y * dataset.height), 32, 32) for y in shares for x in shares]
    values = np.concatenate([dataset.read(index, window=overlap(probe, whole)).ravel() for probe in probes])
    opaque = values[values > 0]
    is_mask = opaque.size == 0 or np.mean(opaque == opaque.max()) > 0.5
    return index if is_mask else None


def _palette(dataset: Any) -> np.ndarray | None:
    if dataset.colorinterp[0] != ColorInterp.palette:
        return None
    table = np.zeros((4, 65536), np.uint8)
    for code, colour in dataset.colormap(1).items():
        table[:, code] = colour
    return table
