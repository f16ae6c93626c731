"""The errors that a user can act on. Any other exception is a bug, and keeps its traceback."""

from __future__ import annotations

from .messages import Message


class InputError(Exception):
    """Says which input cannot be used, why, and what to do. Takes the arguments of a `Message`."""

    def __init__(self, template: str, /, **values: object) -> None:
        super().__init__(template)
        self.message = Message(template, **values)

    def __str__(self) -> str:
        return str(self.message)


class Cancelled(Exception):
    """The user stopped the job."""
