import shutil
from pathlib import Path

import dock_driver as user
import pytest
from imaf.imaf_core import cards
from imaf.imaf_core.errors import InputError
from imaf.plugin import user_models
from imaf.plugin.gui.model_picker import CardDialog
from imaf.plugin.layers import locks
from osgeo import gdal_array
from qgis.core import QgsCoordinateReferenceSystem, QgsProject, QgsRectangle
from qgis.PyQt.QtGui import QColor
from qgis.PyQt.QtWidgets import QLabel, QMessageBox
from qgis_helpers import (
    add_polygons,
    add_raster,
    agreement,
    cli,
    contents,
    open_files,
    pause,
    pixels,
    read_report,
    town_box,
    translated,
    wait_until,
)


def plan(dock):
    wait_until(lambda: dock.detect_page.plan.settled)
    return dock.detect_page.plan.label.text()


def visible_layers():
    return {layer.name() for layer in QgsProject.instance().layerTreeRoot().checkedLayers()}


@pytest.fixture
def opened(dock, clean, tmp_path):
    """A copy of the town's result, open in the dock."""
    folder = shutil.copytree(clean, tmp_path / "result")
    dock.session.open(folder)
    user.finish(dock)
    return folder


def test_nothing_is_preselected_and_detect_says_what_is_missing(dock, town, iface):
    layers = [add_raster(path) for path in town[:2]]
    user.finish(dock, dock.detection.detect_button)
    assert iface.errors() == ["Before is missing. Choose a layer or a folder."]
    user.choose(dock, *layers, model="")
    assert plan(dock) == "Choose what to look for."


def test_the_plan_and_the_terms_show_before_a_run(dock, town, tmp_path):
    user.choose(
        dock, translated(town[0], tmp_path / "half.tif", srcWin=(0, 0, 256, 512)), town[1], "buildings"
    )
    assert cards.read_card("buildings").terms.rstrip(".") in dock.detect_page.model.terms.text()
    for fact in ("50% of the later", "256 × 512 pixels of 0.5 m", "red, green, blue", "About"):
        assert fact in plan(dock)
    user.click(dock.detect_page.model.details)
    shown = [label.text() for label in dock.findChild(CardDialog).findChildren(QLabel)]
    assert cards.read_card("buildings").training_data in shown


def test_an_error_goes_to_the_message_bar_as_text(dock, town, tmp_path, iface):
    far = add_raster(translated(town[0], tmp_path / "far.vrt", outputBounds=(0, 256, 256, 0)), "<b>far</b>")
    user.choose(dock, far, town[1], folder=tmp_path / "out")
    user.finish(dock, dock.detection.detect_button)
    assert iface.errors()[0].startswith("&lt;b&gt;far&lt;/b&gt; and after do not overlap")
    assert not (tmp_path / "out").exists()


def test_own_models_are_listed_and_a_bad_file_is_refused(dock, tmp_path):
    picker = dock.detect_page.model
    own = str(shutil.copy(cards.model_path("buildings"), tmp_path / "sheds.safetensors"))
    user_models.add(own)
    assert picker.box.itemText(picker.box.findData(own)).startswith("sheds")
    (tmp_path / "bad.safetensors").write_text("no model")
    with pytest.raises(InputError, match="not an IMAF checkpoint"):
        picker.use_file(str(tmp_path / "bad.safetensors"))


def test_a_removed_layer_is_not_replaced_by_its_neighbour(dock, town):
    user.choose(dock, *town[:2])
    QgsProject.instance().removeMapLayer(dock.detect_page.dates["before"].value())
    assert [picker.value() is None for picker in dock.detect_page.dates.values()] == [True, False]


