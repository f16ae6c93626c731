"""Run by `qgis --code`: calls the function that `qgis_helpers.start_qgis` asked for, and closes QGIS."""

import json
import os
import runpy
import sys
import traceback

from qgis.core import QgsApplication, QgsProject
from qgis.PyQt.QtCore import QTimer
from qgis.utils import iface


def answer_request():
    request = json.loads(os.environ["IMAF_TEST_REQUEST"])
    sys.path.insert(0, os.environ["IMAF_TEST_FOLDER"])
    from qgis_helpers import wait_until

    def fail(*error):
        os.write(1, "".join(traceback.format_exception(*error)).encode())
        os._exit(1)

    sys.excepthook = fail  # QGIS would open a dialog and wait
    answer = runpy.run_path(request["script"])[request["function"]](*request["arguments"])
    os.write(1, f"\nANSWER {json.dumps(answer)}\n".encode())
    wait_until(lambda: not QgsApplication.taskManager().countActiveTasks())  # or QGIS asks about them
    QgsProject.instance().setDirty(False)
    QgsProject.instance().clear()
    iface.actionExit().trigger()


QTimer.singleShot(0, answer_request)
