"""Which features of a GIS file are labelled trees, and what they are called."""

import logging
import re
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from pyproj import CRS

from pwd_data.formats.drawing import MALFORMED, malformed
from pwd_data.formats.gis.attributes import ESTIMATE_FIELD, LABEL_FIELDS, STAGE_FIELDS, names_and_stages
from pwd_data.formats.gis.features import Features, read_features
from pwd_data.formats.options import MAX_CROWN_M, LabelOptions
from pwd_data.imagery.georeference import WGS84

AREA_LAYER, PHOTO_LAYER = "labelled_area", "photo_labels"
_SCORE_FIELDS = ("confidence", "score", "ogr_score", "conf", "置信度")
_CAMERA_FIELDS = ("yaw", "pitch", "roll", "omega", "phi", "kappa", "photo", "image", "航向角", "俯仰角", "照片名")
_TREE_WORDS = re.compile(r"tree|crown|label|annot|pwd|dead|sick|wilt|标注|疫木|病|枯|树|木|나무|목", re.IGNORECASE)
_SURVEY_WORDS = re.compile(r"(?<![a-z])(gcps?|pos|control|cameras?)(?![a-z])|像控|控制点|기준점", re.IGNORECASE)
_OTHER_WORDS = re.compile(r"^labell?ed$|area|aoi|bound|extent|plot|roof|build|road|范围|边界|小班", re.IGNORECASE)
_METRES_PER_DEGREE = 111_000

log = logging.getLogger(__name__)


class Trust(IntEnum):
    """How sure it is that a file is meant as labels."""

    FOUND = 0  # it only lies near the images
    LIKELY = 1  # it has an image's name, or is in a folder of labels that was named
    NAMED = 2


@dataclass
class Layer:
    geometries: np.ndarray
    names: list[str]
    stages: list[str | None]
    crs: str | None
    axes_known: bool


def read_layers(file: Path, options: LabelOptions, trust: Trust) -> tuple[list[Layer], list[Layer]]:
    """The layers of trees, and the file's own layer of labelled ground."""
    everything = read_features(file, options.encoding)
    areas = [as_area(each, options) for each in everything if each.name == AREA_LAYER]
    if trust is Trust.FOUND and any(map(_is_export, everything)):
        log.info("Passed over %s: it was exported from a dataset. To read it, give it to --labels.", file)
        return [], []
    candidates = [each for each in everything if each.name != AREA_LAYER]
    doubts = [_doubt(file, each, options, trust) for each in candidates]
    insist = trust is Trust.NAMED and all(doubts)
    layers = []
    for features, doubt in zip(candidates, doubts, strict=True):
        place = f'layer "{features.name}" of {file}' if len(candidates) > 1 else file
        if doubt and insist:
            log.warning("Took %s for labels, although %s.", place, doubt)
        elif doubt:
            log.info("Passed over %s: %s. If it holds labels, give it alone to --labels.", place, doubt)
            continue
        try:
            layers.append(_layer(file, features, options, several=doubts.count(None) > 1))
        except MALFORMED as error:
            raise malformed(file, f'layer "{features.name}"', error) from error
    return layers, areas


def as_area(features: Features, options: LabelOptions) -> Layer:
    parts = shapely.get_parts(shapely.make_valid(_closed(features.geometries)))
    return Layer(parts[shapely.get_dimensions(parts) == 2], [], [], _crs(features, options), features.axes_known)


def _is_export(features: Features) -> bool:
    return ESTIMATE_FIELD in features.fields


def _crs(features: Features, options: LabelOptions) -> str | None:
    if features.crs and not CRS(features.crs).is_engineering and "Undefined" not in features.crs:
        return features.crs
    bounds = np.abs(shapely.bounds(features.geometries))
    in_degrees = not np.any(bounds > 180)
    return options.crs or (WGS84 if in_degrees else None)


def _doubt(file: Path, features: Features, options: LabelOptions, trust: Trust) -> str | None:
    """Why the features do not look like labelled trees."""
    parts = shapely.get_parts(_closed(features.geometries))
    has_classes = features.find((options.label_field,) if options.label_field else LABEL_FIELDS)
    if features.find(_SCORE_FIELDS) or (not len(parts) and set(features.fields) & set(_SCORE_FIELDS)):
        return "it has scores, like a model's prediction"
    if not len(parts):
        return "it is empty" if trust is Trust.FOUND else None
    if features.name == PHOTO_LAYER:
        return "it is placed only roughly, from camera positions"
    kinds = set(shapely.get_dimensions(parts).tolist())
    if kinds == {1}:
        return "it has only lines"
    if kinds == {0} and not has_classes and (features.find(_CAMERA_FIELDS) or _SURVEY_WORDS.search(file.stem)):
        return "it lists cameras or control points"
    crs, bounds = _crs(features, options), shapely.bounds(parts)
    width = np.median((bounds[:, 2:] - bounds[:, :2]).max(axis=1))
    width *= _METRES_PER_DEGREE if crs and CRS(crs).is_geographic else 1
    if width > MAX_CROWN_M and not (has_classes and trust > Trust.FOUND):
        return f"its shapes are about {width:,.0f} m across, too large for crowns"
    if trust is Trust.FOUND and not has_classes and _OTHER_WORDS.search(file.stem):
        return "its name says that it outlines ground or other things"
    if trust > Trust.FOUND or (options.crown_size and 0 in kinds):
        return None
    if kinds == {0}:
        return "it has points, which need --crown-size"
    # A plot's boundary can be as small as a large crown.
    is_evident = has_classes or features.find(STAGE_FIELDS) or _TREE_WORDS.search(f"{file.stem} {features.name}")
    return None if is_evident or (len(parts) >= 5 and width < MAX_CROWN_M / 4) else "nothing says that it holds trees"


def _layer(file: Path, features: Features, options: LabelOptions, several: bool) -> Layer:
    names, stages = names_and_stages(file, features, options, several)
    is_export = _is_export(features)  # where a feature is always one tree
    trees = [
        (index, tree) for index, shape in enumerate(_closed(features.geometries)) for tree in _trees(shape, is_export)
    ]
    return Layer(
        np.array([tree for _, tree in trees], object),
        [names[index] for index, _ in trees],
        [stages[index] for index, _ in trees],
        _crs(features, options),
        features.axes_known,
    )


def _closed(geometries: np.ndarray) -> np.ndarray:
    """CAD programs and Google Earth's path tool draw an outline as a line that ends where it began."""
    geometries = geometries.copy()
    for index in np.flatnonzero((shapely.get_num_points(geometries) > 3) & shapely.is_closed(geometries)):
        geometries[index] = shapely.Polygon(geometries[index].coords)
    return geometries


def _trees(shape: Any, is_export: bool) -> list[Any]:
    """A feature of several parts is one crown, unless they lie far apart, as after dissolving a layer."""
    if is_export or not hasattr(shape, "geoms") or shape.is_empty:
        return [shape]
    parts = shapely.get_parts(shapely.get_parts(shape))
    dimensions = shapely.get_dimensions(parts)
    parts = parts[dimensions == dimensions.max()]
    if dimensions.max() < 2:
        return list(parts) if dimensions.max() == 0 else [parts[0]]
    radius = shapely.minimum_bounding_radius
    whole = shapely.MultiPolygon(list(parts))
    return [whole] if radius(whole) <= 4 * radius(parts).max() else list(parts)
