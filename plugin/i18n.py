"""Text in the user's language."""

from __future__ import annotations

from ..imaf_core.messages import Message


def translate(template: str) -> str:
    """For text that is declared elsewhere: an option's label, a bundled model's card."""
    return template


def render(message: Message) -> str:
    return message.render(translate)


def tr(template: str, /, **values: object) -> str:
    """Translates a literal template and fills it in, without the secrets that a value may hold."""
    return render(Message(template, **values))
