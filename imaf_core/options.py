"""One declaration for each option. The CLI flag, the Processing parameter and the JSON derive from it."""

from __future__ import annotations

import dataclasses
import math
import os
from dataclasses import MISSING, dataclass
from typing import Any, TypeVar

from .errors import InputError
from .messages import Message

T = TypeVar("T", bound="Declared")


@dataclass(frozen=True)
class Option:
    name: str
    kind: type[Any]  # str, int, float, bool, dict or a `Declared` class
    label: str
    help: str
    default: Any = MISSING
    minimum: float | None = None
    maximum: float | None = None
    choices: tuple[str, ...] = ()
    many: bool = False  # a tuple of values
    positional: bool = False
    advanced: bool = False
    internal: bool = False  # set by programs, not offered to people

    @property
    def required(self) -> bool:
        return self.default is MISSING

    def checked(self, value: Any) -> Any:
        """The value as this option's kind. Raises `InputError` if it is out of range."""
        if value is None and self.default is None:
            return None
        return tuple(map(self._checked_one, value)) if self.many else self._checked_one(value)

    def _checked_one(self, value: Any) -> Any:
        if issubclass(self.kind, Declared):
            return self.kind.of(value)
        label = Message(self.label)
        try:
            value = os.fspath(value) if self.kind is str else self.kind(value)
        except (TypeError, ValueError):
            raise InputError("{option} cannot be {value}.", option=label, value=repr(value)) from None
        if self.choices and value not in self.choices:
            raise InputError(
                "{option} must be one of {choices}, not {value}.",
                option=label,
                choices=", ".join(self.choices),
                value=value,
            )
        if self.minimum is not None and not (math.isfinite(value) and value >= self.minimum):
            raise InputError(
                "{option} must be {limit:g} or more, not {value:g}.",
                option=label,
                limit=self.minimum,
                value=value,
            )
        if self.maximum is not None and not value <= self.maximum:
            raise InputError(
                "{option} must be {limit:g} or less, not {value:g}.",
                option=label,
                limit=self.maximum,
                value=value,
            )
        return value


def option(kind: type, label: str, help: str, default: Any = MISSING, **rules: Any) -> Any:
    """A dataclass field that carries its `Option`."""
    declared = Option("", kind, label, help, default, **rules)
    return dataclasses.field(default=default, metadata={"option": declared})


@dataclass(frozen=True)
class Declared:
    """A frozen dataclass whose fields are all options, checked on construction."""

    def __post_init__(self) -> None:
        for declared in self.options().values():
            object.__setattr__(self, declared.name, declared.checked(getattr(self, declared.name)))

    @classmethod
    def options(cls) -> dict[str, Option]:
        return {
            f.name: dataclasses.replace(f.metadata["option"], name=f.name) for f in dataclasses.fields(cls)
        }

    @classmethod
    def of(cls: type[T], value: Any) -> T:
        """From an instance, from its JSON, or from the value of its first option alone."""
        if isinstance(value, cls):
            return value
        return cls(**value) if isinstance(value, dict) else cls(*[value])

    def to_json(self) -> dict[str, Any]:
        return dataclasses.asdict(self)


def redeclared(owner: type[Declared], name: str) -> Any:
    """The field of an option that another class declares."""
    declared = owner.options()[name]
    return dataclasses.field(default=declared.default, metadata={"option": declared})
