import itertools
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from pyproj import Transformer

from pwd_data import Dataset, boxes, convert, split, tile
from pwd_data.dataset import SPLITS


def by_split(images, to_ground):
    """Each split's windows as boxes on the ground."""
    return [boxes.as_boxes([to_ground(i) for i in images if i.split == name]) for name in SPLITS]


def window_box(image):
    x, y, width, height = image.window
    return np.array([x, y, x + width, y + height])


def assert_apart(splits, crowns=()):
    for one, other in itertools.combinations(splits, 2):
        assert not boxes.shared_areas(one, other).any()
    seen = [boxes.shared_areas(boxes.as_boxes(crowns), windows).any(axis=1) for windows in splits]
    assert (np.sum(seen, axis=0) <= 1).all()


@settings(max_examples=6)
@given(st.integers(400, 900), st.integers(400, 700), st.sampled_from([0, 13, 24]), st.integers(0, 99))
def test_one_scene_is_split_into_blocks_that_share_no_pixel_or_tree(make, images, width, height, overlap, seed):
    shutil.rmtree("dataset", ignore_errors=True)
    crowns = make.crowns(width, height, 70, seed=seed)
    make.image("a.png", width, height, crowns)
    result = tile("a.png", size=64, overlap=overlap)
    assert_apart(by_split(images(), window_box), crowns)
    assert all(counts.with_targets and counts.without_targets for counts in result.stats.splits.values())
    assert result.stats.between_splits < 0.22 * len(images())
    assert result.stats.splits["train"].images > 0.65 * result.stats.images
    assert result.labels.kept >= 63


def test_a_large_scene_loses_few_tiles_and_next_to_no_trees(make):
    make.image("a.png", 1300, 1300, make.crowns(1300, 1300, 900, side=8))
    result = tile("a.png", size=64, overlap=13)
    assert result.stats.between_splits < 0.08 * result.stats.images
    assert result.labels.kept >= 0.985 * 900
    assert [counts.images / result.stats.images for counts in result.stats.splits.values()] == pytest.approx(
        [0.8, 0.1, 0.1], abs=0.03
    )


def test_targets_in_one_patch_still_reach_every_split(make):
    make.image("a.png", 1000, 1000, (np.array(make.crowns(330, 330, 60)) + 340).tolist())
    assert all(counts.boxes for counts in tile("a.png", size=64).stats.splits.values())


def test_enough_scenes_are_split_whole_and_a_rare_class_is_shared_out(make, images):
    for n in range(12):
        labels = [*make.crowns(150, 150, 5, seed=n), *([("rare", 5, 5, 20, 20)] if n in (2, 5, 6, 9) else [])]
        make.raster(f"s{n}.tif", (150, 150), labels, corner=(500_000 + 1000 * n, 3_400_000))
    result = tile(".", size=64)
    assert len({(image.source, image.split) for image in images()}) == 12
    assert all(counts.classes["rare"] for counts in result.stats.splits.values())


@pytest.mark.parametrize("at_once", [True, False])
def test_two_platforms_in_different_crs_never_share_ground(make, images, at_once):
    make.raster("uav.tif", (900, 900), make.crowns(900, 900, 100), pixel=0.2)
    to_degrees = Transformer.from_crs(32649, 4326, always_xy=True)
    corner = to_degrees.transform(500_040, 3_399_970)
    make.raster("satellite.tif", (700, 700), make.crowns(700, 700, 100), crs="EPSG:4326", corner=corner, pixel=4e-6)
    if not at_once:
        tile("uav.tif", size=64)
    before = {} if at_once else {image.file: image.split for image in images()}
    tile(".", size=64)

    def on_ground(image):
        x, y = window_box(image).reshape(2, 2).T
        if image.platform == "uav":
            east, north = 500_000 + 0.2 * x, 3_400_000 - 0.2 * y
        else:
            east, north = to_degrees.transform(corner[0] + 4e-6 * x, corner[1] - 4e-6 * y, direction="INVERSE")
        return east[0] + 0.02, -north[0] + 0.02, east[1], -north[1]  # tiles may abut, to within rounding

    splits = by_split(images(), on_ground)
    assert_apart(splits)
    assert all(map(len, splits)) and {image.platform for image in images()} == {"uav", "satellite"}
    assert before.items() <= {image.file: image.split for image in images()}.items()


def test_overlapping_drone_photos_are_split_by_footprint(make, images, pwd_data):
    rows = ["photo,longitude,latitude,yaw"]
    for n in range(40):  # 36 m wide, taken every 12 m, and named in no useful order
        make.image(f"in/p{n * 7 % 40}.jpg", 72, 48, [(5, 5, 20, 20)])
        rows.append(f"p{n * 7 % 40}.jpg,{111 + n * 12 / 111_320:.8f},0.001,0")
    Path("pos.csv").write_text("\n".join(rows))
    pwd_data("convert", "in", "--pos", "pos.csv", "--flight-height", 35, "--focal-35mm", 35)

    def on_ground(image):
        east = 12 * (int(Path(image.source).stem[1:]) * 23 % 40)
        return east - 18, 0, east + 18, 24

    splits = by_split(images(), on_ground)
    assert_apart(splits)
    assert all(map(len, splits))


