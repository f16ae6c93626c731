"""In the QGIS application. The functions without `test_` run inside it."""

import os
import shutil
import signal
import sqlite3
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest
from qgis.core import QgsApplication, QgsProject, QgsReferencedRectangle
from qgis.PyQt.QtCore import QObject, QUrl, pyqtSlot
from qgis.PyQt.QtGui import QDesktopServices
from qgis.PyQt.QtWidgets import QApplication, QDockWidget
from qgis_helpers import (
    cli,
    contents,
    pause,
    pixels,
    read_report,
    start_qgis,
    town_box,
    translated,
    wait_until,
)


def decisions(folder):
    with closing(sqlite3.connect(Path(folder, "review.gpkg"))) as database:
        return [row[0] for row in database.execute("SELECT decision FROM decisions ORDER BY fid")]


def workers():
    pool = sys.modules["imaf.plugin.worker"].pool
    return [worker.process for worker in (*pool.idle, *pool.busy)]


class Browser(QObject):
    opened = None

    @pyqtSlot(QUrl)
    def open(self, url):
        self.opened = url.toLocalFile()


def the_whole_loop(before, after, work):
    import dock_driver as user
    import processing
    from qgis.utils import iface

    assert not {"imaf.plugin.worker", "imaf.plugin.gui.dock"} & sys.modules.keys(), "loaded at start-up"
    work, dock = Path(work), user.open_dock()
    folder = work / "result"
    user.choose(dock, Path(before), Path(after), "buildings", folder)
    user.look_at(town_box(0, 0, 512, 512), dock.detect_page.dates["after"].value().crs())
    wait_until(lambda: "512 × 512" in dock.detect_page.plan.label.text())
    user.finish(dock, dock.detection.preview_button)
    assert QgsProject.instance().mapLayersByName("Preview")

    user.detect(dock)
    shutil.copy(folder / "change.tif", work / "dock.tif")
    processing.run(
        "imaf:detectchanges", {"BEFORE": before, "AFTER": after, "OUTPUT": str(work / "toolbox.tif")}
    )

    reviewer, snapping = user.start_review(dock), QgsProject.instance().snappingConfig().enabled()
    user.press(dock, "1", "a", "s", "a", "f", "n", "u")
    user.draw(dock, user.corners_of(town_box(20, 20, 50, 50)))
    assert QgsProject.instance().snappingConfig().enabled() == snapping, "QGIS took the S for its own"
    assert decisions(folder) == ["accepted", "accepted", "false_alarm", "drawn"]

    dock.tabs.setCurrentIndex(1)
    dock.result_page.compare.set_mode("swipe")
    dock.result_page.tuner.slider.setValue(60)
    user.finish(dock, dock.result_page.tuner.apply_button)
    assert read_report(folder)["settings"]["threshold"] == 0.6
    wait_until(lambda: dock.result_page.compare.drawn)

    QgsProject.instance().write(str(work / "project.qgz"))
    iface.newProject()
    iface.addProject(str(work / "project.qgz"))
    user.finish(dock)
    assert len(user.start_review(dock).review.decided) >= 3

    runs = sys.modules["imaf.plugin.runs"]
    job_type = runs.ImproveJob
    runs.ImproveJob = lambda **options: job_type(steps=2, **options)  # in place of a minute's training
    user.finish(dock, dock.review_page.actions_row.improve_button)
    improved = str(folder / "improved-1.safetensors")
    assert read_report(folder)["model"]["path"] == dock.detect_page.model.value() == improved
    wait_until(lambda: reviewer.review)
    dock.review_page.actions_row.export(work / "accepted.gpkg")
    user.finish(dock)

    QDesktopServices.setUrlHandler("file", browser := Browser(), "open")
    user.finish(dock, dock.result_page.report_button)
    QDesktopServices.unsetUrlHandler("file")
    assert len(decisions(folder)) == 4 and (work / "accepted.gpkg").exists()
    return {"report": browser.opened, "modules": sorted({"torch", "rasterio", "cv2"} & sys.modules.keys())}


def test_the_whole_loop_and_one_raster_from_every_interface(in_application, qgis_process, town, tmp_path):
    answer = in_application(the_whole_loop, *town[:2], tmp_path)
    assert answer == {"report": str(tmp_path / "result" / "report.html"), "modules": []}
    qgis_process("imaf:detectchanges", BEFORE=town[0], AFTER=town[1], OUTPUT=tmp_path / "headless.tif")
    cli("detect", *town[:2], "--out", tmp_path / "cli")
    expected = pixels(tmp_path / "cli" / "change.tif")
    assert (expected == 1).any()
    for interface in ("dock", "toolbox", "headless"):
        assert (pixels(tmp_path / f"{interface}.tif") == expected).all(), interface


