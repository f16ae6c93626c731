"""Finds the labelled pairs of a data set, in the layouts that people keep and publish them in."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError
from ..jobs.base import Source
from ..jobs.training import DataSettings, LabelledPair
from ..tables import match_by_name, read_table

_ROLES = {
    "before": ("a", "before", "t1", "time1", "im1"),
    "after": ("b", "after", "t2", "time2", "im2"),
    "label": ("label", "labels", "mask", "masks", "gt", "out"),
}
_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_OSCD_TEST = (
    "brasilia",
    "chongqing",
    "dubai",
    "lasvegas",
    "milano",
    "montpellier",
    "norcia",
    "rio",
    "saclay_w",
    "valencia",
)
_SZTAKI_TEST = ("szada/1", "tiszadob/3")


@dataclass(frozen=True)
class DataSet:
    name: str
    pairs: tuple[LabelledPair, ...]
    credit: str = ""
    terms: str = ""

    def split(self, *names: str) -> list[LabelledPair]:
        return [pair for pair in self.pairs if pair.split in names]


def read_data_set(data: str | Path, rgb: bool = False) -> DataSet:
    """The pairs in a folder or a table. `rgb` takes OSCD's RGB pictures instead of its band files."""
    path = Path(data)
    if not path.exists():
        raise InputError("There is no data set at {path}. Give a folder or a table of pairs.", path=path)
    if path.is_file():
        return data_set_of(_table_pairs(path), path.stem)
    found = _oscd(path, rgb) or _sztaki(path) or _folders(path)
    if not found or not found.pairs:
        raise InputError(
            "{path} holds no labelled pairs. It needs the folders A, B and label, with files of the "
            "same names, either directly or inside train, val and test.",
            path=path,
        )
    return found


def data_set_of(pairs: Iterable[LabelledPair], name: str) -> DataSet:
    """A data set in which each pair has a name of its own."""
    named: dict[str, LabelledPair] = {}
    for pair in pairs:
        wanted = unique = pair.name or pair.after.name or Path(pair.after.path.partition("?")[0]).stem
        number = 1
        while unique.casefold() in named:
            number += 1
            unique = f"{wanted} ({number})"
        named[unique.casefold()] = dataclasses.replace(pair, name=unique)
    return DataSet(name, tuple(named.values()))


def with_settings(pair: LabelledPair, settings: DataSettings, pixel_size: float | None) -> LabelledPair:
    """The pair with what the user said about the whole data set."""
    before = dataclasses.replace(pair.before, bands=settings.before_bands or pair.before.bands)
    after = dataclasses.replace(pair.after, bands=settings.after_bands or pair.after.bands)
    return dataclasses.replace(pair, before=before, after=after, pixel_size=pixel_size or pair.pixel_size)


def _pair(before: str | Path, after: str | Path, label: str | Path, **details: object) -> LabelledPair:
    return LabelledPair.of(
        {"before": Source(str(before)), "after": Source(str(after)), "label": label, **details}
    )


def _children(folder: Path) -> dict[str, Path]:
    return {path.name.casefold(): path for path in sorted(folder.glob("*"))}


def _table_pairs(table: Path) -> Iterable[LabelledPair]:
    masks = ("before_mask", "after_mask")
    optional = ("area", "name", "split", "before_bands", "after_bands", *masks)
    for row in read_table(table, tuple(_ROLES), optional, paths=(*_ROLES, "area", *masks)):
        cells = row.cells
        for column in _ROLES:
            if not cells[column]:
                raise InputError(
                    "Line {line} of {table} has no {column}. Fill it in, or remove the row.",
                    line=row.line,
                    table=table,
                    column=column,
                )
        split = _SPLITS.get(cells["split"].casefold() or "train")
        if not split:
            raise InputError(
                "Line {line} of {table} has the split {split}. Use train, val or test.",
                line=row.line,
                table=table,
                split=cells["split"],
            )
        before, after = (
            Source(cells[date], cells[f"{date}_bands"] or None, cells[f"{date}_mask"] or None)
            for date in ("before", "after")
        )
        yield LabelledPair(before, after, cells["label"], cells["area"] or None, cells["name"], split)


