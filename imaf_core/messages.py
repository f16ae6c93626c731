"""Text for the user, kept as a template and its values so that QGIS can translate it."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

_SECRETS = (
    (re.compile(r"(?<=://)[^/\s]+@"), ""),
    # Signed URLs name their tokens freely, so the whole query goes.
    (re.compile(r"((?:://|/vsi)[^\s?]*\?)[^\s\"']+"), r"\1…"),
    (
        re.compile(r"""(?i)\b(password|passwd|pwd|token|api_?key|secret)=('[^']*'|"[^"]*"|[^\s&,;]+)"""),
        r"\1=…",
    ),
)


def redact(text: str) -> str:
    """The text without the passwords and tokens that a URL or a connection string may hold."""
    for pattern, replacement in _SECRETS:
        text = pattern.sub(replacement, text)
    return text


class Message:
    """A literal English `str.format` template and its values, which may be messages too."""

    def __init__(self, template: str, /, **values: object) -> None:
        self.template = template
        self.values = {
            name: value if isinstance(value, (Message, int, float)) else redact(str(value))
            for name, value in values.items()
        }

    def render(self, translate: Callable[[str], str] = str) -> str:
        values = {k: v.render(translate) if isinstance(v, Message) else v for k, v in self.values.items()}
        return translate(self.template).format(**values)

    def __str__(self) -> str:
        return self.render()

    def to_json(self) -> dict[str, Any]:
        values = {k: v.to_json() if isinstance(v, Message) else v for k, v in self.values.items()}
        return {"template": self.template, "values": values}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Message:
        values = {k: cls.from_json(v) if isinstance(v, dict) else v for k, v in data["values"].items()}
        return cls(data["template"], **values)
