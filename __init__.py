"""QGIS's entry point. The repository's root is the plugin's folder."""

from __future__ import annotations

from typing import Any


def classFactory(iface: Any) -> Any:
    from .plugin.plugin import ImafPlugin

    return ImafPlugin()
