"""QGIS's message bar, which would read a layer's name as HTML."""

from __future__ import annotations

import html
from collections.abc import Callable

from qgis.core import Qgis
from qgis.utils import iface

from ...imaf_core.errors import InputError
from ..problems import TITLE, explain, log


def show(text: str, level: Qgis.MessageLevel = Qgis.MessageLevel.Info) -> None:
    seconds = {Qgis.MessageLevel.Critical: 0, Qgis.MessageLevel.Warning: 20}.get(level, 8)  # 0: until closed
    iface.messageBar().pushMessage(TITLE, html.escape(text, quote=False), level, seconds)
    log(text, level)


def show_error(error: BaseException) -> None:
    show(explain(error), Qgis.MessageLevel.Critical)


def guarded(function: Callable[..., object]) -> Callable[..., None]:
    """The function, with the errors that a user can act on sent to the message bar."""

    def call(*arguments: object) -> None:
        try:
            function(*arguments)
        except (InputError, OSError) as error:
            show_error(error)

    return call
