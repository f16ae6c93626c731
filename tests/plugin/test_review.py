"""Review, on results whose probabilities the tests paint, so that no model's quirks matter."""

import csv
import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import dock_driver as user
import numpy as np
import pytest
from imaf.imaf_core import review_format
from imaf.imaf_core.errors import InputError
from imaf.imaf_core.events import Feedback
from imaf.imaf_core.jobs.detection import DetectJob, ThresholdJob
from imaf.plugin.review.queue import LARGEST, Review
from imaf.plugin.review.store import moved
from imaf.plugin.worker import run_job
from osgeo import gdal, gdal_array
from qgis.core import QgsCoordinateReferenceSystem, QgsGeometry, QgsProject, QgsVectorLayer
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QApplication
from qgis_helpers import pixels, town_box, translated, wait_until

# Left, top, right, bottom and percent. The third and fourth are joined by a faint bridge.
PATCHES = [
    (20, 20, 80, 80, 90),
    (200, 20, 240, 60, 60),
    (20, 200, 50, 230, 80),
    (60, 200, 80, 220, 70),
    (50, 205, 60, 210, 30),
]


def paint(folder, patches=PATCHES, threshold=0.5):
    dataset = gdal.Open(str(folder / "probability.tif"), gdal.GA_Update)
    percent = np.zeros((dataset.RasterYSize, dataset.RasterXSize), np.uint8)
    for left, top, right, bottom, value in patches:
        percent[top:bottom, left:right] = value
    dataset.WriteArray(percent)
    del dataset
    run_job(ThresholdJob(str(folder), threshold), Feedback())
    return folder


@pytest.fixture
def folder(clean, tmp_path):
    return paint(shutil.copytree(clean, tmp_path / "result"))


@pytest.fixture
def reviewer(dock, folder):
    return review_in(dock, folder)


def review_in(dock, folder):
    dock.session.open(folder)
    user.finish(dock)
    return user.start_review(dock)


def stored(folder, columns="decision"):
    with closing(sqlite3.connect(folder / "review.gpkg")) as database:
        return database.execute(f"SELECT {columns} FROM decisions ORDER BY fid").fetchall()


def area(reviewer):
    return round(reviewer.item.polygon.values["area_m2"], -1)


def decisions_by_area(folder):
    review = Review(folder, LARGEST, Feedback())
    found = (review.decision(review.decided.get(polygon)) for polygon in review.ids)
    return [decision and decision.values["decision"] for decision in found]


def test_orders_skip_and_arrows(dock, reviewer):
    seen = []
    for _ in range(5):
        seen.append(area(reviewer))
        user.press(dock, "s")
    assert seen == [900, 400, 230, 100, 900]
    user.press(dock, Qt.Key.Key_Left, Qt.Key.Key_Left)
    assert area(reviewer) == 100
    dock.review_page.order.setCurrentIndex(1)
    assert user.start_review(dock).item.polygon.values["score"] == pytest.approx(0.6)


def test_each_key_is_on_disk_at_once_and_undo_takes_it_back(dock, reviewer, folder):
    user.press(dock, "2", "a", "f", "n")
    assert stored(folder, "decision, class") == [
        ("accepted", "extended"),
        ("false_alarm", None),
        ("no_interest", None),
    ]
    user.press(dock, "a")
    assert reviewer.item is None and "Nothing is left" in dock.review_page.facts.text()
    user.press(dock, "u", "u")
    assert stored(folder) == [("accepted",), ("false_alarm",)] and area(reviewer) == 230
    wait_until(lambda: reviewer.settled)
    assert all(change is not None for (change,) in stored(folder, "brightness_change"))


def test_a_decision_taken_while_the_map_draws_shows_on_it(dock, reviewer, iface):
    canvas = iface.mapCanvas()
    canvas.setCachingEnabled(True)
    user.look_at(town_box(0, 0, 256, 256), reviewer.review.crs)
    while not canvas.isDrawing():
        QApplication.processEvents()
    time.sleep(0.2)  # the render ends, and the map has not heard of it yet
    user.press(dock, "a")

    def shows_accepted():
        picture = canvas.grab().toImage()
        row = round(canvas.getCoordinateTransform().transform(town_box(20, 20, 80, 80).center()).y())
        return "#00d68f" in {picture.pixelColor(x, row).name() for x in range(picture.width())}

    wait_until(shows_accepted, 10)


def test_a_second_decision_replaces_the_first_and_undo_restores_it(dock, reviewer, folder):
    user.press(dock, "a", Qt.Key.Key_Left, "f")
    assert stored(folder) == [("false_alarm",)]
    user.press(dock, "u")
    assert stored(folder) == [("accepted",)] and reviewer.item.decision.values["decision"] == "accepted"


