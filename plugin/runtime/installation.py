"""The private runtime on disk: where it is, what it holds, and whether that is what the plugin needs."""

from __future__ import annotations

import ast
import json
import re
import secrets
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...imaf_core.errors import InputError
from . import rules

PLUGIN_FOLDER = Path(__file__).parents[2]
FOLDER_NAME = "imaf-runtime"
FORMAT_VERSION = 1


def requirements(torch: bool) -> list[str]:
    """The packages that the project declares. QGIS's Python may be older than `tomllib`."""
    project = (PLUGIN_FOLDER / "pyproject.toml").read_text(encoding="utf-8")
    keys = "dependencies|torch" if torch else "dependencies"
    lists = re.findall(rf"(?ms)^(?:{keys}) = (\[.*?\])$", project)
    return [requirement for text in lists for requirement in ast.literal_eval(text)]


@dataclass(frozen=True)
class Installation:
    """Each install builds a new environment, and only one that passed its self-test is ever recorded."""

    parent: Path

    @property
    def folder(self) -> Path:
        # A folder of its own, so that removing it never takes a user's files.
        return self.parent / FOLDER_NAME

    @property
    def record_file(self) -> Path:
        return self.folder / "installed.json"

    @property
    def log_file(self) -> Path:
        return self.folder / "install.log"

    def _record(self) -> dict[str, Any]:
        try:
            return dict(json.loads(self.record_file.read_text(encoding="utf-8")))
        except (OSError, ValueError):
            return {}

    def new_environment(self) -> Path:
        return self.folder / f"env-{secrets.token_hex(3)}"

    def unused_environments(self) -> list[Path]:
        return [path for path in self.folder.glob("env-*") if path.name != self._record().get("environment")]

    def remove(self) -> None:
        self.record_file.unlink(
            missing_ok=True
        )  # first, so that what may be left is never taken for a runtime
        shutil.rmtree(self.folder, ignore_errors=True)
        if self.folder.exists():
            raise InputError("Files in {folder} are in use. Restart QGIS and try again.", folder=self.folder)

    def record(self, environment: Path, torch: bool) -> None:
        fields = {
            "format_version": FORMAT_VERSION,
            "environment": environment.name,
            "torch": torch,
            "requirements": requirements(torch),
        }
        draft = self.record_file.with_suffix(".draft")
        draft.write_text(json.dumps(fields, indent=2), encoding="utf-8")
        draft.replace(self.record_file)

    @property
    def has_torch(self) -> bool:
        return bool(self._record().get("torch"))

    @property
    def outdated(self) -> bool:
        record = self._record()
        return bool(record) and record.get("requirements") != requirements(self.has_torch)

    @property
    def python(self) -> Path | None:
        """The interpreter, if the runtime is whole and up to date."""
        name = self._record().get("environment")
        if not name or self.outdated:
            return None
        python = Path(rules.environment_python(str(self.folder / name), sys.platform))
        return python if python.is_file() else None
