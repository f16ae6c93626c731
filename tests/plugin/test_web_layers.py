"""Layers from a server of our own on loopback."""

import threading
import time
from pathlib import Path

import dock_driver as user
import pytest
from imaf.plugin import worker
from map_server import TOKEN, MapServer
from qgis.core import (
    QgsApplication,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProject,
    QgsRasterLayer,
)
from qgis.PyQt.QtWidgets import QInputDialog
from qgis_helpers import add_raster, agreement, contents, pixels, read_report, translated, wait_until

TOWN_EXTENT = "500000,500256,4999744,5000000 [EPSG:32631]"


@pytest.fixture
def serve():
    servers = []
    yield lambda raster: servers.append(MapServer(raster)) or servers[-1]
    for server in servers:
        server.shutdown()
        server.server_close()


def web_layer(server, kind="xyz"):
    """Not in the layer tree, so that the map asks the server for nothing."""
    return QgsProject.instance().addMapLayer(QgsRasterLayer(server.source(kind), kind, "wms"), False)


def assert_no_secret(folder, *texts):
    assert not [name for name, data in contents(folder).items() if TOKEN.encode() in data]
    assert TOKEN not in "".join(texts)


@pytest.mark.parametrize("kind", ["xyz", "wmts", "wms"])
def test_a_web_layer_gives_the_files_result(serve, detect, run_algorithm, town, clean, kind):
    folder = detect(web_layer(serve(town[0]), kind), town[1], PIXEL_SIZE=0.5)
    assert agreement(folder, clean) >= 0.85
    assert (pixels(folder / "change.tif") == 255).mean() < 0.02
    assert_no_secret(folder, run_algorithm.log())


def test_two_web_layers_take_an_extent_and_ground_metres(serve, detect, town, clean):
    before, after = (web_layer(serve(raster)) for raster in town[:2])
    folder = detect(before, after, PIXEL_SIZE=0.5, EXTENT=TOWN_EXTENT)
    assert read_report(folder)["grid"]["pixel_size_m"] == pytest.approx(0.5, rel=0.01)
    assert agreement(folder, clean) >= 0.85


def test_a_missing_tile_is_nodata(serve, detect, run_algorithm, town, clean):
    whole, holed = serve(town[0]), serve(town[0])
    detect(web_layer(whole), town[1], PIXEL_SIZE=0.5)
    middle = sorted(set(whole.tiles))[len(set(whole.tiles)) // 2]
    holed.is_missing = lambda *tile: tile == middle
    folder = detect(web_layer(holed), town[1], PIXEL_SIZE=0.5)
    assert 0.01 < (pixels(folder / "change.tif") == 255).mean() < 0.25
    assert agreement(folder, clean) >= 0.8
    assert "no imagery for part of the area" in run_algorithm.log()


@pytest.mark.parametrize(
    ("pixel_size", "both", "reason"),
    [(None, False, "no pixel size of its own"), (0.5, True, "the limit is 400 million")],
)
def test_nothing_is_downloaded_unasked_or_past_the_limit(
    serve, detect, town, tmp_path, pixel_size, both, reason
):
    server = serve(town[0])
    layer = web_layer(server)
    with pytest.raises(QgsProcessingException, match=reason):
        detect(layer, layer if both else town[1], PIXEL_SIZE=pixel_size)
    assert not server.tiles
    assert not list(tmp_path.iterdir())


def test_a_server_with_no_tiles_is_named_and_nothing_is_left(serve, detect, town, tmp_path):
    server = serve(town[0])
    server.is_missing = lambda *tile: True
    with pytest.raises(QgsProcessingException, match="xyz gave no imagery"):
        detect(web_layer(server), town[1], PIXEL_SIZE=0.5)
    assert not list(tmp_path.iterdir())


def test_cancel_does_not_wait_for_a_stalled_server(serve, detect, town, tmp_path):
    server, feedback = serve(town[0]), QgsProcessingFeedback()
    server.delay = 3600

    def cancel_once_asked():
        while not server.tiles:
            time.sleep(0.01)
        feedback.cancel()

    threading.Thread(target=cancel_once_asked, daemon=True).start()
    layer = web_layer(server)
    with pytest.raises(QgsProcessingException, match="Cancelled"):
        detect(layer, town[1], PIXEL_SIZE=0.5, feedback=feedback)
    assert not list(tmp_path.iterdir())


def test_the_dock_asks_for_the_pixel_size_and_plans_without_downloading(
    serve, dock, town, clean, monkeypatch
):
    server, asked = serve(town[0]), []
    layer = web_layer(server)
    answers = iter([(0, False), (0.5, True)])
    monkeypatch.setattr(QInputDialog, "getDouble", lambda *shown: asked.append(shown[3]) or next(answers))
    user.choose(dock, layer, town[1], "buildings")
    user.finish(dock, dock.detection.detect_button)
    assert asked == [pytest.approx(0.5, rel=0.01)] and dock.session.result is None

    dock.detect_page.web_pixel_size.setValue(1)
    wait_until(lambda: "pixels of 1 m" in dock.detect_page.plan.label.text())
    assert not server.tiles

    dock.detect_page.web_pixel_size.setValue(0)
    assert agreement(user.detect(dock), clean) >= 0.85
    assert dock.session.result.has_imagery


def test_a_cog_by_url_keeps_its_token_to_itself(serve, dock, town, clean, tmp_path, iface):
    server = serve(translated(town[0], tmp_path / "served" / "cog.tif", format="COG"))
    url, logged = f"{server.url}/town.tif?token={TOKEN}", []

    def keep(text, tag, level):
        logged.append(text if tag == "IMAF" else "")

    QgsApplication.messageLog().messageReceived.connect(keep)
    folder = user.detect(dock, add_raster(f"/vsicurl/{url}", url), town[1], "buildings")
    assert (pixels(folder / "change.tif") == pixels(clean / "change.tif")).all()
    assert not (folder / "inputs").exists()
    assert user.start_review(dock).item.direction["brightness_change"] is not None
    QgsApplication.messageLog().messageReceived.disconnect(keep)

    settings = [QgsProject.instance().readEntry("imaf", key)[0] for key in ("detect", "result")]
    commands = [" ".join(w.process.args) + str(w.setup) for w in worker.pool.idle]
    groups = [group.name() for group in QgsProject.instance().layerTreeRoot().findGroups()]
    assert all(settings) and commands and any(logged)
    assert_no_secret(folder, str(folder), *settings, *commands, *logged, *groups)


def test_a_refused_url_is_named_without_its_password(serve, detect, town):
    url = serve(Path(town[0])).url.replace("://", f"://analyst:{TOKEN}@") + "/town.tif?token=wrong-token"
    with pytest.raises(QgsProcessingException, match=r"town\.tif") as refusal:
        detect(url, town[1])
    assert TOKEN not in str(refusal.value) and "wrong-token" not in str(refusal.value)


def test_processings_log_and_history_name_a_web_layer_without_its_source(serve, town):
    layer, context = web_layer(serve(town[0])), QgsProcessingContext()
    context.setProject(QgsProject.instance())
    algorithm = QgsApplication.processingRegistry().createAlgorithmById("imaf:detectchanges")
    values = {"BEFORE": layer.id(), "AFTER": str(town[1]), "AFTER_MASK": layer}
    for text in (
        algorithm.asPythonCommand(values, context),
        algorithm.asQgisProcessCommand(values, context)[0],
        str(algorithm.asMap(values, context)),
    ):
        assert TOKEN not in text and "xyz" in text and str(town[1]) in text
