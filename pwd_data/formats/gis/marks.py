"""A layer's features as the labels of one scene."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from pwd_data import boxes
from pwd_data.errors import InputError
from pwd_data.formats.drawing import LINE, Drawing
from pwd_data.formats.options import LabelOptions
from pwd_data.imagery import Frame
from pwd_data.imagery.georeference import MAP_ACCURACY_M
from pwd_data.labels import Annotation, Label, LeftOut, Ring
from pwd_data.stages import name_key

Area = tuple[tuple[Ring, ...], ...]
# By layer and feature number: name, stage, and geometry in the scene's pixels.
Marks = dict[tuple[int, int], tuple[str, str | None, Any]]
_SAME_TREE_IOU, _SAME_BOX_IOU = 0.5, 0.95


@dataclass
class LayerClaim:
    """The claim of one file, or of several that were named together, such as one for each class."""

    drawings: list[Drawing]
    options: LabelOptions
    area: Area | None
    unread: list[Path] = field(default_factory=list)  # named with these, so they may have had trees here too

    def __call__(self, frame: Frame, gsd: float | None) -> Annotation:
        first = self.drawings[0].file
        if self.unread:
            raise InputError(self.unread[0], f"without it, {first.name} may be only part of the labels", "Repair it.")
        if frame.georeference and frame.georeference.accuracy_m > MAP_ACCURACY_M:
            cause = "the scene is placed only roughly, by a sensor model or control points, so it would miss the trees"
            raise InputError(first, cause, "Orthorectify the scene, or label it in pixels.")
        whole, *others = (drawing.annotation(frame, gsd, self.options) for drawing in self.drawings)
        for other in others:
            whole.labels += _new_labels(whole, other)
            whole.left_out += other.left_out
        return replace(whole, area=() if whole.left_out and not whole.labels else self.area, is_layer=True)


def _new_labels(ours: Annotation, theirs: Annotation) -> list[Label]:
    """A tree that two files draw alike counts once."""
    old, new = (boxes.as_boxes([label.box for label in each.labels]) for each in (ours, theirs))
    repeated = set()
    for index, match in shapely.STRtree(shapely.box(*old.T)).query(shapely.box(*new.T)).T.tolist():
        overlap = boxes.iou(new[[index]], old[[match]]).item()
        if overlap > _SAME_BOX_IOU and name_key(theirs.labels[index].name) == name_key(ours.labels[match].name):
            repeated.add(index)
        elif overlap > _SAME_TREE_IOU:
            cause = f"it and {ours.file} label the same tree differently"
            raise InputError(theirs.file, cause, "Give only one of them, or merge them in a GIS.")
    return [label for index, label in enumerate(theirs.labels) if index not in repeated]


def drawing_of(file: Path, format_name: str, marks: Marks) -> Drawing:
    drawing = Drawing(file, format_name)
    shapes = np.array([shape for _, _, shape in marks.values()], object)
    bounds, kinds = shapely.bounds(shapes).round(4).tolist(), shapely.get_dimensions(shapes).tolist()
    # A rectangle along the pixel grid is a box, and no outline of the crown.
    is_box = shapely.area(shapes) >= shapely.area(shapely.envelope(shapes)) * (1 - 1e-4)
    for (name, stage, shape), box, kind, plain in zip(marks.values(), bounds, kinds, is_box, strict=True):
        if kind == 1:
            drawing.left_out.append(LeftOut(name, LINE))
        elif kind == 0:
            drawing.points.append(Label(name, tuple(box), (), stage))
        else:
            rings = () if plain else tuple(_ring(part.exterior) for part in getattr(shape, "geoms", [shape]))
            drawing.labels.append(Label(name, tuple(box), rings, stage))
    return drawing


def area_in_pixels(polygons: list[Any]) -> Area:
    parts = shapely.get_parts(shapely.union_all(shapely.make_valid(polygons), grid_size=0.01))
    return tuple(tuple(map(_ring, shapely.get_rings(part))) for part in parts if part.area)


def _ring(ring: Any) -> Ring:
    return tuple(map(tuple, shapely.get_coordinates(ring)[:-1].round(4).tolist()))
