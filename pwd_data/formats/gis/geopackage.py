"""A dataset's labels on the map, one feature for each tree."""

import logging
import tempfile
import warnings
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import pyogrio
import shapely
from pyogrio import raw

from pwd_data.dataset import Dataset, SceneRecord
from pwd_data.errors import InputError
from pwd_data.formats.drawing import corners
from pwd_data.formats.gis.layer import AREA_LAYER, PHOTO_LAYER
from pwd_data.formats.gis.scenes import reproject
from pwd_data.imagery.georeference import WGS84

_FIELDS = ("label", "stage", "estimated_stage", "split", "source", "text")
_LABELS = """
    SELECT l.xmin, l.ymin, l.xmax, l.ymax, l.polygons, n.background,
        CASE WHEN n.background THEN n.label ELSE n.class_name END, coalesce(l.stage, n.stage),
        CASE WHEN coalesce(l.stage, n.stage) IS NULL THEN l.estimated_stage END,
        (SELECT min(i.split) FROM boxes b JOIN listed i ON i.id = b.image_id WHERE b.label_id = l.id), ?,
        (SELECT text FROM texts WHERE id = l.text_id)
    FROM labels l JOIN names n ON n.id = l.name_id WHERE l.scene_id = ? ORDER BY l.id
"""
_SAME_TREE_SHARE = 0.6

log = logging.getLogger(__name__)


@dataclass
class _Feature:
    shape: Any
    values: tuple  # of _FIELDS
    scenes: set[int]
    is_cut: bool = False  # by the edge of its scene
    pixel: float = 0  # in map units


def geopackage(dataset: Dataset) -> tuple[bytes, int]:
    """The file's content and its number of targets. It is in the scenes' CRS if they share one, else in WGS84."""
    scenes = [scene for scene in dataset.scenes() if scene.kind != "mosaic"]
    placed = [scene for scene in scenes if scene.georeference or scene.place]
    on_earth = [scene for scene in placed if scene.place == "earth"]
    placed = on_earth or placed
    if not placed:
        raise InputError(dataset.root, "none of its images has a place on the ground", "Export it to another format.")
    if len(placed) < len(scenes):
        log.warning("Left out the labels of %d images that have no place on Earth.", len(scenes) - len(placed))
    systems = {scene.georeference.crs if scene.georeference else WGS84 for scene in placed}
    crs = systems.pop() if len(systems) == 1 else WGS84
    layers: dict[str, list[_Feature]] = defaultdict(list, trees=[])
    for scene in placed:
        _add_scene(dataset, scene, crs, layers)
    for name in {"trees", "confusers"} & set(layers):
        layers[name] = _once_each(layers[name])
    if PHOTO_LAYER in layers:
        log.info('Layer "%s" is placed from camera positions, and has a tree once for each photo.', PHOTO_LAYER)
        if not layers["trees"]:
            del layers["trees"]  # programs open the first layer
    return _write(layers, crs), sum(len(layers.get(name, ())) for name in ("trees", PHOTO_LAYER))


def _add_scene(dataset: Dataset, scene: SceneRecord, crs: str | None, layers: dict[str, list[_Feature]]) -> None:
    images = dataset.db.execute(
        "SELECT x, y, x + window_width, y + window_height, checked, footprint FROM images WHERE scene_id = ?",
        (scene.id,),
    ).fetchall()
    place = scene.georeference
    to_map = place.to_map if place else _through_footprints(images)

    def on_map(shapes: list[Any]) -> np.ndarray:
        return reproject(shapely.transform(np.array(shapes, object), to_map), place.crs if place else WGS84, crs)

    rows = dataset.db.execute(_LABELS, (scene.source, scene.id)).fetchall()
    pixel = on_map([shapely.LineString([(0, 0), (1, 0)])])[0].length
    for row, shape in zip(rows, on_map([_outline(row[:4], row[4]) for row in rows]), strict=True):
        is_cut = min(row[0], row[1], scene.width - row[2], scene.height - row[3]) < 0.5
        if place or not row[5]:
            name = "confusers" if row[5] else "trees" if place else PHOTO_LAYER
            layers[name].append(_Feature(shape, row[6:], {scene.id}, is_cut, pixel))
    if place and (checked := [shapely.box(*image[:4]) for image in images if image[4]]):
        # A straight edge bends in another CRS.
        area = shapely.union_all(checked).simplify(0).segmentize(256)
        layers[AREA_LAYER].append(_Feature(on_map([area])[0], (scene.source,), {scene.id}))


def _outline(box: tuple, polygons: str | None) -> Any:
    rings = orjson.loads(polygons) if polygons else [corners(box)]
    return shapely.MultiPolygon([shapely.Polygon(ring) for ring in rings])


def _through_footprints(images: list[tuple]) -> Any:
    """From a photo's pixels to longitude and latitude."""
    import cv2

    pixels = np.concatenate([corners(image[:4]) for image in images if image[5]]).astype(float)
    ground = np.concatenate([np.frombuffer(image[5], "<f8").reshape(4, 2) for image in images if image[5]])
    # The fit is in single precision, which whole degrees would use up.
    matrix, _ = cv2.findHomography(pixels, (ground - ground[0]) * 1e5)
    return lambda xy: cv2.perspectiveTransform(xy[None], matrix)[0] / 1e5 + ground[0] if len(xy) else xy


def _once_each(features: list[_Feature]) -> list[_Feature]:
    """Overlapping scenes show a tree twice, and neighbouring sheets show half of it each."""
    if len({scene for feature in features for scene in feature.scenes}) < 2:
        return features
    extents = shapely.envelope([feature.shape for feature in features])
    index, merged = shapely.STRtree(extents), set()
    for first in np.argsort(-shapely.area(extents), kind="stable").tolist():
        ours = features[first]
        for second in () if first in merged else index.query(extents[first], "dwithin", ours.pixel).tolist():
            theirs = features[second]
            if second in merged or ours.scenes & theirs.scenes or ours.values[:2] != theirs.values[:2]:
                continue
            shared = extents[first].intersection(extents[second]).area
            if ours.is_cut and theirs.is_cut:
                ours.shape = shapely.union_all(shapely.buffer([ours.shape, theirs.shape], 0))
            elif shared <= _SAME_TREE_SHARE * extents[second].area:
                continue
            ours.scenes |= theirs.scenes
            merged.add(second)
    return [feature for number, feature in enumerate(features) if number not in merged]


def _write(layers: dict[str, list[_Feature]], crs: str | None) -> bytes:
    # With a fixed date, the same dataset gives the same bytes. Older QGIS warns about versions after 1.2.
    pyogrio.set_gdal_config_options({"OGR_CURRENT_DATE": "2000-01-01T00:00:00.000Z"})
    try:
        with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "'crs' was not provided")
            path = Path(folder, "trees.gpkg")
            for name, features in layers.items():
                fields = ("source",) if name == AREA_LAYER else _FIELDS
                columns = [np.array([each.values[i] for each in features], object) for i in range(len(fields))]
                shapes = shapely.to_wkb(np.array([each.shape for each in features], object))
                raw.write(
                    *(path, shapes, columns, fields),
                    layer=name,
                    geometry_type="MultiPolygon",
                    crs=crs,
                    promote_to_multi=True,
                    dataset_options={"VERSION": "1.2"},
                )
            return path.read_bytes()
    finally:
        pyogrio.set_gdal_config_options({"OGR_CURRENT_DATE": None})
