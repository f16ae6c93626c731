"""pyogrio, made to take a file's path as it is. Import it from here."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from .. import imports

# Its data frame support takes longer to load than a small detection takes, but a user's program may want it.
_DATA_FRAMES = ("pandas", "geopandas", "pyarrow", "pyproj")
pyogrio: Any = imports.import_without("pyogrio", *(_DATA_FRAMES if imports.owns_process else ()))

_parse_uri = pyogrio.util._parse_uri


def _parse_unless_file(path: str) -> tuple[str, str, str]:
    # pyogrio takes what comes before a "!" for an archive, and would open another file for "/maps!/a.gpkg".
    is_file = "!" in path and Path(path).parent.is_dir() and not Path(path.partition("!")[0]).is_file()
    return (path, "", "") if is_file else _parse_uri(path)


pyogrio.util._parse_uri = _parse_unless_file
