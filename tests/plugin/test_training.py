import json
import shutil

import pytest
from imaf.imaf_core import cards
from imaf.plugin import user_models
from imaf.plugin.gui.train_page import TrainPage
from qgis.core import QgsProcessingException, QgsProject, QgsSettings
from qgis_helpers import add_polygons, add_raster, pixels, town_box, wait_until


@pytest.fixture
def page(iface):
    page = TrainPage(iface.mainWindow())
    yield page
    page.shutdown()
    page.deleteLater()
    QgsSettings().remove("imaf/models")


def choose(row, *layers):
    for box, layer in zip(row.values(), layers):  # noqa: B905 (the area is optional)
        box.setLayer(layer)


def test_stop_keeps_the_best_model_although_its_layers_were_removed(page, town, tmp_path):
    page.pairs.add_button.click()
    choose(page.pairs.rows[1], *map(add_raster, town), add_polygons(town_box(0, 0, 512, 400)))
    page.options.init.setCurrentIndex(page.options.init.findData("buildings"))
    page.options.out.setFilePath(str(tmp_path / "mine"))
    page.train_button.click()
    QgsProject.instance().clear()
    wait_until(
        lambda: any("loss" in point for point in page.curves.points) and "left" in page.task_bar.label.text()
    )
    page.task_bar.cancel_button.click()
    result = wait_until(lambda: page.result)
    assert result["stopped"] == "cancelled"
    assert result["validation"]["f1"] >= result["start"]["f1"]
    assert page.figures.rows["start"][3].text() == f"{100 * result['start']['f1']:.1f}%"
    assert user_models.paths()[0] == str(tmp_path / "mine.safetensors")
    assert page.options.init.findData(result["path"]) > 0
    assert cards.read_card(result["path"]).terms == cards.read_card("buildings").terms.rstrip(".")


def test_the_page_says_what_a_pair_lacks(page, town):
    choose(page.pairs.rows[0], *map(add_raster, town[:2]))
    page.train_button.click()
    assert "Pair 1 needs" in page.status.text()
    assert not page.task_bar.busy


def test_an_empty_label_layer_is_refused_by_its_name(page, town, iface):
    choose(page.pairs.rows[0], *map(add_raster, town[:2]), add_polygons(name="<b>my marks"))
    page.train_button.click()
    wait_until(lambda: not page.task_bar.busy)
    assert "No training label marks any change; <b>my marks" in page.status.text()
    assert not user_models.paths()


def test_a_data_set_folder_goes_to_the_runtime(page, town, tmp_path):
    for name, path in zip("AB", town):  # noqa: B905
        (tmp_path / name).mkdir()
        shutil.copy(path, tmp_path / name / "town.tif")
    page.sources.setCurrentIndex(1)
    page.folder.setFilePath(str(tmp_path))
    page.train_button.click()
    wait_until(lambda: not page.task_bar.busy)
    assert "has no folder label" in page.status.text()


def test_trainmodel_names_a_missing_label(run_algorithm, town, tmp_path):
    with pytest.raises(QgsProcessingException, match="Known changes: choose"):
        run_algorithm("imaf:trainmodel", BEFORE=town[0], AFTER=town[1], OUTPUT=tmp_path / "m.safetensors")


def test_assessaccuracy_scores_polygons_within_an_area(run_algorithm, town, tmp_path):
    outputs = run_algorithm(
        "imaf:assessaccuracy",
        PREDICTION=add_polygons(town_box(0, 0, 256, 512)),
        REFERENCE=town[2],
        AREA=add_polygons(town_box(0, 0, 512, 300)),
        OUTPUT=tmp_path / "errors.tif",
        OUTPUT_JSON=tmp_path / "scores.json",
    )
    truth = pixels(town[2])[:300] == 1
    assert outputs["RECALL"] == pytest.approx(truth[:, :256].sum() / truth.sum())
    assert outputs["PRECISION"] == pytest.approx(truth[:, :256].mean())
    assert (pixels(outputs["OUTPUT"]) == 3).sum() == truth[:, :256].sum()
    assert json.loads((tmp_path / "scores.json").read_text())["pooled"]["f1"] == outputs["F1"]


def test_assessaccuracy_never_replaces_its_reference(run_algorithm, town):
    with pytest.raises(QgsProcessingException, match="one of the inputs"):
        run_algorithm("imaf:assessaccuracy", PREDICTION=town[2], REFERENCE=town[2], OUTPUT=town[2])
