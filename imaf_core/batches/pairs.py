"""The pairs of a batch, from a table or from two folders, each with a folder name of its own."""

from __future__ import annotations

import dataclasses
import hashlib
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ..errors import InputError
from ..jobs.results import SUMMARY
from ..messages import Message, redact
from ..tables import match_by_name, read_table

_PATH_COLUMNS = ("before", "after", "before_mask", "after_mask", "aoi")
_OPTIONAL_COLUMNS = ("name", "before_bands", "after_bands", *_PATH_COLUMNS[2:])
_LONGEST_NAME = 60  # characters of up to 4 bytes, within every file system's 255
_RESERVED = re.compile(rf"(?i)(con|prn|aux|nul|(com|lpt)\d)\s*(\.|$)|{re.escape(SUMMARY)}$")


@dataclass(frozen=True)
class BatchPair:
    name: str
    cells: dict[str, str]
    problem: Message | None = None  # why it cannot be run
    folder: str = ""


def list_pairs(table: str, after_folder: str | None) -> list[BatchPair]:
    return _with_folders(_from_folders(table, after_folder) if after_folder else _from_table(table))


def _from_table(table: str) -> list[BatchPair]:
    if Path(table).is_dir():
        raise InputError(
            "{path} is a folder. Give the folder of later dates after it, or a table.", path=table
        )
    pairs = []
    for row in read_table(Path(table).absolute(), ("before", "after"), _OPTIONAL_COLUMNS, _PATH_COLUMNS):
        dates = [row.cells["before"], row.cells["after"]]
        stems = dict.fromkeys(PurePosixPath(redact(d).replace("\\", "/")).stem for d in dates if d)
        problem = (
            None
            if all(dates)
            else Message("Line {line} lacks a date. Fill in before and after.", line=row.line)
        )
        pairs.append(BatchPair(row.cells["name"] or "_".join(stems) or str(row.line), row.cells, problem))
    return pairs


def _from_folders(before: str, after: str) -> list[BatchPair]:
    earlier = Path(before).absolute()
    matched, alone = match_by_name(earlier, Path(after).absolute())
    if not matched:
        raise InputError(
            "No name in {before} is in {after} too. Give both dates of a pair the same name, or use a table.",
            before=before,
            after=after,
        )
    pairs = [BatchPair(name, {"before": str(a), "after": str(b)}) for name, (a, b) in matched.items()]
    for path in alone:
        problem = Message("{path} has no partner of that name in the other folder.", path=path)
        pairs.append(
            BatchPair(path.stem, {"before" if path.parent == earlier else "after": str(path)}, problem)
        )
    return pairs


def folder_name(name: str) -> str:
    """One visible folder, on Windows too, whatever the name holds."""
    name = re.sub(r'[\x00-\x1f\x7f<>:"/\\|?*]', "_", unicodedata.normalize("NFC", name))
    name = name[:_LONGEST_NAME].strip(". ") or "_"
    return f"_{name}" if _RESERVED.match(name) else name


def _with_folders(pairs: list[BatchPair]) -> list[BatchPair]:
    """Pairs that would share a folder are told apart by their cells, so the rows' order does not matter."""
    distinct = {repr((pair.name, pair.cells)): pair for pair in pairs}
    uses = Counter(folder_name(pair.name).casefold() for pair in distinct.values())
    named = []
    for identity, pair in distinct.items():
        folder = folder_name(pair.name)
        if uses[folder.casefold()] > 1:
            folder += "-" + hashlib.sha256(identity.encode()).hexdigest()[:8]
        named.append(dataclasses.replace(pair, folder=folder))
    return named
