"""Laying GIS layers over scenes, and deciding which scenes they make checked."""

import logging
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import compress
from pathlib import Path

import numpy as np
import shapely

from pwd_data.errors import InputError
from pwd_data.formats.claims import Claims
from pwd_data.formats.drawing import UNNAMED
from pwd_data.formats.gis.features import FORMAT_NAMES, read_features
from pwd_data.formats.gis.layer import Layer, Trust, as_area, read_layers
from pwd_data.formats.gis.marks import Area, LayerClaim, Marks, area_in_pixels, drawing_of
from pwd_data.formats.gis.scenes import Scenes, reproject
from pwd_data.formats.image_index import absolute
from pwd_data.formats.sources import Origin
from pwd_data.labels import LeftOut
from pwd_data.tables import NoHeaderError

_CRS_REMEDY = "Check that it is for these scenes and that its CRS is right; --labels-crs states a missing one."

log = logging.getLogger(__name__)


class _MissedError(InputError):
    """The layer was read, and has nothing on these scenes."""


@dataclass
class _Survey:
    claims: Claims
    scenes: Scenes = field(default_factory=Scenes)
    area_layers: list[Layer] = field(default_factory=list)
    areas: dict[Path, Area] = field(default_factory=dict)  # of --area, on each scene that it reaches
    added: dict[Path, LayerClaim] = field(default_factory=dict)  # layers that were named add up on a scene


def place_layers(claims: Claims) -> dict[Path, Area]:
    """Add the claims of `claims.layers`. Returns the labelled part of every georeferenced image, given --area."""
    survey, sources, options = _Survey(claims), claims.sources, claims.options
    images = list(sources.images | sources.spare)
    area_file = absolute(options.area) if options.area else None
    if area_file:
        survey.area_layers = [as_area(each, options) for each in read_features(area_file, options.encoding)]
        survey.areas = _areas(survey.scenes, area_file, survey.area_layers, images)
        if not survey.areas:
            raise InputError(area_file, "it has no polygon that falls on a georeferenced scene", _CRS_REMEDY)
    unread = []
    for file, origin in claims.layers.items():
        trust = Trust.LIKELY if file in claims.owners or origin is Origin.OPTION_FOLDER else Trust.FOUND
        trust = Trust.NAMED if origin in (Origin.SOURCE, Origin.OPTION) else trust
        try:
            if file != area_file:
                _place(survey, file, origin, trust, _scope(claims, file, trust, images))
        except InputError as error:
            is_optional = trust is Trust.FOUND and not (origin is Origin.WALKED and isinstance(error, _MissedError))
            if is_optional or (trust is Trust.LIKELY and isinstance(error, NoHeaderError)):
                level = logging.DEBUG if trust is Trust.FOUND and isinstance(error, NoHeaderError) else logging.WARNING
                log.log(level, "Passed over %s", error)
            else:
                sources.problems.append(error)
                unread += [file] if origin.is_named and not isinstance(error, _MissedError) else []
    for claim in survey.added.values():
        claim.unread = unread
    return {image: survey.areas.get(image, ()) for image, _, _ in survey.scenes.placed(images)} if area_file else {}


def _scope(claims: Claims, file: Path, trust: Trust, images: list[Path]) -> list[Path]:
    """A layer that was only found keeps to its own folder: the next may hold the same ground in another year."""
    if trust is Trust.LIKELY and file in claims.owners:
        return claims.owners[file]
    if trust > Trust.FOUND:
        return images
    home = file.parent if claims.sources.folders[file.parent].images else file.parent.parent
    return [
        image for image in images if image.is_relative_to(home) or image.parent in claims.served.get(file.parent, ())
    ]


def _areas(scenes: Scenes, file: Path, layers: list[Layer], images: list[Path]) -> dict[Path, Area]:
    shapes: dict[Path, list] = defaultdict(list)
    for layer in layers:
        for image, (_, on_it) in scenes.overlay(file, layer, images).items():
            shapes[image] += list(on_it)
    return {image: area_in_pixels(polygons) for image, polygons in shapes.items()}