def test_choices_and_the_result_come_back_with_the_project(dock, town, opened, tmp_path):
    project, page = QgsProject.instance(), dock.detect_page
    user.choose(dock, str(town[0].parent), town[1], "aerial", tmp_path / "there")
    page.options.area.set_kind("polygons")
    page.options.area.layer.setLayer(add_polygons(town_box(0, 0, 9, 9)))
    page.options.bands["after"].setText("red=3")
    page.options.numbers["min_area"].setValue(12)
    chosen = page.options.state()
    project.write(str(tmp_path / "project.qgz"))
    project.clear()
    assert (page.model.value(), dock.session.result, project.isDirty()) == ("", None, False)
    project.read(str(tmp_path / "project.qgz"))
    user.finish(dock)
    assert page.options.state() == chosen
    assert (page.dates["before"].value(), page.dates["after"].value().name()) == (
        str(town[0].parent),
        "after",
    )
    assert (page.model.value(), page.result_folder()) == ("aerial", tmp_path / "there")
    assert dock.session.result.folder == opened
    assert len(project.layerTreeRoot().findGroups()) == 1


def test_selection_masks_and_bands_reach_the_run(dock, town, clean, tmp_path):
    options = dock.detect_page.options
    area = add_polygons(town_box(0, 0, 50, 50), town_box(100, 200, 400, 512))
    area.selectByIds([2])
    options.area.set_kind("polygons")
    options.area.layer.setLayer(area)
    options.area.selected_only.setChecked(True)
    options.masks["before"].setLayer(add_polygons(town_box(100, 200, 130, 240)))
    options.bands["before"].setText("blue,green,red")
    options.switches["align"].setChecked(False)
    reversed_bands = translated(
        town[0],
        tmp_path / "bgr.tif",
        bandList=[3, 2, 1],
        options=["-colorinterp", "undefined,undefined,undefined"],
    )
    folder = user.detect(dock, reversed_bands, town[1], "buildings")
    change = pixels(folder / "change.tif")
    assert change.shape == (312, 300) and (change == 255).sum() == 30 * 40
    assert read_report(folder)["inputs"]["before"]["bands"]["red"] == 3


def test_the_preview_agrees_with_the_full_run_and_replaces_the_last(dock, town, clean, tmp_path):
    user.choose(dock, *town[:2], "buildings")
    folders = []
    for box in (town_box(0, 0, 200, 200), town_box(70, 210, 330, 470)):
        user.look_at(box, dock.detect_page.dates["after"].value().crs())
        user.finish(dock, dock.detection.preview_button)
        (preview,) = QgsProject.instance().mapLayersByName("Preview")
        folders.append(Path(preview.source()).parent)
    assert not folders[0].exists()
    assert preview.width() < 512 and agreement(folders[1], clean) >= 0.99
    QgsProject.instance().write(str(tmp_path / "project.qgs"))
    QgsProject.instance().read(str(tmp_path / "project.qgs"))
    assert visible_layers() == {"before", "after"} and len(QgsProject.instance().mapLayers()) == 2


def test_the_slider_restyles_and_apply_equals_a_direct_run(dock, opened, town, tmp_path):
    tuner, earlier = dock.result_page.tuner, contents(opened)
    assert visible_layers() == {"Change", "Change polygons"}
    tuner.slider.setValue(80)
    probability = dock.session.layers.find("probability.tif")
    drawn = probability.renderer().block(1, probability.extent(), 512, 512).image()
    painted = sum(
        QColor.fromRgba(drawn.pixel(x, y)).alpha() > 0 for x in range(512) for y in range(0, 512, 8)
    )
    assert visible_layers() == {"Probability"} and contents(opened) == earlier
    assert painted == (pixels(opened / "probability.tif")[::8] >= 80).sum()

    tuner.min_area.setValue(20)
    user.finish(dock, tuner.apply_button)
    cli("detect", *town[:2], "--out", tmp_path / "direct", "--threshold", 0.8, "--min-area", 20)
    assert (pixels(opened / "change.tif") == pixels(tmp_path / "direct" / "change.tif")).all()
    assert visible_layers() == {"Change", "Change polygons"}
    assert dock.session.layers.find("changes.gpkg").featureCount() == read_report(opened)["polygons"]


