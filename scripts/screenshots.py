"""Takes the manual's screenshots in the QGIS application, on the synthetic town.

In QGIS's Python, with IMAF_PYTHON set:  xvfb-run -s "-screen 0 1600x1200x24" python scripts/screenshots.py
With a folder as its argument it writes there, and adds the dark theme, a narrow dock and an empty project.
"""

from __future__ import annotations

import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests"))

import dock_driver as user  # noqa: E402
from qgis.core import QgsProject  # noqa: E402
from qgis.PyQt.QtCore import Qt  # noqa: E402
from qgis.PyQt.QtWidgets import QDockWidget, QToolBar  # noqa: E402
from qgis.utils import iface  # noqa: E402
from qgis_helpers import make_profile, pause, run_in_qgis, wait_until  # noqa: E402

MANUAL = ("detect", "result", "review")


def take(folder: str, home: str, prefix: str, dock_width: str) -> None:
    window = iface.mainWindow()
    for part in (*window.findChildren(QToolBar), *window.findChildren(QDockWidget)):
        if part.parent() is window and part.objectName() not in ("Layers", "mPluginToolBar"):
            part.hide()
    window.statusBar().hide()
    window.resize(1040, 680)
    iface.newProject()
    QgsProject.instance().setPresetHomePath(home)
    dock = user.open_dock()
    window.resizeDocks(
        [dock, window.findChild(QDockWidget, "Layers")], [int(dock_width), 210], Qt.Orientation.Horizontal
    )

    def save(name: str) -> None:
        iface.messageBar().clearWidgets()
        wait_until(lambda: dock.detect_page.plan.settled)
        pause(1)
        if prefix != "dock":
            window.grab().save(str(Path(folder, f"{prefix}-{name}.png")))
        elif name in MANUAL:
            window.grab().save(str(Path(folder, f"dock-{name}.jpg")), quality=88)

    for tab, name in ((2, "empty-review"), (1, "empty-result"), (0, "empty")):
        dock.tabs.setCurrentIndex(tab)
        save(name)
    user.click(dock.detection.try_button)
    wait_until(lambda: dock.session.result)
    dock.result_page.compare.set_mode("swipe")
    save("result")
    dock.result_page.compare.set_mode("off")
    dock.tabs.setCurrentIndex(0)
    save("detect")
    dock.detect_page.options.setCollapsed(False)
    dock.detect_page.options.area.set_kind("extent")
    save("options")
    user.start_review(dock)
    user.press(dock, "a", "a", "a", "n", "1")
    save("review")


def main() -> None:
    folder = Path(sys.argv[1] if sys.argv[1:] else ROOT / "docs" / "images").absolute()
    folder.mkdir(parents=True, exist_ok=True)
    looks = (
        [("light", "default", 340), ("dark-narrow", "Night Mapping", 240)]
        if sys.argv[1:]
        else [("dock", "default", 340)]
    )
    for prefix, theme, width in looks:
        with tempfile.TemporaryDirectory(prefix="town-") as home:
            profile = make_profile(Path(home, "qgis"), f"[UI]\nUITheme={theme}\n")
            run_in_qgis(profile, __file__, "take", folder, home, prefix, width)


if __name__ == "__main__":
    main()
