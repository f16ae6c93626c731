import pytest
from qgis.core import QgsProcessingException, QgsVectorLayer
from qgis_helpers import add_polygons, pixels, town_box


def test_each_zone_keeps_its_attributes_and_gets_its_figures(run_algorithm, town, tmp_path):
    zones = add_polygons(town_box(0, 0, 256, 512), town_box(0, 0, 1024, 512), town_box(-99, 0, -9, 9))
    zones.dataProvider().changeAttributeValues({1: {0: "=west"}})
    out = run_algorithm("imaf:summarisebyzone", CHANGE=town[2], ZONES=zones, OUTPUT=tmp_path / "zones.gpkg")
    west, wide, outside = QgsVectorLayer(out["OUTPUT"]).getFeatures()
    label = pixels(town[2])
    assert west["name"] == "=west"
    assert west["changed_share"] == pytest.approx(label[:, :256].mean(), abs=1e-5)
    assert wide["changed_m2"] == pytest.approx(label.sum() / 4, rel=1e-3)
    assert wide["unobserved_m2"] == pytest.approx(256**2, rel=1e-3)
    assert wide["change_count"] >= west["change_count"] > outside["change_count"] == 0
    assert not outside["changed_share"]

    with pytest.raises(QgsProcessingException, match="one of the inputs"):
        run_algorithm("imaf:summarisebyzone", CHANGE=town[2], ZONES=out["OUTPUT"], OUTPUT=out["OUTPUT"])


def test_imagery_in_place_of_a_change_raster_is_refused(run_algorithm, town):
    with pytest.raises(QgsProcessingException, match="not a change raster"):
        run_algorithm(
            "imaf:summarisebyzone", CHANGE=town[0], ZONES=add_polygons(town_box(0, 0, 9, 9)), OUTPUT="memory:"
        )
