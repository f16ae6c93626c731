"""How quick the plugin is, measured inside the QGIS application on the synthetic town.

In QGIS's Python, with IMAF_PYTHON set:  xvfb-run -s "-screen 0 1600x1200x24" python benchmarks/qgis_dock.py
Name parts to run only those: loop, review, burn_scar, overhead.
"""

from __future__ import annotations

import argparse
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

import dock_driver as user
import numpy as np
from osgeo import gdal
from qgis.PyQt.QtCore import Qt, QTimer
from qgis.utils import iface, plugin_times
from qgis_helpers import add_raster, cli, make_profile, pause, run_in_qgis, town_box, wait_until, write_town

Figures = dict[str, float]


class Watch:
    """Times actions, and the longest that the event loop stood still during each."""

    def __init__(self) -> None:
        self.figures: Figures = {}
        self._timer = QTimer()
        self._timer.setTimerType(Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._beat)
        self._last = self._longest = 0.0

    def _beat(self) -> None:
        now = time.perf_counter()
        self._longest, self._last = max(self._longest, now - self._last), now

    def __call__(self, name: str, action: Callable[[], object]) -> float:
        iface.mapCanvas().waitWhileRendering()
        began = self._last = time.perf_counter()
        self._longest = 0.0
        self._timer.start(5)
        action()
        seconds = time.perf_counter() - began
        pause(0.1)  # what the action left for the event loop counts too
        self._timer.stop()
        key = f"longest block: {name}"
        self.figures[key] = max(self.figures.get(key, 0), self._longest)
        return seconds


def loop(work: str) -> Figures:
    before, after, _ = write_town(work, 3072)
    watch, layers = Watch(), [add_raster(before), add_raster(after)]
    figures = {"loading the plugin": float(plugin_times["imaf"].rstrip("s"))}
    pause(1)
    watch("opening the dock", user.open_dock)
    dock = user.open_dock()
    watch(
        "choosing",
        lambda: (
            user.choose(dock, *layers, "buildings", f"{work}/out"),
            pause(0.3),
            wait_until(lambda: dock.detect_page.plan.settled),
        ),
    )
    previews = []
    for corner in (0, 1024, 500, 1700):
        canvas = iface.mapCanvas()
        user.look_at(town_box(corner, corner, corner + 1024, corner + 1024), layers[1].crs())
        canvas.zoomByFactor((512 * 512 / canvas.extent().area()) ** 0.5)  # the map is not square
        previews.append(watch("preview", lambda: user.finish(dock, dock.detection.preview_button)))
    figures["first preview of 1024² pixels"] = previews[0]
    figures["second preview"] = previews[1]
    figures["slowest later preview"] = max(previews[1:])
    watch("detect", lambda: user.detect(dock))
    tuner = dock.result_page.tuner
    figures["threshold slider"] = max(watch("slider", lambda p=p: tuner.slider.setValue(p)) for p in (40, 70))
    figures["Apply on 3072²"] = watch("Apply", lambda: user.finish(dock, tuner.apply_button))
    figures["imaf threshold on 3072²"] = timed(lambda: cli("threshold", f"{work}/out", "--threshold", 0.7))
    compare = dock.result_page.compare
    watch("swipe", lambda: (compare.set_mode("swipe"), wait_until(lambda: compare.drawn)))
    dock.detect_page.options.switches["thorough"].setChecked(True)
    dock.tabs.setCurrentIndex(0)
    user.finish(dock)  # it reopens the result that the command line replaced
    user.click(dock.detection.detect_button)
    wait_until(lambda: dock.tasks.progress.value() > 10)
    figures["Cancel"] = watch("Cancel", lambda: user.finish(dock, dock.tasks.cancel_button))
    return {**figures, **watch.figures}


