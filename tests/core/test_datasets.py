"""Finding a data set's pairs, and scoring real detections on them."""

import shutil
import subprocess
import sys

import cv2
import numpy as np
import pytest
from scenes import Image, f1

from imaf_core import InputError, assess, detect, evaluate
from imaf_core.training.datasets import read_data_set


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def splits(root, **options):
    return {pair.name: pair.split for pair in read_data_set(root, **options).pairs}


def test_splits_come_from_folders_in_any_case(tmp_path):
    touch(
        tmp_path,
        *(f"{s}/{role}/1.png" for s in ("Train", "validation", "test") for role in ("a", "B", "Label")),
    )
    assert sorted(splits(tmp_path).values()) == ["test", "train", "val"]


def test_splits_come_from_lists_beside_the_folders(tmp_path):
    touch(tmp_path, "list/test.txt", *(f"{role}/{n}.png" for n in "xy" for role in ("A", "B", "label")))
    (tmp_path / "list/test.txt").write_text("y.png\r\n\r\n")
    assert splits(tmp_path) == {"x": "train", "y": "test"}


def test_splits_come_from_a_table(tmp_path):
    (tmp_path / "t.csv").write_text("Before;After;Label;Split\na;x.tif;l;\nc;d/x.tif;m;Validation\n")
    assert splits(tmp_path / "t.csv") == {"x": "train", "x (2)": "val"}


def test_sztaki_keeps_its_customary_test_pairs_apart(tmp_path):
    for pair in ("Szada/1", "Szada/3", "Tiszadob/3", "Archieve"):
        touch(tmp_path / pair, "im1.bmp", "im2.BMP", "gt.BMP")
    assert splits(tmp_path) == {
        "Archieve": "train",
        "Szada/1": "test",
        "Szada/3": "train",
        "Tiszadob/3": "test",
    }
    assert splits(tmp_path / "Szada") == {"Szada/1": "test", "Szada/3": "train"}


def test_oscd_gives_its_registered_bands_or_its_pictures(tmp_path):
    touch(tmp_path, "Images/rio/imgs_1/b", "Images/pisa/imgs_1/b", "Images/pisa/imgs_1_rect/b")
    touch(tmp_path, "Test Labels/rio/cm/cm.png", "Train Labels/pisa/cm/cm.png")
    assert splits(tmp_path) == splits(tmp_path / "Images") == {"pisa": "train", "rio": "test"}
    pisa, rio = read_data_set(tmp_path).pairs
    assert pisa.after.path.endswith("imgs_2_rect") and rio.after.path.endswith("imgs_2")
    assert read_data_set(tmp_path, rgb=True).pairs[1].after.path.endswith("img2.png")


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ([], "holds no labelled pairs"),
        (["A/.keep", "B/.keep", "label/.keep"], "holds no labelled pairs"),
        (["A/1.tif", "B/1.tif"], "no folder label"),
        (["A/1.tif", "B/1.tif", "label/1.tif", "B/2.tif"], r"2\.tif has no partner"),
    ],
)
def test_an_incomplete_data_set_is_refused(files, cause, tmp_path):
    touch(tmp_path, *files)
    with pytest.raises(InputError, match=cause):
        read_data_set(tmp_path)


@pytest.fixture
def towns(town_images, tmp_path):
    """Two halves of the town, labelled 1/2. The second's label is all 1, which alone would mean change."""
    before, after, label = town_images
    for role, image in (("A", before), ("B", after), ("label", label.replace(label.values + 1))):
        image.cut(0, 0, 320, 512).save(tmp_path / "data" / role / "west.tif")
    for role, image in (("A", after), ("B", after), ("label", label.replace(np.ones_like(label.values)))):
        image.cut(320, 0, 320, 512).save(tmp_path / "data" / role / "east.tif")
    return tmp_path / "data"


def test_evaluate_scores_what_detect_writes(towns, tmp_path):
    options = {"model": "buildings", "min_area": 30, "threshold": 0.7}
    result = evaluate(towns, out=tmp_path / "scores", **options)
    found = detect(towns / "A/west.tif", towns / "B/west.tif", tmp_path / "west", **options)
    truth = Image.read(towns / "label/west.tif").values[0] - 1
    east, west = result["scenes"]
    assert 100 * west["f1"] == pytest.approx(f1(Image.read(found.change).values[0], truth))
    assert (east["f1"], east["correct_unchanged"]) == (None, 320 * 512)
    assert result["pooled"]["correct_unchanged"] == east["correct_unchanged"] + west["correct_unchanged"]
    assert (tmp_path / "scores/west-errors.tif").exists()


def test_evaluate_needs_no_torch(towns):
    code = (
        "import sys, imaf_core as i; i.evaluate(sys.argv[1], model='irmad'); sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, towns], check=True)


def test_a_label_without_georeferencing_may_lie_on_the_earlier_date(town, town_images, tmp_path):
    """As in OSCD, where the later date can have another pixel size."""
    after, label = town_images[1:]
    for role in ("A", "B", "label"):
        (tmp_path / role).mkdir()
    shutil.copy(town[0], tmp_path / "A/t.tif")
    after.warped(after.crs, after.transform * after.transform.scale(8 / 7), (448, 560)).save(
        tmp_path / "B/t.tif"
    )
    cv2.imwrite(str(tmp_path / "label/t.png"), label.values[0] * 255)
    result = detect(tmp_path / "A/t.tif", tmp_path / "B/t.tif", tmp_path / "result", model="irmad")
    expected = assess(result.folder, town[2])["pooled"]
    assert expected["hits"] > 0
    assert evaluate(tmp_path, model="irmad")["pooled"] == expected
    assert assess(result.folder, tmp_path / "label/t.png")["pooled"] == expected
