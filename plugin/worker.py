"""Runs jobs in the runtime's Python, and keeps a few worker processes warm between them."""

from __future__ import annotations

import json
import queue
import subprocess  # nosec B404
import threading
import time
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, cast

from ..imaf_core.errors import Cancelled, InputError
from ..imaf_core.events import Event, Failure, Feedback, Note, Result, event_from_line
from ..imaf_core.jobs import Job
from ..imaf_core.messages import Message, redact
from . import runtime

CANCEL_SECONDS = 1.2  # then the process is killed
IDLE_SECONDS = 600
MOST_IDLE = 2
_POLL_SECONDS = 0.05
# Training leaves gigabytes behind, on the GPU too, and a diagnosis must not be answered from memory.
_RETIRED_AFTER = ("train", "improve", "doctor")


class WorkerError(Exception):
    """A bug or a crash in the worker. The details are for the log."""

    def __init__(self, message: Message, details: str) -> None:
        super().__init__(str(message))
        self.message = message
        self.details = redact(details)


class Worker:
    """One process, which runs one job at a time. It ends when its stdin closes, so also when QGIS dies."""

    def __init__(self, python: Path, environment: dict[str, str]) -> None:
        self.setup = (python, environment)
        self.retirement: threading.Timer | None = None
        self._stopped = False
        try:
            self.process = subprocess.Popen(  # nosec B603
                runtime.core_command(python, "worker"),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=environment,
                encoding="utf-8",
                errors="replace",
                **runtime.process_options(),
            )
        except OSError as error:
            raise InputError(
                "The runtime's Python, {path}, cannot be started ({reason}). Check it in IMAF's settings.",
                path=python,
                reason=error.strerror,
            ) from None
        self._stdin = cast("IO[str]", self.process.stdin)
        self._events: queue.SimpleQueue[Event | None] = queue.SimpleQueue()
        self._last_output: deque[str] = deque(maxlen=60)
        self._output_reader = threading.Thread(target=self._read_output, daemon=True)
        self._output_reader.start()
        threading.Thread(target=self._read_events, daemon=True).start()

    @property
    def alive(self) -> bool:
        return not self._stopped and self.process.poll() is None

    def run(self, job: Job, feedback: Feedback, cancel_seconds: float) -> dict[str, Any]:
        self._last_output.clear()
        self._send({"command": job.command, "job": job.to_json()})
        deadline = None
        while True:
            if feedback.cancelled and deadline is None:
                self._send({"cancel": True})
                deadline = time.monotonic() + cancel_seconds
            if deadline is not None and time.monotonic() > deadline:
                self.stop()
                raise Cancelled
            try:
                event = self._events.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                continue
            if event is None:
                raise Cancelled if feedback.cancelled or self._stopped else self._crash()
            if isinstance(event, Result):
                return event.values
            if isinstance(event, Failure):
                raise _exception(event)
            if isinstance(event, Note):
                feedback.say(event)
            else:
                feedback.emit(event)

    def stop(self) -> None:
        self._stopped = True
        # On Windows an environment's python.exe is a launcher; closing the pipe ends its child too.
        with suppress(OSError):
            self._stdin.close()
        self.process.kill()
        self.process.wait()

    def _send(self, request: dict[str, Any]) -> None:
        with suppress(OSError, ValueError):  # a dead worker is noticed by the end of its events
            self._stdin.write(json.dumps(request) + "\n")
            self._stdin.flush()

    def _read_events(self) -> None:
        with cast("IO[str]", self.process.stdout) as lines:
            for line in lines:
                try:
                    self._events.put(event_from_line(line))
                except (ValueError, KeyError, TypeError, AttributeError):
                    self._last_output.append(line)  # an environment's start-up script may print
        self._events.put(None)

    def _read_output(self) -> None:
        with cast("IO[str]", self.process.stderr) as lines:
            for line in lines:
                self._last_output.append(line)

    def _crash(self) -> WorkerError:
        self._output_reader.join(1)
        self.stop()
        message = Message(
            "The runtime stopped unexpectedly (status {status}). If memory ran out, close other programs and "
            "try again; otherwise check the runtime in IMAF's settings.",
            status=self.process.returncode,
        )
        return WorkerError(message, "".join(self._last_output))


def _exception(failure: Failure) -> Exception:
    if failure.cancelled:
        return Cancelled()
    if failure.traceback:
        return WorkerError(failure.message, failure.traceback)
    return InputError(failure.message.template, **failure.message.values)


class _Pool:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self.idle: list[Worker] = []
        self.busy: list[Worker] = []

    def take(self) -> Worker:
        python = runtime.find_python()
        if python is None:
            raise InputError(
                "IMAF's runtime is not installed. Open Raster > Detect changes and press Install, "
                "or set IMAF_PYTHON to a Python that has it."
            )
        setup = (python, runtime.worker_environment())
        with self._lock:
            # The latest is the likeliest to hold the model already.
            warm = next((w for w in reversed(self.idle) if w.alive and w.setup == setup), None)
            if warm:
                self.idle.remove(warm)
                cast(threading.Timer, warm.retirement).cancel()
            worker = warm or Worker(*setup)
            self.busy.append(worker)
        return worker

    def give_back(self, worker: Worker, keep: bool) -> None:
        with self._lock:
            self.busy.remove(worker)
            if not (keep and worker.alive):
                worker.stop()
                return
            worker.retirement = threading.Timer(IDLE_SECONDS, self._retire, [worker])
            worker.retirement.daemon = True
            worker.retirement.start()
            self.idle.append(worker)
            surplus = self.idle[:-MOST_IDLE]
        for oldest in surplus:
            self._retire(oldest)

    def _retire(self, worker: Worker) -> None:
        with self._lock:
            if worker in self.idle:
                self.idle.remove(worker)
                cast(threading.Timer, worker.retirement).cancel()
                worker.stop()

    def stop_idle(self) -> None:
        for worker in list(self.idle):
            self._retire(worker)

    def shutdown(self) -> None:
        self.stop_idle()
        for worker in list(self.busy):
            worker.stop()


pool = _Pool()
stop_idle = pool.stop_idle
shutdown = pool.shutdown


def run_job(job: Job, feedback: Feedback, cancel_seconds: float = CANCEL_SECONDS) -> dict[str, Any]:
    """Blocks until the job's result. Raises `InputError`, `Cancelled` or `WorkerError`.

    A job that answers a cancel with a result, as training does, needs more `cancel_seconds` to save it.
    """
    feedback.check_cancelled()
    worker = pool.take()
    keep = False
    try:
        result = worker.run(job, feedback, cancel_seconds)
        keep = True
    except (InputError, Cancelled):
        keep = True
        raise
    finally:
        pool.give_back(worker, keep and job.command not in _RETIRED_AFTER)
    return result