@pytest.mark.parametrize("command", ["tile", "convert"])
def test_photos_without_a_position_stay_in_runs(make, images, pwd_data, command):
    for n in range(40):
        make.image(f"in/DSC{n}.jpg", 100, 64, [(5, 5, 20, 20)])
    assert "runs of consecutive" in pwd_data(command, "in", *(["--size", 64] if command == "tile" else [])).err
    runs = [name for name, _ in itertools.groupby(image.split for image in images())]
    assert sorted(runs) == sorted(SPLITS)


def test_copies_of_a_file_stay_together(make, images):
    for n in range(20):
        make.image(f"in/a{n}.jpg", 64, 64, [(5, 5, 20, 20)])
    shutil.copytree("in", "copy")
    convert(["in", "copy"])
    assert len({(Path(image.source).name, image.split) for image in images()}) == 20
    assert {image.split for image in images()} == set(SPLITS)


def test_group_by_holds_now_and_for_later_additions(make, images, pwd_data):
    for n in range(60):
        make.image(f"in/{n}_plot{n % 10}.jpg", 64, 64, [(5, 5, 20, 20)])
    convert("in")
    assert "does not match" in pwd_data("split", "--group-by", "site", code=2).err
    split(group_by=r"plot(\d)")
    for n in range(10):
        make.image(f"more/new_plot{n}.jpg", 64, 64, [])
    convert("more")
    assert Counter(name for _, name in {(i.source[-5], i.split) for i in images()}) == {"train": 8, "val": 1, "test": 1}


@pytest.fixture
def published(make):
    for n in range(30):
        make.image(f"in/{'val' if n % 5 == 0 else 'train'}/p{n:02}.jpg", 64, 64, [(5, 5, 20, 20)])
    convert("in")


def test_a_sources_own_split_is_kept_until_split_is_run(published, images):
    assert all(image.split == Path(image.source).parent.name for image in images())
    split(ratios=(0.6, 0.2, 0.2))
    after = [image.split for image in images()]
    assert Counter(after) == {"train": 18, "val": 6, "test": 6}
    convert("in")
    assert [image.split for image in images()] == after


def test_repair_moves_only_what_leaks(published, images):
    before = {Path(image.source).stem: image for image in images()}
    with Dataset.edit() as dataset:
        dataset.db.execute(
            "INSERT INTO links VALUES (?, ?, 1, ?)", (before["p04"].id, before["p05"].id, np.eye(2, 3).tobytes())
        )
    split(repair=True)
    after = {Path(image.source).stem: image.split for image in images()}
    assert after.pop("p04") == after.pop("p05") != "border"
    assert after.items() <= {name: image.split for name, image in before.items()}.items()


def test_splitting_again_follows_the_seed_and_moves_no_file(make, images, snapshot):
    crowns = make.crowns(700, 700, 150)
    make.image("a.png", 700, 700, crowns)
    tile("a.png", size=64)
    files = {name: content for name, content in snapshot().items() if name.startswith("images/")}
    outcomes = []
    for seed in (1, 2, 3, 1):
        split(seed=seed)
        assert_apart(by_split(images(), window_box), crowns)
        outcomes.append(tuple(image.split for image in images()))
        listed = {f"labels/{image.file[:-4]}.txt" for image in images() if image.split in SPLITS}
        assert {name for name in snapshot() if name.startswith("labels/")} == listed
    assert outcomes[0] == outcomes[3] and len(set(outcomes)) > 1
    assert files.items() <= snapshot().items()
    assert split(ratios=(1, 0, 0)).stats.splits["train"].images == len(images())


def test_too_little_ground_is_said(make, pwd_data):
    Image.fromarray(make.pixels(700, 700)).save("a.png")
    make.labels("a.png", [(5, 5, 20, 20)])
    assert "No targets in val or test" in pwd_data("tile", "a.png").err


@pytest.mark.parametrize("ratios", ["0.8,0.3,0.1", "0,0.5,0.5", "1", "a,b", "nan,0,0", "1.2,-0.2,0"])
def test_impossible_ratios(pwd_data, ratios):
    assert "--ratios" in pwd_data("split", "--ratios", ratios, code=2).err


def test_split_says_how_many_trees_it_leaves_between_splits(make, pwd_data):
    make.image("a.png", 500, 500, make.crowns(500, 500, 200))
    tile("a.png", size=64)
    outcome = pwd_data("split", "--seed", 5, "--json")
    lost = outcome.json["stats"]["labels"]["left_out"]["only on tiles between two splits"]
    assert f"between two splits: {lost}." in outcome.err
