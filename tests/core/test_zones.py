import csv

import numpy as np
import pyogrio.raw
import pytest
import rasterio.features
import rasterio.warp
import shapely
from affine import Affine
from scenes import Image, imaf
from shapely.geometry import mapping, shape

CRS = "EPSG:32631"
GRID = Affine(10, 0, 499_000, 0, -10, 5_000_000)
PIXEL_M2 = 100 / 0.9996**2  # UTM's scale on its central meridian


def on_map(shapes):
    return shapely.transform(np.array(shapes), lambda xy: np.column_stack(GRID * tuple(xy.T)))


def write_zones(path, shapes, crs=CRS, **columns):
    values = [np.ma.asarray(column) for column in columns.values()]
    masks = [np.ma.getmaskarray(column) for column in values]
    options = {"crs": crs, "geometry_type": "Unknown", "field_mask": masks}
    pyogrio.raw.write(str(path), shapely.to_wkb(shapes), [v.data for v in values], list(columns), **options)
    return path


@pytest.fixture
def summarise(tmp_path):
    def run(values, zones, zone_crs=CRS, transform=GRID, crs=CRS, **columns):
        change = Image(values[None].astype(np.uint8), transform, crs).save(
            tmp_path / "change.tif", nodata=255
        )
        zones = write_zones(tmp_path / "zones.gpkg", zones, zone_crs, **columns)
        assert imaf("zones", change, zones, "--out", tmp_path / "out.gpkg") == 0
        meta, _, _, fields = pyogrio.raw.read(tmp_path / "out.gpkg")
        return dict(zip(meta["fields"], fields, strict=True))

    return run


@pytest.mark.parametrize("zone_crs", [CRS, "EPSG:4326", "EPSG:3857"])
def test_overlapping_zones_get_the_exact_overlap_of_changes_and_gaps(summarise, zone_crs):
    random = np.random.default_rng(1)
    values = random.choice([0, 1, 255], (60, 20), p=[0.5, 0.4, 0.1]).repeat(9, 0).repeat(7, 1)
    centres = shapely.points(random.uniform(-10, 1.05 * np.array([140, 540]), (40, 2)))
    discs = shapely.buffer(centres, np.geomspace(0.3, 300, 40), quad_segs=3)
    zones = on_map(shapely.difference(discs, shapely.buffer(centres, 0.2)))
    moved = [shape(rasterio.warp.transform_geom(CRS, zone_crs, mapping(z.segmentize(50)))) for z in zones]
    found = summarise(values, moved, zone_crs)

    patches = [
        (shape(g), value) for g, value in rasterio.features.shapes(values.astype("u1"), transform=GRID)
    ]
    changed, same = (shapely.intersection(zones[:, None], [g for g, v in patches if v == w]) for w in (1, 0))
    changed_m2, same_m2 = (shapely.area(parts).sum(axis=1) * PIXEL_M2 / 100 for parts in (changed, same))
    close = {"rtol": 1e-4, "atol": 0.1}
    np.testing.assert_allclose(found["zone_m2"], shapely.area(zones) * PIXEL_M2 / 100, **close)
    np.testing.assert_allclose(found["changed_m2"], changed_m2, **close)
    np.testing.assert_allclose(
        found["unobserved_m2"], found["zone_m2"] - changed_m2 - same_m2, rtol=1e-4, atol=2
    )
    seen = changed_m2 + same_m2 > 0
    np.testing.assert_allclose(
        found["changed_share"][seen], changed_m2[seen] / (changed_m2 + same_m2)[seen], atol=1e-3
    )
    assert np.isnan(found["changed_share"][~seen]).all()
    surely, perhaps = ((shapely.area(changed) > sliver).sum(axis=1) for sliver in (1, 0))
    assert (surely <= found["change_count"]).all() and (found["change_count"] <= perhaps).all()


def test_a_change_counts_once_across_blocks_and_not_where_it_only_touches(summarise):
    values = np.zeros((600, 2100))
    values[10:500, 100] = values[10:500, 2090] = values[500, 100:2091] = 1  # a U over every block's edge
    zones = on_map([shapely.box(0, 0, 2100, 100), shapely.box(0, 0, 100, 600), shapely.box(0, 0, 2100, 600)])
    found = summarise(values, zones)
    assert found["change_count"].tolist() == [1, 0, 1]
    np.testing.assert_allclose(found["changed_m2"], np.array([180, 0, values.sum()]) * PIXEL_M2, rtol=1e-4)


