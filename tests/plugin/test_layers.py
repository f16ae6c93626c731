"""What only QGIS knows about a layer reaches the runtime."""

import shutil

import numpy as np
import pytest
from osgeo import gdal
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsProcessingException,
    QgsProcessingFeatureSourceDefinition,
    QgsRasterDataProvider,
    QgsRasterRange,
)
from qgis_helpers import add_polygons, add_raster, agreement, pixels, read_report, town_box, translated


def painted(source, path, value, **options):
    """With a block of one value, which is returned as a mask."""
    block = np.zeros((512, 512), bool)
    block[100:200, 150:300] = True
    dataset = gdal.Open(str(translated(source, path, **options)), gdal.GA_Update)
    dataset.WriteArray(np.where(block, value, dataset.ReadAsArray()))
    return block


def nodata(folder):
    return pixels(folder / "change.tif") == 255


def test_a_crs_set_on_the_layer_replaces_the_files(detect, town, clean, tmp_path):
    layer = add_raster(translated(town[0], tmp_path / "wrong.tif", outputSRS="EPSG:32610"))
    with pytest.raises(QgsProcessingException, match="do not overlap"):
        detect(layer, town[1])
    layer.setCrs(QgsCoordinateReferenceSystem("EPSG:32631"))
    assert agreement(detect(layer, town[1]), clean) == 1


def test_nodata_set_on_the_layer_is_nodata(detect, town, tmp_path):
    block = painted(town[0], tmp_path / "before.tif", 999, outputType=gdal.GDT_UInt16)
    layer = add_raster(tmp_path / "before.tif")
    for band in (1, 2, 3):
        layer.dataProvider().setUserNoDataValue(band, [QgsRasterRange(999, 999)])
    assert (nodata(detect(layer, town[1], ALIGN=False)) == block).all()


def test_a_files_nodata_switched_off_on_the_layer_is_data(detect, town, tmp_path):
    painted(town[0], tmp_path / "before.tif", 77, noData=77)
    layer = add_raster(tmp_path / "before.tif")
    for band in (1, 2, 3):
        layer.dataProvider().setUseSourceNoDataValue(band, False)
    assert not nodata(detect(layer, town[1], ALIGN=False)).any()


@pytest.mark.parametrize("name", ["town.kea", "town.jxl", "town.nc"])
def test_a_format_that_only_qgis_reads_is_exported(detect, town, clean, tmp_path, name):
    driver = {"kea": "KEA", "jxl": "JPEGXL", "nc": "netCDF"}[name[5:]]
    if gdal.GetDriverByName(driver) is None:
        pytest.skip(f"this QGIS has no {driver} driver")
    source = translated(town[0], tmp_path / name, format=driver)
    if driver == "netCDF":  # a variable for each band, so a VRT of subdatasets
        bands = [f'NETCDF:"{source}":Band{band}' for band in (1, 2, 3)]
        gdal.BuildVRT(str(source := tmp_path / "bands.vrt"), bands, separate=True)
    assert agreement(detect(add_raster(source), town[1]), clean) >= 0.99


def test_a_vrt_over_such_a_format_and_a_file_in_memory(detect, town, clean, tmp_path):
    gdal.Translate("/vsimem/before.tif", str(town[0]))
    over = translated("/vsimem/before.tif", tmp_path / "over.vrt")
    for source in ("/vsimem/before.tif", over):
        folder = detect(add_raster(source), town[1])
        assert agreement(folder, clean) == 1
        assert read_report(folder)["inputs"]["before"]["path"].startswith(str(folder / "inputs"))


def test_two_subdatasets_of_one_geopackage(detect, town, clean, tmp_path):
    path = tmp_path / "both.gpkg"
    for raster in town[:2]:
        options = [f"RASTER_TABLE={raster.stem}", "APPEND_SUBDATASET=YES", "TILE_FORMAT=PNG"]
        translated(raster, path, format="GPKG", creationOptions=options)
    before, after = (add_raster(f"GPKG:{path}:{table}", table) for table in ("before", "after"))
    assert agreement(detect(before, after), clean) >= 0.99