def _folders(root: Path) -> DataSet:
    pairs = _listed(root, _folder_pairs(root, "train"))
    for name, folder in _children(root).items():
        if name in _SPLITS:
            pairs += _folder_pairs(folder, _SPLITS[name])
    if len({pair.name for pair in pairs}) < len(pairs):  # each split numbers its files from 1
        pairs = [dataclasses.replace(pair, name=f"{pair.split}/{pair.name}") for pair in pairs]
    return data_set_of(pairs, root.resolve().name)


def _folder_pairs(folder: Path, split: str) -> list[LabelledPair]:
    children = _children(folder)
    roles = [next((children[name] for name in names if name in children), None) for names in _ROLES.values()]
    if not any(roles[:2]):
        return []
    if not all(roles):
        missing = ("A", "B", "label")[roles.index(None)]
        raise InputError(
            "{folder} has no folder {name}. It needs A, B and label.", folder=folder, name=missing
        )
    matched, alone = match_by_name(*filter(None, roles))
    if alone:
        raise InputError(
            "{path} has no partner of the same name in A, B or label. Add the missing file, or move it.",
            path=alone[0],
        )
    areas = match_by_name(children["area"])[0] if "area" in children else {}
    area_of = {name.casefold(): path for name, (path,) in areas.items()}
    return [
        _pair(*paths, name=name, split=split, area=area_of.get(name.casefold()))
        for name, paths in matched.items()
    ]


def _listed(root: Path, pairs: list[LabelledPair]) -> list[LabelledPair]:
    """The pairs with the splits that list/train.txt and its like give them, where there are such lists."""
    split_of = {
        name.casefold(): _SPLITS[listing.stem.casefold()]
        for listing in sorted(root.glob("list/*.txt"))
        if listing.stem.casefold() in _SPLITS
        for line in listing.read_text(encoding="utf-8-sig").splitlines()
        for name in (line.strip(), Path(line.strip()).stem)
    }
    return [dataclasses.replace(pair, split=split_of.get(pair.name.casefold(), pair.split)) for pair in pairs]


def _oscd(root: Path, rgb: bool) -> DataSet | None:
    cities = sorted(path.parent for pattern in ("*/imgs_1*", "*/*/imgs_1*") for path in root.glob(pattern))
    pairs = []
    for city in dict.fromkeys(cities):
        label = next(city.parent.parent.glob(f"*/{city.name}/cm/cm.png"), None)
        if label is None:  # the test labels are a download of their own
            continue
        if rgb:
            dates = ("pair/img1.png", "pair/img2.png")
        else:
            dates = (
                ("imgs_1_rect", "imgs_2_rect") if (city / "imgs_1_rect").is_dir() else ("imgs_1", "imgs_2")
            )
        pairs.append(
            _pair(
                city / dates[0],
                city / dates[1],
                label,
                name=city.name,
                split="test" if city.name in _OSCD_TEST else "train",
                label_grid="before",
                pixel_size=None if dates[0] == "imgs_1" else 10,
            )
        )
    credit = "OSCD (Daudt, Le Saux, Boulch and Gousseau, 2018)"
    terms = "modified Copernicus data; labels CC BY-NC-SA, so no commercial use"
    return DataSet("OSCD", tuple(pairs), credit, terms) if pairs else None


def _sztaki(root: Path) -> DataSet | None:
    pairs = []
    for label in sorted(
        path for depth in range(4) for path in root.glob("*/" * depth + "[gG][tT].[bB][mM][pP]")
    ):
        files, folder = _children(label.parent), label.parent.resolve()
        if {"im1.bmp", "im2.bmp"} <= files.keys():
            name = f"{folder.parent.name}/{folder.name}" if folder.name.isdigit() else folder.name
            split = "test" if name.casefold() in _SZTAKI_TEST else "train"
            pairs.append(
                _pair(files["im1.bmp"], files["im2.bmp"], label, name=name, split=split, pixel_size=1.5)
            )
    credit = "SZTAKI AirChange (Benedek and Szirányi, 2008 and 2009)"
    return DataSet("SZTAKI", tuple(pairs), credit, "scientific use only") if pairs else None
