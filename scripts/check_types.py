"""Runs mypy on the source, then again with PyQt6 behind `qgis.PyQt`, to find names that Qt 6 lacks.

The repository's root is a package, but its folder may have any name, so mypy reads a copy called `imaf`.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
QT_MODULES = ("QtCore", "QtGui", "QtWidgets", "QtNetwork", "QtSvg", "QtXml", "QtTest", "sip")
# Qt 6 moved these to QtGui; qgis.PyQt keeps them in QtWidgets too.
MOVED = ("QAction", "QActionGroup", "QShortcut", "QUndoCommand", "QUndoStack")
# A name with an underscore inside it is one of ours, asked of a widget whose class mypy cannot know.
MISSING_QT_NAME = re.compile(
    r'(has no attribute|Name) "[A-Za-z0-9]+(_|(_[A-Z0-9]\w*))?".*\[(attr|name)-defined\]'
)


def copy_source(folder: Path) -> None:
    for source in (ROOT / "__init__.py", *ROOT.glob("plugin/**/*.py"), *ROOT.glob("imaf_core/**/*.py")):
        target = folder / "imaf" / source.relative_to(ROOT)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(source, target)


def write_qt6_stubs(folder: Path) -> None:
    stubs = folder / "qgis" / "PyQt"
    stubs.mkdir(parents=True)
    for package in (stubs.parent, stubs):
        (package / "__init__.pyi").touch()
    for module in QT_MODULES:
        moved = [f"from PyQt6.QtGui import {name} as {name}" for name in MOVED if module == "QtWidgets"]
        (stubs / f"{module}.pyi").write_text("\n".join([f"from PyQt6.{module} import *", *moved]))


def mypy(folder: Path, cache: Path, *arguments: str) -> tuple[int, list[str]]:
    options = ["--config-file", str(ROOT / "pyproject.toml"), "--cache-dir", str(cache)]
    done = subprocess.run(
        [sys.executable, "-m", "mypy", *options, *arguments], cwd=folder, capture_output=True, text=True
    )
    return done.returncode, [line.removeprefix("imaf/") for line in (done.stdout + done.stderr).splitlines()]


def main(cache: Path) -> int:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        copy_source(folder)
        status, lines = mypy(folder, cache / "source", "imaf")
        print(*lines, sep="\n")
        write_qt6_stubs(folder)
        qt6_status, lines = mypy(folder, cache / "qt6", "--no-strict-optional", "imaf/plugin")
    missing = lines if qt6_status > 1 else [line for line in lines if MISSING_QT_NAME.search(line)]
    print(*missing, f"{len(missing)} names are missing from PyQt6.", sep="\n")
    return 1 if status or missing else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).absolute()))
