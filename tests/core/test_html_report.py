import base64
import shutil
from html.parser import HTMLParser

import cv2
import numpy as np
import pyogrio.raw
import pytest
from scenes import imaf

import imaf_core


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.pictures, self.text = set(), [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if source := dict(attributes).get("src"):
            encoded = base64.b64decode(source.removeprefix("data:image/jpeg;base64,"), validate=True)
            self.pictures.append(cv2.imdecode(np.frombuffer(encoded, np.uint8), cv2.IMREAD_COLOR)[..., ::-1])

    def handle_data(self, text):
        self.text.append(text)

    def after(self, label):
        return self.text[len(self.text) - self.text[::-1].index(label)]


def report(folder, *options):
    assert imaf("report", folder, *options) == 0
    return Page(folder / "report.html")


@pytest.fixture
def folder(town_result, tmp_path):
    return shutil.copytree(town_result.folder, tmp_path / "result")


def test_the_page_holds_its_pictures_totals_and_settings(folder, town, town_result):
    page = report(folder)
    assert len(page.pictures) == 3 + 2 * min(12, town_result.report["polygons"])
    assert not page.tags & {"script", "link", "a", "iframe"}
    red = page.pictures[2][..., 0].astype(int) - page.pictures[2][..., 1] > 100
    assert np.mean(red == (town_result.mask == 1)) > 0.999
    assert f"{town_result.report['changed_area_m2']:,.0f} m²" in page.text
    assert page.after("SHA-256") == town_result.report["model"]["sha256"]
    assert page.after("Threshold") == str(town_result.report["settings"]["threshold"])
    assert str(town[0].parent) not in "".join(page.text)


def test_review_counts_and_the_decision_on_a_large_change_are_shown(folder):
    meta, _, wkb, (areas, _) = pyogrio.raw.read(folder / "changes.gpkg")
    first, second = wkb[np.argsort(-areas)[:2]]
    fields = [np.array(["accepted", "false_alarm", "accepted"], object), np.ones(3, int)]
    options = {"layer": "decisions", "crs": meta["crs"], "geometry_type": "Polygon"}
    shapes = np.array([first, first, second], object)
    pyogrio.raw.write(str(folder / "review.gpkg"), shapes, fields, ["decision", "format_version"], **options)
    page = report(folder)
    assert (page.after("Accepted"), page.after("False alarm")) == ("2", "1")
    assert [text for text in page.text if text in ("Accepted", "False alarm")][:2] == [
        "False alarm",
        "Accepted",
    ]


def test_a_layer_name_stays_text(town, tmp_path):
    name = '"><script>alert(1)</script>'
    imaf_core.detect(imaf_core.Source(town[0], name=name), town[1], tmp_path, model="irmad")
    page = report(tmp_path)
    assert "script" not in page.tags
    assert f"Before: {name}" in page.text


def test_one_band_without_georeferencing_whose_files_have_moved(town_images, tmp_path, capsys):
    plain = [image.replace(image.values[:1], transform=None, crs=None) for image in town_images[:2]]
    dates = [image.save(tmp_path / "old" / f"{number}.tif") for number, image in enumerate(plain)]
    found = imaf_core.detect(*dates, tmp_path / "out").report
    moved = (tmp_path / "old").rename(tmp_path / "new")

    page = report(tmp_path / "out")
    assert len(page.pictures) == 1
    assert "no pictures of the two dates" in capsys.readouterr().err
    assert f"{found['changed_pixels']:,} pixels" in page.text
    assert len(report(tmp_path / "out", "--before", moved / "0.tif", "--after", moved / "1.tif").pictures) > 3


def test_no_change_is_a_report_too(town, tmp_path):
    imaf_core.detect(town[0], town[0], tmp_path, model="irmad")
    assert "No change was found." in report(tmp_path).text


def test_a_report_never_replaces_a_result(folder):
    assert imaf("report", folder, "--out", folder / "report.json") == 2
    assert imaf("report", folder.parent) == 2
