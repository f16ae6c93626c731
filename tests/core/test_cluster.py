import numpy as np
import pytest
from clusters import loopback_cluster
from scenes import Result, detect

import imaf_core
from imaf_core.events import Progress

pytest.importorskip("distributed")


def test_a_cluster_gives_one_process_result_even_when_a_worker_is_killed(town, tmp_path, monkeypatch):
    monkeypatch.chdir(town[0].parent)
    monkeypatch.setattr("imaf_core.detection.remote._BLOCKS_PER_TASK", 3)
    dates = [path.name for path in town[:2]]
    with loopback_cluster(tmp_path, 2) as (address, workers):
        spread = detect(
            *dates, tmp_path / "irmad", "--model", "irmad", "--tile-size", 128, "--scheduler", address
        )

        def kill_a_worker(event):
            if isinstance(event, Progress) and 0.06 < event.fraction < 0.85:
                workers[0].kill()

        options = {"tile_size": 64, "device": "cpu", "scheduler": address}
        imaf_core.detect(*dates, tmp_path / "network", feedback=imaf_core.Feedback(kill_a_worker), **options)
        assert workers[0].wait(10) != 0
    alone = detect(*dates, tmp_path / "irmad-alone", "--model", "irmad", "--tile-size", 128)
    assert np.array_equal(spread.percent, alone.percent)
    alone = detect(*dates, tmp_path / "network-alone", "--tile-size", 64)
    assert np.array_equal(Result(tmp_path / "network").percent, alone.percent)


def test_no_scheduler_at_the_address(town, refusal):
    assert "No Dask scheduler" in refusal(*town[:2], "--scheduler", "nonsense://127.0.0.1:1")
