"""Offers to install the runtime, and shows the install. It hides itself while there is nothing to do."""

from __future__ import annotations

import sys

from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QFrame, QProgressBar, QPushButton, QVBoxLayout, QWidget

from .. import runtime
from ..i18n import tr
from ..runtime import install_rules, settings
from ..runtime.installer import has_nvidia_driver
from ..runtime.manager import manager
from .widgets import text_label


def offer(torch: bool) -> str:
    """What an install will fetch, how large that is and where it goes."""
    installed, wheels = runtime.private_runtime(), settings.WHEELS.get()
    nvidia = has_nvidia_driver()
    torch = torch or installed.has_torch or (nvidia and not wheels)
    # A mirror's torch for Linux is the one for CUDA, whatever the machine.
    download, disk = install_rules.sizes(
        torch, nvidia or (sys.platform == "linux" and bool(settings.INDEX.get()))
    )
    if installed.outdated:
        need = tr("This version of IMAF needs an update of its runtime.")
    elif installed.python:
        need = tr("Training needs torch, which the runtime does not have yet.")
    else:
        need = tr("IMAF needs its runtime: a private Python environment, apart from QGIS's own.")
    packages = "uv, OpenVINO, rasterio, OpenCV" + (", torch" if torch else "")
    if wheels:
        source = tr("It takes {packages} and what they need from {wheels}.", packages=packages, wheels=wheels)
    else:
        source = tr(
            "It downloads {packages} and what they need: about {size} MB.", packages=packages, size=download
        )
    place = tr("It uses about {size} MB in {folder}", size=disk, folder=installed.folder)
    return " ".join((need, source, place))


class RuntimeBanner(QFrame):
    ready = pyqtSignal()

    def __init__(self, parent: QWidget | None = None, torch: bool = False) -> None:
        super().__init__(parent)
        self._torch = torch
        self._pressed = False
        self._was_ready = runtime.is_ready(torch)
        self.setFrameShape(QFrame.Shape.StyledPanel)
        self.text = text_label()
        self.problem = text_label()
        self.problem.setStyleSheet("font-weight: bold")
        self.progress = QProgressBar()
        self.button = QPushButton()
        self.button.setAutoDefault(False)
        layout = QVBoxLayout(self)
        for widget in (self.problem, self.text, self.progress, self.button):
            layout.addWidget(widget)
        self.button.clicked.connect(self._press)
        manager().changed.connect(self.refresh)
        manager().progressed.connect(self._show_progress)
        if parent is None and not self._was_ready:
            self._fill()  # showing it now would open a window; it appears with the layout that takes it
        else:
            self.refresh()

    def refresh(self) -> None:
        is_ready = runtime.is_ready(self._torch)
        # With an NVIDIA GPU, torch's download may fail after the small runtime has become ready.
        needed = manager().busy or not is_ready or (self._pressed and bool(manager().problem))
        if needed:
            self._fill()
        self.setVisible(needed)
        was_ready, self._was_ready = self._was_ready, is_ready
        if is_ready and not was_ready:
            self.ready.emit()

    def _fill(self) -> None:
        busy, problem = manager().busy, manager().problem
        self.problem.setText(problem)
        self.problem.setVisible(bool(problem))
        self.progress.setVisible(busy)
        if busy:
            self.button.setText(tr("Cancel"))
            return
        self.progress.setValue(0)
        self.text.setText(offer(self._torch))
        first_try = tr("Update") if runtime.private_runtime().outdated else tr("Install")
        self.button.setText(tr("Try again") if problem else first_try)

    def _show_progress(self, stage: str, fraction: float) -> None:
        self.text.setText(stage)
        self.progress.setValue(max(self.progress.value(), round(100 * fraction)))

    def _press(self) -> None:
        if manager().busy:
            manager().cancel()
        else:
            self._pressed = True
            manager().install(self._torch)
