import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pwd_data import boxes
from pwd_data.files import natural_key, safe_name
from pwd_data.splitting.ground import components
from pwd_data.stages import is_background, name_key, stage_of
from pwd_data.windows import tile_origins


@given(st.integers(1, 50_000), st.integers(32, 2000), st.floats(0, 0.9))
def test_tiles_cover_a_length_with_full_size_and_enough_overlap(length, size, share):
    overlap = int(size * share)
    origins = np.array(tile_origins(length, size, overlap))
    assert origins[0] == 0 and origins[-1] == max(length - size, 0)
    assert ((np.diff(origins) > 0) & (np.diff(origins) <= size - overlap)).all()
    assert len(origins) == 1 or (len(origins) - 2) * (size - overlap) + size < length  # one fewer would not do


@pytest.mark.parametrize("count", [20, 400])
def test_overlapping_pairs_are_those_that_share_area(count):
    corners = np.random.default_rng(1).integers(0, 100, (count, 2))
    some = np.hstack([corners, corners + 10]).astype(float)
    expected = {(i, j) for i, a in enumerate(corners) for j, b in enumerate(corners) if (abs(a - b) < 10).all()}
    assert set(zip(*(side.tolist() for side in boxes.overlapping(some, some)), strict=True)) == expected


def test_size_classes_follow_the_paper():
    assert boxes.size_classes(np.array([1023, 1024, 9216, 9217])).tolist() == [0, 1, 1, 2]


@given(st.lists(st.tuples(st.integers(0, 29), st.integers(0, 29)), max_size=40))
def test_components_agree_with_scipy(pairs):
    from scipy.sparse import coo_array, csgraph

    pairs = np.array(pairs, np.int64).reshape(-1, 2)
    expected = csgraph.connected_components(coo_array((np.ones(len(pairs)), pairs.T), (30, 30)), directed=False)[1]
    assert np.unique(components(30, pairs), return_inverse=True)[1].tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("stage", "names"),
    [
        ("early", ["Early", "early_stage", "EarlyStage", "早期", "初期感染木", "초기", "ｅａｒｌｙ"]),
        ("middle", ["mid", "pwd-middle", "中期", "중기"]),
        ("late", ["late", "晚期", "后期", "末期", "후기", "말기", "dead", "dead-tree", "枯死木", "枯死松树", "고사목"]),
        (
            None,
            ["sicktree", "isolated", "nearly", "pyramid", "early or late", "not dead", "非枯死", "疫木", "감염의심목"],
        ),
    ],
)
def test_stages_in_names(stage, names):
    assert {name: stage_of(name) for name in names} == dict.fromkeys(names, stage)


def test_background_names():
    assert all(map(is_background, ["Notree", "no_tree", "Healthy ", "健康", "健全木", "정상목"]))
    assert not any(map(is_background, ["unhealthy", "不健康", "亚健康", "tree", "비정상목"]))
    assert all(
        map(is_background, ["非疫木", "未检出", "无病", "not infected", "Non-PWD", "健康马尾松", "Alive", "미감염목"])
    )
    assert not any(
        map(is_background, ["疫木", "检出", "未枯死", "infected", "非常病", "健康转枯死松", "liver", "unknown"])
    )


def test_names_that_differ_in_case_or_spaces_are_one():
    assert name_key(" Dead\u3000Tree") == name_key("deadtree") != name_key("dead-tree")


def test_file_names():
    assert [safe_name(name) for name in ("../a:b", "CON", "林班 01.", "")] == ["_a_b", "_CON", "林班 01", "_"]
    assert sorted(["a10", "A9", "a9b"], key=natural_key) == ["A9", "a9b", "a10"]
