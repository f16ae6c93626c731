"""The version, which is written once, in the plugin's metadata.txt."""

from __future__ import annotations

import configparser
from pathlib import Path


def version() -> str:
    plugin = configparser.ConfigParser()
    if plugin.read(Path(__file__).parents[1] / "metadata.txt", encoding="utf-8"):
        return plugin["general"]["version"]
    from importlib import metadata  # slow to load, and needed only when installed from a wheel

    return metadata.version("imaf")