def _place(survey: _Survey, file: Path, origin: Origin, trust: Trust, images: list[Path]) -> None:
    claims, options, scenes = survey.claims, survey.claims.options, survey.scenes
    if trust is Trust.FOUND and not any(scenes.placed(images)):
        return
    layers, own_areas = read_layers(file, options, trust)
    if not layers and trust is Trust.NAMED:
        raise InputError(file, "it has no layer of features", "Give the file that holds the labelled trees.")
    if not layers:
        return
    if not any(scenes.placed(images)):
        cause = "it has map coordinates, but no image given with it is georeferenced"
        raise InputError(file, cause, "Give it with an orthomosaic, or label the photos themselves.")
    marks, unplaced = _marks(survey, file, layers, images)
    own = _areas(scenes, file, own_areas, images)
    total = sum(len(layer.names) for layer in layers)
    # Trees inside the labelled area show that the CRS is right, even if this sheet has none.
    if total and not marks and not own and not any(_meets(layer, survey.area_layers) for layer in layers):
        claims.unplaced += [] if origin is Origin.NEARBY and trust is Trust.FOUND else unplaced
        raise _MissedError(file, f"none of its {total:,} features falls on a scene", _CRS_REMEDY)
    claims.unplaced += unplaced
    if bounded := survey.areas or own:
        checked = [image for image in images if image in bounded or image in marks]
    elif not total:
        checked = []
        log.warning("%s is empty. If the ground was looked at and is healthy, outline it with --area.", file)
    else:
        checked = _without_neighbours(scenes, marks)
        log.info(
            "%s: %d of %d scenes count as checked all over. If other ground was labelled, outline it with --area.",
            *(file, len(checked), len(images)),
        )
    claims.owners[file] = checked
    for image in checked:
        drawing = drawing_of(file, FORMAT_NAMES[file.suffix.lower()], marks.get(image, {}))
        if origin.is_named and image in survey.added:
            survey.added[image].drawings.append(drawing)
            continue
        claim = LayerClaim([drawing], options, own.get(image))
        claims.of_image[image].append((origin, claim))
        if origin.is_named:
            survey.added[image] = claim


def _marks(
    survey: _Survey, file: Path, layers: list[Layer], images: list[Path]
) -> tuple[dict[Path, Marks], list[LeftOut]]:
    marks: dict[Path, Marks] = defaultdict(dict)
    unplaced = []
    reach = (survey.claims.options.crown_size or 0) / 2
    for number, layer in enumerate(layers):
        placed = np.zeros(len(layer.names), bool)
        for image, (indices, shapes) in survey.scenes.overlay(file, layer, images, reach).items():
            placed[indices] = True
            marks[image] |= {
                (number, i): (layer.names[i], layer.stages[i], shape)
                for i, shape in zip(indices.tolist(), shapes, strict=True)
            }
        if layer.crs is None and placed.any():
            log.info("%s states no CRS. Took the scene's, in which it falls on it; --labels-crs changes that.", file)
        for index in np.flatnonzero(~placed):
            reason = "it lies on no scene" if layer.geometries[index] else "it has no position"
            unplaced.append(LeftOut(layer.names[index] or UNNAMED, reason))
    return dict(marks), unplaced


def _meets(layer: Layer, areas: list[Layer]) -> bool:
    return any(
        shapely.STRtree(area.geometries).query(reproject(layer.geometries, layer.crs, area.crs), "intersects").size
        for area in areas
    )


def _without_neighbours(scenes: Scenes, marks: dict[Path, Marks]) -> list[Path]:
    """Not a scene that only shows, along its edge, some of the trees that were drawn on the one next to it."""
    homes = defaultdict(set)  # the scenes that hold each tree's centre
    for image, frame, _ in scenes.placed(marks):
        centres = shapely.centroid([shape for _, _, shape in marks[image].values()])
        for feature in compress(
            marks[image], shapely.intersects(centres, shapely.box(0, 0, frame.width, frame.height))
        ):
            homes[feature].add(image)

    def is_neighbour(image: Path) -> bool:
        others = set.intersection(*(homes[feature] for feature in marks[image])) - {image}
        return any(
            len(marks[other]) > len(marks[image]) and scenes.share_covered(image, other) < 0.5 for other in others
        )

    return [image for image in marks if not is_neighbour(image)]
