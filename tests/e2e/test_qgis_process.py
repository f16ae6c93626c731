import shutil

from qgis_helpers import cli, contents, pixels


def test_relative_paths_and_a_folder_give_the_command_lines_raster(qgis_process, town, tmp_path):
    (tmp_path / "sheets").mkdir()
    shutil.copy(town[0], tmp_path / "sheets")
    shutil.copy(town[1], tmp_path)
    outputs = {"OUTPUT": "change.tif", "OUTPUT_POLYGONS": "changes.shp"}
    done = qgis_process("imaf:detectchanges", cwd=tmp_path, BEFORE="sheets", AFTER="after.tif", **outputs)
    assert done.returncode == 0, done.stderr
    cli("detect", *town[:2], "--out", tmp_path / "cli")
    assert (pixels(tmp_path / "change.tif") == pixels(tmp_path / "cli" / "change.tif")).all()
    assert done.results["POLYGON_COUNT"] > 0 and (tmp_path / "changes.dbf").exists()


def test_a_refusal_fails_with_one_message_and_overwrites_nothing(qgis_process, town, tmp_path):
    output = tmp_path / "out" / "change.tif"
    output.parent.mkdir()
    output.write_text("earlier")
    earlier = contents(output.parent)
    done = qgis_process("imaf:detectchanges", BEFORE=tmp_path / "missing.tif", AFTER=town[1], OUTPUT=output)
    assert done.returncode != 0
    assert "missing.tif was not found" in done.stdout + done.stderr
    assert "Traceback" not in done.stdout + done.stderr
    assert contents(output.parent) == earlier
