"""The checkpoint files that the user trained or opened. The dock lists them after the bundled models."""

from __future__ import annotations

from pathlib import Path

from qgis.core import QgsSettings
from qgis.PyQt.QtCore import QObject, pyqtSignal

_KEY = "imaf/models/own"


class _Signals(QObject):
    changed = pyqtSignal()


signals = _Signals()


def _stored() -> list[str]:
    return list(QgsSettings().value(_KEY, [], type="QStringList"))


def paths() -> list[str]:
    """The newest first. A file on a drive that is not there today stays remembered."""
    return [path for path in _stored() if Path(path).is_file()]


def add(path: str | Path) -> None:
    """May be called from any thread."""
    added = str(Path(path).absolute())
    QgsSettings().setValue(_KEY, [added, *(other for other in _stored() if other != added)])
    signals.changed.emit()