def test_no_result_file_is_open_while_it_is_replaced(dock, opened, tmp_path, iface):
    files = [opened / name for name in ("change.tif", "probability.tif", "changes.gpkg")]
    user.look_at(town_box(0, 0, 512, 512), dock.session.result.after.layer.crs())
    user.start_review(dock)
    pause(0.3)
    iface.mapCanvas().waitWhileRendering()
    polygons = dock.session.layers.find("changes.gpkg")
    polygons.renderer().symbol().setOpacity(0.25)
    assert {path.name for path in files} <= set(open_files(opened))
    with locks.released(files):
        pause(0.1)
        assert not {path.name for path in files} & set(open_files(opened))
        QgsProject.instance().write(str(tmp_path / "meanwhile.qgs"))
    assert polygons.isValid() and polygons.renderer().symbol().opacity() == 0.25
    assert dock.session.layers.find("change.tif").renderer().type() == "paletted"
    QgsProject.instance().read(str(tmp_path / "meanwhile.qgs"))
    assert [layer.isValid() for layer in QgsProject.instance().mapLayers().values()] == [True] * 4


def test_another_pairs_result_is_replaced_only_after_asking(dock, opened, town, monkeypatch):
    earlier, asked = contents(opened), []
    monkeypatch.setattr(
        QMessageBox, "question", lambda *shown: asked.append(shown) or QMessageBox.StandardButton.No
    )
    user.choose(dock, town[1], town[0], folder=opened)
    user.finish(dock, dock.detection.detect_button)
    assert asked and contents(opened) == earlier


def test_cancel_keeps_the_earlier_result_on_disk_and_on_the_map(dock, opened, town, iface):
    earlier = contents(opened)
    user.choose(dock, *town[:2], "irmad", opened)
    dock.tasks.reported.connect(lambda event: dock.tasks.cancel_button.click())
    user.finish(dock, dock.detection.detect_button)
    assert contents(opened) == earlier and not iface.errors()
    assert all(layer.isValid() for layer in QgsProject.instance().mapLayers().values())


def test_swipe_shows_each_date_on_its_side(dock, opened, iface):
    compare, canvas = dock.result_page.compare, iface.mapCanvas()
    user.look_at(town_box(0, 0, 512, 512), dock.session.result.after.layer.crs())
    compare.set_mode("swipe")

    def picture(position):
        compare.slider.setValue(position)
        wait_until(lambda: not canvas.isDrawing() and compare.drawn)
        return canvas.grab().toImage()

    after, before, both = picture(0), picture(1000), picture(500)
    left, right = (
        (0, 0, canvas.width() // 2 - 4, canvas.height()),
        (canvas.width() // 2 + 4, 0, 200, canvas.height()),
    )
    assert before.copy(*left) == both.copy(*left) != after.copy(*left)
    assert after.copy(*right) == both.copy(*right) != before.copy(*right)
    compare.set_mode("flicker")
    for date in (before, after):
        wait_until(lambda date=date: canvas.grab().toImage() == date, 10)


def test_a_folder_that_is_no_result_is_refused(dock, tmp_path, iface):
    dock.session.open(tmp_path)
    user.finish(dock)
    assert "holds no complete result" in iface.errors()[0]


def test_a_preview_from_a_view_of_the_whole_world(dock, town, clean):
    user.choose(dock, *town[:2], "buildings")
    user.look_at(QgsRectangle(-200, -100, 200, 100), QgsCoordinateReferenceSystem("EPSG:4326"))
    user.finish(dock, dock.detection.preview_button)
    (preview,) = QgsProject.instance().mapLayersByName("Preview")
    assert (preview.width(), preview.height()) == (512, 512)


def test_a_preview_of_pictures_without_georeferencing(dock, town, tmp_path):
    for raster in town[:2]:
        gdal_array.SaveArray(pixels(raster), str(tmp_path / raster.name))
    user.choose(dock, tmp_path / "before.tif", tmp_path / "after.tif")
    user.look_at(QgsRectangle(100, -300, 300, -100), QgsCoordinateReferenceSystem("EPSG:4326"))
    user.finish(dock, dock.detection.preview_button)
    (preview,) = QgsProject.instance().mapLayersByName("Preview")
    assert preview.extent().center().distance(200, -200) < 2 and preview.width() < 512
