import csv
import functools
import http.server
import json
import os
import shutil
import threading

import pytest
import rasterio.shutil
from scenes import imaf

import imaf_core
from imaf_core.batches.pairs import folder_name, list_pairs
from imaf_core.batches.stamp import fingerprint
from imaf_core.events import Progress
from imaf_core.jobs.detection import DetectJob
from imaf_core.models import engines


@pytest.fixture
def folder(town_images, tmp_path):
    """Two small pairs, north and south, in the folders 2019 and 2024."""
    for year, image in zip(("2019", "2024"), town_images, strict=False):
        for name, row in (("north", 0), ("south", 256)):
            image.cut(0, row, 256, 256).save(tmp_path / year / f"{name}.tif")
    return tmp_path


def table(folder, *rows, header="before,after,name"):
    path = folder / "pairs.csv"
    path.write_text("\n".join((header, *rows)), encoding="utf-8")
    return path


def statuses(folder, **options):
    rows = imaf_core.batch(folder / "pairs.csv", folder / "out", **{"model": "irmad", **options})
    return [row["status"] for row in rows]


def summary(out):
    with (out / "summary.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


NORTH, SOUTH = (f"2019/{name}.tif,2024/{name}.tif,{name}" for name in ("north", "south"))


def test_each_pair_equals_its_own_detection_and_the_model_loads_once(folder):
    engines._load.cache_clear()
    assert imaf("batch", table(folder, NORTH, SOUTH), "--out", folder / "out", "--device", "cpu") == 0
    assert engines._load.cache_info().misses == 1
    for row in summary(folder / "out"):
        alone = imaf_core.detect(row["before"], row["after"], folder / "alone", device="cpu")
        assert (folder / "out" / row["folder"] / "change.tif").read_bytes() == alone.change.read_bytes()
        assert float(row["changed_area_m2"]) == alone.changed_area_m2


def test_bad_pairs_are_named_and_stop_no_other(folder):
    pairs = table(folder, "2019/gone.tif,2024/north.tif,gone", "2019/north.tif,,half", SOUTH)
    assert imaf("batch", pairs, "--out", folder / "out", "--model", "irmad") == 1
    gone, half, south = summary(folder / "out")
    assert [gone["status"], half["status"], south["status"]] == ["failed", "failed", "done"]
    assert "gone.tif was not found" in gone["message"]
    assert "Line 3" in half["message"]
    assert sorted(path.name for path in (folder / "out").iterdir()) == ["south", "summary.csv"]


def test_a_pair_is_skipped_only_while_nothing_has_changed(folder, town_images):
    table(folder, NORTH, SOUTH)
    assert statuses(folder) == ["done", "done"]
    areas = [row["changed_area_m2"] for row in summary(folder / "out")]
    assert statuses(folder, threads=1) == ["skipped", "skipped"]
    assert [row["changed_area_m2"] for row in summary(folder / "out")] == areas

    town_images[0].cut(0, 0, 256, 256).save(folder / "2024" / "north.tif")
    assert statuses(folder) == ["done", "skipped"]
    (folder / "out" / "south" / "changes.gpkg").unlink()
    assert statuses(folder) == ["skipped", "done"]
    imaf_core.threshold(folder / "out" / "south", 0.9)
    assert statuses(folder) == ["skipped", "done"]
    assert statuses(folder, min_area=5) == ["done", "done"]


def test_a_new_file_behind_a_vrt_or_a_url_is_noticed(folder):
    rasterio.shutil.copy(folder / "2024" / "north.tif", folder / "mosaic.vrt", driver="VRT")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/2024/north.tif"
        jobs = [
            DetectJob(str(folder / "2019/north.tif"), after, "out")
            for after in (str(folder / "mosaic.vrt"), url)
        ]
        first, second = (list(map(fingerprint, jobs)) for _ in range(2))
        os.utime(folder / "2024" / "north.tif", (1e9, 1e9))
        third = list(map(fingerprint, jobs))
        server.shutdown()
    assert all(first) and first == second
    assert not set(first) & set(third)


def test_two_folders_are_matched_by_name(folder):
    shutil.copy(folder / "2019" / "north.tif", folder / "2019" / "west.tif")
    assert imaf("batch", folder / "2019", folder / "2024", "--out", folder / "out", "--model", "irmad") == 1
    rows = {row["name"]: row["status"] for row in summary(folder / "out")}
    assert rows == {"north": "done", "south": "done", "west": "failed"}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("../../etc", "_.._etc"),
        ("C:\\data", "C__data"),
        ("..", "_"),
        ("nul.tif", "_nul.tif"),
        ("Summary.CSV", "_Summary.CSV"),
        ("São Paulo 東京. ", "São Paulo 東京"),
        ("x" * 500, "x" * 60),
    ],
)
def test_any_name_makes_one_ordinary_folder(name, expected):
    assert folder_name(name) == expected


def test_pairs_with_one_name_get_their_own_folders_in_any_order(tmp_path):
    rows = ["a/1.tif,a/2.tif,Site", "b/1.tif,b/2.tif,site", "c/1.tif,c/2.tif,", "d/1.tif,d/2.tif,"]
    forwards, backwards = (
        [pair.folder for pair in list_pairs(str(table(tmp_path, *order)), None)]
        for order in (rows, rows[::-1])
    )
    assert len({name.lower() for name in forwards}) == 4
    assert forwards == backwards[::-1]


def test_a_name_is_no_formula_in_the_summary(folder):
    table(folder, "2019/north.tif,2024/north.tif,=1+1")
    assert statuses(folder) == ["done"]
    assert summary(folder / "out")[0]["name"] == "'=1+1"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["pairs.csv", "--out", "out", "--model", "nothing"], "There is no model"),
        (["2019", "--out", "out"], "folder of later dates"),
        (["2019", "2024", "--out", "2024"], "overwrite"),
        (["summary.csv", "--out", "."], "overwritten"),
    ],
)
def test_what_concerns_the_whole_batch_is_refused_at_once(folder, monkeypatch, capsys, arguments, words):
    shutil.copy(table(folder, NORTH), folder / "summary.csv")
    monkeypatch.chdir(folder)
    files = sorted(folder.rglob("*"))
    assert imaf("batch", *arguments) == 2
    assert words in capsys.readouterr().err
    assert sorted(folder.rglob("*")) == files


def test_a_cancelled_batch_says_how_far_it_got_and_goes_on_from_there(folder):
    table(folder, NORTH, SOUTH)
    feedback = imaf_core.Feedback(
        lambda e: isinstance(e, Progress) and e.fraction > 0.5 and feedback.cancel()
    )
    with pytest.raises(imaf_core.Cancelled):
        statuses(folder, feedback=feedback)
    assert [row["status"] for row in summary(folder / "out")] == ["done", "not run"]
    assert statuses(folder) == ["skipped", "done"]


def test_a_cluster_gives_the_same_results(folder):
    distributed = pytest.importorskip("distributed")
    table(folder, NORTH, "2019/gone.tif,2024/north.tif,gone", SOUTH)
    here = imaf_core.batch(folder / "pairs.csv", folder / "here", model="irmad")
    options = {"n_workers": 1, "threads_per_worker": 2, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(
        **options, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}
    ) as cluster:
        assert statuses(folder, scheduler=cluster.scheduler_address) == ["done", "failed", "done"]
        assert cluster.scheduler.n_tasks == 3
    for row in (here[0], here[2]):
        report = json.loads((folder / "out" / row["folder"] / "report.json").read_text())
        assert report["changed_area_m2"] == row["changed_area_m2"]
    assert statuses(folder) == ["skipped", "failed", "skipped"]
