"""The worker from QGIS's side: crashes, hangs and runtimes that are not there."""

import signal
import sys
import threading

import pytest
from imaf.imaf_core.errors import Cancelled, InputError
from imaf.imaf_core.events import Feedback
from imaf.imaf_core.jobs.detection import DetectJob
from imaf.plugin import worker
from qgis_helpers import contents


def at_first_event(action):
    """Feedback that calls `action(process, feedback)` once the job is under way."""
    seen = []

    def listen(event):
        if not seen:
            seen.append(worker.pool.busy[-1].process)
            action(seen[0], feedback)

    feedback = Feedback(listen)
    return feedback, seen


def test_a_killed_worker_costs_one_job_and_no_earlier_result(town, tmp_path):
    job = DetectJob(*map(str, town[:2]), str(tmp_path), model="irmad")
    worker.run_job(job, Feedback())
    earlier = contents(tmp_path)
    feedback, _ = at_first_event(lambda process, feedback: process.kill())
    with pytest.raises(worker.WorkerError, match="stopped unexpectedly"):
        worker.run_job(job, feedback)
    assert earlier.items() <= contents(tmp_path).items()
    worker.run_job(job, Feedback())
    assert contents(tmp_path).keys() == earlier.keys()


@pytest.mark.skipif(sys.platform == "win32", reason="freezes the worker with a signal")
def test_a_worker_that_ignores_a_cancel_is_killed(town, tmp_path):
    feedback, seen = at_first_event(
        lambda process, feedback: (process.send_signal(signal.SIGSTOP), feedback.cancel())
    )
    with pytest.raises(Cancelled):
        worker.run_job(DetectJob(*map(str, town[:2]), str(tmp_path)), feedback, cancel_seconds=0.1)
    assert seen[0].poll() is not None


def test_two_jobs_at_once_and_no_process_after_shutdown(town, tmp_path):
    reports = []

    def run(name):
        reports.append(
            worker.run_job(DetectJob(*map(str, town[:2]), str(tmp_path / name), model="irmad"), Feedback())
        )

    threads = [threading.Thread(target=run, args=(name,)) for name in "ab"]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert reports[0]["changed_pixels"] == reports[1]["changed_pixels"] > 0
    processes = [idle.process for idle in worker.pool.idle]
    worker.shutdown()
    assert len(processes) == 2 and all(process.poll() is not None for process in processes)


@pytest.mark.parametrize(
    ("python", "reason"), [("nowhere/python", "cannot be started"), ("", "not installed")]
)
def test_a_missing_runtime_says_what_to_do(monkeypatch, tmp_path, python, reason):
    monkeypatch.setenv("IMAF_PYTHON", python)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    with pytest.raises(InputError, match=reason):
        worker.run_job(DetectJob("a.tif", "b.tif", str(tmp_path)), Feedback())
