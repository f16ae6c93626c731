"""Works the dock as a user does, for tests, benchmarks and screenshots."""

from qgis.core import QgsGeometry, QgsProject
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QApplication
from qgis.utils import iface, plugins
from qgis_helpers import add_raster, pause, wait_until


def open_dock():
    """In the QGIS application, through the Raster menu."""
    next(
        action for action in iface.rasterMenu().actions() if action.objectName() == "imafDetectChanges"
    ).trigger()
    return plugins["imaf"].dock


def click(button):
    assert button.isEnabled(), f"{button.text()} is disabled"
    QTest.mouseClick(button, Qt.MouseButton.LeftButton)


def finish(dock, button=None):
    if button is not None:
        click(button)
    wait_until(lambda: not dock.tasks.busy)


def choose(dock, before, after, model="irmad", folder=None):
    """A path is loaded as a layer; text, such as a folder's name, is given to the dock as it is."""
    page = dock.detect_page
    for date, raster in (("before", before), ("after", after)):
        page.dates[date].set_value(add_raster(raster) if hasattr(raster, "stem") else raster)
    page.model.box.setCurrentIndex(page.model.box.findData(model))
    page.model.box.activated.emit(page.model.box.currentIndex())
    if folder:
        page.folder.setFilePath(str(folder))


def detect(dock, *choices, **named):
    """Returns the result's folder."""
    if choices:
        choose(dock, *choices, **named)
    earlier = dock.session.result
    dock.tabs.setCurrentIndex(0)
    finish(dock, dock.detection.detect_button)
    assert dock.session.result is not earlier, [item.text() for item in iface.messageBar().items()]
    return dock.session.result.folder


def look_at(box, crs):
    pause(0)  # QGIS zooms to a project's first layer by itself
    QgsProject.instance().setCrs(crs)
    iface.mapCanvas().setDestinationCrs(crs)
    iface.mapCanvas().setExtent(box)
    iface.mapCanvas().refresh()


def start_review(dock):
    dock.tabs.setCurrentIndex(2)
    reviewer = dock.review_page.reviewer
    wait_until(lambda: reviewer.review and reviewer.settled)
    return reviewer


def press(dock, *keys):
    for key in keys:
        QTest.keyClick(QApplication.focusWidget() or dock.review_page, key)


def draw(dock, corners):
    canvas = iface.mapCanvas()
    press(dock, "d")
    for corner in corners:
        place = canvas.getCoordinateTransform().transform(corner).toQPointF().toPoint()
        QTest.mouseClick(canvas.viewport(), Qt.MouseButton.LeftButton, pos=place)
    QTest.mouseClick(canvas.viewport(), Qt.MouseButton.RightButton, pos=place)


def corners_of(box):
    return QgsGeometry.fromRect(box).asPolygon()[0][:4]
