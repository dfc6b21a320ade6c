"""Scenes whose crowns a few lines of code can find without fail, and flights over a known forest."""

from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import rasterio
from PIL import Image
from pyproj import Geod, Transformer
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from pwd_data.imagery.pose import PoseOptions
from pwd_data.sampling import paint_forest
from pwd_data.trees import ScanOptions, find_trees, open_survey

EARTH = Geod(ellps="WGS84")
ORIGIN = (118.5, 31.2)
CLASSES = {"疫木": "early", "고사목": "late"}
TO_LONLAT = Transformer.from_crs(f"+proj=aeqd +lon_0={ORIGIN[0]} +lat_0={ORIGIN[1]} +datum=WGS84", 4326, always_xy=True)


def _found(boxes, classes):
    return SimpleNamespace(boxes=np.reshape(boxes, (-1, 4)), class_scores=np.eye(2)[classes] * 0.8 + 0.1)


def _slices_to_boxes(slices):
    return [(columns.start, rows.start, columns.stop, rows.stop) for rows, columns in slices]


def numbered_crowns(tiles):
    """A perfect detector for scenes whose red band numbers the crowns. It reports every fragment."""
    for tile in tiles:
        crowns = {number: where for number, where in enumerate(ndimage.find_objects(tile[..., 0])) if where}
        yield _found(_slices_to_boxes(crowns.values()), [number % 2 for number in crowns])


def red_crowns(tiles):
    for tile in tiles:
        blobs = ndimage.find_objects(ndimage.label(tile[..., 0].astype(int) - tile[..., 1] > 90)[0])
        yield _found(_slices_to_boxes(blobs), [0] * len(blobs))


def write_crowns(path, boxes, size, crs="EPSG:32650", transform=None, **profile):
    pixels = np.zeros((3, size[1], size[0]), np.uint8)
    pixels[1] = 90
    for number, (left, top, right, bottom) in enumerate(np.maximum(boxes, 0).reshape(-1, 4).astype(int), 1):
        pixels[0, top:bottom, left:right] = number
    transform = transform or rasterio.Affine(0.1, 0, 640_000, 0, -0.1, 3_452_000)
    with rasterio.open(path, "w", "GTiff", *size, 3, crs, transform, "uint8", **profile) as raster:
        raster.write(pixels)
    return path


def run_survey(sources, detect=numbered_crowns, crs=None, pictures=False, **options):
    survey = open_survey([Path(source) for source in sources], ScanOptions(**{"size": 128, "overlap": 40} | options))
    return find_trees(survey, detect, CLASSES, crs, pictures)


def metres_off(trees, lonlat):
    """From each true position to the nearest listed tree."""
    listed = trees[["longitude", "latitude"]].to_numpy()
    nearest = listed[KDTree(listed).query(lonlat)[1]]
    return EARTH.inv(*nearest.T, *np.transpose(lonlat))[2]


