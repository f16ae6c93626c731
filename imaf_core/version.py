"""The version, which is written once, in the plugin's metadata.txt."""

from __future__ import annotations

import configparser
from importlib import metadata
from pathlib import Path


def version() -> str:
    plugin = configparser.ConfigParser()
    if plugin.read(Path(__file__).parents[1] / "metadata.txt", encoding="utf-8"):
        return plugin["general"]["version"]
    return metadata.version("imaf")  # installed from a wheel
