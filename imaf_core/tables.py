"""Tables as spreadsheets save and open them, and pairs kept as folders with matching file names."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from .errors import InputError

_DELIMITERS = ",;\t"
# Files that travel with a raster or a shapefile, and are not one themselves.
_SIDECARS = re.compile(
    r"(?i)(\.(xml|aux|ovr|rrd|msk|hdr|prj|qpj|wld|(tf|pg|jg|j2|bp|gf|tif|jpg|png)w"
    r"|dbf|shx|cpg|qix|sb[nx]|qml|qmd|txt|md|ini|db)|-wal|-shm)$"
)


@dataclass(frozen=True)
class Row:
    line: int
    cells: dict[str, str]  # every column that was asked for; "" where it is empty or absent


def read_table(
    table: str | Path, required: Sequence[str], optional: Sequence[str] = (), paths: Sequence[str] = ()
) -> list[Row]:
    """The rows of a CSV or tab-separated file, without the blank ones.

    Columns are named in lower case with underscores. Those in `paths` start from the table's folder.
    """
    table = Path(table)
    records, header = _records_below_header(table, required)
    wanted = (*required, *optional)
    for column in wanted:
        if header.count(column) > 1:
            raise InputError(
                "{table} has two columns called {column}. Remove one.", table=table, column=column
            )
    rows = []
    for line, record in records:
        if not any(record) or list(map(_column_name, record)) == header:
            continue
        if any(record[len(header) :]):
            raise InputError(
                "Line {line} of {table} has more cells than the header. Put quotes around a name that holds "
                "a comma or a semicolon.",
                line=line,
                table=table,
            )
        found = dict(zip(header, record, strict=False))
        cells = {column: found.get(column, "") for column in wanted}
        cells.update({column: _located(cells[column], table.parent) for column in paths if cells[column]})
        rows.append(Row(line, cells))
    if not rows:
        raise InputError("{table} has no rows below its header. Add a row for each pair.", table=table)
    return rows


def _records_below_header(
    table: Path, required: Sequence[str]
) -> tuple[list[tuple[int, list[str]]], list[str]]:
    """The header is the first line that names the required columns, which also tells the delimiter."""
    try:
        text = table.read_text(encoding="utf-8-sig")
        for delimiter in _DELIMITERS:
            reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
            for record in reader:
                header = list(map(_column_name, record))
                if set(required) <= set(header):
                    return [(reader.line_num, [cell.strip() for cell in row]) for row in reader], header
    except OSError as error:
        raise InputError(
            "The table {table} cannot be read: {reason}.", table=table, reason=error.strerror
        ) from None
    except (UnicodeDecodeError, csv.Error):
        raise InputError("{table} is not a table in UTF-8. Save it as CSV UTF-8.", table=table) from None
    raise InputError(
        "{table} needs a header with the columns {columns}, separated by commas, semicolons or tabs.",
        table=table,
        columns=", ".join(required),
    )


def _column_name(cell: str) -> str:
    return re.sub(r"[\s_-]+", "_", cell.strip().casefold())


def _located(cell: str, folder: Path) -> str:
    cell = cell.strip('"')  # Windows's "Copy as path" adds them
    if "://" in cell or cell.startswith("/") or PureWindowsPath(cell).drive:
        return cell
    return str(folder / Path(cell.replace("\\", "/")).expanduser())


def write_table(table: Path, columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    """A CSV file that spreadsheets open as UTF-8, in which no text becomes a formula."""
    with table.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        writer.writerows([_inert(row.get(column)) for column in columns] for row in rows)


def _inert(cell: object) -> object:
    # A spreadsheet that splits on semicolons or tabs would start a new cell there.
    return re.sub(r"(^|[;\t\r\n])(?=[\s\"]*[=+@-])", r"\1'", cell) if isinstance(cell, str) else cell


def match_by_name(*folders: str | Path) -> tuple[dict[str, tuple[Path, ...]], list[Path]]:
    """What the folders hold under one name, whatever its case and extension, and what has no partner.

    An entry is a file, or a folder of band files.
    """
    listings = [_entries(Path(folder)) for folder in folders]
    shared = set(listings[0]).intersection(*listings[1:])
    matched = {_name(listings[0][key]): tuple(entries[key] for entries in listings) for key in sorted(shared)}
    return matched, [path for entries in listings for key, path in entries.items() if key not in shared]


def _name(path: Path) -> str:
    return path.name if path.is_dir() else path.stem


def _entries(folder: Path) -> dict[str, Path]:
    try:
        paths = sorted(folder.iterdir())
    except OSError as error:
        raise InputError(
            "The folder {folder} cannot be read: {reason}.", folder=folder, reason=error.strerror
        ) from None
    entries: dict[str, Path] = {}
    for path in paths:
        if path.name.startswith((".", "__MACOSX")) or (path.is_file() and _SIDECARS.search(path.name)):
            continue
        other = entries.setdefault(_name(path).casefold(), path)
        if other != path:
            raise InputError(
                "{first} and {second} have the same name, so either could be meant. Move one of them.",
                first=other,
                second=path,
            )
    return entries
