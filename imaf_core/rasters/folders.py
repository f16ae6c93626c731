"""What a date's path holds: one raster, a product's band files, or map sheets."""

from __future__ import annotations

import os
import re
import tarfile
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path, PurePath

import numpy as np

from ..errors import InputError
from ..jobs.detection import CHANGE, PROBABILITY
from .bands import band_in_file_name, name_numbered_bands
from .files import RasterFile, is_local
from .masks import QUALITY_BANDS, QUALITY_NAME, RasterMask, quality_classifier

_RASTER_SUFFIXES = {
    *(".tif", ".tiff", ".jp2", ".j2k", ".img", ".png", ".jpg", ".jpeg", ".bmp", ".webp"),
    *(".bil", ".bsq", ".bip", ".asc", ".ecw", ".sid", ".ntf", ".nc", ".gpkg", ".vrt"),
}
# A .SAFE product's masks and previews carry band numbers too.
_NOT_IMAGERY = re.compile(r"(?i)(^|/)(\.|__MACOSX/|QI_DATA/|AUX_DATA/|HTML/)")
_LANDSAT_SCENE = re.compile(r"(?i)L[COTE]0\d_\w{4}_\d{6}_\d{8}_\d{8}_\d\d_\w\w")

Opener = Callable[[str], RasterFile]


@dataclass(frozen=True)
class Piece:
    """One file's part of a date: its band numbers by name."""

    file: RasterFile
    bands: dict[str, int]


def find_pieces(path: str, open_file: Opener) -> tuple[list[Piece], list[RasterMask]]:
    paths = _rasters_in(path)
    if paths is None:
        paths = [path, *_quality_files_beside(path)]
    masks = [
        RasterMask(open_file(p), 1, classify)
        for p in paths
        if p != path and (classify := quality_classifier(PurePath(p).stem))
    ]
    paths = [p for p in paths if p == path or not QUALITY_NAME.search(PurePath(p).stem)]
    if not paths:
        raise InputError(
            "{path} holds no rasters. Give a raster, or a folder of band files or map sheets.", path=path
        )
    pieces = _band_files(paths, open_file, path)
    if pieces is None:
        pieces = []
        for file in map(open_file, paths):
            quality = {i: c for i, text in enumerate(file.descriptions, 1) if (c := quality_classifier(text))}
            masks += [RasterMask(file, index, classify) for index, classify in quality.items()]
            pieces.append(
                Piece(file, {n: i for n, i in zip(file.names, file.indexes, strict=True) if i not in quality})
            )
        _check_sheets(pieces)
    return pieces, masks


def _rasters_in(path: str) -> list[str] | None:
    """The rasters in a folder or an archive, or None if the path is neither."""
    if not is_local(path):
        return None
    place = Path(path)
    if re.fullmatch(r"(?i)MTD_MSIL\w+\.xml|manifest\.safe|.*_MTL\.(txt|xml)", place.name) and place.is_file():
        place = place.parent
    try:
        if place.is_dir():
            prefix, names = (
                f"{place}/",
                [p.relative_to(place).as_posix() for p in place.rglob("*") if not p.is_dir()],
            )
        elif place.suffix.lower() == ".zip" and place.is_file():
            with zipfile.ZipFile(place) as archive:
                prefix, names = f"/vsizip/{{{place}}}/", archive.namelist()
        elif place.suffix.lower() == ".tar" and place.is_file():
            with tarfile.open(place) as bundle:
                prefix, names = (
                    f"/vsitar/{{{place}}}/",
                    [name.removeprefix("./") for name in bundle.getnames()],
                )
        else:
            return None
    except (OSError, zipfile.BadZipFile, tarfile.TarError) as error:
        raise InputError(
            "{path} is damaged or incomplete ({reason}). Copy or download it again.", path=path, reason=error
        ) from None
    headers = {name[:-4] for name in names if name.lower().endswith(".hdr")}
    rasters = [
        prefix + name
        for name in sorted(names)
        if (PurePath(name).suffix.lower() in _RASTER_SUFFIXES or name.removesuffix(".dat") in headers)
        and not _NOT_IMAGERY.search(name)
        and PurePath(name).name not in (CHANGE, PROBABILITY)
        and not _is_vector_package(prefix + name)
    ]
    # A virtual raster among sheets is their index, not one more sheet.
    return [p for p in rasters if not p.lower().endswith(".vrt")] or rasters


