"""What the tests and scripts that run in QGIS's Python share."""

import importlib.util
import json
import os
import subprocess
import sys
import time
from pathlib import Path

from osgeo import gdal
from qgis.core import QgsFeature, QgsGeometry, QgsProject, QgsRasterLayer, QgsRectangle, QgsVectorLayer
from qgis.PyQt.QtCore import QCoreApplication, QEvent, QEventLoop, QTimer

gdal.UseExceptions()  # as QGIS's own Processing plugin does

ROOT = Path(__file__).resolve().parents[1]
TOWN_CORNER = (500_000, 5_000_000)  # top left, in EPSG:32631, with 0.5 m pixels


def import_plugin():
    """QGIS imports a plugin under its folder's name, whatever the checkout is called."""
    if "imaf" not in sys.modules:
        spec = importlib.util.spec_from_file_location("imaf", ROOT / "__init__.py")
        sys.modules["imaf"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules["imaf"])
    return sys.modules["imaf"]


def in_runtime(*arguments, check=True):
    """Runs the runtime's Python, which can import `imaf_core` and the tests' own modules."""
    import_plugin()
    from imaf.plugin import runtime

    environment = runtime.worker_environment()
    environment["PYTHONPATH"] += os.pathsep + str(ROOT / "tests")
    command = [os.environ["IMAF_PYTHON"], "-s", "-P", *map(str, arguments)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert not (check and done.returncode), done.stderr
    return done


def cli(*arguments, check=True):
    return in_runtime("-m", "imaf_core", *arguments, check=check)


def write_town(folder, width, height=None, seed=0):
    code = "import sys, imaf_core.synthetic as s; s.write_town(sys.argv[1], *map(int, sys.argv[2:]))"
    in_runtime("-c", code, folder, width, height or width, seed)
    return tuple(Path(folder, f"{name}.tif") for name in ("before", "after", "label"))


def pause(seconds):
    """Runs the event loop."""
    loop = QEventLoop()
    QTimer.singleShot(round(seconds * 1000), loop.quit)
    loop.exec()
    QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "Timed out"
        pause(0.01)
    return outcome


def pixels(path):
    with gdal.ExceptionMgr():
        return gdal.Open(str(path)).ReadAsArray()


def f1(found, truth):
    """Of the changed pixels of two rasters, as paths or arrays."""
    a, b = ((pixels(raster) if isinstance(raster, (str, Path)) else raster) == 1 for raster in (found, truth))
    return 2 * (a & b).sum() / (a.sum() + b.sum())


def read_report(folder):
    return json.loads(Path(folder, "report.json").read_text(encoding="utf-8"))


def contents(folder):
    """Without the statistics that QGIS leaves beside any raster that it shows."""
    files = (
        path for path in Path(folder).rglob("*") if path.is_file() and not path.name.endswith(".aux.xml")
    )
    return {path.relative_to(folder): path.read_bytes() for path in files}


def add_raster(source, name=None, provider="gdal"):
    layer = QgsRasterLayer(str(source), name or Path(source).stem, provider)
    assert layer.isValid(), layer.error().summary()
    return QgsProject.instance().addMapLayer(layer)


def town_box(left, top, right, bottom):
    """A rectangle given in the town's pixels."""
    x, y = TOWN_CORNER
    return QgsRectangle(x + left / 2, y - bottom / 2, x + right / 2, y - top / 2)


def add_polygons(*boxes, name="polygons"):
    layer = QgsVectorLayer("Polygon?crs=EPSG:32631&field=name:string", name, "memory")
    for box in boxes:
        feature = QgsFeature(layer.fields())
        feature.setGeometry(QgsGeometry.fromRect(box))
        layer.dataProvider().addFeature(feature)
    layer.updateExtents()
    return QgsProject.instance().addMapLayer(layer)


def make_profile(folder, settings=""):
    """A QGIS profile with this checkout as an enabled plugin, and nothing that asks the internet."""
    profile = Path(folder, "profiles", "default")
    (profile / "python" / "plugins").mkdir(parents=True)
    (profile / "python" / "plugins" / "imaf").symlink_to(ROOT, target_is_directory=True)
    (profile / "QGIS").mkdir()
    text = (
        "[PythonPlugins]\nimaf=true\nprocessing=true\ndb_manager=false\nMetaSearch=false\ngrassprovider=false\n"
        "[core]\nNewsFeed\\httpsfeedqgisorg\\disabled=true\nhttpsfeedqgisorg\\disabled=true\n"
        "[plugin-manager]\nautomatically-check-for-updates=false\n"
        "[fonts]\ndownloadMissingFonts=false\n"
        "[qgis]\ncheckVersion=false\n" + settings
    )
    for version in (3, 4):
        (profile / "QGIS" / f"QGIS{version}.ini").write_text(text, encoding="utf-8")
    return Path(folder)


def start_qgis(profile, script, function, *arguments):
    """Starts the QGIS application, which calls `function(*arguments)` of the script and then quits."""
    request = {"script": str(script), "function": function, "arguments": list(map(str, arguments))}
    command = ["qgis", "--nologo", "--noversioncheck", "--profiles-path", str(profile)]
    return subprocess.Popen(
        [*command, "--code", str(ROOT / "tests" / "e2e" / "in_application.py")],
        env={**os.environ, "IMAF_TEST_REQUEST": json.dumps(request), "IMAF_TEST_FOLDER": str(ROOT / "tests")},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def run_in_qgis(profile, script, function, *arguments, seconds=240):
    """Returns what the function returned, which must be JSON."""
    with start_qgis(profile, script, function, *arguments) as process:
        try:
            output = process.communicate(timeout=seconds)[0]
        finally:
            process.kill()
    answers = [line[len("ANSWER ") :] for line in output.splitlines() if line.startswith("ANSWER ")]
    assert answers and process.returncode == 0, f"QGIS ended with status {process.returncode}:\n{output}"
    return json.loads(answers[0])


def translated(source, path, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with gdal.ExceptionMgr():
        gdal.Translate(str(path), str(source), **options)
    return path


def agreement(folder, clean):
    """F1 between two results, by place on the clean one's grid, where both have data."""
    with gdal.ExceptionMgr():
        reference = gdal.Open(str(clean / "change.tif"))
        placed = gdal.GetDriverByName("MEM").CreateCopy("", reference)
        placed.GetRasterBand(1).Fill(255)
        gdal.Warp(placed, str(folder / "change.tif"))
    own, expected = placed.ReadAsArray(), reference.ReadAsArray()
    both = (own != 255) & (expected != 255)
    return f1(own[both], expected[both])


def open_files(folder):
    """Those that this process holds under the folder. Windows would refuse to replace them."""
    links = (os.path.realpath(link) for link in Path("/proc/self/fd").glob("*"))
    return sorted({Path(link).name for link in links if link.startswith(f"{folder}/")})
