"""With a perfect detector, each tree comes back exactly once."""

from types import SimpleNamespace

import numpy as np
import pytest
import rasterio
from hypothesis import given, settings
from hypothesis import strategies as st
from pyproj import Transformer
from rasterio import Affine

from pwd_data.boxes import areas, centres, clip, shared_areas
from pwd_data.trees.seams import merge_tiles
from pwd_data.trees.sightings import Sightings
from pwd_data.windows import tile_windows

GRIDS = [
    ("EPSG:4326", Affine(1.1e-6, 0, 118.5, 0, -9e-7, 31.2)),
    ("EPSG:4326", Affine(2e-6, 0, -70.6, 0, -2e-6, -53.1)),
    ("EPSG:4548", Affine(0.05, 0, 640_000, 0, -0.05, 3_452_000)),
    ("EPSG:5186", Affine(0.272, 0.085, 210_000, 0.127, -0.181, 450_000)),
    ("EPSG:3857", Affine(0.15, 0, 15_000_000, 0, -0.15, 4_200_000)),
    ("EPSG:2227", Affine(0.5, 0, 6_100_000, 0, -0.5, 2_000_000)),
]


def layout(rng, size, largest, count=60, may_overlap=False):
    """Whole-pixel crowns, half of them pressed against another."""
    boxes = np.empty((0, 4))
    for _ in range(count):
        sides = rng.integers(min(4, largest), largest + 1, 2)
        start = rng.integers(0, np.maximum(np.subtract(size, sides), 0) + 1)
        if len(boxes) and rng.random() < 0.5:
            start = boxes[-1, [2, 1] if rng.random() < 0.5 else [0, 3]]
        box = clip(np.append(start, start + sides)[None], (0, 0, *size))
        if areas(box) >= 4 and (may_overlap or not shared_areas(box, boxes).any()):
            boxes = np.vstack([boxes, box])
    return np.unique(boxes, axis=0)


def merged(boxes, size, tile, overlap, least_visible=1e-9, change=lambda boxes, index: boxes):
    windows, found = tile_windows(*size, tile, overlap), []
    for index, window in enumerate(windows):
        parts = clip(boxes, window.box)
        parts = clip(change(parts[areas(parts) >= least_visible * areas(boxes)], index), window.box)
        scores = np.tile(np.roll([0.9, 0.2], index), (len(parts), 1))  # neighbouring tiles disagree on the stage
        found.append(Sightings(parts, scores, np.zeros(len(parts), int)))
    return merge_tiles(windows, list(map(len, found)), Sightings.joined(found), *size).boxes


def assert_same_boxes(found, boxes, within):
    assert len(found) == len(boxes)
    assert np.abs(found[:, None] - boxes).max(axis=2).min(axis=0).max() <= within


@settings(max_examples=100)
@given(st.integers(0, 10**6), st.integers(32, 200), st.floats(0.1, 0.8), st.sampled_from([1e-9, 0.3]))
def test_any_layout_and_tiling(seed, tile, share, least_visible):
    rng, overlap = np.random.default_rng(seed), max(16, int(tile * share))
    size = rng.integers(20, 4 * tile, 2).tolist()
    boxes = layout(rng, size, overlap)
    assert_same_boxes(merged(boxes, size, tile, overlap, least_visible), boxes, 0.5)


@given(st.integers(0, 10**6))
def test_crowns_that_overlap_each_other(seed):
    boxes = layout(np.random.default_rng(seed), (400, 300), 40, may_overlap=True)
    assert_same_boxes(merged(boxes, (400, 300), 128, 40), boxes, 0.5)


@given(st.integers(0, 10**6))
def test_crowns_larger_than_the_overlap_are_put_together(seed):
    boxes = layout(np.random.default_rng(seed), (500, 400), 200)
    assert_same_boxes(merged(boxes, (500, 400), 128, 20), boxes, 0.5)


@given(st.integers(0, 10**6))
def test_boxes_that_jitter(seed):
    rng = np.random.default_rng(seed)
    boxes = layout(rng, (150, 120), 12) * 4
    found = merged(boxes, (600, 480), 160, 56, 0.3, lambda parts, _: parts + rng.uniform(-1.5, 1.5, parts.shape))
    assert_same_boxes(found, boxes, 1.5)


def test_a_fragment_that_the_next_tile_sees_whole_and_rejects_is_dropped():
    roof = np.array([[110.0, 20, 140, 50]])
    assert len(merged(roof, (216, 128), 128, 40, change=lambda parts, index: parts[: index == 0])) == 0
    assert len(merged(roof, (216, 128), 128, 40, change=lambda parts, index: parts[: index == 1])) == 1