def _is_vector_package(path: str) -> bool:
    if not path.lower().endswith(".gpkg"):
        return False
    from .vectors import is_vector

    return is_vector(path)


def _quality_files_beside(path: str) -> list[str]:
    """A stack's quality band: named alike but for one word (`x_BOA_10`, `x_SCL_10`), or of its scene."""
    if not is_local(path) or not Path(path).is_file():
        return []
    stack = Path(path)
    scene = _LANDSAT_SCENE.match(stack.name)
    names = os.listdir(stack.parent)  # noqa: PTH208 (paths are too slow for a data set's thousands of files)
    if not any(word in "/".join(names).lower() for word in QUALITY_BANDS):
        return []
    rasters = (stack.with_name(name) for name in sorted(names) if name != stack.name)
    siblings = [sibling for sibling in rasters if sibling.suffix.lower() in _RASTER_SUFFIXES]
    found = []
    for sibling in siblings:
        if quality := QUALITY_NAME.search(sibling.stem):
            start, end = sibling.stem[: quality.start()], sibling.stem[quality.end() :]
            alike = rf"{re.escape(start[:-1])}([\W_][A-Za-z]+)?{re.escape(end)}"
            named_alike = re.fullmatch(alike, stack.stem) if start else len(siblings) == 1
            if named_alike or (scene and sibling.name.startswith(scene[0])):
                found.append(str(sibling))
    return found


def _band_files(paths: list[str], open_file: Opener, folder: str) -> list[Piece] | None:
    """The files as one band each, if that is what they are. Sheets can be called B1 and B2 too."""
    labelled = {p: label for p in paths if (label := band_in_file_name(PurePath(p).stem))}
    if len(set(labelled.values())) < 2:
        return None
    files = [file for file in map(open_file, labelled) if len(file.indexes) == 1]
    if not _same_place(files):
        return None
    context = " ".join([PurePath(folder).name, *(PurePath(file.path).name for file in files)])
    names = name_numbered_bands([labelled[file.path] for file in files], context)
    pieces = []
    for name in dict.fromkeys(filter(None, names)):
        # L2A has a band at several resolutions: the finest counts.
        band = [file for file, own in zip(files, names, strict=True) if own == name]
        finest = min(file.grid.pixel_size or 1 for file in band)
        band = [file for file in band if (file.grid.pixel_size or 1) < 1.4 * finest]
        if name != "thermal":  # Landsat 7 has it at two gains
            _refuse_twins(band)
        pieces += [Piece(file, {name: file.indexes[0]}) for file in band]
    return pieces


def _check_sheets(pieces: list[Piece]) -> None:
    if len(pieces) == 1:
        return
    for piece in pieces:
        if not piece.file.grid.georeferenced:
            raise InputError(
                "{path} has no georeferencing, so it has no place in the mosaic. "
                "Restore its world file, or move it out of the folder.",
                path=piece.file.path,
            )
    _refuse_twins([piece.file for piece in pieces])


def _refuse_twins(files: list[RasterFile]) -> None:
    if twins := _same_place(files):
        raise InputError(
            "{first} and {second} cover the same place, so they may be different dates. "
            "Keep one date in each folder, with the band in each band file's name.",
            first=twins[0].path,
            second=twins[1].path,
        )


def _same_place(files: list[RasterFile]) -> tuple[RasterFile, RasterFile] | None:
    """Two files with nearly the same footprint."""
    if len(files) < 2:
        return None
    if not any(file.grid.georeferenced for file in files):
        return files[0], files[1]
    bounds = np.array([file.grid.bounds for file in files])
    for place, own in enumerate(bounds):
        tolerance = 0.05 * min(own[2] - own[0], own[3] - own[1])
        for other in place + 1 + np.flatnonzero(np.abs(bounds[place + 1 :] - own).max(axis=1) < tolerance):
            if files[place].grid.shares_crs(files[other].grid):
                return files[place], files[other]
    return None
