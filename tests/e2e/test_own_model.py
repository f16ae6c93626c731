"""A model of the user's own, in the real QGIS and in `qgis_process`."""

import os
from pathlib import Path

import pytest
import qgis.utils
from osgeo import gdal
from qgis.core import QgsGeometry, QgsProject, QgsVectorLayerUtils
from qgis_helpers import add_polygons, add_raster, f1, pause, pixels, town_box, wait_until

# Left, top, right and bottom, in pixels: six in the labelled area, and three beyond it.
PONDS = [(x, y, x + 70 + y // 9, y + 60 + x // 9) for y in (30, 180, 380) for x in (20, 200, 380)]
LABELLED = (0, 0, 512, 340)


@pytest.fixture
def flooded(town, tmp_path):
    """The town's later date with new ponds, which no bundled model was made to find."""
    with gdal.ExceptionMgr():
        raster = gdal.Translate(str(tmp_path / "flooded.tif"), str(town[1]))
        values = raster.ReadAsArray()
        for left, top, right, bottom in PONDS:
            values[:, top:bottom, left:right] = values[:, top:bottom, left:right] // 4 + [
                [[10]],
                [[50]],
                [[70]],
            ]
        raster.WriteArray(values)
        raster.Close()
    return tmp_path / "flooded.tif"


def screenshot(widget, name):
    if folder := os.environ.get("IMAF_SCREENSHOTS"):
        pause(0.2)
        widget.grab().save(str(Path(folder, f"{name}.png")))


def draw_train_and_detect(before_path, after_path, folder):
    QgsProject.instance().setPresetHomePath(folder)
    before, after = add_raster(before_path), add_raster(after_path)
    ponds, area = add_polygons(name="New ponds"), add_polygons(town_box(*LABELLED), name="Checked area")
    ponds.startEditing()  # and never saved
    for pond in PONDS[:6]:
        ponds.addFeature(QgsVectorLayerUtils.createFeature(ponds, QgsGeometry.fromRect(town_box(*pond))))

    dock = qgis.utils.plugins["imaf"].open_dock()
    dock.open_settings("train")
    page = dock.settings_dialog.pages["train"]
    screenshot(dock.settings_dialog, "train-empty")
    for name, layer in {"before": before, "after": after, "label": ponds, "area": area}.items():
        page.pairs.rows[0][name].setLayer(layer)
    page.options.finds.setText("new ponds")
    page.options.init.setCurrentIndex(page.options.init.findData("buildings"))
    page.options.minutes.setValue(1.5)
    page.train_button.click()

    def has_learnt():
        assert page.task_bar.busy, page.status.text()
        return any(point.get("validation_f1", 0) > 0.9 for point in page.curves.points)

    wait_until(has_learnt, 200)
    screenshot(dock.settings_dialog, "train-running")
    page.task_bar.cancel_button.click()
    result = wait_until(lambda: page.result)
    screenshot(dock.settings_dialog, "train-finished")
    dock.settings_dialog.close()

    form = dock.detect_page
    form.dates["before"].set_value(before)
    form.dates["after"].set_value(after)
    listed = form.model.box.findData(result["path"])
    assert listed > 0
    form.model.box.setCurrentIndex(listed)
    form.model.box.activated.emit(listed)
    dock.detection.detect_button.click()
    detected = wait_until(lambda: dock.session.result)
    screenshot(qgis.utils.iface.mainWindow(), "train-used")
    ponds.rollBack()
    return {**result, "detected": str(detected.folder)}


def test_polygons_drawn_in_qgis_teach_a_model_that_the_dock_then_uses(
    in_application, town, flooded, tmp_path
):
    result = in_application(draw_train_and_detect, town[0], flooded, tmp_path)
    assert Path(result["path"]).name == "new-ponds-1.safetensors"
    assert result["validation"]["f1"] > result["start"]["f1"]
    beyond = slice(LABELLED[3], None)
    truth = (pixels(flooded) != pixels(town[1])).any(axis=0)
    assert f1(pixels(Path(result["detected"], "change.tif"))[beyond], truth[beyond]) > 0.8


def test_qgis_process_trains_and_assesses(qgis_process, town, tmp_path):
    model = tmp_path / "mine.safetensors"
    layers = {"BEFORE": town[0], "AFTER": town[1], "LABEL": town[2]}
    trained = qgis_process("imaf:trainmodel", **layers, INIT="buildings", STEPS=2, THREADS=1, OUTPUT=model)
    assert trained.results, trained.stderr
    assert trained.results["F1"] >= trained.results["START_F1"] > 0
    assert model.is_file()
    assessed = qgis_process("imaf:assessaccuracy", PREDICTION=town[2], REFERENCE=town[2])
    assert assessed.results["F1"] == 1
