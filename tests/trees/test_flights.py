"""Raw photos: each tree is in about five of them, and GPS is off by as much as a crown."""

import itertools

import numpy as np
import pytest
from scipy.spatial import KDTree

from pwd_data.imagery import read_frame
from pwd_data.imagery.matching import Features, match_features
from pwd_data.imagery.pose import PoseOptions, PoseReader
from pwd_data.trees import alignment
from pwd_data.workers import pool


def assert_each_tree_once(kit, found, flight, within=2.5):
    off = kit.metres_off(found.trees, flight.lonlat)
    assert len(found.trees) == len(flight.lonlat)
    assert off.max() < within


@pytest.mark.parametrize(
    "conditions",
    [{}, {"textured": False}, {"relief": 18.0}, {"turned_strip": 1}],
    ids=["flat", "crowns only", "hills without a DEM", "a strip recorded half turned"],
)
def test_a_flight_lists_each_tree_once(kit, tmp_path, conditions):
    flight = kit.fly(tmp_path, **conditions)
    found = flight.find()
    assert_each_tree_once(kit, found, flight, within=3.5)
    assert 3 < found.trees.views.mean() < 6
    assert found.trees.error_m.between(2, 5).all()


@pytest.mark.parametrize("given", [25, 72, 138, 220])
def test_a_wrong_height_is_measured_from_the_pictures(kit, tmp_path, given):
    flight = kit.fly(tmp_path, strips=2)
    found = flight.find(flight_height=given)
    assert_each_tree_once(kit, found, flight, within=5)
    assert found.trees.crown_m.median() == pytest.approx(4.1, rel=0.1)
    with pool() as threads:
        frames = {path: read_frame(path) for path in sorted(tmp_path.iterdir())}
        poses = PoseReader(PoseOptions(flight_height=given)).read_all(frames, threads.executor)
    assert [pose.height for pose in poses.values()] == pytest.approx([100] * 10, rel=0.15)


def test_ground_that_looks_alike_far_apart_does_not_fold_the_flight(kit, tmp_path, monkeypatch):
    def some_false(job, real=alignment._match):
        """A third of the matches between strips join the features that have the same place in both pictures."""
        if (match := real(job)) and match.similarity[0, 0] < 0 and next(turns) % 3 == 0:
            same_pixels = KDTree(job[1].pixels).query(job[0].pixels)[1]
            return match._replace(first=np.arange(len(same_pixels)), second=same_pixels)
        return match

    turns, flight = itertools.count(), kit.fly(tmp_path)
    monkeypatch.setattr(alignment, "_match", some_false)
    assert_each_tree_once(kit, flight.find(), flight, within=3.5)


def test_a_pos_table_without_attitudes_places_photos_without_tags(kit, tmp_path):
    flight = kit.fly(tmp_path / "photos", seed=1, tags=False, strips=2)
    lines = [
        "照片名;经度;纬度;高程",
        *(";".join(map(str, row[:4])).replace(".", ",").replace(",JPG", "") for row in flight.rows),
    ]
    (tmp_path / "pos.csv").write_text("\r\n".join(lines), encoding="gbk")
    found = flight.find(pos=tmp_path / "pos.csv", ground_elevation=200, encoding="gbk")
    assert_each_tree_once(kit, found, flight, within=6)

    under_ground = flight.find(pos=tmp_path / "pos.csv", ground_elevation=900, encoding="gbk")
    assert not under_ground.views and "not above the --ground-elevation of 900 m" in under_ground.problems[0].cause

    without_height = flight.find(pos=tmp_path / "pos.csv", encoding="gbk")
    assert without_height.trees.longitude.isna().all()
    assert "--flight-height" in str(without_height.no_position[0])


def test_a_dem_places_the_trees_of_a_lone_photo_on_hills(kit, tmp_path):
    flight = kit.fly(tmp_path / "photos", relief=30.0, gps_noise=0, strips=3, photos=3)
    for photo in sorted(flight.folder.iterdir())[:-2] + sorted(flight.folder.iterdir())[-1:]:
        photo.unlink()

    def worst(found):
        listed = found.trees[["longitude", "latitude"]].to_numpy()
        truth = found.trees.reindex(range(len(flight.lonlat))).assign(
            longitude=flight.lonlat[:, 0], latitude=flight.lonlat[:, 1]
        )
        return np.median(kit.metres_off(truth, listed))

    assert worst(flight.find(dem=kit.write_dem(tmp_path / "dem.tif", 30.0))) < 2 < worst(flight.find())


def test_footprints_follow_the_pictures_where_the_tags_are_half_turned(kit, tmp_path):
    flight = kit.fly(tmp_path, turned_strip=1, strips=2, photos=3)
    with pool() as threads:
        poses = PoseReader().read_all({path: read_frame(path) for path in sorted(tmp_path.iterdir())}, threads.executor)
    for pose, row in zip(poses.values(), flight.rows, strict=True):
        bearing = kit.earth.inv(*pose.to_lonlat((300, 200)), *pose.to_lonlat((300, 0)))[0]
        assert abs((bearing - row[4] + 180) % 360 - 180) < 0.1


def test_the_mask_of_a_failed_epipolar_fit_is_not_used(monkeypatch):
    random = np.random.default_rng(0)
    first = Features(random.uniform(0, 400, (20, 2)), random.integers(256, size=(20, 128), dtype=np.uint8))
    monkeypatch.setattr("cv2.findFundamentalMat", lambda *_: (None, np.tile(np.uint8([[77], [0]]), (10, 1))))
    assert len(match_features(first, first._replace(pixels=first.pixels + 30), 600).first) == 20
