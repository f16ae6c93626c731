"""The time budget of a whole job, and how much of a large data set there is time to read within it."""

from __future__ import annotations

import json
import math
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from ..events import Feedback
from ..whole_files import write_atomically

Item = TypeVar("Item")

# The shares of the budget by which each stage ends.
CHECKING, READING, SEARCHING = 0.1, 0.35, 0.7


@dataclass
class Budget:
    minutes: float | None = None
    started: float = field(default_factory=time.monotonic)
    share_taken: float = 1.0
    taken: dict[str, int] = field(default_factory=dict)  # items, by stage

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.started

    def minutes_left(self, until: float = 1, reserved_seconds: float = 0) -> float | None:
        return self.minutes and max(60 * self.minutes * until - self.seconds - reserved_seconds, 0.01) / 60

    def take(self, items: Sequence[Item], until: float, has_enough: Callable[[], bool]) -> Iterator[Item]:
        """The items in turn, until the stage's time is up and what was taken can be trained on."""
        earlier = self.taken.get(str(until))
        count = 0
        for item in items[:earlier]:
            if not earlier and self.seconds > 60 * until * (self.minutes or math.inf) and has_enough():
                break
            yield item
            count += 1
        self.taken[str(until)] = count if count < len(items) else sys.maxsize
        self.share_taken *= count / max(len(items), 1)

    def recall(self, record: Path) -> None:
        """A resumed run must take as much as the first did, however fast the machine is today."""
        if record.exists():
            self.taken = json.loads(record.read_bytes())

    def remember(self, record: Path) -> None:
        write_atomically(record, json.dumps(self.taken).encode())

    def warn_of_unread_data(self, feedback: Feedback) -> None:
        if self.share_taken < 1:
            feedback.warn(
                "There was time to read {share:.0%} of the data. Allow more minutes to use it all.",
                share=self.share_taken,
            )
