"""Sharing a scene's labels among its images."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pwd_data import boxes
from pwd_data.dataset.entries import BoxEntry
from pwd_data.errors import InputError
from pwd_data.labels import Annotation, Label, LeftOut, Ring
from pwd_data.stages import name_key

MIN_VISIBLE = 0.3
MAX_NAMES = 1_000  # on one image
_OUTSIDE = "outside the image"
_STRAY_MARKS = 2
_MIN_LABELLED_SHARE = 0.99  # of a tile; the rest allows for a boundary that was drawn along the scene's edge


def usable_labels(annotation: Annotation, width: int, height: int) -> tuple[list[Label], list[LeftOut]]:
    """The labels clipped to the scene, and all that give no box, with the reason."""
    # A stray point is a slip. Many are a way of marking trees, which would be learned as healthy.
    needing = [each.reason for each in annotation.left_out if " needs --" in each.reason]
    if annotation.labels and len(needing) > max(_STRAY_MARKS, len(annotation.labels) / 4):
        raise InputError(
            annotation.file, f"{len(needing):,} of its marks give no box", f"Give {needing[0].partition(' needs ')[2]}."
        )
    labels, left_out, seen = [], list(annotation.left_out), set()
    for label in annotation.labels:
        xmin, ymin, xmax, ymax = label.box
        if not (xmin < xmax and ymin < ymax):
            left_out.append(LeftOut(label.name, "no area"))
        elif xmax <= 0 or ymax <= 0 or xmin >= width or ymin >= height:
            left_out.append(LeftOut(label.name, _OUTSIDE))
        elif (identity := (name_key(label.name), label.box, label.polygons, label.stage)) in seen:
            left_out.append(LeftOut(label.name, "exact duplicate"))
        else:
            seen.add(identity)
            if xmin < 0 or ymin < 0 or xmax > width or ymax > height:
                box = (max(xmin, 0), max(ymin, 0), min(xmax, width), min(ymax, height))
                label = label._replace(box=box, polygons=_clip_polygons(label.polygons, (0, 0, width, height)))
            labels.append(label)
    outside = sum(each.reason == _OUTSIDE for each in left_out)
    if not annotation.is_layer and outside > (max(_STRAY_MARKS, len(labels)) if labels else 0):
        cause = f"{outside:,} of its {outside + len(labels):,} boxes lie outside its image of {width}×{height} pixels"
        raise InputError(annotation.file, cause, "Check that it was drawn on this image, and is in pixels.")
    if len(labels) > MAX_NAMES and (names := len({label.name for label in labels})) > MAX_NAMES:
        cause = f"its {names:,} class names on one image are past the limit of {MAX_NAMES:,}"
        raise InputError(annotation.file, cause, "Name trees by class, not by number; for a layer, see --label-field.")
    return labels, left_out


def share_labels(
    labels: Sequence[Label], windows: np.ndarray, scale: tuple[float, float], first: int = 0
) -> list[list[BoxEntry]]:
    """For each window (a box in source pixels) from the `first` on, the labels that it shows, in its own pixels."""
    shown: list[list[BoxEntry]] = [[] for _ in windows]
    whole = boxes.as_boxes([label.box for label in labels])
    label, window = boxes.overlapping(whole, windows)
    parts = boxes.clip(whole[label], windows[window])
    visible = boxes.areas(parts) / boxes.areas(whole[label])
    most = np.zeros(len(labels))
    np.maximum.at(most, label, visible)
    fills_tile = 2 * boxes.areas(parts) > boxes.areas(windows[window])  # such a tile is no negative
    parts = (parts - windows[window][:, [0, 1, 0, 1]]) / (*scale, *scale)
    kept = ((visible >= MIN_VISIBLE - 1e-9) | (visible == most[label]) | fills_tile) & (window >= first)
    for index, place, part, share in zip(*(a[kept].tolist() for a in (label, window, parts, visible)), strict=True):
        polygons = labels[index].polygons
        if polygons:
            bounds = windows[place]
            polygons = tuple(
                ((np.array(ring) - bounds[:2]) / scale).tolist() for ring in _clip_polygons(polygons, bounds)
            )
        shown[place].append(BoxEntry(index, tuple(part), share, polygons))
    return shown[first:]


def _clip_polygons(rings: tuple[Ring, ...], bounds: Sequence[float] | np.ndarray) -> tuple[Ring, ...]:
    left, top, right, bottom = bounds
    if all(left <= x <= right and top <= y <= bottom for ring in rings for x, y in ring):
        return rings
    import shapely

    # Outlines drawn by hand often cross themselves.
    shapes = shapely.make_valid([shapely.Polygon(ring) for ring in rings if len(ring) >= 3])
    parts = shapely.get_parts(shapely.get_parts(shapely.intersection(shapes, shapely.box(*bounds))))
    return tuple(tuple(part.exterior.coords[:-1]) for part in parts if part.area > 0)


def labelled_shape(area: Sequence[Sequence[Ring]]) -> Any:
    """An annotation's `area` as one Shapely geometry."""
    import shapely

    return shapely.union_all(shapely.make_valid([shapely.Polygon(shell, holes) for shell, *holes in area]))


def were_looked_at(annotation: Annotation | None, windows: np.ndarray) -> list[bool]:
    """Which windows are checked. One that reaches past the labelled area may show trees that nobody marked."""
    if annotation is None or annotation.area is None:
        return [annotation is not None] * len(windows)
    import shapely

    inside = shapely.area(shapely.intersection(shapely.box(*windows.T), labelled_shape(annotation.area)))
    return (inside >= _MIN_LABELLED_SHARE * boxes.areas(windows)).tolist()