def lonlat_of(pixels, crs, transform):
    on_map = np.insert(pixels, 2, 1, axis=1) @ np.reshape(transform, (3, 3))[:2].T
    return np.column_stack(Transformer.from_crs(crs, 4326, always_xy=True).transform(*on_map.T))


@settings(max_examples=12)
@given(st.integers(0, 10**6), st.sampled_from(GRIDS), st.integers(64, 160))
def test_any_crs(kit, tmp_path_factory, seed, grid, tile):
    boxes = layout(np.random.default_rng(seed), (330, 290), 30)
    scene = kit.write_crowns(tmp_path_factory.mktemp("scene") / "scene.tif", boxes, (330, 290), *grid)
    found = kit.run_survey([scene], size=tile, overlap=30)
    assert_same_boxes(found.trees[["xmin", "ymin", "xmax", "ymax"]].to_numpy(), boxes, 0.01)
    assert kit.metres_off(found.trees, lonlat_of(centres(boxes), *grid)).max() < 0.005


@settings(max_examples=12)
@given(st.integers(0, 10**6), st.sampled_from(GRIDS[:3]), st.sampled_from([0, 10, 90]))
def test_sheets_that_overlap_or_only_meet(kit, tmp_path_factory, seed, grid, shared):
    rng, folder, (crs, transform) = np.random.default_rng(seed), tmp_path_factory.mktemp("sheets"), grid
    starts, sides = np.mgrid[0:400:32, 0:300:32].reshape(2, -1).T, rng.integers(20, 33, (130, 1))
    boxes = np.hstack([starts, starts + sides])[rng.random(130) < 0.6]
    for x, y in np.ndindex(2, 2):
        corner = np.array([205 * x, 150 * y])
        size = (211 + shared * (1 - x) - 6 * (1 - x), 170 - (20 - shared) * (1 - y))
        place = Affine(*(np.reshape(transform, (3, 3)) @ [[1, 0, corner[0]], [0, 1, corner[1]], [0, 0, 1]])[:2].ravel())
        kit.write_crowns(folder / f"{x}{y}.tif", boxes - np.tile(corner, 2), size, crs, place)
    trees = kit.run_survey([folder]).trees
    assert len(trees) == len(boxes)
    assert kit.metres_off(trees, lonlat_of(centres(boxes), *grid)).max() < 0.02


def test_two_dates_that_are_metres_apart(kit, tmp_path):
    boxes = layout(np.random.default_rng(1), (300, 300), 30)
    kit.write_crowns(tmp_path / "may.tif", boxes, (300, 300))
    kit.write_crowns(tmp_path / "june.tif", boxes, (300, 300), transform=Affine(0.1, 0, 640_003, 0, -0.1, 3_452_002))
    trees = kit.run_survey([tmp_path]).trees
    assert len(trees) == len(boxes)
    assert (trees.views == 2).all()


def test_scenes_are_read_at_the_nearest_trained_resolution(kit, tmp_path):
    scene, shapes = kit.write_crowns(tmp_path / "scene.tif", [(100, 60, 140, 100)], (400, 200)), []

    def detect(tiles):
        shapes.extend(tile.shape for tile in tiles)
        return [SimpleNamespace(boxes=np.array([[25, 15, 35, 25]]), class_scores=np.array([[0.9, 0.1]]))]

    (tree,) = kit.run_survey([scene], detect, gsds=[0.4, 3.0]).trees.itertuples()
    assert shapes == [(50, 100, 3)]
    assert (tree.xmin, tree.ymax, tree.crown_m) == pytest.approx((100, 100, 4), abs=0.01)


@pytest.mark.parametrize("nodata", [0, None])
def test_a_blank_border_is_not_surveyed(kit, tmp_path, nodata):
    scene = kit.write_crowns(tmp_path / "scene.tif", [(20, 20, 50, 50)], (600, 200), nodata=nodata)
    with rasterio.open(scene, "r+") as raster:
        raster.write(np.zeros((3, 200, 400), np.uint8), window=((0, 200), (200, 600)))
    found = kit.run_survey([scene])
    assert len(found.trees) == 1
    assert found.views[0].surveyed.area == pytest.approx(200 * 200, rel=0.04)


def test_a_damaged_scene_is_a_problem_and_the_others_go_on(kit, tmp_path):
    kit.write_crowns(tmp_path / "good.tif", [(20, 20, 50, 50)], (300, 300))
    cut = kit.write_crowns(tmp_path / "cut.tif", [(120, 20, 150, 50)], (300, 300))
    cut.write_bytes(cut.read_bytes()[:150_000])
    found = kit.run_survey([tmp_path])
    assert [problem.path for problem in found.problems] == [cut]
    assert found.trees.xmin.tolist() == [20]
