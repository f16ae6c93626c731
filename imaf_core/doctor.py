"""`imaf doctor`: what a bug report needs. It must run even where packages are missing or broken."""

from __future__ import annotations

import importlib
import os
import platform
import sys
import tempfile
import time
from importlib import metadata
from pathlib import Path
from typing import Any

from .errors import Cancelled
from .events import Feedback
from .jobs.detection import DemoJob
from .jobs.results import DoctorJob
from .messages import redact
from .parallel import usable_cores
from .version import version

_PACKAGES = ("numpy", "rasterio", "shapely", "pyogrio", "opencv-python-headless", "openvino", "safetensors")
_TRAINING = ("torch", "torchvision", "timm", "onnx")


def run(job: DoctorJob, feedback: Feedback) -> dict[str, Any]:
    facts = {
        "IMAF": version(),
        "System": f"{platform.platform()}, {usable_cores()} cores",
        "Python": f"{platform.python_version()} at {sys.executable}",
    }
    failed = False
    for name, check in (
        ("GDAL", _gdal),
        ("Training", _training),
        ("Self-test", lambda: _self_test(job, feedback)),
    ):
        try:
            facts[name] = check()
        except Cancelled:
            raise
        except Exception as error:
            facts[name], failed = f"FAILED: {type(error).__name__}: {error}", True
    facts |= {name: _installed(name) or "not installed" for name in (*_PACKAGES, *_TRAINING, "distributed")}
    home = str(Path.home()) + os.sep  # holds the user's name
    return {"facts": {k: redact(v).replace(home, "~" + os.sep) for k, v in facts.items()}, "failed": failed}


def describe(result: dict[str, Any]) -> str:
    return "\n".join(f"{name:<24}{fact}" for name, fact in result["facts"].items())


def _installed(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def _gdal() -> str:
    import rasterio

    return f"{rasterio.__gdal_version__}, with PROJ {rasterio.__proj_version__}"


def _training() -> str:
    if not all(map(_installed, _TRAINING)):
        return "not available: it needs the torch extra"
    from .models.torch_engine import working_gpu

    importlib.import_module("torchvision")  # fails beside a torch that it was not built for
    gpu = working_gpu("auto")
    return f"on {gpu}" if gpu else "on the CPU; no working GPU was found"


def _self_test(job: DoctorJob, feedback: Feedback) -> str:
    began = time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        result = DemoJob(folder, job.device).run(feedback.child())
    found = f"found {result['found']} of {result['new_buildings']} synthetic buildings on {result['device']}"
    if (
        result["found"] < result["new_buildings"] / 2
        or result["changed_pixels"] > result["observed_pixels"] / 4
    ):
        raise RuntimeError(f"{found}, in {result['changed_pixels']} changed pixels")
    return f"passed: {found}, in {time.monotonic() - began:.1f} s"
