"""The buttons that start a detection: Preview, Detect and Try it."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import Qgis, QgsProject, QgsRasterLayer, QgsReferencedRectangle
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QHBoxLayout, QInputDialog, QMessageBox, QWidget
from qgis.utils import iface

from ...imaf_core import cards
from ...imaf_core.errors import InputError
from ...imaf_core.events import Feedback
from ...imaf_core.jobs.detection import DemoJob
from ...imaf_core.messages import redact
from ...imaf_core.report_format import read_report
from .. import runs
from ..i18n import tr
from ..layers.export import metres_per_unit
from ..layers.locks import layers_on, released
from ..layers.pair import PairInput, in_crs
from ..layers.results import show_preview
from ..worker import run_job
from . import messages
from .area_picker import current_view
from .detect_page import DetectPage, results_home
from .model_picker import terms_text
from .session import Session
from .widgets import button

_DEMO_MODEL = "buildings"


class Detection(QWidget):
    finished = pyqtSignal()

    def __init__(self, page: DetectPage, session: Session) -> None:
        super().__init__()
        self._page, self._session = page, session
        self.preview_button = button(
            tr("Preview"),
            messages.guarded(self._preview),
            tr("Detect in the map view only, as a temporary layer"),
        )
        self.detect_button = button(tr("Detect"), messages.guarded(self._detect))
        self.detect_button.setStyleSheet("font-weight: bold")
        self.try_button = button(
            tr("Try it"),
            messages.guarded(self._try_it),
            tr("Load a synthetic town and find its new buildings"),
        )
        layout = QHBoxLayout(self)
        layout.addWidget(self.preview_button)
        layout.addWidget(self.detect_button, 1)
        for control in (self, self.try_button):
            session.tasks.busyChanged.connect(control.setDisabled)

    def _preview(self) -> None:
        if request := self._confirmed_request():
            (pair, settings), view = request, current_view()
            self._session.tasks.start(
                tr("Preview"), lambda feedback: runs.preview(pair, settings, view, feedback), _show_preview
            )

    def _detect(self) -> None:
        request, folder = self._confirmed_request(), self._page.result_folder()
        if request and self._may_replace(folder, request[0]):
            pair, settings = request
            self._session.produce(
                tr("Detect changes"),
                folder,
                lambda feedback: runs.detect(pair, settings, folder, feedback),
                self.finished.emit,
            )

    def _confirmed_request(self) -> tuple[PairInput, dict[str, Any]] | None:
        pair, _ = self._page.request()
        if pair.has_web_layer and pair.pixel_size is None:
            question = tr(
                "A web layer has no pixel size of its own. Download it at this many metres a pixel:"
            )
            size, confirmed = QInputDialog.getDouble(
                self, tr("Pixel size"), question, _suggested_pixel_size(pair), 0.01, 1e5, 2
            )
            if not confirmed:
                return None
            self._page.web_pixel_size.setValue(size)
        return self._page.request()

    def _may_replace(self, folder: Path, pair: PairInput) -> bool:
        try:
            earlier = read_report(folder)["inputs"]
        except InputError:
            return True
        same = all(
            earlier[key]["path"] == redact(raster.path)
            or (Path(earlier[key]["path"]).is_relative_to(folder) and earlier[key]["name"] == raster.name)
            for key, raster in (("before", pair.before.raster), ("after", pair.after.raster))
        )
        question = tr(
            "This folder holds the result of other imagery. Replace it? "
            "Its review decisions would apply to the new result."
        )
        return (
            same
            or QMessageBox.question(self, tr("Detect changes"), question) == QMessageBox.StandardButton.Yes
        )

    def _try_it(self) -> None:
        folder, demo = results_home() / "demo", {}
        self._session.close()  # it may hold the last demo's imagery open
        messages.show(terms_text(cards.read_card(_DEMO_MODEL).terms))

        def work(feedback: Feedback) -> None:
            with released(folder.rglob("*.tif")), runs.replacing(folder):
                demo.update(run_job(DemoJob(str(folder)), feedback))

        def load() -> None:
            page, names = self._page, {"before": tr("Before (synthetic)"), "after": tr("After (synthetic)")}
            page.options.restore({})
            for date, name in names.items():
                page.dates[date].set_value(_loaded(demo[date], name))
            page.model.set_value(demo["model"]["name"])
            self._session.open(folder, show)

        def show() -> None:
            # Only now, since QGIS gives a project the CRS of its first layer a moment after it is added.
            if self._session.result and self._session.result.after.layer:
                _zoom_to(self._session.result.after.layer)
            self.finished.emit()

        self._session.tasks.start(tr("Try it"), work, lambda _: load())


def _show_preview(report: dict[str, Any]) -> None:
    show_preview(Path(report["folder"]), report["settings"]["threshold"])
    if not report["polygons"]:
        messages.show(tr("The preview found no change in this view."), Qgis.MessageLevel.Info)


def _suggested_pixel_size(pair: PairInput) -> float:
    """The other date's, or else the map's."""
    for raster in (pair.after.raster, pair.before.raster):
        if raster.extent and not raster.needs_pixel_size and raster.crs.isValid():
            return raster.grid(None, None).step_x * metres_per_unit(raster.crs, raster.extent.center())[0]
    view = current_view()
    return float(iface.mapCanvas().mapUnitsPerPixel() * metres_per_unit(view.crs(), view.center())[0])


def _loaded(path: str, name: str) -> QgsRasterLayer:
    if open_already := layers_on([path]):
        return open_already[0]
    layer = QgsProject.instance().addMapLayer(QgsRasterLayer(path, name), False)
    QgsProject.instance().layerTreeRoot().insertLayer(0, layer).setExpanded(False)
    return layer


def _zoom_to(layer: QgsRasterLayer) -> None:
    if not QgsProject.instance().crs().isValid():
        QgsProject.instance().setCrs(layer.crs())
    canvas = iface.mapCanvas()
    if extent := in_crs(QgsReferencedRectangle(layer.extent(), layer.crs()), current_view().crs()):
        canvas.setExtent(extent)
        canvas.refresh()
