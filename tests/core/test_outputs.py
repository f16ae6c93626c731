"""The four outputs, the demo, the Python API, and what a detection imports or reveals."""

import hashlib
import pkgutil
import subprocess
import sys
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pyogrio
import pytest
import rasterio
from processes import ROOT
from scenes import Image, Result, f1, imaf

import imaf_core
from imaf_core.cards import model_path
from imaf_core.messages import redact


def test_outputs_have_their_documented_form(town, town_result):
    assert town_result.contents().keys() == {"change.tif", "probability.tif", "changes.gpkg", "report.json"}
    for name in ("change.tif", "probability.tif"):
        with rasterio.open(town_result.folder / name) as raster, rasterio.open(town[1]) as after:
            assert (raster.dtypes, raster.nodata, raster.profile["compress"]) == (("uint8",), 255, "deflate")
            assert raster.profile["tiled"]
            assert raster.overviews(1)
            assert (raster.crs, raster.transform, raster.shape) == (after.crs, after.transform, after.shape)
    assert np.array_equal(town_result.mask, town_result.percent >= 50)
    layer = pyogrio.read_info(town_result.folder / "changes.gpkg", layer="changes")
    assert (list(layer["fields"]), layer["fid_column"], layer["crs"]) == (
        ["area_m2", "score"],
        "id",
        "EPSG:32631",
    )
    report = town_result.report
    assert report["model"]["sha256"] == hashlib.sha256(model_path("buildings").read_bytes()).hexdigest()
    assert report["changed_area_m2"] == pytest.approx(town_result.mask.sum() * 0.25, rel=1e-3)
    assert report["device"].startswith("CPU")


def test_the_towns_new_buildings_are_found(town_result, town_images):
    assert f1(town_result.mask == 1, town_images[2].values[0] == 1) > 80


def test_the_demo_finds_its_buildings_and_leaves_a_picture(tmp_path):
    demo = imaf_core.demo(tmp_path)
    assert demo.report["found"] >= 0.9 * demo.report["new_buildings"] > 10
    assert Image.read(demo.report["picture"]).values.shape[2] > 3 * 768


def test_the_api_gives_what_the_command_gives(town, town_result, tmp_path):
    detection = imaf_core.detect(town[0], imaf_core.Source(town[1], bands="r,g,b"), tmp_path, device="cpu")
    assert np.array_equal(Result(detection.folder).percent, town_result.percent)
    assert imaf_core.threshold(tmp_path, 0.9).changed_area_m2 < detection.changed_area_m2


def test_models_are_listed_with_their_terms(capsys):
    assert imaf("models") == 0
    listing = capsys.readouterr().out
    assert all(f"{card.name}: " in listing for card in imaf_core.list_models())
    assert listing.count("Terms") == 5


def test_detection_on_a_cpu_loads_neither_torch_nor_telemetry(town, tmp_path):
    script = "import sys, imaf_core; imaf_core.detect(*sys.argv[1:], device='cpu'); print(*sys.modules)"
    command = [sys.executable, "-c", script, *town[:2], tmp_path]
    modules = set(
        subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout.split()
    )
    assert "openvino" in modules
    assert not modules & {"torch", "openvino_telemetry", "openvino.tools.ovc", "distributed"}


@pytest.mark.parametrize(
    "text",
    [
        "https://anna:hunter2@example.org/a.tif",
        "/vsicurl/https://example.org/a.tif?sv=1&sig=hunter2",
        "/vsicurl?header.Authorization=hunter2&url=https://example.org/a.tif",
        "PG:dbname=maps user=anna password='hunter2 x' table=a",
    ],
)
def test_secrets_are_redacted(text):
    assert "hunter2" not in redact(text)


class RangeHandler(BaseHTTPRequestHandler):
    def __init__(self, content, *arguments):
        self.content = content
        super().__init__(*arguments)

    def do_GET(self):
        if not self.path.startswith("/a.tif?"):
            return self.send_error(404)
        first, _, last = self.headers.get("Range", "bytes=0-").removeprefix("bytes=").partition("-")
        part = self.content[int(first) : int(last) + 1 if last else None]
        self.send_response(206 if "Range" in self.headers else 200)
        self.send_header("Content-Range", f"bytes {first}-{int(first) + len(part) - 1}/{len(self.content)}")
        self.send_header("Content-Length", str(len(part)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(part)

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


def test_a_cog_by_url_keeps_its_secrets(town, town_images, town_result, tmp_path):
    content = town_images[0].save(tmp_path / "a.tif", "COG").read_bytes()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(RangeHandler, content)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        runs = [
            subprocess.run(
                [
                    sys.executable,
                    "-m",
                    "imaf_core",
                    "detect",
                    url,
                    town[1],
                    "--out",
                    tmp_path / "out",
                    "--device",
                    "cpu",
                ],
                cwd=ROOT,
                capture_output=True,
            )
            for name in ("a.tif", "missing.tif")
            for url in [f"http://anna:hunter2@127.0.0.1:{server.server_port}/{name}?token=hunter2"]
        ]
        server.shutdown()
    assert [run.returncode for run in runs] == [0, 2]
    result = Result(tmp_path / "out")
    assert np.array_equal(result.percent, town_result.percent)
    assert not any(
        b"hunter2" in text for text in (*result.contents().values(), *(r.stdout + r.stderr for r in runs))
    )


def test_a_subdataset_is_read_and_its_container_names_them(town, town_images, town_result, tmp_path, refusal):
    for table, image in zip(("early", "late"), town_images, strict=False):
        profile = ("GPKG", 640, 512, 3, image.crs, image.transform, "uint8")
        options = {"raster_table": table, "tile_format": "PNG", "APPEND_SUBDATASET": "YES"}
        with rasterio.open(tmp_path / "both.gpkg", "w", *profile, **options) as dataset:
            dataset.write(image.values)
    assert "holds several rasters" in refusal(tmp_path / "both.gpkg", town[1])
    dates = [f"GPKG:{tmp_path / 'both.gpkg'}:{table}" for table in ("early", "late")]
    assert np.array_equal(
        Result(imaf_core.detect(*dates, tmp_path / "out", device="cpu").folder).mask, town_result.mask
    )


def test_a_wrong_crs_can_be_replaced(town, town_images, town_result, tmp_path):
    before = imaf_core.Source(
        town_images[0].replace(crs="EPSG:32755").save(tmp_path / "a.tif"), crs="EPSG:32631"
    )
    detection = imaf_core.detect(before, town[1], tmp_path / "out", device="cpu")
    assert np.array_equal(Result(detection.folder).percent, town_result.percent)


def test_no_module_hides_a_function_of_the_api():
    assert not {module.name for module in pkgutil.iter_modules(imaf_core.__path__)} & set(imaf_core.__all__)


def test_a_processor_without_bf16_kernels_gives_the_same_changes(town, town_result, tmp_path, monkeypatch):
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "AVX2")
    command = [sys.executable, "-m", "imaf_core", "detect", *town[:2], "--out", tmp_path, "--device", "cpu"]
    subprocess.run(command, cwd=ROOT, check=True)
    assert f1(Result(tmp_path).mask == 1, town_result.mask == 1) > 99
