"""What every algorithm shares. An algorithm declares its parameters and builds its job."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar

from qgis.core import (
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
)
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QIcon

from ...imaf_core.errors import Cancelled
from ...imaf_core.events import Event, Feedback, Note, Progress
from ...imaf_core.jobs import Job, Source
from ...imaf_core.options import Option
from ..i18n import render, tr
from .parameters import (
    Parameters,
    date_parameters,
    date_value,
    is_given,
    model_parameters,
    option_value,
    parameter_for,
)

RESOURCES = Path(__file__).parents[2] / "resources"


class JobAlgorithm(QgsProcessingAlgorithm):
    """A subclass gives `name`, `displayName`, `shortHelpString`, `initAlgorithm`, `capture` and `execute`.

    QGIS makes every algorithm when it starts, so what only a run needs is imported in those last two.
    """

    job_type: ClassVar[type[Job]]
    icon_file: ClassVar[str] = "imaf.svg"
    manual_page: ClassVar[str] = "reference"
    model_options: ClassVar[tuple[str, ...]] = ("model", "init")

    def __init__(self) -> None:
        super().__init__()
        self._options: list[Option] = []
        self.values: dict[str, Any] = {}  # of the added options, by name; a `Source` is a `DateInput`

    def createInstance(self) -> JobAlgorithm:
        return type(self)()

    def icon(self) -> QIcon:
        return QIcon(self.svgIconPath())

    def svgIconPath(self) -> str:
        return str(RESOURCES / self.icon_file)

    def helpUrl(self) -> str:
        from ..manual import manual_url

        return manual_url(self.manual_page)

    def add_options(self, *names: str) -> None:
        """Adds a parameter for each of these options of the job."""
        declared = self.job_type.options()
        for option in (declared[name] for name in names):
            self._options.append(option)
            if option.kind is Source:
                parameters = date_parameters(option)
            elif option.name in self.model_options:
                parameters = model_parameters(option)
            else:
                parameters = [parameter_for(option)]
            for parameter in parameters:
                self.addParameter(parameter)

    def capture(self, parameters: Parameters, context: QgsProcessingContext) -> None:
        """In the main thread: turns layers into `RasterInput`s and `VectorInput`s."""

    def execute(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: Feedback
    ) -> Parameters:
        """In the background: calls `worker.run_job`, and returns the outputs."""
        raise NotImplementedError

    def checkParameterValues(self, parameters: Parameters, context: QgsProcessingContext) -> tuple[bool, str]:
        # A date may be a folder or a zip, and our message for a bad one says more, and holds no password.
        dates = {option.name.upper() for option in self._options if option.kind is Source}
        rest = {name: value for name, value in parameters.items() if name not in dates}
        accepted, reason = super().checkParameterValues(rest, context)
        return accepted, reason

    def prepareAlgorithm(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> bool:
        self._refusal: Exception | None = None
        try:
            self.values = {option.name: self._value(option, parameters, context) for option in self._options}
            self.capture(parameters, context)
        except Exception as error:
            self._refusal = error  # raised from here, QGIS would wrap it in a traceback
        return True

    def processAlgorithm(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        from ..problems import details, explain

        try:
            if self._refusal:
                raise self._refusal
            with _bridged(feedback) as bridge:
                return self.execute(parameters, context, bridge)
        except Cancelled:
            reason = tr("Cancelled. Nothing was overwritten.")
        except Exception as error:
            if details(error):
                feedback.pushDebugInfo(details(error))
            reason = explain(error)
        finally:
            self.values, self._refusal = {}, None
        raise QgsProcessingException(reason)

    def _value(self, option: Option, parameters: Parameters, context: QgsProcessingContext) -> Any:
        if option.kind is Source:
            return date_value(self, option, parameters, context)
        file = f"{option.name.upper()}_FILE"
        if option.name in self.model_options and is_given(parameters, file):
            return self.parameterAsFile(parameters, file, context)
        return option_value(self, option, parameters, context)


@contextmanager
def _bridged(processing: QgsProcessingFeedback) -> Iterator[Feedback]:
    stage = ""

    def show(event: Event) -> None:
        nonlocal stage
        if isinstance(event, Progress):
            processing.setProgress(100 * event.fraction)
            if event.message.template != stage:
                stage = event.message.template
                processing.setProgressText(render(event.message))
        elif isinstance(event, Note):
            (processing.pushWarning if event.warning else processing.pushInfo)(render(event.message))

    feedback = Feedback(show)
    connection = processing.canceled.connect(feedback.cancel, Qt.ConnectionType.DirectConnection)
    if processing.isCanceled():
        feedback.cancel()
    try:
        yield feedback
    finally:
        processing.canceled.disconnect(connection)