def test_areas_in_web_mercator_are_on_the_ground(summarise):
    top = 5_621_521  # 45° north
    mercator = {"transform": Affine(10, 0, 0, 0, -10, top), "crs": "EPSG:3857", "zone_crs": "EPSG:3857"}
    found = summarise(np.ones((10, 10)), [shapely.box(0, top - 100, 200, top)], **mercator)
    assert found["changed_m2"][0] == pytest.approx(5000, rel=1e-3)
    assert found["unobserved_m2"][0] == pytest.approx(5000, rel=1e-3)


def test_odd_zones_keep_their_rows_and_attributes(summarise):
    bow_tie = shapely.Polygon([(0, 0), (10, 10), (10, 0), (0, 10)])
    doubled = shapely.MultiPolygon([shapely.box(0, 0, 6, 10), shapely.box(4, 0, 10, 10)])
    number = np.ma.array([7, 0, 9], mask=[False, True, False])
    found = summarise(
        np.ones((10, 10)), on_map([bow_tie, None, doubled]), number=number, changed_m2=[1, 2, 3]
    )
    np.testing.assert_allclose(found["changed_m2"], np.array([50, 0, 100]) * PIXEL_M2, rtol=1e-4)
    np.testing.assert_array_equal(found["number"], [7, np.nan, 9])
    assert found["fid"].tolist() == [1, 2, 3]


def test_a_zone_of_half_the_globe_holds_all_the_change(summarise):
    found = summarise(np.ones((10, 10)), [shapely.box(-120, -60, 120, 70)], "EPSG:4326")
    assert found["changed_m2"][0] == pytest.approx(100 * PIXEL_M2, rel=1e-4)
    assert found["changed_share"][0] == pytest.approx(1, abs=1e-3)


@pytest.mark.filterwarnings("ignore:.*crs")
def test_without_georeferencing_there_are_shares_but_no_areas(summarise):
    pixels = {"transform": Affine(1, 0, 0, 0, -1, 0), "crs": None, "zone_crs": None}
    found = summarise(np.eye(4), [shapely.box(0, -2, 2, 0)], **pixels)
    assert (found["changed_share"][0], found["change_count"][0]) == (0.5, 2)
    assert np.isnan(found["changed_m2"][0])


def test_a_result_sums_to_its_report_and_names_stay_text(town_result, tmp_path):
    everything = shapely.box(490_000, 4_990_000, 510_000, 5_010_000)
    zones = write_zones(tmp_path / "zones.gpkg", [everything], name=np.array(["=cmd()"], object))
    assert imaf("zones", town_result.folder, zones, "--out", tmp_path / "zones.csv") == 0
    (row,) = csv.DictReader((tmp_path / "zones.csv").read_text(encoding="utf-8-sig").splitlines())
    assert row["name"] == "'=cmd()"
    assert float(row["changed_m2"]) == pytest.approx(town_result.report["changed_area_m2"], abs=0.02)
    assert int(row["change_count"]) == town_result.report["polygons"]


@pytest.mark.parametrize(
    ("raster", "zones", "out", "words"),
    [
        ("probability.tif", "near.gpkg", "out.gpkg", "not a change raster"),
        ("change.tif", "far.gpkg", "out.gpkg", "No zone lies on"),
        ("change.tif", "gone.gpkg", "out.gpkg", "was not found"),
        ("change.tif", "near.gpkg", "far.gpkg", "would be lost"),
        ("change.tif", "near.gpkg", "out.shp", "must end in"),
    ],
)
def test_refusals_leave_every_file_as_it_was(town_result, tmp_path, capsys, raster, zones, out, words):
    write_zones(tmp_path / "near.gpkg", [shapely.box(500_000, 4_999_900, 500_100, 5_000_000)])
    write_zones(tmp_path / "far.gpkg", [shapely.box(0, 0, 1, 1)])
    files = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert imaf("zones", town_result.folder / raster, tmp_path / zones, "--out", tmp_path / out) == 2
    assert words in capsys.readouterr().err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == files
