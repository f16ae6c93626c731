"""`imaf train`, from files to a model that detects."""
# ruff: noqa: F811

import json
import sys

import numpy as np
import pytest
from labelled_town import town, town_images  # noqa: F401
from scenes import imaf

from imaf_core import Cancelled, Feedback, InputError, evaluate, train
from imaf_core.cards import model_path, read_card
from imaf_core.events import Measurement
from imaf_core.models.checkpoint import read_graph
from imaf_core.training import loop

QUICK = {"steps": 2, "batch": 2, "device": "cpu", "threads": 1}


def write_data(images, folder, windows=((0, 0), (320, 0), (0, 256)), **saved):
    for number, window in enumerate(windows):
        for role, image in zip(("A", "B", "label"), images, strict=True):
            image.cut(*window, 256, 256).save(
                folder / role / f"{number}.tif", **({} if role == "label" else saved)
            )
    return folder


@pytest.fixture(scope="module")
def data(town_images, tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    write_data(town_images, folder / "train")
    write_data(town_images, folder / "test", [(320, 256)])
    return folder


@pytest.fixture
def out(tmp_path):
    return tmp_path / "new" / "mine.safetensors"


def stopping(at_step, error=None):
    def listen(event):
        if isinstance(event, Measurement) and event.values["step"] >= at_step:
            if error:
                raise error
            feedback.cancel()

    feedback = Feedback(listen)
    return feedback


def test_a_new_model_learns_and_its_card_says_how_to_use_it(data, out, capsys):
    assert (
        imaf(
            "train",
            data,
            "--out",
            out,
            "--steps",
            50,
            "--batch",
            4,
            "--threads",
            1,
            "--finds",
            "houses",
            "--json",
        )
        == 0
    )
    result, card = json.loads(capsys.readouterr().out), read_card(str(out))
    assert evaluate(data, model=out)["pooled"]["f1"] > 0.5
    assert (card.name, card.title, card.bands) == ("mine", "houses", ("red", "green", "blue"))
    assert card.pixel_size == pytest.approx(0.5, rel=0.01)
    assert card.threshold == result["validation"]["threshold"]
    (held_out,) = [
        s for s in evaluate(data, model=out, split="train")["scenes"] if [s["name"]] == result["validated_on"]
    ]
    assert card.figures["validation_f1"] == pytest.approx(100 * held_out["f1"], abs=3)
    assert sorted(path.name for path in (out.parent / "mine-training").iterdir()) == [
        "curves.csv",
        "curves.png",
        "features.png",
        "patches.png",
    ]


def test_test_pairs_are_never_opened(town_images, tmp_path, out):
    write_data(town_images, tmp_path / "train", [(0, 0)])
    write_data(town_images, tmp_path / "val", [(320, 0)])
    for path in write_data(town_images, tmp_path / "test", [(0, 256)]).glob("*/*"):
        path.write_text("damaged")
    assert train(tmp_path, out, **QUICK)["validated_on"] == ["val/0"]


def test_fine_tuning_onto_other_bands_inherits_the_terms(town_images, tmp_path, out):
    dates = [image.replace(image.values[[0, 1]]) for image in town_images[:2]]
    data = write_data([*dates, town_images[2]], tmp_path, names=("red", "nir"))
    result, start = train(data, out, init="buildings", **QUICK), read_card("buildings")
    card = read_card(str(out))
    assert card.bands == ("red", "nir")
    assert card.terms == start.terms.rstrip(".") and card.training["init"] == "buildings"
    assert result["validation"]["f1"] >= result["start"]["f1"] > 0
    assert evaluate(data, model=out)["pooled"]["hits"] > 0


@pytest.mark.parametrize(
    ("options", "network", "normalisation"),
    [
        ({"recipe": "imaf"}, "imaf", "clahe"),
        ({"recipe": "imaf", "network": "imaf-fast"}, "imaf-fast", "scene"),
        ({"network": "ccsnet", "spatial_attention": False}, "ccsnet", "scene"),
    ],
)
def test_each_network_trains_and_detects(options, network, normalisation, town_images, tmp_path, out):
    for role, image in zip(("A", "B", "label"), town_images, strict=True):
        image.cut(0, 0, 128, 128).save(tmp_path / role / "town.tif")
    train(tmp_path, out, steps=1, batch=1, threads=1, **options)
    card = read_card(str(out))
    assert (card.network, card.normalisation) == (network, normalisation)
    assert card.network_settings.get("spatial") == options.get("spatial_attention")
    assert evaluate(tmp_path, model=out)["pooled"]["overall_accuracy"] is not None


def test_a_killed_run_resumes_and_ends_as_its_seed_would_have(data, out, monkeypatch):
    options = {**QUICK, "steps": 5, "seed": 7}
    train(data, out, **options)
    whole = out.read_bytes()
    monkeypatch.setattr(loop, "_SAVE_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        train(data, out, feedback=stopping(3, KeyboardInterrupt), **options)
    assert out.read_bytes() == whole
    feedback = Feedback()
    train(data, out, feedback=feedback, **options)
    previous = out.parent / "mine-training/previous.safetensors"
    assert any("from step 2" in str(note.message) for note in feedback.notes)
    assert previous.read_bytes() == whole
    assert read_graph(out) == read_graph(previous)


def test_stop_keeps_a_model_only_once_there_is_one(data, out):
    with pytest.raises(Cancelled):
        train(data, out, init="buildings", feedback=stopping(0), **QUICK)
    assert not out.exists()
    result = train(data, out, feedback=stopping(1), **{**QUICK, "steps": 99})
    assert (result["stopped"], read_card(str(out)).training["steps"]) == ("cancelled", 1)


def test_a_diverging_loss_leaves_the_checkpoint_as_it_was(data, out):
    out.parent.mkdir()
    out.write_bytes(earlier := model_path("buildings").read_bytes())
    with pytest.raises(InputError, match="diverged"):
        train(data, out, learning_rate=1e30, **{**QUICK, "steps": 20})
    assert out.read_bytes() == earlier


def test_grid_search_takes_the_best_of_five_folds(town_images, tmp_path, out):
    data = write_data(town_images, tmp_path, [(0, 0)])
    result = train(data, out, init="buildings", search=["learning_rate=10,1e-6"], **{**QUICK, "steps": 1})
    best, worst = result["search"]
    assert (
        len(best["folds"]) == 5
        and best["f1"] == pytest.approx(np.mean(best["folds"]))
        and best["f1"] > worst["f1"]
    )
    assert best["settings"] == {"learning_rate": 1e-6}
    assert read_card(str(out)).training["learning_rate"] == 1e-6


def spoil_labels(value):
    def spoil(images, data):
        write_data([*images[:2], images[2].replace(np.full_like(images[2].values, value))], data)

    return spoil


def spoil_bands(images, data):
    for role, image in zip("AB", images, strict=False):
        image.replace(image.values[:2]).cut(320, 0, 256, 256).save(data / role / "1.tif")


@pytest.mark.parametrize(
    ("spoil", "options", "cause"),
    [
        (spoil_labels(0), [], "marks any change; {data}/label/0.tif"),
        (spoil_labels(1), [], "only change; {data}/label/0.tif"),
        (spoil_bands, [], "{data}/B/1.tif has the bands band1, band2"),
        (spoil_bands, ["--init", "buildings"], "{data}/B/1.tif has the bands band1, band2"),
        (
            lambda images, data: images[2].cut(320, 256, 9, 9).save(data / "label/0.tif"),
            [],
            "0.tif labels no pixel",
        ),
        (lambda images, data: (data / "label/2.tif").write_text("x"), [], "{data}/label/2.tif is damaged"),
        (None, ["--bands", "red,nir"], "needs nir"),
        (None, ["--init", "irmad"], "no weights"),
        (None, ["--init", "buildings", "--network", "imaf"], "has the network imaf-fast"),
        (None, ["--no-channel-attention"], "ccsnet"),
        (None, ["--search", "batch=0,4"], "Cannot search batch=0,4"),
    ],
)
def test_what_cannot_train_is_refused_first(spoil, options, cause, town_images, tmp_path, out, capsys):
    data = write_data(town_images, tmp_path / "data")
    if spoil:
        spoil(town_images, data)
    assert imaf("train", data, "--out", out, "--steps", 1, *options) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause.format(data=data.as_posix()) in line.replace("\\", "/")
    assert not out.parent.exists()


def test_a_file_that_is_no_model_is_never_replaced(data):
    with pytest.raises(InputError, match="not a model that can be replaced"):
        train(data, data / "train/label/0.tif", **QUICK)


def test_without_torch_the_message_says_how_to_get_it(data, out, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(InputError, match=r"needs torch.*\[torch\]"):
        train(data, out)
