import shutil

import pytest
from imaf.imaf_core.jobs import DetectSettings
from imaf.plugin import worker
from qgis.core import (
    QgsApplication,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingModelAlgorithm,
    QgsProcessingModelChildAlgorithm,
    QgsProcessingModelChildParameterSource,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import Qt
from qgis_helpers import add_raster, cli, contents, pixels, read_report, translated

DETECT = "imaf:detectchanges"


def test_every_setting_of_a_job_is_a_parameter():
    algorithm = QgsApplication.processingRegistry().algorithmById(DETECT)
    for option in DetectSettings.options().values():
        parameter = algorithm.parameterDefinition(option.name.upper())
        assert (parameter.description(), parameter.help()) == (option.label, option.help)


def test_the_outputs_are_the_command_lines_and_nothing_else_is_left(run_algorithm, town, clean, tmp_path):
    files = {"OUTPUT": "c.tif", "OUTPUT_PROBABILITY": "p.img", "OUTPUT_POLYGONS": "v.geojson"}
    paths = {name: tmp_path / file for name, file in files.items()}
    outputs = run_algorithm(DETECT, BEFORE=town[0], AFTER=add_raster(town[1]), **paths)
    assert (pixels(outputs["OUTPUT"]) == pixels(clean / "change.tif")).all()
    assert (pixels(outputs["OUTPUT_PROBABILITY"]) == pixels(clean / "probability.tif")).all()
    polygons = QgsVectorLayer(outputs["OUTPUT_POLYGONS"])
    assert polygons.featureCount() == outputs["POLYGON_COUNT"] == read_report(clean)["polygons"]
    assert {path.name.removesuffix(".aux.xml") for path in tmp_path.iterdir()} == set(files.values())
    assert "Chose buildings" in run_algorithm.log()


@pytest.fixture
def earlier(clean, tmp_path):
    """Outputs of an earlier run, and a check that they are untouched."""
    folder = shutil.copytree(clean, tmp_path / "earlier")
    before = contents(folder)
    yield {"OUTPUT": folder / "change.tif", "OUTPUT_POLYGONS": folder / "changes.gpkg"}
    assert contents(folder) == before
    assert len(list(folder.iterdir())) == len(before)


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("missing", "missing.tif was not found"),
        ("text", "not a raster"),
        ("elsewhere", "do not overlap"),
        ("bands", "nir"),
        ("checkpoint", "not an IMAF checkpoint"),
        ("nothing", "Before is missing"),
        ("format", "No vector format"),
    ],
)
def test_a_refusal_is_one_plain_message_and_overwrites_nothing(
    run_algorithm, town, tmp_path, earlier, fault, reason
):
    (tmp_path / "text.tif").write_text("not a raster")
    (tmp_path / "bad.safetensors").write_text("not a model")
    parameters = {
        "missing": {"BEFORE": tmp_path / "missing.tif"},
        "text": {"BEFORE": tmp_path / "text.tif"},
        "elsewhere": {"BEFORE": translated(town[0], tmp_path / "far.vrt", outputBounds=(0, 256, 256, 0))},
        "bands": {"MODEL": "sentinel2"},
        "checkpoint": {"MODEL_FILE": tmp_path / "bad.safetensors"},
        "nothing": {"BEFORE": None},
        "format": {"OUTPUT_POLYGONS": tmp_path / "polygons.nonsense"},
    }[fault]
    with pytest.raises(QgsProcessingException, match=reason) as refusal:
        run_algorithm(DETECT, **{"BEFORE": town[0], "AFTER": town[1], **earlier, **parameters})
    assert "Traceback" not in str(refusal.value) + run_algorithm.log()


@pytest.mark.parametrize("percent", [0, 50, 100])
def test_a_cancel_overwrites_nothing(run_algorithm, town, earlier, percent):
    feedback = QgsProcessingFeedback()
    feedback.progressChanged.connect(
        lambda done: done >= percent and feedback.cancel(), Qt.ConnectionType.DirectConnection
    )
    with pytest.raises(QgsProcessingException, match="Cancelled"):
        run_algorithm(DETECT, feedback, BEFORE=town[1], AFTER=town[1], **earlier)


@pytest.mark.parametrize("through", ["itself", "a link", "a VRT", "a folder", "another output"])
def test_an_output_that_is_an_input_is_refused(run_algorithm, town, tmp_path, through):
    output = translated(town[0], tmp_path / "sheets" / "before.tif")
    (tmp_path / "link.tif").symlink_to(output)
    parameters = {
        "itself": {"BEFORE": add_raster(output)},
        "a link": {"BEFORE": tmp_path / "link.tif"},
        "a VRT": {"BEFORE": translated(translated(output, tmp_path / "inner.vrt"), tmp_path / "outer.vrt")},
        "a folder": {"BEFORE_FOLDER": output.parent},
        "another output": {"BEFORE": town[0], "OUTPUT_PROBABILITY": output},
    }[through]
    content = output.read_bytes()
    with pytest.raises(QgsProcessingException, match=r"one of the inputs|Two outputs"):
        run_algorithm(DETECT, AFTER=town[1], OUTPUT=output, **parameters)
    assert output.read_bytes() == content


def test_an_output_that_is_open_is_replaced_and_reloaded(run_algorithm, town, clean, tmp_path):
    layer = add_raster(shutil.copy(clean / "change.tif", tmp_path))
    assert layer.dataProvider().bandStatistics(1).maximumValue == 1
    run_algorithm(DETECT, BEFORE=town[1], AFTER=town[1], OUTPUT=tmp_path / "change.tif")
    assert layer.dataProvider().bandStatistics(1).maximumValue == 0


def test_rows_of_a_batch_share_one_worker(detect, town):
    detect(*town[:2])
    warm = [w.process.pid for w in worker.pool.idle]
    detect(town[1], town[0])
    assert [w.process.pid for w in worker.pool.idle] == warm


def test_a_model_chains_detection_and_threshold(town, tmp_path):
    source = QgsProcessingModelChildParameterSource
    model = QgsProcessingModelAlgorithm("chain")
    steps = {
        "detect": (DETECT, {"BEFORE": str(town[0]), "AFTER": str(town[1])}),
        "tune": ("imaf:threshold", {"THRESHOLD": 0.8, "MIN_AREA": 5, "OUTPUT": str(tmp_path / "tuned.tif")}),
    }
    for name, (algorithm, values) in steps.items():
        child = QgsProcessingModelChildAlgorithm(algorithm)
        child.setChildId(name)
        for key, value in values.items():
            child.addParameterSources(key, [source.fromStaticValue(value)])
        if name == "tune":
            child.addParameterSources("FOLDER", [source.fromChildOutput("detect", "OUTPUT_FOLDER")])
        model.addChildAlgorithm(child)
    feedback = QgsProcessingFeedback()
    outputs, succeeded = model.run({}, QgsProcessingContext(), feedback)
    assert succeeded, feedback.textLog()
    cli("detect", *town[:2], "--out", tmp_path / "direct", "--threshold", 0.8, "--min-area", 5)
    tuned = outputs["CHILD_RESULTS"]["tune"]["OUTPUT"]
    assert (pixels(tuned) == pixels(tmp_path / "direct" / "change.tif")).all()


def test_threshold_may_not_write_over_the_probabilities_it_reads(run_algorithm, earlier):
    folder = earlier["OUTPUT"].parent
    with pytest.raises(QgsProcessingException, match=r"probability\.tif"):
        run_algorithm("imaf:threshold", FOLDER=folder, THRESHOLD=0.9, OUTPUT=folder / "probability.tif")
