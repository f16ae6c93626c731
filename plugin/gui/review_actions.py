"""What a review is for: the export of its accepted changes, and a better model."""

from __future__ import annotations

from pathlib import Path

from qgis.core import Qgis
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QFileDialog, QHBoxLayout, QWidget

from .. import runs, runtime
from ..i18n import tr
from ..review.export import export_accepted
from . import messages
from .reviewer import Reviewer
from .session import Session
from .widgets import button

_FORMATS = {
    "GeoPackage (*.gpkg)": ".gpkg",
    "GeoJSON (*.geojson)": ".geojson",
    "Shapefile (*.shp)": ".shp",
    "CSV (*.csv)": ".csv",
}


class ReviewActions(QWidget):
    improved = pyqtSignal(str)  # the new model's file
    torchNeeded = pyqtSignal()

    def __init__(self, session: Session, reviewer: Reviewer) -> None:
        super().__init__()
        self._session, self._reviewer = session, reviewer
        self.export_button = button(
            tr("Export…"), self._choose_file, tr("Save the accepted and drawn changes")
        )
        self.improve_button = button(
            tr("Improve"), self._improve, tr("Fine-tune the model on your decisions, and run it again")
        )
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.export_button)
        layout.addWidget(self.improve_button)
        reviewer.moved.connect(self._enable)
        session.tasks.busyChanged.connect(self._enable)
        self._enable()

    def export(self, path: Path) -> None:
        review, compass, result = self._reviewer.review, self._reviewer.compass(), self._session.result
        if review is None or result is None:
            return
        inputs = [result.before.source.path, result.after.source.path]

        def announce(count: int) -> None:
            text = tr("Changes saved to {path}: {count}.", path=path, count=count)
            messages.show(text, Qgis.MessageLevel.Success)

        self._session.tasks.start(
            tr("Exporting the accepted changes"),
            lambda feedback: export_accepted(review, compass, path, inputs, feedback),
            announce,
        )

    def _enable(self) -> None:
        self.setEnabled(self._reviewer.review is not None and not self._session.tasks.busy)

    def _choose_file(self) -> None:
        if self._session.result:
            dialog = QFileDialog(self, tr("Export…"), str(self._session.result.folder), ";;".join(_FORMATS))
            dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
            # The dialog adds the extension, so that it asks before replacing the file that is really written.
            dialog.setDefaultSuffix(".gpkg")
            dialog.filterSelected.connect(lambda chosen: dialog.setDefaultSuffix(_FORMATS[chosen]))
            dialog.selectFile("accepted")
            if dialog.exec():
                self.export(Path(dialog.selectedFiles()[0]))

    def _improve(self) -> None:
        result = self._session.result
        if not runtime.is_ready(torch=True):
            self.torchNeeded.emit()
        elif result:
            self._session.produce(
                tr("Improve"), result.folder, lambda feedback: runs.improve(result, feedback), self._announce
            )

    def _announce(self) -> None:
        if self._session.result:
            self.improved.emit(self._session.result.report["model"]["path"])
