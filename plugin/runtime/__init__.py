"""Finding the Python that runs jobs, and the environment to start it in."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from qgis.core import QgsApplication, QgsNetworkAccessManager, QgsSettings
from qgis.PyQt.QtCore import QUrl
from qgis.PyQt.QtNetwork import QNetworkProxy, QNetworkProxyFactory, QNetworkProxyQuery

from . import rules, settings
from .installation import PLUGIN_FOLDER, Installation
from .rules import core_command

__all__ = ["core_command", "find_python", "is_ready", "process_options", "worker_environment"]


def private_runtime() -> Installation:
    default = rules.data_folder(os.environ, str(Path.home()), sys.platform)
    return Installation(Path(os.path.expandvars(settings.FOLDER.get()) or default).expanduser().absolute())


def own_python() -> Path | None:
    """The interpreter that the user named, whether or not it exists."""
    named = os.environ.get("IMAF_PYTHON") or settings.PYTHON.get()
    return Path(named).expanduser() if named else None


def find_python() -> Path | None:
    """`IMAF_PYTHON`, then the setting, then the installed runtime."""
    return own_python() or private_runtime().python


def is_ready(torch: bool = False) -> bool:
    """Whether jobs can start. The user's own environment is taken to hold what they need."""
    if own_python():
        return True
    installed = private_runtime()
    return installed.python is not None and (installed.has_torch or not torch)


def process_options() -> dict[str, Any]:
    return rules.process_options(sys.platform)


def worker_environment() -> dict[str, str]:
    roots = rules.qgis_roots(QgsApplication.prefixPath(), os.environ, sys.platform)
    environment = rules.without_qgis(os.environ, roots, sys.platform)
    return {**environment, **proxy_variables(), **rules.worker_variables(str(PLUGIN_FOLDER))}


def proxy_variables() -> dict[str, str]:
    if not QgsSettings().value("proxy/proxyEnabled", False, type=bool):
        return {}
    network = QgsNetworkAccessManager.instance()
    proxy = network.fallbackProxy()  # with the login from QGIS's authentication database, if it is there
    if network.useSystemProxy():
        query = QNetworkProxyQuery(QUrl(settings.INDEX.get() or "https://example.org"))
        proxy = QNetworkProxyFactory.systemProxyForQuery(query)[0]
    if not proxy.hostName():
        return {}
    scheme = "socks5h" if proxy.type() == QNetworkProxy.ProxyType.Socks5Proxy else "http"
    exceptions = [urlsplit(url).hostname or url for url in (*network.noProxyList(), *network.excludeList())]
    return rules.proxy_variables(
        scheme, proxy.hostName(), proxy.port(), proxy.user(), proxy.password(), filter(None, exceptions)
    )