def test_a_raster_calculators_virtual_layer(detect, town):
    def brightness(raster):
        parameters = QgsRasterDataProvider.VirtualRasterParameters()
        source = QgsRasterDataProvider.VirtualRasterInputLayers()
        source.name, source.uri, source.provider = "a", str(raster), "gdal"
        parameters.crs, parameters.extent = (
            QgsCoordinateReferenceSystem("EPSG:32631"),
            town_box(0, 0, 512, 512),
        )
        parameters.width = parameters.height = 512
        parameters.formula, parameters.rInputLayers = '"a@1" + "a@2"', [source]
        return add_raster(
            QgsRasterDataProvider.encodeVirtualRasterProviderUri(parameters), "sum", "virtualraster"
        )

    folder = detect(brightness(town[0]), brightness(town[1]), MODEL="irmad")
    exported = pixels(read_report(folder)["inputs"]["after"]["path"])
    assert (exported == pixels(town[1])[:2].sum(axis=0)).all()


def test_an_extent_in_another_crs(detect, town, clean):
    folder = detect(*town[:2], EXTENT="3.0005,3.0025,45.1515,45.1530 [EPSG:4326]")
    assert pixels(folder / "change.tif").shape == pytest.approx((334, 315), abs=3)
    assert agreement(folder, clean) >= 0.99


def test_selected_features_of_a_memory_layer_are_the_area(detect, town, clean):
    layer = add_polygons(town_box(0, 0, 60, 60), town_box(100, 200, 400, 512))
    layer.selectByIds([2])
    folder = detect(*town[:2], AOI=QgsProcessingFeatureSourceDefinition(layer.id(), True))
    assert pixels(folder / "change.tif").shape == (312, 300)
    assert agreement(folder, clean) >= 0.99


def test_an_empty_area_is_refused_and_not_taken_for_everywhere(detect, town):
    with pytest.raises(QgsProcessingException, match="has no polygons"):
        detect(*town[:2], AOI=add_polygons())


@pytest.mark.parametrize("kind", ["polygons", "raster", "raster with a CRS set on it"])
def test_masks(detect, town, tmp_path, kind):
    crs = "EPSG:32610" if "CRS" in kind else "EPSG:32631"
    block = painted(town[2], tmp_path / "mask.tif", 9, scaleParams=[[0, 1, 0, 0]], outputSRS=crs)
    mask = (
        add_polygons(town_box(150, 100, 300, 200))
        if kind == "polygons"
        else add_raster(tmp_path / "mask.tif")
    )
    mask.setCrs(QgsCoordinateReferenceSystem("EPSG:32631"))
    assert (nodata(detect(*town[:2], AFTER_MASK=mask, ALIGN=False)) == block).all()


def test_band_mapping(detect, town, clean, tmp_path):
    options = {
        "bandList": [3, 2, 1, 1],
        "outputType": gdal.GDT_UInt16,
        "options": ["-colorinterp", "undefined,undefined,undefined,undefined"],
    }
    unnamed = translated(town[0], tmp_path / "bgr.tif", **options)
    with pytest.raises(QgsProcessingException, match="red"):
        detect(unnamed, town[1])
    assert agreement(detect(unnamed, town[1], BEFORE_BANDS="red=3,green=2,blue=1"), clean) >= 0.99


def test_folders_of_band_files_and_of_sheets(detect, town, clean, tmp_path):
    for number, name in enumerate(("red", "green", "blue"), 1):
        translated(town[0], tmp_path / "bands" / f"town_{name}.tif", bandList=[number])
    for name, window in {"west": (0, 0, 200, 512), "east": (200, 0, 312, 512)}.items():
        translated(town[1], tmp_path / "sheets" / f"{name}.tif", srcWin=window)
    assert agreement(detect(tmp_path / "bands", town[0], AFTER_FOLDER=tmp_path / "sheets"), clean) >= 0.99


def test_a_layer_whose_file_has_gone_is_named(detect, town, tmp_path):
    layer = add_raster(shutil.copy(town[0], tmp_path / "gone.tif"))
    (tmp_path / "gone.tif").unlink()
    with pytest.raises(QgsProcessingException, match="gone"):
        detect(layer, town[1])


def test_a_new_run_removes_old_exports_but_not_one_that_it_reads(run_algorithm, town, tmp_path):
    def run(before):
        outputs = {"OUTPUT": tmp_path / "change.tif", "OUTPUT_FOLDER": tmp_path}
        run_algorithm("imaf:detectchanges", BEFORE=before, AFTER=town[1], MODEL="irmad", **outputs)
        return list(tmp_path.glob("inputs/*.tif"))

    gdal.Translate("/vsimem/earlier.tif", str(town[0]))
    (exported,) = run(add_raster("/vsimem/earlier.tif"))
    assert run(exported) == [exported]
    assert run(town[0]) == []