def test_typing_a_note_decides_nothing_and_it_stays_text(dock, reviewer, folder, tmp_path):
    remarks, note = dock.review_page.remarks, "=fence'); and a shed"
    remarks.kind.setEditText("pool")
    remarks.note.setFocus()
    QTest.keyClicks(remarks.note, note)
    QTest.keyClick(remarks.note, Qt.Key.Key_Return)
    assert stored(folder) == []
    user.press(dock, "a", Qt.Key.Key_Left)
    assert stored(folder, "class, note") == [("pool", note)] and remarks.note.text() == note
    dock.review_page.actions_row.export(tmp_path / "out.csv")
    user.finish(dock)
    with (tmp_path / "out.csv").open(encoding="utf-8") as file:
        assert next(csv.DictReader(file))["note"] == f"'{note}"


def test_drawing_in_another_crs_and_the_export(dock, reviewer, folder, tmp_path, iface):
    mercator = QgsCoordinateReferenceSystem("EPSG:3857")

    def placed(box):
        return moved(QgsGeometry.fromRect(box), reviewer.review.crs, mercator).boundingBox()

    user.press(dock, "a", "f", "n")
    user.look_at(placed(town_box(0, 0, 512, 512)), mercator)
    user.draw(dock, user.corners_of(placed(town_box(300, 300, 400, 380))))
    dock.review_page.actions_row.export(tmp_path / "accepted.gpkg")
    user.finish(dock)
    features = list(QgsVectorLayer(str(tmp_path / "accepted.gpkg")).getFeatures())
    assert [feature["decision"] for feature in features] == ["accepted", "drawn"]
    assert [feature["area_m2"] for feature in features] == pytest.approx([900, 2000], rel=0.03)
    assert all(isinstance(feature["brightness_change"], float) for feature in features)

    dock.review_page.actions_row.export(folder / "review.gpkg")
    user.finish(dock)
    assert "one of the inputs" in iface.errors()[0] and len(stored(folder)) == 4


def test_decisions_follow_their_ground_through_new_thresholds(folder):
    review = Review(folder, LARGEST, Feedback())
    for decision in ("accepted", "false_alarm", "no_interest"):
        review.decide(review.polygon(), {"decision": decision})
    assert decisions_by_area(paint(folder, threshold=0.75)) == ["accepted", "no_interest"]
    assert decisions_by_area(paint(folder, threshold=0.2)) == ["accepted", "false_alarm", "no_interest"]
    grown = [(0, 0, 150, 150, 90), *PATCHES[1:]]
    assert decisions_by_area(paint(folder, grown)) == [None, "false_alarm", "no_interest", None]
    assert len(stored(folder)) == 3


def test_deciding_on_part_of_a_split_polygon_leaves_the_other_part(folder):
    review = Review(paint(folder, threshold=0.2), LARGEST, Feedback())
    review.step(2)
    review.decide(review.polygon(), {"decision": "accepted"})
    review = Review(paint(folder), LARGEST, Feedback())
    review.step(3)
    review.decide(review.polygon(), {"decision": "false_alarm"})
    assert decisions_by_area(folder) == [None, None, "accepted", "false_alarm"]
    assert review.undo() and decisions_by_area(folder) == [None, None, "accepted", "accepted"]


def test_decisions_survive_a_run_in_another_crs_and_undo_survives_a_restart(folder, town, tmp_path):
    review = Review(folder, LARGEST, Feedback())
    review.decide(review.polygon(), {"decision": "accepted"})
    painted = tmp_path / "painted.tif"
    gdal.Warp(str(painted), str(folder / "probability.tif"), dstSRS="EPSG:4326")
    painted.replace(folder / "probability.tif")
    run_job(ThresholdJob(str(folder)), Feedback())
    assert decisions_by_area(folder) == ["accepted", None, None, None]
    assert Review(folder, LARGEST, Feedback()).undo() and stored(folder) == []


@pytest.mark.parametrize("fault", ["newer", "damaged"])
def test_a_review_that_cannot_be_read_is_left_alone(folder, fault):
    review = Review(folder, LARGEST, Feedback())
    review.decide(review.polygon(), {"decision": "accepted"})
    if fault == "newer":
        gdal.OpenEx(str(folder / "review.gpkg"), gdal.OF_UPDATE).ExecuteSQL(
            f"UPDATE decisions SET format_version = {review_format.FORMAT_VERSION + 1}"
        )
    else:
        (folder / "review.gpkg").write_text("not a database, but the user's all the same")
    content = (folder / "review.gpkg").read_bytes()
    with pytest.raises(InputError, match=r"newer IMAF|cannot be read"):
        Review(folder, LARGEST, Feedback())
    assert (folder / "review.gpkg").read_bytes() == content


def band_files(town, path, gain, built, offset=0):
    """Reflectance with near infrared. If `built`, bright bare ground replaces the first patch's plants."""
    values = pixels(town[0])[[0, 1, 2, 1]].astype(np.uint16) * 10
    values[:, 20:80, 20:80] = np.reshape(
        (2400, 2400, 2400, 2400) if built else (500, 800, 400, 2000), (4, 1, 1)
    )
    for band, name in enumerate(("red", "green", "blue", "nir", "nir08")):
        file = translated(
            town[0],
            path / f"{name}.tif",
            bandList=[1],
            outputType=gdal.GDT_UInt16,
            options=["-colorinterp", "gray"],
        )
        gdal.Open(str(file), gdal.GA_Update).WriteArray(values[min(band, 3)] * gain + offset)
    return path


