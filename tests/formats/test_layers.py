import zipfile
from pathlib import Path

import geopandas
import numpy as np
import pytest
import rasterio
import shapely
from openpyxl import Workbook
from rasterio import Affine
from rasterio.control import GroundControlPoint

from pwd_data.errors import InputError, UsageError
from pwd_data.imagery import read_frame

UTM = "EPSG:32650"


def ground(left=20, top=30, right=70, bottom=60):
    """Pixels of the default scene, on the map."""
    return shapely.box(500_000 + left / 4, 3_300_000 - bottom / 4, 500_000 + right / 4, 3_300_000 - top / 4)


def save(name, /, shapes=None, crs=UTM, layer=None, **fields):
    Path(name).parent.mkdir(exist_ok=True)
    frame = geopandas.GeoDataFrame(fields, geometry=[ground()] if shapes is None else shapes, crs=UTM)
    frame.to_crs(crs).to_file(name, "LIBKML" if name.endswith(".kml") else None, layer=layer)


def lonlat():
    return geopandas.GeoSeries([ground().centroid], crs=UTM).to_crs(4326)[0].coords[0]


@pytest.fixture(autouse=True)
def scene(site):
    site.scene()


@pytest.mark.parametrize(
    ("name", "crs"),
    [
        ("scene.gpkg", 4548),
        ("scene.shp", 3857),
        ("scene.geojson", 4326),
        ("scene.geojson", 4548),
        ("scene.kml", 4326),
        ("trees.gpkg", UTM),
    ],
)
def test_any_format_in_any_crs(site, name, crs):
    save(name, crs=crs, Label=["枯死木"], stage=["early"])
    assert site.labels("scene.tif") == site.labels(name) == [("枯死木", site.box)]
    assert site.read().labels[0][2:] == ((), "early")


def test_geojson_called_json_and_kmz(site):
    save("x.geojson", label=["dead"])
    Path("x.geojson").rename("scene.json")
    assert site.labels() == [("dead", site.box)]
    save("x.kml", Name=["sick"])
    with zipfile.ZipFile("x.kmz", "w") as archive:
        archive.write("x.kml", "doc.kml")
    assert site.labels(labels=["x.kmz"]) == [("sick", site.box)]


def test_rotated_scene_and_outlines(site):
    transform = Affine.translation(500_000, 3_300_000) @ Affine.rotation(30) @ Affine.scale(0.2, -0.3)
    site.scene(transform=transform)
    ring = [(20, 30), (70, 30), (45, 60)]
    save("scene.gpkg", [shapely.Polygon([transform @ point for point in ring])])
    assert site.labels() == [("tree", site.box)]
    assert np.allclose(site.read().labels[0].polygons[0], ring)


def test_kinds_of_geometry_are_accounted_for(site):
    halves, apart = ([ground(20, 30, 44, 60), ground(46, 30, 70, 60)], [ground(0, 0, 8, 8), ground(150, 0, 158, 8)])
    line = shapely.LineString(ground().exterior.coords[:3])
    shapes = [
        *map(shapely.MultiPolygon, (halves, apart)),
        shapely.LineString(ground().exterior),
        line,
        None,
        ground(900, 0, 920, 9),
    ]
    save("scene.gpkg", shapes, label=list("abcdef"))
    assert site.labels() == [("a", site.box), ("b", (0, 0, 8, 8)), ("b", (150, 0, 158, 8)), ("c", site.box)]
    assert site.read().left_out == [("d", "a line has no area")]
    assert site.find().unplaced == [("e", "it has no position"), ("f", "it lies on no scene")]


def test_which_field_is_the_class(site):
    save("scene.gpkg", name=["T001"], kind=[7])
    assert [site.labels(**how)[0][0] for how in ({}, {"default_label": "sick"}, {"label_field": "KIND"})] == [
        "tree",
        "sick",
        "7",
    ]
    with pytest.raises(InputError, match="one of: name, kind"):
        site.read(label_field="class")


def test_shapefile_without_its_companions(site):
    geopandas.GeoDataFrame({"label": ["枯死松树"]}, geometry=[ground()], crs=UTM).to_file("scene.shp", encoding="gbk")
    assert site.labels() == [("枯死松树", site.box)]
    Path("scene.cpg").unlink()
    Path("scene.prj").unlink()
    assert site.labels(encoding="gbk") == [("枯死松树", site.box)]
    with pytest.raises(InputError, match="--encoding gbk"):
        site.read()
    Path("scene.dbf").unlink()
    with pytest.raises(InputError, match=r"\.dbf"):
        site.read()


