"""QGIS as users start it: `qgis_process`, and the application itself."""

import json
import os
import subprocess

import pytest
from qgis_helpers import make_profile, run_in_qgis, write_town


@pytest.fixture
def profile(tmp_path):
    return make_profile(tmp_path / "QGIS é")


@pytest.fixture(scope="session")
def town(tmp_path_factory):
    """The paths of before, after and label."""
    return write_town(tmp_path_factory.mktemp("town"), 512)


@pytest.fixture
def qgis_process(profile):
    """Runs an algorithm. The finished process also has `results`, if it succeeded."""

    def run(algorithm, cwd=None, **parameters):
        done = subprocess.run(
            ["qgis_process", "--json", "run", algorithm, "--", *(f"{k}={v}" for k, v in parameters.items())],
            env={**os.environ, "QGIS_CUSTOM_CONFIG_PATH": str(profile), "QT_QPA_PLATFORM": "offscreen"},
            cwd=cwd,
            capture_output=True,
            text=True,
        )
        done.results = None if done.returncode else json.loads(done.stdout)["results"]
        return done

    return run


@pytest.fixture
def in_application(profile, request):
    """Calls a function of the test's own file inside the QGIS application, with its arguments as text."""
    return lambda function, *arguments: run_in_qgis(profile, request.path, function.__name__, *arguments)