def test_direction_on_folders_of_bands_ignores_a_gain_between_the_dates(dock, town, tmp_path):
    dates = band_files(town, tmp_path / "a", 5, False), band_files(town, tmp_path / "b", 1, True)
    run_job(DetectJob(*map(str, dates), str(tmp_path / "out"), model="buildings", align=False), Feedback())
    reviewer = review_in(dock, paint(tmp_path / "out"))
    assert reviewer.item.direction["brightness_change"] > 1
    assert reviewer.item.direction["ndvi_change"] == pytest.approx(-0.6, abs=0.01)
    assert "Brighter" in dock.review_page.facts.text() and "NDVI -0.60" in dock.review_page.facts.text()
    user.press(dock, "s")
    wait_until(lambda: reviewer.settled)
    assert reviewer.item.direction == pytest.approx({"brightness_change": 0, "ndvi_change": 0}, abs=0.1)


@pytest.mark.parametrize("as_folders", [False, True])
def test_pictures_without_georeferencing(dock, town, tmp_path, as_folders):
    dates = []
    for raster in town[:2]:
        dates.append(tmp_path / (raster.stem if as_folders else f"{raster.stem}.tif"))
        bands = {dates[-1] / f"{name}.tif": [n] for n, name in enumerate(("red", "green", "blue"))}
        for path, numbers in (bands if as_folders else {dates[-1]: [0, 1, 2]}).items():
            path.parent.mkdir(exist_ok=True)
            gdal_array.SaveArray(pixels(raster)[numbers], str(path))
    run_job(DetectJob(*map(str, dates), str(tmp_path / "out"), model="irmad"), Feedback())
    reviewer = review_in(dock, paint(tmp_path / "out"))
    assert reviewer.item.polygon.geometry.area() == 3600
    assert reviewer.item.direction["brightness_change"] is not None
    user.press(dock, "a")
    assert stored(tmp_path / "out", "decision, area_m2") == [("accepted", None)]


def test_review_goes_on_without_the_layers_or_the_imagery(dock, town, tmp_path):
    dates = [shutil.copy(raster, tmp_path) for raster in town[:2]]
    folder = user.detect(dock, *map(Path, dates))
    reviewer = user.start_review(dock)
    QgsProject.instance().removeAllMapLayers()
    user.press(dock, "a")
    wait_until(lambda: reviewer.settled)
    assert reviewer.item.direction["brightness_change"] is not None
    (tmp_path / "before.tif").unlink()
    review_in(dock, folder)
    user.press(dock, "f")
    assert not dock.session.result.has_imagery and stored(folder) == [("accepted",), ("false_alarm",)]


def test_the_queue_follows_a_threshold_from_processing_and_edits_to_the_layer(
    dock, reviewer, folder, run_algorithm
):
    user.press(dock, "a")
    run_algorithm("imaf:threshold", FOLDER=folder, THRESHOLD=0.75)
    user.press(dock, "s")
    wait_until(lambda: reviewer.review and len(reviewer.review.ids) == 2)
    assert len(reviewer.review.decided) == 1 and dock.result_page.tuner.slider.value() == 75
    layer = dock.session.layers.find("review.gpkg")
    assert layer.startEditing() and layer.deleteFeatures(layer.allFeatureIds()) and layer.commitChanges()
    wait_until(lambda: reviewer.review and not reviewer.review.decided)


def test_sentinel2s_offset_on_one_date_is_no_change_in_ndvi(dock, town, tmp_path):
    dates = band_files(town, tmp_path / "a", 1, False), band_files(town, tmp_path / "b", 1, False, 1000)
    run_job(DetectJob(*map(str, dates), str(tmp_path / "out"), model="irmad", align=False), Feedback())
    assert review_in(dock, paint(tmp_path / "out")).item.direction["ndvi_change"] == 0


def test_sheets_in_two_crss_are_shown_as_one_date(dock, town, tmp_path):
    east = translated(town[0], tmp_path / "sheets" / "a.tif", srcWin=(150, 0, 362, 512))
    west = translated(town[0], tmp_path / "west.tif", srcWin=(0, 0, 160, 512))
    gdal.Warp(str(east.with_name("b.tif")), str(west), dstSRS="EPSG:32632", dstNodata=0)
    run_job(
        DetectJob(str(east.parent), str(town[0]), str(tmp_path / "out"), model="irmad", align=False),
        Feedback(),
    )
    reviewer = review_in(dock, paint(tmp_path / "out"))
    for _ in ("west", "east"):
        wait_until(lambda: reviewer.settled)
        assert reviewer.item.direction["brightness_change"] == pytest.approx(0, abs=0.15)
        user.press(dock, "s")
