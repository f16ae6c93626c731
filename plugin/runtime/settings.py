"""The runtime's settings. An administrator can preset them in qgis_global_settings.ini."""

from __future__ import annotations

from dataclasses import dataclass

from qgis.core import QgsSettings


@dataclass(frozen=True)
class Setting:
    key: str

    def get(self) -> str:
        # Windows's "Copy as path" adds the quotes.
        return str(QgsSettings().value(self.key, "", type=str)).strip().strip('"')

    def set(self, value: str) -> None:
        if value != self.get():
            QgsSettings().setValue(self.key, value)


PYTHON = Setting("imaf/runtime/python")  # the user's own environment, in place of an installed one
FOLDER = Setting("imaf/runtime/folder")
WHEELS = Setting("imaf/runtime/wheels")
INDEX = Setting("imaf/runtime/index")
BASE_PYTHON = Setting("imaf/runtime/base_python")
