"""Runs the manual's `imaf` commands and Python blocks, page by page, and follows its links.

`<!-- not run: REASON -->` on the line before a block leaves its commands parsed but not run.
"""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import pyogrio.raw
import pytest
import shapely

import imaf_core
from imaf_core import cli
from imaf_core.synthetic import write_town

ROOT = Path(imaf_core.__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"(?ms)^(<!-- not run[^\n]*\n\s*)?```(\w*)\n(.*?)^```$")
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    """The files that the manual's commands name."""
    folder, scratch = tmp_path_factory.mktemp("examples"), tmp_path_factory.mktemp("scratch")
    before, after, _ = write_town(folder, 384, 384, seed=3)
    imaf_core.detect(before, after, folder / "result")
    (folder / "pairs.csv").write_text("name,before,after\ntown,before.tif,after.tif\n")
    zone = shapely.to_wkb([shapely.box(500_000, 4_999_900, 500_100, 5_000_000)])
    pyogrio.raw.write(str(folder / "zones.gpkg"), zone, [], [], crs="EPSG:32631", geometry_type="Polygon")
    for seed in range(4):
        for name, file in zip(("A", "B", "label"), write_town(scratch, 256, 256, seed), strict=True):
            (folder / "data" / name).mkdir(parents=True, exist_ok=True)
            shutil.move(file, folder / "data" / name / f"{seed}.tif")
    return folder


@each_page
def test_the_commands_run(page, examples, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(examples, tmp_path / "work"))
    names = {}
    for excuse, language, code in BLOCK.findall(page.read_text(encoding="utf-8")):
        if language == "python":
            compiled = compile(code, page.name, "exec")
            if not excuse:
                exec(compiled, names)
        elif language in ("sh", "bash"):
            for line in re.findall(r"(?m)^imaf (.*)", code.replace("\\\n", " ")):
                arguments = shlex.split(line, comments=True)
                cli.build_parser().parse_args(arguments)
                assert excuse or cli.main(arguments) == 0, line


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", BLOCK.sub("", page.read_text(encoding="utf-8")))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_the_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", BLOCK.sub("", page.read_text(encoding="utf-8"))):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_troubleshooting_quotes_real_messages():
    messages, _ = runpy.run_path(str(ROOT / "scripts" / "translations"))["texts"]()
    quoted = re.findall(
        r"(?m)^\| “(.*?)”", (ROOT / "docs" / "troubleshooting.md").read_text(encoding="utf-8")
    )
    assert quoted
    for quote in quoted:
        pattern = ".*".join(map(re.escape, quote.split("…")))
        assert any(re.search(pattern, message) for message in messages), quote