@pytest.mark.parametrize(
    "text",
    [
        "lon,lat,label\n{lon},{lat},dead\n",
        "Survey 3\r\n\r\n纬度;经度;类别\r\n{lat};{lon};dead\r\n",
        "Easting (m),Northing (m),class\n500011.25,3299988.75,dead\n",
        "X,Y,class\n3299988.75,500011.25,dead\n",
        "x,y,class\n{lon},{lat},dead\n",
    ],
)
def test_field_points(site, text):
    lon, lat = lonlat()
    text = text.format(lon=lon, lat=lat)
    site.write("scene.csv", text.replace(".", ",") if ";" in text else text)
    assert site.labels(crown_size=5) == [("dead", pytest.approx((35, 35, 55, 55), abs=0.02))]
    with pytest.raises(InputError, match="--crown-size"):
        site.read()


def test_field_points_from_excel_in_a_national_grid(site):
    point = geopandas.GeoSeries([ground().centroid], crs=UTM).to_crs(4527)[0]
    book = Workbook()
    for row in (
        ["疫木调查"],
        [],
        ["编号", "北坐标", "东坐标"],
        ["001", point.y, point.x],
        ["002"],
        ["003", None, None, "lost"],
    ):
        book.active.append(row)
    book.save("survey.xlsx")
    assert site.labels(crown_size=5, crs="EPSG:4527") == [("tree", pytest.approx((35, 35, 55, 55), abs=0.02))]
    assert [reason for _, reason in site.find(crown_size=5, crs="EPSG:4527").unplaced] == ["it has no position"] * 2
    with pytest.raises(InputError, match="--labels-crs"):
        site.read(labels=["survey.xlsx"], crown_size=5)
    with pytest.raises(UsageError, match="--labels-crs"):
        site.read(crs="EPSG:99")


def test_one_layer_over_many_scenes(site):
    site.scene("east.tif", west=500_040)
    site.scene("far.tif", west=600_000)
    save("trees.gpkg", [ground(), ground(150, 0, 180, 20), ground(200, 0, 220, 20)])
    assert site.counts() == site.counts(labels=["trees.gpkg"]) == {"east.tif": 2, "far.tif": None, "scene.tif": 2}
    assert site.find().unplaced == []


def test_an_overlapping_neighbour_is_not_checked_by_the_trees_that_it_shares(site):
    site.scene("east.tif", west=500_030)
    save("trees.gpkg", [ground(), ground(130, 0, 150, 20)])
    assert site.counts() == {"east.tif": None, "scene.tif": 2}


def test_area_says_what_was_looked_at(site):
    site.scene("east.tif", west=500_040)
    site.scene("far.tif", west=600_000)
    save("trees.gpkg")
    save("area.geojson", [ground(0, 0, 200, 100) - ground(100, 10, 120, 20)], crs=4326)
    area = Path("area.geojson")
    assert site.counts(area=area) == {"east.tif": 0, "far.tif": None, "scene.tif": 1}
    assert site.counts("east.tif", labels=["trees.gpkg"], area=area) == {"east.tif": 0}
    ((shell, hole),) = site.read("scene.tif", area=area).area
    assert shapely.Polygon(shell, [hole]).area == pytest.approx(200 * 100 - 200)
    with pytest.raises(InputError, match="no polygon"):
        site.find("far.tif", area=area)


def test_a_layer_that_misses_is_a_problem_and_an_empty_one_needs_an_area(site):
    geopandas.GeoDataFrame(geometry=[ground()], crs=32651).to_file("scene.gpkg")
    inputs = site.find()
    assert "CRS" in inputs.problems[0].remedy
    assert not inputs.items[0].claims
    save("scene.gpkg", [])
    save("area.gpkg")
    assert (site.counts(), site.counts(area=Path("area.gpkg"))) == ({"scene.tif": None}, {"scene.tif": 0})


def test_another_sites_layer_is_a_problem_only_if_its_folder_was_given(site):
    save("trees.gpkg", [ground(900, 0, 920, 9)])
    assert site.counts("scene.tif") == {"scene.tif": None}
    with pytest.raises(InputError, match="falls on a scene"):
        site.counts()


def test_a_layer_needs_a_georeference(site):
    site.photos("a.jpg")
    save("trees.gpkg")
    assert site.counts("a.jpg") == {"a.jpg": None}
    with pytest.raises(InputError, match="georeferenced"):
        site.read("a.jpg", labels=["trees.gpkg"])


def test_other_layers_are_not_labels(site):
    save("compartments.shp", [ground(-200, -200, 400, 400)], **{"class": ["pine"]})
    save("plot.geojson", [ground(10, 10, 110, 110)])
    save("scene.gpkg", label=["dead"], confidence=[0.9])
    save("2023/trees.gpkg")
    site.scene("2023/scene.tif")
    lon, lat = lonlat()
    site.write("flight.csv", f"name,lon,lat,yaw\nDJI_1.JPG,{lon},{lat},90")
    site.write("gcp.csv", f"id,lon,lat\n1,{lon},{lat}")
    site.write("costs.csv", "item,yuan\nfuel,300")
    assert site.counts(crown_size=5) == {"2023/scene.tif": 1, "scene.tif": None}


