"""What a running job tells its caller, as objects and as JSON lines."""

from __future__ import annotations

import json
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Union

from .errors import Cancelled
from .messages import Message


@dataclass(frozen=True)
class Progress:
    message: Message
    fraction: float  # of the whole job
    seconds_left: float | None


@dataclass(frozen=True)
class Note:
    message: Message
    warning: bool = False


@dataclass(frozen=True)
class Measurement:
    """A point on the training curves."""

    values: dict[str, float]


@dataclass(frozen=True)
class Result:
    values: dict[str, Any]


@dataclass(frozen=True)
class Failure:
    message: Message
    traceback: str = ""  # set for a bug, empty for an `InputError`
    cancelled: bool = False


Event = Union[Progress, Note, Measurement, Result, Failure]  # noqa: UP007 (evaluated on Python 3.9)
_EVENTS = {kind.__name__: kind for kind in (Progress, Note, Measurement, Result, Failure)}


def event_to_line(event: Event) -> str:
    return json.dumps({"event": type(event).__name__, **vars(event)}, default=Message.to_json)


def event_from_line(line: str) -> Event:
    fields = json.loads(line)
    if "message" in fields:
        fields["message"] = Message.from_json(fields["message"])
    event: Event = _EVENTS[fields.pop("event")](**fields)
    return event


class Feedback:
    """A job's line to its caller: events go out to `listener`, and `cancel()` comes in from any thread."""

    def __init__(self, listener: Callable[[Event], None] | None = None) -> None:
        self.emit: Callable[[Event], None] = listener or (lambda event: None)
        self.notes: list[Note] = []
        self._cancel = threading.Event()
        self._stage = (Message("Starting"), 0.0, 1.0, time.monotonic())
        self._last_progress = 0.0

    def cancel(self) -> None:
        self._cancel.set()

    @property
    def cancelled(self) -> bool:
        return self._cancel.is_set()

    def check_cancelled(self) -> None:
        if self.cancelled:
            raise Cancelled

    def stage(self, message: Message, start: float, end: float) -> None:
        """Begins the part of the job that takes the progress bar from `start` to `end`."""
        self._stage = (message, start, end, time.monotonic())
        self._last_progress = 0.0
        self.advance(0.0)

    def advance(self, done: float) -> None:
        """Reports the finished share of the current stage. Raises `Cancelled` after `cancel()`."""
        self.check_cancelled()
        now = time.monotonic()
        if done < 1 and now - self._last_progress < 0.1:
            return
        self._last_progress = now
        message, start, end, began = self._stage
        fraction = start + (end - start) * done
        seconds_left = (now - began) * (1 - fraction) / (fraction - start) if fraction > start else None
        self.emit(Progress(message, fraction, seconds_left))

    def note(self, template: str, /, **values: object) -> None:
        self.say(Note(Message(template, **values)))

    def warn(self, template: str, /, **values: object) -> None:
        self.say(Note(Message(template, **values), warning=True))

    def say(self, note: Note) -> None:
        self.notes.append(note)
        self.emit(note)

    def child(self, listener: Callable[[Event], None] | None = None) -> Feedback:
        """Feedback for a job inside this one: cancelled with it, and silent but for `listener`."""
        child = Feedback(listener)
        child._cancel = self._cancel
        return child
