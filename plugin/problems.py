"""Failures in words for the user, with the details in QGIS's log."""

from __future__ import annotations

import traceback

from qgis.core import Qgis, QgsMessageLog

from ..imaf_core.errors import InputError
from ..imaf_core.messages import redact
from .i18n import render, tr
from .worker import WorkerError

TITLE = "IMAF"


def log(text: str, level: Qgis.MessageLevel = Qgis.MessageLevel.Info) -> None:
    QgsMessageLog.logMessage(redact(text), TITLE, level, notifyUser=False)


def details(error: BaseException) -> str:
    """What a bug report needs. Nothing for an error that the user can act on."""
    if isinstance(error, WorkerError):
        return error.details
    if isinstance(error, (InputError, OSError)):
        return ""
    return redact("".join(traceback.format_exception(type(error), error, error.__traceback__)))


def explain(error: BaseException) -> str:
    if details(error):
        log(details(error), Qgis.MessageLevel.Critical)
    if isinstance(error, (InputError, WorkerError)):
        return render(error.message)
    if isinstance(error, OSError):
        return tr(
            "A file could not be written or read ({reason}). Check the disk's free space and your rights, "
            "and close other programs that have it open.",
            reason=error,
        )
    return tr("Something went wrong ({reason}). The details are in the IMAF tab of QGIS's log.", reason=error)