def save_photo(path, pixels, lonlat=None, altitude=None, focal_35mm=None, orientation=1, **xmp):
    exif = Image.Exif()
    exif[0x0112] = orientation
    if lonlat:
        gps = exif.get_ifd(0x8825)
        for tag, value, letters in ((4, lonlat[0], "EW"), (2, lonlat[1], "NS")):
            minutes, seconds = divmod(abs(value) * 3600, 60)
            gps[tag - 1], gps[tag] = letters[int(value < 0)], (minutes // 60, minutes % 60, round(seconds, 5))
        if altitude is not None:
            gps[6] = float(altitude)
    if focal_35mm:
        exif.get_ifd(0x8769)[0xA405] = focal_35mm
    values = " ".join(f'drone-dji:{name}="{value:+.2f}"' for name, value in xmp.items())
    Image.fromarray(pixels).save(path, quality=92, exif=exif, xmp=f"<rdf:Description {values}/>".encode())
    return path


@dataclass
class Flight:
    folder: Path
    lonlat: np.ndarray  # of the true trees
    rows: list  # photo, longitude, latitude, altitude, yaw

    def find(self, dem=None, **pose):
        return run_survey([self.folder], red_crowns, size=320, overlap=64, pose=PoseOptions(**pose), dem=dem)


def hills(east, north, relief):
    return 200 + relief * (np.sin(east / 45) * np.cos(north / 60) + east / 150)


def fly(folder, seed=0, relief=0.0, textured=True, tags=True, turned_strip=None, gps_noise=2.0, strips=3, photos=5):
    """600×400 photos from 100 m with 70% forward and 50% side overlap, their strips flown in turn north and south."""
    rng, (width, height), focal = np.random.default_rng(seed), (600, 400), 600.0
    ground = paint_forest(1400, 1100, seed, crowns=0).rgb if textured else np.full((1100, 1400, 3), 80, np.uint8)
    ground[..., 0] = np.minimum(ground[..., 0], ground[..., 1])
    corner, metres = np.array([-75.0, 150.0]), np.array([0.2, -0.2])
    grid = np.mgrid[-30 : 50 * strips - 20 : 8, -12 : 20 * photos - 8 : 8].reshape(2, -1).T
    trees = grid[rng.random(len(grid)) < 0.4]
    trees = trees + rng.uniform(-1.6, 1.6, trees.shape)
    for centre in (trees - corner) / metres - 0.5:
        cv2.circle(ground, np.round(centre * 16).astype(int).tolist(), 16 * 10, (230, 40, 40), -1, shift=4)
    folder.mkdir(exist_ok=True)
    columns, rows = np.meshgrid(np.arange(width) + 0.5 - width / 2, np.arange(height) + 0.5 - height / 2)
    table = []
    for strip, step in np.ndindex(strips, photos):
        camera, yaw = np.array([50.0 * strip, 20.0 * step, 300]), 180.0 * (strip % 2)
        attitude = Rotation.from_euler("ZXY", rng.normal([-yaw, 0, 0], [2, 1, 1]), degrees=True).as_matrix()
        rays = (np.dstack([columns, -rows, np.full(rows.shape, -focal)]) @ attitude.T).astype(np.float32)
        slopes, elevation = rays[..., :2] / -rays[..., 2:], np.full(rows.shape, 200, np.float32)
        for _ in range(8 if relief else 1):
            places = camera[:2].astype(np.float32) + slopes * (300 - elevation)[..., None]
            elevation = hills(places[..., 0], places[..., 1], relief)
        pixels = cv2.remap(ground, ((places - corner) / metres - 0.5).astype(np.float32), None, cv2.INTER_LINEAR)
        lonlat = TO_LONLAT.transform(*camera[:2] + rng.normal(0, gps_noise, 2))
        table.append((f"DSC{len(table):04}.JPG", *lonlat, 300 + rng.normal(0, 0.5), yaw))
        recorded = {
            "RelativeAltitude": 100,
            "GimbalYawDegree": yaw + 180 * (strip == turned_strip),
            "GimbalPitchDegree": -90,
        }
        if tags:
            save_photo(folder / table[-1][0], pixels, lonlat, table[-1][3], 36, **recorded)
        else:
            save_photo(folder / table[-1][0], pixels, focal_35mm=36)
    return Flight(folder, np.column_stack(TO_LONLAT.transform(*trees.T)), table)


def write_dem(path, relief):
    east, north = np.meshgrid(np.arange(-200, 300, 5) + 2.5, np.arange(300, -200, -5) - 2.5)
    transform = rasterio.Affine(5, 0, -200, 0, -5, 300)
    with rasterio.open(path, "w", "GTiff", 100, 100, 1, TO_LONLAT.source_crs.to_wkt(), transform, "float32") as raster:
        raster.write(hills(east, north, relief), 1)
    return path


@pytest.fixture(scope="session")
def kit():
    helpers = (numbered_crowns, red_crowns, write_crowns, run_survey, metres_off, save_photo, fly, write_dem)
    return SimpleNamespace(**{helper.__name__: helper for helper in helpers}, earth=EARTH, origin=ORIGIN)