def interruptions(work):
    """Each of three upsets, during each activity."""
    import dock_driver as user
    from qgis.utils import iface, loadPlugin, startPlugin, unloadPlugin

    def reload_plugin():
        processes = workers()
        assert unloadPlugin("imaf")
        pause(0)
        assert all(process.poll() is not None for process in processes)
        assert not iface.mainWindow().findChild(QDockWidget, "ImafDock")
        assert not [a for a in iface.rasterMenu().actions() if a.objectName() == "imafDetectChanges"]
        assert QgsApplication.processingRegistry().providerById("imaf") is None
        assert loadPlugin("imaf") and startPlugin("imaf")

    def compare(dock):
        dock.result_page.compare.set_mode("flicker")

    def tune(dock):
        dock.result_page.tuner.slider.setValue(dock.result_page.tuner.slider.value() + 1)
        user.click(dock.result_page.tuner.apply_button)

    def review_and_draw(dock):
        user.start_review(dock)
        compare(dock)
        user.press(dock, "a", "d")

    def detect(dock):
        user.click(dock.detection.detect_button)

    def preview(dock):
        user.click(dock.detection.preview_button)

    QgsProject.instance().setPresetHomePath(work)
    dock, folder = user.open_dock(), Path(work, "IMAF", "demo")
    user.click(dock.detection.try_button)
    wait_until(lambda: dock.session.result)
    dates = [Path(picker.value().source()) for picker in dock.detect_page.dates.values()]
    assert len(QgsProject.instance().mapLayers()) == 5
    for upset in (QgsProject.instance().removeAllMapLayers, iface.newProject, reload_plugin):
        for activity in (review_and_draw, tune, detect, preview):
            dock = user.open_dock()
            user.choose(dock, *dates, "irmad", folder)
            dock.session.open(folder)
            user.finish(dock)
            activity(dock)
            pause(0.02)
            upset()
            wait_until(lambda: not QgsApplication.taskManager().countActiveTasks())
    return decisions(folder)


def test_removing_layers_closing_the_project_or_unloading_loses_no_decision(in_application, tmp_path):
    assert in_application(interruptions, tmp_path) == ["accepted"] * 3


def dialogs(before, after, work):
    import processing
    from processing.gui.BatchAlgorithmDialog import BatchAlgorithmDialog
    from processing.modeler.ModelerParametersDialog import ModelerParametersDialog
    from qgis.core import QgsProcessingModelAlgorithm

    def algorithm():
        return QgsApplication.processingRegistry().createAlgorithmById("imaf:detectchanges")

    values = {"BEFORE": before, "AFTER": after, "MODEL": "irmad"}
    toolbox = processing.createAlgorithmDialog(algorithm(), values)
    toolbox.show()
    toolbox.runButton().click()
    wait_until(lambda: toolbox.wasExecuted() and len(QgsProject.instance().mapLayers()) == 2)
    styles = {layer.name(): layer.renderer().type() for layer in QgsProject.instance().mapLayers().values()}
    toolbox.close()

    batch, warm = BatchAlgorithmDialog(algorithm()), workers()
    panel = batch.mainWidget()
    panel.addRow()
    for row in range(2):
        for name, value in values.items():
            wrapper = next(w for w in panel.wrappers[row] if w and w.parameterDefinition().name() == name)
            wrapper.setParameterValue(value, batch.processingContext())
        panel.tblParameters.cellWidget(row + 1, panel.parameter_to_column["OUTPUT"]).setValue(
            f"{work}/row{row}.tif"
        )
    batch.runButton().click()
    assert workers() == warm
    batch.close()

    model = QgsProcessingModelAlgorithm()
    step = ModelerParametersDialog(algorithm(), model)
    assert step.createAlgorithm().algorithmId() == "imaf:detectchanges"
    QApplication.processEvents()
    return styles


def test_the_toolbox_the_batch_dialog_and_the_model_designer(in_application, town, tmp_path):
    styles = in_application(dialogs, *town[:2], tmp_path)
    assert sorted(styles.values()) == ["paletted", "singleSymbol"]
    assert (pixels(tmp_path / "row0.tif") == pixels(tmp_path / "row1.tif")).all()


def killed_in_mid_run(before, after, folder):
    import dock_driver as user

    dock = user.open_dock()
    user.choose(dock, Path(before), Path(after), "irmad", folder)
    area = dock.detect_page.options.area
    area.set_kind("extent")
    area.set_extent(
        QgsReferencedRectangle(town_box(0, 0, 512, 512), dock.detect_page.dates["after"].value().crs())
    )
    user.detect(dock)
    user.start_review(dock)
    user.look_at(town_box(0, 0, 512, 512), dock.session.result.after.layer.crs())
    user.draw(dock, user.corners_of(town_box(100, 100, 300, 300)))
    shutil.copytree(folder, f"{folder}-earlier")

    def die(event):
        if getattr(event, "fraction", 0) > 0.05:
            os.write(1, f"\nWORKERS {' '.join(str(process.pid) for process in workers())}\n".encode())
            os.kill(os.getpid(), signal.SIGKILL)

    dock.tasks.reported.connect(die)
    area.set_kind("everywhere")
    dock.detect_page.model.set_value("buildings")
    user.detect(dock)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


@pytest.mark.skipif(sys.platform != "linux", reason="looks for the worker in /proc")
def test_killing_qgis_leaves_no_orphan_and_the_earlier_result_whole(profile, town, tmp_path):
    folder = tmp_path / "result"
    # So large that the run cannot end before the kill.
    enlarged = {"width": 4096, "height": 4096, "outputBounds": (500_000, 5_000_000, 502_048, 4_997_952)}
    dates = [translated(date, tmp_path / f"{date.stem}.vrt", **enlarged) for date in town[:2]]
    with start_qgis(profile, __file__, "killed_in_mid_run", *dates, folder) as qgis:
        try:
            output = qgis.communicate(timeout=120)[0]
        finally:
            qgis.kill()
    assert "WORKERS " in output, output
    pids, deadline = output.partition("WORKERS ")[2].splitlines()[0].split(), time.monotonic() + 20
    while any(map(is_running, pids)):
        assert time.monotonic() < deadline, "a worker outlived QGIS"
        time.sleep(0.05)
    earlier = contents(tmp_path / "result-earlier")
    del earlier[Path("review.gpkg")]
    assert (folder / ".imaf-partial").exists()
    assert earlier.items() <= contents(folder).items() and decisions(folder) == ["drawn"]
    cli("detect", *town[:2], "--out", folder)
    assert contents(folder).keys() == {*earlier, Path("review.gpkg")}
