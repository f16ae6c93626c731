"""The settings page that installs, chooses, checks, repairs and removes the runtime."""

from __future__ import annotations

import contextlib
import functools
import os
from pathlib import Path

from qgis.core import Qgis
from qgis.gui import QgsCollapsibleGroupBox, QgsFileWidget, QgsPasswordLineEdit
from qgis.PyQt.QtCore import QT_VERSION_STR, QProcess, QProcessEnvironment
from qgis.PyQt.QtGui import QFontDatabase
from qgis.PyQt.QtWidgets import (
    QApplication,
    QFileDialog,
    QFormLayout,
    QHBoxLayout,
    QMessageBox,
    QPlainTextEdit,
    QVBoxLayout,
    QWidget,
)

from ...imaf_core.messages import redact
from .. import runtime
from ..i18n import tr
from ..runtime import settings
from ..runtime.manager import manager
from .runtime_banner import RuntimeBanner, offer
from .widgets import button, text_label


class RuntimePage(QWidget):
    name = "runtime"
    icon = "runtime.svg"
    manual_page = "install"

    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.setWindowTitle(tr("Runtime"))
        self.banner = RuntimeBanner(self)
        self.status = text_label()
        self.output = QPlainTextEdit()
        self.output.setReadOnly(True)
        self.output.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        self.output.setPlaceholderText(tr("The check's report and the installer's log appear here."))
        self._doctor = QProcess(self)
        self._doctor.setProcessChannelMode(QProcess.ProcessChannelMode.MergedChannels)
        self._doctor.finished.connect(self._show_check)
        self._doctor.errorOccurred.connect(self._show_start_error)

        layout = QVBoxLayout(self)
        layout.addWidget(self.banner)
        layout.addWidget(self.status)
        layout.addLayout(self._buttons())
        self._locations = self._location_fields()
        layout.addWidget(self._locations)
        layout.addWidget(self.output, 1)
        manager().changed.connect(self._refresh)
        manager().logged.connect(self.output.appendPlainText)
        with contextlib.suppress(OSError):
            self.output.setPlainText(runtime.private_runtime().log_file.read_text(encoding="utf-8"))
        self._refresh()

    def _buttons(self) -> QHBoxLayout:
        self.check_button = button(tr("Check"), self._check)
        self.copy_button = button(
            tr("Copy"), lambda: QApplication.clipboard().setText(self.output.toPlainText())
        )
        self.torch_button = button(tr("Add torch"), self._add_torch)
        self.repair_button = button(tr("Repair"), lambda: manager().install(repair=True))
        self.remove_button = button(tr("Remove"), self._remove)
        row = QHBoxLayout()
        for made in (
            self.check_button,
            self.copy_button,
            self.torch_button,
            self.repair_button,
            self.remove_button,
        ):
            made.setAutoDefault(False)  # Enter in a field must not press one
            row.addWidget(made)
        row.insertStretch(2)
        return row

    def _location_fields(self) -> QWidget:
        file, folder = QgsFileWidget.StorageMode.GetFile, QgsFileWidget.StorageMode.GetDirectory
        self.python_field = self._path_field(settings.PYTHON, file, tr("None: use the installed runtime"))
        own = QFormLayout()
        own.addRow(tr("Your own Python"), self.python_field)
        index = QgsPasswordLineEdit()
        index.setPasswordVisibility("@" not in settings.INDEX.get())
        index.setText(settings.INDEX.get())
        index.setPlaceholderText(tr("The public one"))
        index.textChanged.connect(functools.partial(self._store, settings.INDEX))
        group = QgsCollapsibleGroupBox(tr("Where to install, and from what"))
        form = QFormLayout(group)
        form.addRow(tr("Folder"), self._path_field(settings.FOLDER, folder, tr("Your own data folder")))
        form.addRow(
            tr("Folder of wheels"), self._path_field(settings.WHEELS, folder, tr("None: download them"))
        )
        form.addRow(tr("Package index"), index)
        form.addRow(tr("Base interpreter"), self._path_field(settings.BASE_PYTHON, file, tr("Automatic")))
        own.addRow(group)
        own.setContentsMargins(0, 0, 0, 0)
        fields = QWidget()
        fields.setLayout(own)
        return fields

    def _path_field(
        self, setting: settings.Setting, mode: QgsFileWidget.StorageMode, empty: str
    ) -> QgsFileWidget:
        field = QgsFileWidget()
        field.setStorageMode(mode)
        # A virtual environment's Python is a link, and what it points at has none of its packages.
        field.setOptions(QFileDialog.Option.DontResolveSymlinks)
        field.setFilePath(setting.get())
        field.lineEdit().setPlaceholderText(empty)
        field.fileChanged.connect(functools.partial(self._store, setting))
        return field

    @staticmethod
    def _store(setting: settings.Setting, value: str) -> None:
        setting.set(value)
        manager().changed.emit()

    def _refresh(self) -> None:
        installed, idle = runtime.private_runtime(), not manager().busy
        if os.environ.get("IMAF_PYTHON"):
            status = tr(
                "Jobs run in {python}, which the variable IMAF_PYTHON names.", python=runtime.find_python()
            )
        else:
            status = tr("Jobs run in {python}", python=runtime.find_python())
        self.status.setText(f"{manager().problem}\n{status}".strip())
        self.status.setVisible(idle and runtime.is_ready())
        self._locations.setEnabled(idle)
        self.check_button.setEnabled(
            runtime.is_ready() and self._doctor.state() == QProcess.ProcessState.NotRunning
        )
        self.torch_button.setEnabled(idle and installed.python is not None and not installed.has_torch)
        self.repair_button.setEnabled(idle and installed.record_file.exists())
        self.remove_button.setEnabled(idle and installed.folder.exists())

    def _confirm(self, question: str) -> bool:
        buttons = QMessageBox.StandardButton
        return bool(QMessageBox.question(self, tr("Runtime"), question) == buttons.Yes)

    def _add_torch(self) -> None:
        if self._confirm(offer(torch=True)):
            manager().install(torch=True)

    def _remove(self) -> None:
        folder = runtime.private_runtime().folder
        if self._confirm(tr("Delete {folder}? Your results and models stay.", folder=folder)):
            manager().remove()

    def _check(self) -> None:
        environment = QProcessEnvironment()
        for name, value in runtime.worker_environment().items():
            environment.insert(name, value)
        program, *arguments = runtime.core_command(runtime.find_python(), "doctor")
        self.output.setPlainText(tr("Checking…"))
        self._doctor.setProcessEnvironment(environment)
        self._doctor.start(program, arguments)
        self._refresh()

    def _show_check(self, status: int) -> None:
        report = bytes(self._doctor.readAll()).decode("utf-8", "replace")
        if status == 0 and self._doctor.exitStatus() == QProcess.ExitStatus.NormalExit:
            verdict = tr("The runtime works.")
        elif runtime.own_python():
            verdict = tr(
                "This Python cannot run IMAF. It must be 3.11 or later, with IMAF's packages installed."
            )
        else:
            verdict = tr("The runtime does not work. Press Repair.")
        self._report(f"{verdict}\n\nQGIS {Qgis.version()}, Qt {QT_VERSION_STR}\n{report}")

    def _show_start_error(self, error: QProcess.ProcessError) -> None:
        if error == QProcess.ProcessError.FailedToStart:
            text = tr(
                "{python} cannot be started. Choose a Python interpreter, or clear the setting.",
                python=self._doctor.program(),
            )
            self._report(f"{text}\n\n{self._doctor.errorString()}")

    def _report(self, text: str) -> None:
        self.output.setPlainText(redact(text).replace(str(Path.home()) + os.sep, "~" + os.sep))
        self._refresh()

    def shutdown(self) -> None:
        self._doctor.kill()
        self._doctor.waitForFinished(1000)