def review(work: str) -> Figures:
    folder = Path(work, "out")
    cli("detect", *write_town(work, 2560)[:2], "--out", folder, "--model", "irmad")
    cells = np.random.default_rng(0).integers(50, 100, (320, 320), np.uint8)
    cells[-7:] = 0
    patch = np.pad(np.ones((5, 5), np.uint8), (0, 3))
    gdal.Open(str(folder / "probability.tif"), gdal.GA_Update).WriteArray(np.kron(cells, patch))
    cli("threshold", folder, "--threshold", 0.5)
    watch, dock = Watch(), user.open_dock()
    watch("opening a result", lambda: (dock.session.open(folder), user.finish(dock)))
    user.look_at(town_box(0, 0, 800, 800), dock.session.result.after.layer.crs())
    figures = {"starting a review": watch("starting a review", lambda: user.start_review(dock))}
    reviewer, views = dock.review_page.reviewer, dock.review_page.views.canvases
    dock.review_page.order.setCurrentIndex(1)  # which jumps all over the scene
    user.start_review(dock)

    def next_polygon() -> None:
        """From the key to a stored decision, both pictures drawn and the direction shown."""
        waiting = {*views}
        done = [view.mapCanvasRefreshed.connect(lambda view=view: waiting.discard(view)) for view in views]
        user.press(dock, "a")
        wait_until(lambda: not waiting and reviewer.item.direction)
        for view, connection in zip(views, done):  # noqa: B905
            view.mapCanvasRefreshed.disconnect(connection)

    steps = [watch("next polygon", next_polygon) for _ in range(30)]
    count = f"{len(reviewer.review.ids):,}"
    figures[f"next polygon among {count}, median"] = statistics.median(steps)
    figures[f"next polygon among {count}, slowest"] = max(steps)
    return {**figures, **watch.figures}


def burn_scar(work: str) -> Figures:
    """The worst polygon: one that spans the scene, with thousands of others in its holes."""
    folder = Path(work, "out")
    cli("detect", *write_town(work, 2048)[:2], "--out", folder, "--model", "irmad")
    cells = 90 * (np.random.default_rng(0).random((512, 512)) < 0.63)
    gdal.Open(str(folder / "probability.tif"), gdal.GA_Update).WriteArray(np.kron(cells, np.ones((4, 4))))
    cli("threshold", folder, "--threshold", 0.5)
    watch, dock = Watch(), user.open_dock()
    dock.session.open(folder)
    user.finish(dock)
    watch("showing it", lambda: user.start_review(dock))
    reviewer = dock.review_page.reviewer
    corners = reviewer.item.polygon.geometry.constGet().nCoordinates()
    figures = {f"deciding on {corners:,} corners": watch("deciding on it", lambda: user.press(dock, "a"))}
    watch("deciding beside it", lambda: user.press(dock, "f"))
    watch(
        "undoing both",
        lambda: (user.press(dock, "u"), pause(0.1), user.press(dock, "u"), pause(0.1), user.press(dock, "a")),
    )
    dock.review_page.order.setCurrentIndex(1)
    figures["resuming that review"] = timed(lambda: user.start_review(dock))
    return {**figures, **watch.figures}


def overhead(work: str) -> Figures:
    """Medians of three, in turn. Each starts a new worker; a warm one is quicker."""
    import processing

    before, after, _ = write_town(work, 4096)
    dock, layers = user.open_dock(), [add_raster(before), add_raster(after)]
    iface.mapCanvas().setRenderFlag(False)
    worker = sys.modules["imaf.plugin.worker"]
    user.choose(dock, *layers, "buildings", f"{work}/dock")
    parameters = {"BEFORE": layers[0], "AFTER": layers[1], "OUTPUT": f"{work}/processing.tif"}
    runs = {
        "imaf detect, 4096²": lambda: cli("detect", before, after, "--out", f"{work}/cli"),
        "Processing, new worker": lambda: processing.run("imaf:detectchanges", parameters),
        "dock, new worker": lambda: user.detect(dock),
    }
    wait_until(lambda: dock.detect_page.plan.settled)
    seconds: dict[str, list[float]] = {name: [] for name in runs}
    for _ in range(3):
        for name, run in runs.items():
            worker.stop_idle()
            seconds[name].append(timed(run))
    return {name: statistics.median(values) for name, values in seconds.items()}


def timed(action: Callable[[], Any]) -> float:
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["loop", "review", "burn_scar", "overhead"])
    for part in parser.parse_args().parts:
        with tempfile.TemporaryDirectory() as work:
            figures = run_in_qgis(make_profile(Path(work, "qgis")), __file__, part, work)
        for name, seconds in figures.items():
            print(f"{name:48}{seconds:7.3f} s", flush=True)


if __name__ == "__main__":
    main()