def test_a_geopackage_gives_all_its_layers_of_trees(site):
    save("scene.gpkg", [ground(-200, -200, 400, 400)], layer="compartments")
    save("scene.gpkg", layer="sick")
    save("scene.gpkg", [ground(0, 0, 9, 9)], layer="healthy")
    assert site.labels() == [("sick", site.box), ("healthy", (0, 0, 9, 9))]


def test_named_layers_add_up_unless_they_contradict(site):
    save("gis/early.shp")
    save("gis/early copy.gpkg", label=["early"])
    save("gis/late.shp", [ground(0, 0, 9, 9)])
    assert site.labels(labels=["gis"]) == [("early", site.box), ("late", (0, 0, 9, 9))]
    save("gis/late.shp")
    with pytest.raises(InputError, match="same tree differently"):
        site.read(labels=["gis"])


def test_a_scene_is_not_kept_with_one_of_its_layers_unread(site):
    save("early.gpkg")
    site.write("late.gpkg", b"SQLite format 3\0 cut short")
    (item,) = site.find(labels=["early.gpkg", "late.gpkg"]).items
    with pytest.raises(InputError, match=r"late\.gpkg"):
        item.read(read_frame(item.image))


def test_a_datum_without_a_known_shift_is_refused(site):
    save("scene.gpkg", crs=2384)  # Xian 1980, which lies about 100 m from WGS84
    with pytest.raises(InputError, match="datum"):
        site.read()


@pytest.mark.filterwarnings("ignore:invalid value")
def test_nan_coordinates_are_refused(site):
    save("scene.gpkg", [ground(), shapely.Polygon([(500_001, 3_299_999), (np.nan, 3_299_990), (500_009, 3_299_999)])])
    with pytest.raises(InputError, match=r"feature 2 .*NaN"):
        site.read()


def test_google_earth_folders_are_classes(site):
    ring = " ".join(f"{x},{y},0" for x, y in geopandas.GeoSeries([ground()], crs=UTM).to_crs(4326)[0].exterior.coords)
    outline = f"<outerBoundaryIs><LinearRing><coordinates>{ring}</coordinates></LinearRing></outerBoundaryIs>"
    mark = f"<Placemark><name>Untitled Polygon</name><Polygon>{outline}</Polygon></Placemark>"
    folders = "".join(f"<Folder><name>{name}</name>{mark}</Folder>" for name in ("早期", "dead"))
    head = '<?xml version="1.0" encoding="GBK"?>\n<kml xmlns="http://www.opengis.net/kml/2.2">'
    site.write("scene.kml", f"{head}<Document>{folders}</Document></kml>".encode("gbk"))
    assert site.labels(encoding="gbk") == [("早期", site.box), ("dead", site.box)]


def test_a_kml_document_without_a_name(site):
    mark = "<Placemark><Point><coordinates>{},{}</coordinates></Point></Placemark>".format(*lonlat())
    site.write("dead.kml", f'<kml xmlns="http://www.opengis.net/kml/2.2"><Document>{mark}</Document></kml>')
    assert site.labels(crown_size=5) == [("dead", pytest.approx((35, 35, 55, 55), abs=0.02))]


def test_a_kml_is_never_taken_for_a_format_that_names_other_files(site, here):
    save("private/other.gpkg", label=["private"])
    layer = f"<OGRVRTLayer name='other'><SrcDataSource>{here}/private/other.gpkg</SrcDataSource></OGRVRTLayer>"
    mark = "<Placemark><Point><coordinates>{},{}</coordinates></Point></Placemark>".format(*lonlat())
    site.write("dead.kml", f"<kml><OGRVRTDataSource>{layer}</OGRVRTDataSource><Document>{mark}</Document></kml>")
    assert [name for name, _ in site.labels("scene.tif", labels=["dead.kml"], crown_size=5)] == ["dead"]


def test_gpx_waypoints(site):
    lon, lat = lonlat()
    point = f'<wpt lat="{lat}" lon="{lon}"><name>001</name></wpt>'
    site.write("day1.gpx", f'<gpx version="1.1" creator="GPS" xmlns="http://www.topografix.com/GPX/1/1">{point}</gpx>')
    assert site.labels(crown_size=5) == [("tree", pytest.approx((35, 35, 55, 55), abs=0.02))]


def test_a_roughly_placed_scene_takes_no_layer(site):
    Path("scene.tif").unlink()
    points = [GroundControlPoint(y, x, 500_000 + x / 4, 3_300_000 - y / 4) for x, y in ((0, 0), (160, 0), (0, 120))]
    with rasterio.open("scene.tif", "w", "GTiff", 160, 120, 3, UTM, dtype="uint8", gcps=points):
        save("scene.gpkg")
    with pytest.raises(InputError, match="Orthorectify"):
        site.read()
