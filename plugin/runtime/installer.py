"""Builds the private runtime with uv. It knows nothing of Qt, and runs in a background thread."""

from __future__ import annotations

import contextlib
import re
import shutil
import subprocess  # nosec B404
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ...imaf_core.errors import InputError
from ...imaf_core.events import Feedback
from ...imaf_core.messages import Message, redact
from . import install_rules, rules
from .installation import Installation, requirements


def has_nvidia_driver() -> bool:
    return shutil.which("nvidia-smi") is not None


def qgis_python() -> str:
    candidates = install_rules.qgis_python_candidates(
        sys.executable, sys.prefix, sys.version_info[:2], sys.platform
    )
    for candidate in candidates:
        if Path(candidate).is_file():
            return candidate
    raise InputError("QGIS's own Python was not found. Name a base interpreter in the settings.")


@dataclass(frozen=True)
class Installer:
    installation: Installation
    feedback: Feedback
    log: Callable[[str], None]
    environment: dict[str, str]  # the worker's
    qgis_environment: dict[str, str]  # what QGIS's own Python needs to run pip
    certificates: bytes = b""  # those that QGIS trusts, since an older pip does not read the system's
    wheels: str = ""
    index: str = ""
    base_python: str = ""

    @property
    def _folder(self) -> Path:
        return self.installation.folder

    @property
    def _uv(self) -> str:
        return install_rules.uv_program(str(self._folder / "uv"), sys.platform)

    def install(self, torch: bool, repair: bool = False) -> None:
        """The small runtime first, so that detection works even if torch's far larger download fails."""
        if self.wheels and not Path(self.wheels).is_dir():
            raise InputError(
                "There is no folder of wheels at {path}. Correct it in the settings.", path=self.wheels
            )
        if self.base_python and not Path(self.base_python).is_file():
            raise InputError(
                "There is no Python at {path}. Correct it in the settings.", path=self.base_python
            )
        gpus = self._compute_capabilities()
        torch = torch or self.installation.has_torch or (bool(gpus) and not self.wheels)
        is_first = self.installation.python is None and not self.installation.has_torch
        replaces = repair or self.installation.outdated
        self._tidy(
            cache=repair
        )  # its files are linked into the environment, so damage to one is damage to both
        self._fetch_uv()
        if torch and is_first:
            self._build(False, gpus, 0.1, 0.3)
        self._build(torch, gpus, 0.3 if torch and is_first else 0.1, 1.0)
        if replaces:
            self._tidy(cache=True)

    def _tidy(self, cache: bool) -> None:
        for path in (*self.installation.unused_environments(), *([self._folder / "cache"] if cache else [])):
            shutil.rmtree(path, ignore_errors=True)

    def _fetch_uv(self) -> None:
        self.feedback.stage(Message("Fetching the installer, uv"), 0.0, 0.1)
        self._check_space(install_rules.RUNTIME_SIZE[1])
        if self.base_python:
            python, environment = self.base_python, dict(self.environment)
        else:
            home = install_rules.qgis_python_variables(sys.prefix, sys.platform)
            python, environment = qgis_python(), {**self.qgis_environment, **home}
        environment.update(PIP_REQUIRE_VIRTUALENV="0", PIP_USER="0", PYTHONUTF8="1")
        if self.certificates:
            (self._folder / "certificates.pem").write_bytes(self.certificates)
            environment.setdefault("PIP_CERT", str(self._folder / "certificates.pem"))
        if self.index:
            environment["PIP_INDEX_URL"] = self.index  # not an argument: it may hold a password
        options = [
            "--upgrade",
            "--no-input",
            "--no-cache-dir",
            "--disable-pip-version-check",
            "--retries",
            "2",
        ]
        target = ["--target", str(self._folder / "uv")]
        self._run(
            [python, "-m", "pip", "install", *options, *target, *self._source(), install_rules.UV],
            environment,
        )

    def _build(self, torch: bool, gpus: list[float], start: float, end: float) -> None:
        self._check_space(install_rules.sizes(torch, bool(gpus))[1])
        private = bool(self.wheels or self.index)
        environment = {
            **self.environment,
            "UV_CACHE_DIR": str(self._folder / "cache"),
            "UV_PYTHON_INSTALL_DIR": str(self._folder / "python"),
            "UV_SYSTEM_CERTS": "1",
            "NO_COLOR": "1",
            **({"UV_DEFAULT_INDEX": self.index} if self.index else {}),
            **({"UV_OFFLINE": "1"} if self.wheels else {}),
        }
        target = self.installation.new_environment()
        python = rules.environment_python(str(target), sys.platform)
        base = install_rules.interpreter_arguments(
            self.base_python, self.base_python or qgis_python(), sys.version_info[:2], sys.platform, private
        )
        build = install_rules.torch_arguments(gpus, sys.platform, private) if torch else []
        tested_from = end - (end - start) / 5
        try:
            stage = Message("Installing torch") if torch else Message("Installing the runtime")
            self.feedback.stage(stage, start, tested_from)
            self._run([self._uv, "venv", "--no-project", *base, str(target)], environment)
            packages = [*self._source(), *build, *requirements(torch)]
            self._run([self._uv, "pip", "install", "--python", python, *packages], environment)
            self.feedback.stage(Message("Testing it with a real detection"), tested_from, end)
            self._run(rules.core_command(python, "doctor"), self.environment)
            self.installation.record(target, torch)
        except BaseException:
            shutil.rmtree(target, ignore_errors=True)
            raise

    def _source(self) -> list[str]:
        # As a URL, since uv splits a path at its commas.
        folder = ["--no-index", "--find-links", Path(self.wheels).absolute().as_uri()] if self.wheels else []
        return ["--only-binary", ":all:", *folder]

    def _check_space(self, megabytes: int) -> None:
        fetched = sum(file.lstat().st_size for file in (self._folder / "cache").rglob("*"))
        if shutil.disk_usage(self._folder).free + fetched < megabytes * 10**6:
            raise install_rules.disk_full(str(self._folder))

    def _compute_capabilities(self) -> list[float]:
        if not has_nvidia_driver():
            return []
        with contextlib.suppress(InputError):  # a driver without a GPU
            output = self._run(
                ["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"], self.environment
            )
            return [float(number) for number in re.findall(r"(?m)^\d+\.\d+$", output)]
        return []

    def _run(self, command: list[str], environment: dict[str, str]) -> str:
        self.log("> " + subprocess.list2cmdline(command))
        lines: list[str] = []

        def read() -> None:
            for line in process.stdout or ():
                lines.append(redact(line.rstrip()))
                self.log(lines[-1])

        try:
            process = subprocess.Popen(  # nosec B603
                command,
                env=environment,
                cwd=self._folder,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                encoding="utf-8",
                errors="replace",
                **rules.process_options(sys.platform),
            )
        except PermissionError:
            raise install_rules.blocked(str(self._folder)) from None
        with process:
            reader = threading.Thread(target=read, daemon=True)
            reader.start()
            try:
                while reader.is_alive():
                    self.feedback.advance(install_rules.download_progress("\n".join(lines)))
                    reader.join(0.1)
            except BaseException:
                process.kill()
                raise
        output = "\n".join(lines)
        if process.returncode:
            raise self.explain(output)
        return output

    def explain(self, output: str) -> InputError:
        return install_rules.diagnose(output, str(self._folder), self.wheels) or InputError(
            "The runtime could not be installed: {reason} The log in the settings has the details.",
            reason=output.strip().rpartition("\n")[2].rstrip(".") + ".",
        )
