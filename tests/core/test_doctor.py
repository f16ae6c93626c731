import os
import subprocess
import sys
from pathlib import Path

import imaf_core

ROOT = Path(imaf_core.__file__).parents[1]


def doctor(*python_options):
    command = [sys.executable, *python_options, "-m", "imaf_core", "doctor"]
    environment = {**os.environ, "HTTPS_PROXY": "http://ana:hunter2@127.0.0.1:9"}
    return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)


def test_doctor_runs_a_real_detection_and_shows_nothing_private():
    done = doctor()
    assert done.returncode == 0, done.stdout + done.stderr
    assert "passed: found" in done.stdout
    assert "hunter2" not in done.stdout
    assert str(Path.home()) + os.sep not in done.stdout


def test_doctor_says_what_is_missing_without_a_traceback():
    done = doctor("-S")  # without site-packages
    assert done.returncode == 1
    assert "not installed" in done.stdout
    assert "FAILED: ModuleNotFoundError" in done.stdout
    assert not done.stderr
