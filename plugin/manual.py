"""Shows the manual that ships with the plugin, so that help needs no network."""

from __future__ import annotations

import re
from pathlib import Path

from qgis.PyQt.QtCore import Qt, QUrl
from qgis.PyQt.QtGui import QDesktopServices, QImage, QTextBlock, QTextCursor, QTextDocument, QTextTable
from qgis.PyQt.QtWidgets import QComboBox, QDialog, QTextBrowser, QVBoxLayout, QWidget

from .i18n import tr

DOCS = Path(__file__).parents[1] / "docs"
_PICTURE_WIDTH = 820


def manual_url(page: str) -> str:
    """For a browser. The zip has each page as HTML too; a checkout has only the Markdown."""
    html = DOCS / f"{page}.html"
    return (html if html.exists() else DOCS / f"{page}.md").as_uri()


def open_manual(page: str = "first-result", parent: QWidget | None = None) -> Manual:
    manual = (parent.findChild(Manual) if parent else None) or Manual(parent)
    manual.open_page(DOCS / f"{page}.md")
    manual.show()
    manual.raise_()
    return manual


def _loosen(document: QTextDocument) -> None:
    """Qt sets Markdown with no room round its tables' cells or its headings."""
    for table in (frame for frame in document.rootFrame().childFrames() if isinstance(frame, QTextTable)):
        style = table.format()
        style.setBorderCollapse(True)
        style.setCellPadding(4)
        style.setTopMargin(8)
        style.setBottomMargin(8)
        table.setFormat(style)
    for block in _headings(document):
        heading = block.blockFormat()
        heading.setTopMargin(18)
        QTextCursor(block).setBlockFormat(heading)


def _headings(document: QTextDocument) -> list[QTextBlock]:
    blocks = map(document.findBlockByNumber, range(document.blockCount()))
    return [block for block in blocks if block.blockFormat().headingLevel()]


class Manual(QDialog):
    def __init__(self, parent: QWidget | None) -> None:
        super().__init__(parent)
        self.setWindowTitle(tr("IMAF manual"))
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.resize(_PICTURE_WIDTH + 90, 760)
        self._page = DOCS
        self._contents = QComboBox()
        for path in sorted(DOCS.glob("*.md")):
            self._contents.addItem(
                path.read_text(encoding="utf-8").partition("\n")[0].lstrip("# "), str(path)
            )
        self._contents.activated.connect(self._open_chosen)
        self.browser = QTextBrowser()
        self.browser.setOpenLinks(False)
        self.browser.document().setDocumentMargin(16)
        self.browser.anchorClicked.connect(self._follow)
        layout = QVBoxLayout(self)
        layout.addWidget(self._contents)
        layout.addWidget(self.browser)

    def open_page(self, path: Path, heading: str = "") -> None:
        self._page = path
        self._contents.setCurrentIndex(self._contents.findData(str(path)))
        text = re.sub(r"(?s)<!--.*?-->", "", path.read_text(encoding="utf-8"))
        document = self.browser.document()
        document.setMarkdown(text)
        for name in re.findall(r"!\[[^\]]*\]\(([^)]+)\)", text):
            picture = QImage(str(path.parent / name))
            if picture.width() > _PICTURE_WIDTH:
                picture = picture.scaledToWidth(_PICTURE_WIDTH, Qt.TransformationMode.SmoothTransformation)
            document.addResource(QTextDocument.ResourceType.ImageResource, QUrl(name), picture)
        _loosen(document)
        document.markContentsDirty(0, document.characterCount())
        self._scroll_to(heading)

    def _scroll_to(self, heading: str) -> None:
        # Qt's Markdown gives headings no anchors.
        document = self.browser.document()
        anchors = {re.sub(r"[^\w -]", "", b.text().lower()).replace(" ", "-"): b for b in _headings(document)}
        self.browser.moveCursor(QTextCursor.MoveOperation.End)
        self.browser.setTextCursor(QTextCursor(anchors.get(heading, document.begin())))

    def _open_chosen(self) -> None:
        self.open_page(Path(self._contents.currentData()))

    def _follow(self, url: QUrl) -> None:
        target = (self._page.parent / url.path()).resolve() if url.path() else self._page
        if not url.isRelative():
            QDesktopServices.openUrl(url)
        elif target.suffix == ".md" and target.exists():
            self.open_page(target, url.fragment())
