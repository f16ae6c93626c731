"""The `imaf` command: a subcommand for each job, with flags derived from its options."""

from __future__ import annotations

import argparse
import gc
import io
import json
import os
import signal
import sys
import time
from collections.abc import Sequence
from typing import Any

from . import imports
from .errors import Cancelled, InputError
from .events import Event, Feedback, Note, Progress
from .jobs import JOBS, Job, Source
from .messages import redact
from .options import Declared, Option

_LOG_SECONDS = 5


def command() -> None:
    """The process's entry point."""
    imports.owns_process = True
    status = main()
    gc.freeze()  # or exiting would first walk every object of every library
    sys.exit(status)


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else list(arguments)
    if arguments == ["worker"]:
        from .worker import serve

        return serve()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    parsed = build_parser().parse_args(arguments)
    console = Console(parsed.quiet)
    feedback = Feedback(console)

    def interrupt(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # a second Ctrl-C ends it at once
        feedback.cancel()

    handler = signal.signal(signal.SIGINT, interrupt)
    try:
        job = job_from(parsed)
        result = job.run(feedback)
    except InputError as error:
        console.close(f"imaf: error: {error}")
        return 2
    except Cancelled:
        console.close("imaf: cancelled")
        return 130
    finally:
        console.close()
        signal.signal(signal.SIGINT, handler)
    try:
        print(json.dumps(result, indent=2) if parsed.json else job.describe(result), flush=True)
    except BrokenPipeError:  # the reader has had enough, as `head` does; exiting would flush again
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 1 if result.get("failed") else 0


class _Parser(argparse.ArgumentParser):
    def _parse_optional(self, text: str) -> Any:
        # An extent west of Greenwich, or a nodata value, starts with a minus sign and is no flag.
        return None if text[:1] == "-" and text[1:2].isdigit() else super()._parse_optional(text)

    def error(self, message: str) -> Any:
        self.exit(2, f"imaf: error: {redact(message)}. See '{self.prog} --help'.\n")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="imaf", description="Finds what changed between two rasters of one place.")
    parser.add_argument("--version", action=_ShowVersion, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, job in JOBS.items():
        command = commands.add_parser(name, help=job.__doc__, description=job.__doc__)
        advanced = command.add_argument_group("advanced options")
        for option in _offered(job):
            _add(advanced if option.advanced else command, option)
        for owner in _offered(job):
            for option in _details(owner):
                _add(advanced if option.advanced else command, option, f"{owner.name}_")
        command.add_argument("--json", action="store_true", help="Print the result as JSON.")
        command.add_argument("--quiet", action="store_true", help="Show no progress or notes, only warnings.")
    return parser


def job_from(parsed: argparse.Namespace) -> Job:
    job, given = JOBS[parsed.command], vars(parsed)
    values = {}
    for option in _offered(job):
        if given.get(option.name) is not None:
            details = {
                d.name: given[key] for d in _details(option) if (key := f"{option.name}_{d.name}") in given
            }
            values[option.name] = Source(given[option.name], **details) if details else given[option.name]
    return job(**values)


def _offered(owner: type[Declared]) -> list[Option]:
    return [option for option in owner.options().values() if not option.internal]


def _details(option: Option) -> list[Option]:
    """What can be said about a date besides its path, as in `--before-bands`."""
    return _offered(Source)[1:] if option.kind is Source and not option.many else []


def _add(parser: Any, option: Option, prefix: str = "") -> None:
    settings: dict[str, Any] = {"help": option.help.replace("%", "%%"), "default": argparse.SUPPRESS}
    if option.kind is bool:
        settings["action"] = argparse.BooleanOptionalAction if option.default else "store_true"
    else:
        settings["type"] = option.kind if option.kind in (int, float) else str
        settings["metavar"] = "|".join(option.choices) or option.name.upper()
        if not option.required and option.default not in (None, (), ""):
            settings["help"] += f" Default: {option.default}.".replace("%", "%%")
    if option.positional:
        count = ("+" if option.required else "*") if option.many else None if option.required else "?"
        parser.add_argument(option.name, nargs=count, **{**settings, "default": None})
    else:
        repeat = {"action": "append"} if option.many else {}
        parser.add_argument(
            f"--{prefix}{option.name}".replace("_", "-"), required=option.required, **settings, **repeat
        )


class _ShowVersion(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from .version import version

        print(f"imaf {version()}")
        parser.exit()


class Console:
    """Shows notes, and progress with the time left: as a bar on a terminal, and now and then in a log."""

    def __init__(self, quiet: bool) -> None:
        self._quiet = quiet
        self._began = time.monotonic()
        self._bar: Any = None
        self._held: list[str] | None = []

    def __call__(self, event: Event) -> None:
        if isinstance(event, Note) and (event.warning or not self._quiet):
            self._write(f"Warning: {event.message}" if event.warning else str(event.message))
        elif isinstance(event, Progress) and event.seconds_left is not None:
            self._release()
            if not self._quiet:
                self._show(event)

    def _show(self, progress: Progress) -> None:
        if not sys.stderr.isatty() and time.monotonic() - self._began < _LOG_SECONDS:
            return
        from tqdm import tqdm

        if self._bar is None:
            pace = {} if sys.stderr.isatty() else {"mininterval": _LOG_SECONDS}
            self._bar = tqdm(
                total=1, miniters=0, leave=False, bar_format="{percentage:3.0f}%|{bar:30}| {desc}", **pace
            )
        self._bar.desc = f"{progress.message}, {tqdm.format_interval(progress.seconds_left)} left"
        self._bar.update(progress.fraction - self._bar.n)

    def _write(self, text: str) -> None:
        # Notes wait until the work is under way, so that a refusal is the only thing said.
        if self._held is not None:
            self._held.append(text)
        elif self._bar is not None and sys.stderr.isatty():
            self._bar.write(text, file=sys.stderr)
        else:
            print(text, file=sys.stderr)

    def _release(self) -> None:
        held, self._held = self._held or [], None
        for text in held:
            self._write(text)

    def close(self, failure: str | None = None) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None
        if failure:
            self._held = [failure]
        self._release()
