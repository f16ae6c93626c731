"""Cancels, kills, full disks and rival jobs leave earlier results whole."""

import json
import shutil
import signal
import sys

import numpy as np
import pytest
from processes import start, wait_until
from scenes import Result, detect, imaf

import imaf_core
from imaf_core.detection.staging import JOURNAL, PARTIAL, staged
from imaf_core.events import Failure, Progress, event_from_line
from imaf_core.jobs.detection import DetectJob

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")
SLOWLY = ("--tile-size", 64, "--threads", 1, "--thorough")


@pytest.fixture
def earlier(town_result, tmp_path):
    result = Result(shutil.copytree(town_result.folder, tmp_path / "out"))
    return result, result.contents()


def started_detection(town, folder):
    process = start("detect", *town[:2], "--out", folder, "--device", "cpu", *SLOWLY)
    journal = folder / PARTIAL / JOURNAL
    wait_until(lambda: journal.exists() and journal.stat().st_size > 300)
    return process


@pytest.mark.parametrize(
    "stage", ["Opening the rasters", "Aligning the dates", "Detecting changes", "Tracing changes"]
)
def test_cancel_at_any_stage(town, earlier, stage):
    result, contents = earlier

    def cancel_at_stage(event):
        if isinstance(event, Progress) and str(event.message) == stage:
            feedback.cancel()

    feedback = imaf_core.Feedback(cancel_at_stage)
    with pytest.raises(imaf_core.Cancelled):
        imaf_core.detect(*town[:2], result.folder, model="irmad", feedback=feedback)
    assert result.contents() == contents


def test_a_killed_run_resumes_to_the_same_result(town, earlier, tmp_path):
    result, contents = earlier
    with started_detection(town, result.folder) as process:
        process.kill()
    assert {path.name for path in result.folder.iterdir()} == {*contents, PARTIAL}
    assert all((result.folder / name).read_bytes() == content for name, content in contents.items())
    with (result.folder / PARTIAL / JOURNAL).open("ab") as journal:
        journal.write(b"\0\0\0\x50half a record")
    other_run = shutil.copytree(result.folder, tmp_path / "other")

    resumed = detect(*town[:2], result.folder, *SLOWLY)
    fresh = detect(*town[:2], tmp_path / "fresh", *SLOWLY)
    assert any(note.startswith("Resuming") for note in resumed.report["notes"])
    assert np.array_equal(resumed.percent, fresh.percent)
    assert resumed.contents().keys() == contents.keys()

    another = detect(*town[:2], other_run, "--tile-size", 64, "--model", "irmad")
    assert not any(note.startswith("Resuming") for note in another.report["notes"])
    assert another.contents().keys() == contents.keys()


@posix_only
def test_a_second_job_into_one_folder_is_refused_and_ctrl_c_tidies_up(town, earlier, capsys):
    result, contents = earlier
    with started_detection(town, result.folder) as process:
        process.send_signal(signal.SIGSTOP)
        status = imaf("detect", *town[:2], "--out", result.folder)
        still_there = (result.folder / PARTIAL / JOURNAL).exists()
        process.send_signal(signal.SIGINT)
        process.send_signal(signal.SIGCONT)
        assert "Traceback" not in process.communicate()[1]
    assert (status, still_there, process.returncode) == (2, True, 130)
    assert "Another job" in capsys.readouterr().err
    assert result.contents() == contents


@posix_only
def test_a_disk_that_fills_at_any_point(town, earlier):
    import resource

    result, contents = earlier
    options = ("--model", "irmad", "--threshold", 0.02)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    whole = detect(*town[:2], result.folder.with_name("whole"), *options).contents()
    for size in [len(content) for name, content in whole.items() if name != "report.json"]:
        for limit in (size // 3, size * 9 // 10, size - 100):
            resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limits[1]))
            try:
                with pytest.raises(imaf_core.InputError, match="could not be written"):
                    imaf_core.detect(*town[:2], result.folder, model="irmad", threshold=0.02)
            finally:
                resource.setrlimit(resource.RLIMIT_FSIZE, limits)
            assert result.contents() == contents


def test_a_kill_while_results_are_exchanged_is_rolled_back(earlier):
    result, contents = earlier
    (result.folder / PARTIAL / "previous").mkdir(parents=True)
    (result.folder / PARTIAL / "report.json").write_text("new")
    for name in contents:
        (result.folder / name).replace(result.folder / PARTIAL / "previous" / name)
    (result.folder / "probability.tif").write_text("new")
    with pytest.raises(imaf_core.Cancelled), staged(result.folder):
        raise imaf_core.Cancelled
    assert result.contents() == contents


def test_the_worker_serves_jobs_in_turn_and_ends_with_its_parent(town, town_result, tmp_path):
    def submit(job):
        print(json.dumps({"command": job.command, "job": job.to_json()}), file=worker.stdin, flush=True)

    def outcome():
        events = map(event_from_line, worker.stdout)
        return next(event for event in events if type(event).__name__ in ("Result", "Failure"))

    slow = DetectJob(*town[:2], tmp_path / "slow", tile_size=64, threads=1, thorough=True)
    with start("worker") as worker:
        submit(DetectJob(tmp_path / "missing.tif", town[1], tmp_path / "out"))
        assert "was not found" in str(outcome().message)
        submit(slow)
        print('{"cancel": true}', file=worker.stdin, flush=True)
        cancelled = outcome()
        assert isinstance(cancelled, Failure)
        assert cancelled.cancelled
        submit(DetectJob(*town[:2], tmp_path / "out", device="cpu"))
        assert outcome().values["changed_pixels"] == town_result.report["changed_pixels"]
        submit(slow)
        worker.stdin.close()
        assert worker.wait(60) == 0
    assert not (tmp_path / "slow" / "report.json").exists()


def test_a_reader_that_stops_early_causes_no_traceback():
    with start("models") as process:
        process.stdout.close()
        assert process.stderr.read() == ""
        assert process.wait() == 0
