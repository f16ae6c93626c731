"""The process that QGIS starts: jobs come in as JSON lines, and events go out."""

from __future__ import annotations

import json
import os
import queue
import sys
import threading
import traceback
from typing import Any, TextIO

from .errors import Cancelled, InputError
from .events import Event, Failure, Feedback, Result, event_to_line
from .jobs import JOBS
from .messages import Message, redact

_SECONDS_TO_TIDY_UP = 2


def serve() -> int:
    requests, replies = _take_over_pipes()
    lock = threading.Lock()

    def send(event: Event) -> None:
        with lock:
            try:
                print(event_to_line(event), file=replies, flush=True)
            except OSError:  # QGIS is gone
                os._exit(1)

    jobs: queue.Queue[tuple[dict[str, Any], Feedback]] = queue.Queue()

    def listen() -> None:
        feedback = Feedback()
        try:
            for request in map(json.loads, requests):
                if request.get("cancel"):
                    feedback.cancel()
                else:
                    feedback = Feedback(send)
                    jobs.put((request, feedback))
            if feedback.cancelled:
                tidied = threading.Thread(target=jobs.join, daemon=True)
                tidied.start()
                tidied.join(_SECONDS_TO_TIDY_UP)
        finally:
            # A job that was not cancelled keeps its partial folder, and its next run resumes from it.
            os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    while True:
        send(_outcome(*jobs.get()))
        jobs.task_done()


def _outcome(request: dict[str, Any], feedback: Feedback) -> Event:
    try:
        result = JOBS[request["command"]](**request["job"]).run(feedback)
        json.dumps(result)
        return Result(result)
    except InputError as error:
        return Failure(error.message)
    except Cancelled:
        return Failure(Message("Cancelled."), cancelled=True)
    except MemoryError:
        return Failure(Message("There is not enough memory. Close other programs, or set fewer threads."))
    except Exception as error:
        message = Message(
            "IMAF failed unexpectedly ({error}). Please report this, with the log.", error=repr(error)
        )
        return Failure(message, redact(traceback.format_exc()))


def _take_over_pipes() -> tuple[TextIO, TextIO]:
    """Private copies of stdin and stdout, so that what a library prints cannot be taken for an event.

    On Windows, loading a library also hangs while another thread waits on the real stdin.
    """
    requests, replies = os.fdopen(os.dup(0), encoding="utf-8"), os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return requests, replies
