"""Maps of the splits: one for each place with a position, and one for each tiled scene without."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from pwd_data import boxes
from pwd_data.dataset import BORDER, SPLITS, Dataset
from pwd_data.imagery.camera import metres_per_degree
from pwd_data.reporting.backdrop import paint_backdrop
from pwd_data.reporting.pictures import picture_url, svg_path
from pwd_data.splitting.ground import Ground, GroundScene, components

MAX_MAPS = 6
_SIDE = 1100
_MAX_SCENES, _MAX_DOTS = 1000, 3000  # drawn on each map


@dataclass(frozen=True)
class SplitMap:
    sources: list[str]
    images: Counter[str | None]  # by split
    unchecked: int
    url: str
    width: int
    height: int
    areas: dict[str, str]  # an SVG path for each split
    trees: str  # an SVG path of dots
    centre: tuple[float, float] | None  # longitude and latitude; north is then up
    scale_bar: tuple[float, float] | None  # metres, and pixels


def split_maps(store: Dataset) -> tuple[list[SplitMap], int]:
    """The maps of the largest sites, those with several splits first, and the number of sites."""
    ground = Ground(store)

    def interest(site: list[GroundScene]) -> tuple[int, int]:
        images = np.concatenate([scene.images for scene in site])
        return len({ground.splits[image] for image in images} - {BORDER}), len(images)

    sites = sorted(_sites(ground), key=interest, reverse=True)
    return [_draw(store, ground, site) for site in sites[:MAX_MAPS]], len(sites)


def _sites(ground: Ground) -> list[list[GroundScene]]:
    """Scenes that lie near each other share a map. A lone image with no position has none."""
    sites = [[scene] for scene in ground.scenes if not scene.place and len(scene.images) > 1]
    for place in ("earth", "grid"):
        scenes = [scene for scene in ground.scenes if scene.place == place]
        points = [ground.footprints[scene.images].reshape(-1, 2) for scene in scenes]
        bounds = boxes.as_boxes([(*part.min(axis=0), *part.max(axis=0)) for part in points])
        reach = bounds + boxes.sides(bounds).max(axis=1, keepdims=True) * (-0.5, -0.5, 0.5, 0.5)
        near = defaultdict(list)
        leaders = components(len(scenes), np.column_stack(boxes.overlapping(reach, reach)))
        for scene, leader in zip(scenes, leaders, strict=True):
            near[leader].append(scene)
        sites += near.values()
    return sites


def _draw(store: Dataset, ground: Ground, site: list[GroundScene]) -> SplitMap:
    images = np.concatenate([scene.images for scene in site])
    places = ground.footprints[images] * (1, -1) if site[0].place else boxes.corners(ground.windows[images])
    centre = None
    if site[0].place == "earth":
        longitude, latitude = ground.footprints[images].mean(axis=(0, 1)).tolist()
        centre, places = (longitude, latitude), places * metres_per_degree(latitude)
    places -= places.min(axis=(0, 1))
    scale = _SIDE / places.max()
    places *= scale
    width, height = np.maximum(np.ceil(places.max(axis=(0, 1))), 1).astype(int).tolist()

    # The map from each scene's source pixels to the picture.
    starts = np.cumsum([0, *(len(scene.images) for scene in site)])
    sources = np.insert(boxes.corners(ground.windows[images]), 2, 1, axis=2)
    step = max(1, len(site) // _MAX_SCENES)
    matrices = {
        scene.id: np.linalg.lstsq(sources[start:end].reshape(-1, 3), places[start:end].reshape(-1, 2))[0].T
        for scene, start, end in list(zip(site, starts, starts[1:], strict=False))[::step]
    }
    splits = [ground.splits[image] for image in images]
    metres = max(
        length * 10**power for power in range(-3, 7) for length in (1, 2, 5) if length * 10**power * scale < _SIDE / 4
    )
    return SplitMap(
        sources=[Path(scene.source).name for scene in site],
        images=Counter(splits),
        unchecked=int((~ground.checked[images]).sum()),
        url=picture_url(paint_backdrop(store, matrices, width, height)),
        width=width,
        height=height,
        areas=_areas(places, splits, width, height),
        trees=_dots(store, matrices) if step == 1 else "",
        centre=centre,
        scale_bar=centre and (metres, metres * scale),
    )


def _areas(places: np.ndarray, splits: Sequence[str | None], width: int, height: int) -> dict[str, str]:
    """Outlines traced from a picture, so that their length does not grow with the number of tiles."""
    masks = {split: np.zeros((height, width), np.uint8) for split in (BORDER, *SPLITS)}
    for place, split in zip(places.round().astype(np.int32), splits, strict=True):
        cv2.fillConvexPoly(masks[split or BORDER], place, (1,))
    masks[BORDER][np.any([masks[split] for split in SPLITS], axis=0)] = 0
    return {
        split: svg_path(
            cv2.approxPolyDP(contour, 1.2, True)[:, 0]
            for contour in cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
        )
        for split, mask in masks.items()
        if mask.any()
    }


def _dots(store: Dataset, matrices: dict[int, np.ndarray]) -> str:
    """The labelled trees, unless there are too many to tell apart."""
    query = (
        "SELECT (xmin + xmax) / 2, (ymin + ymax) / 2, 1 FROM labels JOIN names n ON n.id = name_id "
        "WHERE scene_id = ? AND NOT n.background LIMIT ?"
    )
    dots: list[np.ndarray] = []
    for scene_id, matrix in matrices.items():
        dots += [matrix @ row for row in store.db.execute(query, (scene_id, _MAX_DOTS + 1))]
        if len(dots) > _MAX_DOTS:
            return ""
    return "".join(f"M{x:.0f},{y:.0f}h0" for x, y in dots)
