"""Rasters as analysts have them, loaded as layers. Each is saved here with QGIS's own GDAL."""

import shutil
import zipfile

import numpy as np
import pytest
from osgeo import gdal, gdal_array
from qgis.core import QgsDistanceArea, QgsProcessingException, QgsProject, QgsVectorLayer
from qgis_helpers import ROOT, add_raster, agreement, cli, pixels, read_report, translated

SAME_GRID, RESCALED, SHIFTED, REPROJECTED = 0.99, 0.97, 0.95, 0.85
MONTPELLIER = ROOT.parent / "shared" / "data" / "geo" / "montpellier"


def saved_like(original, values, path, transform=None, **options):
    dataset = gdal.GetDriverByName("MEM").CreateCopy("", gdal_array.OpenArray(np.ascontiguousarray(values)))
    model = gdal.Open(str(original))
    dataset.SetProjection(model.GetProjection())
    dataset.SetGeoTransform(transform or model.GetGeoTransform())
    gdal.Translate(str(path), dataset, **options)
    return path


def warped(source, path, **options):
    gdal.Warp(str(path), str(source), resampleAlg="cubic", **options)
    return path


def zipped(source, folder):
    with zipfile.ZipFile(folder / "a.zip", "w") as archive:
        archive.write(source, "a.tif")
    return f"/vsizip/{folder}/a.zip/a.tif"


def stored_as(name, **options):
    return lambda source, folder: translated(source, folder / name, **options)


CORNERS = [gdal.GCP(500_000 + x / 2, 5_000_000 - y / 2, 0, x, y) for x in (0, 512) for y in (0, 512)]
KINDS = {
    "COG": (stored_as("a.tif", format="COG"), SAME_GRID),
    "VRT": (stored_as("a.vrt"), SAME_GRID),
    "JPEG 2000": (stored_as("a.jp2", creationOptions=["QUALITY=100", "REVERSIBLE=YES"]), SAME_GRID),
    "ENVI": (stored_as("a.dat", format="ENVI"), SAME_GRID),
    "IMG": (stored_as("a.img"), SAME_GRID),
    "GeoPackage": (stored_as("a.gpkg", creationOptions=["TILE_FORMAT=PNG"]), SAME_GRID),
    "PNG and world file": (stored_as("a.png", creationOptions=["WORLDFILE=YES"]), SAME_GRID),
    "odd path": (stored_as("dépôt 数据 #1/Zürich 서울 '50%' \"x\".TIF"), SAME_GRID),
    "zipped": (zipped, SAME_GRID),
    "BGR": (stored_as("a.tif", bandList=[3, 2, 1]), SAME_GRID),
    "RGBA": (lambda s, f: warped(s, f / "a.tif", dstAlpha=True), SAME_GRID),
    "11-bit": (stored_as("a.tif", outputType=gdal.GDT_UInt16, scaleParams=[[0, 255, 0, 2040]]), RESCALED),
    "reflectance": (stored_as("a.tif", outputType=gdal.GDT_Float32, scaleParams=[[0, 255, 0, 1]]), RESCALED),
    "scale tags": (
        stored_as("a.tif", options=["-ot", "Int16", "-a_scale", "0.004", "-a_offset", "-0.1"]),
        RESCALED,
    ),
    "shifted": (stored_as("a.tif", outputBounds=(500_003, 4_999_998, 500_259, 4_999_742)), SHIFTED),
    "degrees": (lambda s, f: warped(s, f / "a.tif", dstSRS="EPSG:4326"), REPROJECTED),
    "control points": (stored_as("a.tif", GCPs=CORNERS, outputSRS="EPSG:32631"), REPROJECTED),
    "south-up": (
        lambda s, f: saved_like(s, pixels(s)[:, ::-1], f / "a.tif", (500_000, 0.5, 0, 4_999_744, 0, 0.5)),
        REPROJECTED,
    ),
}


@pytest.mark.parametrize("kind", KINDS)
def test_the_same_result(detect, town, clean, tmp_path, kind):
    store, least = KINDS[kind]
    assert agreement(detect(add_raster(store(town[0], tmp_path)), town[1]), clean) >= least


@pytest.mark.parametrize("kind", ["value", "NaN", "alpha", "black collar"])
def test_nodata_stays_nodata(detect, town, tmp_path, kind):
    values, gap = pixels(town[1]), np.zeros((512, 512), bool)
    gap[:, :40] = True
    stored, options = {
        "value": (np.where(gap, -9999, values.astype(np.int16)), {"noData": -9999}),
        "NaN": (np.where(gap, np.nan, values.astype(np.float32)), {}),
        "alpha": (
            np.stack([*values, ~gap * np.uint8(255)]),
            {"creationOptions": ["PHOTOMETRIC=RGB", "ALPHA=YES"]},
        ),
        "black collar": (values * ~gap, {}),
    }[kind]
    folder = detect(
        town[0], add_raster(saved_like(town[1], stored, tmp_path / "b.tif", **options)), ALIGN=False
    )
    for output in ("change.tif", "probability.tif"):
        assert ((pixels(folder / output) == 255) == gap).all()


def test_one_pixel_and_no_change_give_an_empty_layer(detect, town, tmp_path):
    for layer in (
        add_raster(town[0]),
        add_raster(translated(town[0], tmp_path / "a.tif", srcWin=(9, 9, 1, 1))),
    ):
        polygons = QgsVectorLayer(str(detect(layer, layer) / "changes.gpkg"))
        assert polygons.isValid() and polygons.featureCount() == 0


@pytest.mark.parametrize("crs", ["EPSG:3857", "EPSG:4326"])
def test_areas_are_those_that_qgis_measures_on_the_ground(detect, town, tmp_path, crs):
    folder = detect(town[0], add_raster(warped(town[1], tmp_path / "b.tif", dstSRS=crs)))
    polygons, ruler = QgsVectorLayer(str(folder / "changes.gpkg")), QgsDistanceArea()
    ruler.setSourceCrs(polygons.crs(), QgsProject.instance().transformContext())
    ruler.setEllipsoid("EPSG:7030")
    largest = max(polygons.getFeatures(), key=lambda feature: feature["area_m2"])
    assert largest["area_m2"] == pytest.approx(ruler.measureArea(largest.geometry()), rel=0.001)


@pytest.mark.parametrize(("fault", "reason"), [("truncated", "damaged"), ("unplaced", "georeferenced")])
def test_refusals(detect, town, tmp_path, fault, reason):
    path = tmp_path / "a.tif"
    if fault == "truncated":
        path.write_bytes(translated(town[0], tmp_path / "whole.tif").read_bytes()[:300_000])
    else:
        gdal_array.SaveArray(pixels(town[0]), str(path))
    with pytest.raises(QgsProcessingException, match=reason):
        detect(add_raster(path), town[1])
    assert not list(tmp_path.glob("result*"))


@pytest.mark.skipif(not MONTPELLIER.exists(), reason="the public imagery in ../shared/data is absent")
def test_sentinel2_as_a_folder_and_a_zip_gives_the_command_lines_raster(detect, tmp_path):
    archive = shutil.make_archive(tmp_path / "after", "zip", MONTPELLIER / "after")
    folder = detect(MONTPELLIER / "before", archive, MODEL="auto")
    cli("detect", MONTPELLIER / "before", MONTPELLIER / "after", "--out", tmp_path / "cli")
    assert read_report(folder)["model"]["name"] == "sentinel2"
    assert (pixels(folder / "change.tif") == pixels(tmp_path / "cli" / "change.tif")).all()
