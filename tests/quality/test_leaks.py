import shutil

import cv2
import numpy as np
import pytest

from pwd_data.checking import candidates, check, leaks
from pwd_data.dataset import Dataset
from pwd_data.sampling import paint_forest, write_scene

TREE = ("sick", (100, 100, 140, 140))


def tile(forest, x=600, y=400, size=480):
    return forest.rgb[y : y + size, x : x + size]


def turned(pixels, degrees, zoom):
    return cv2.warpAffine(pixels, cv2.getRotationMatrix2D((240, 240), degrees, zoom), (480, 480))


DISGUISES = {
    "copy": tile,
    "re-encoded": lambda f: cv2.imdecode(cv2.imencode(".jpg", tile(f), [cv2.IMWRITE_JPEG_QUALITY, 35])[1], 1),
    "darker": lambda f: (255 * (tile(f) / 255) ** 1.4).astype(np.uint8),
    "flipped": lambda f: tile(f)[:, ::-1],
    "quarter-turn": lambda f: np.rot90(tile(f)),
    "turned-and-zoomed": lambda f: turned(tile(f), 33, 1.15),
    "smaller": lambda f: cv2.resize(tile(f), (200, 200), interpolation=cv2.INTER_AREA),
    "larger": lambda f: cv2.resize(tile(f), (2100, 2100)),
    "stretched": lambda f: cv2.resize(tile(f), (640, 400)),
    "part": lambda f: tile(f, 700, 450, 300),
    "strip": lambda f: tile(f, 600 + 480 - 48),
    "corner": lambda f: tile(f, 600 + 384, 400 + 384),
}


@pytest.mark.parametrize("disguise", DISGUISES)
def test_the_same_ground_is_found_by_content(pwd_data, photo, forest, disguise):
    photo("train/a", tile(forest), TREE)
    photo("train/elsewhere", tile(forest, 0, 0), TREE)
    photo("val/b", DISGUISES[disguise](forest), TREE)
    pwd_data("convert", "source")
    assert pwd_data("check", "--json", code=1).json["leaks"] == [["source/a.jpg", "source/b.jpg"]]


@pytest.mark.parametrize("grain", [1, 12])
def test_strips_are_found_in_harsh_and_in_soft_images(pwd_data, photo, grain):
    noise = np.random.default_rng(0).integers(60, 200, (636 // grain, 1152 // grain, 3), np.uint8)
    ground = cv2.resize(noise, (1152, 636), interpolation=cv2.INTER_CUBIC)
    photo("train/a", ground[:, :640], TREE)
    photo("val/b", ground[:, 512:], TREE)
    pwd_data("convert", "source")
    (leak,) = check().leak_details
    assert leak.shared == pytest.approx(0.2, abs=0.02) and leak.splits == ("train", "val")


def with_border(pixels):
    return cv2.fillPoly(pixels.copy(), [np.array([(0, 0), (400, 0), (300, 130), (330, 260), (0, 420)])], (0, 0, 0))


def with_stamp(pixels):
    pixels = pixels.copy()
    pixels[400:] = (40, 40, 120)
    for row, text in enumerate(("Forestry Bureau 2026-06-30", "N 33.43 E 108.45 alt 350 m")):
        cv2.putText(pixels, text, (8, 432 + 36 * row), cv2.FONT_HERSHEY_SIMPLEX, 1, (255, 255, 255), 2)
    return pixels


def blank(pixels):
    return np.full_like(pixels, pixels[9, 9])


def with_rows(pixels):
    return (0.15 * pixels + 100 + 60 * np.sin(np.arange(480) / 1.6)[:, None]).astype(np.uint8)


@pytest.mark.parametrize("spoil", [np.copy, with_border, with_stamp, with_rows, blank])
def test_other_ground_is_no_leak_whatever_it_has_in_common(pwd_data, photo, forest, spoil):
    for number, (x, y) in enumerate([(0, 0), (480, 0), (960, 0), (0, 480), (480, 480), (960, 480)]):
        pixels = spoil(tile(forest, x, y))
        photo(f"{('train', 'val')[number % 2]}/{number}", pixels, TREE)
    pwd_data("convert", "source")
    assert pwd_data("check", "--json").json["content_pairs"] == 0


def test_a_date_stamp_does_not_hide_shared_ground(pwd_data, photo, forest):
    photo("train/a", with_stamp(tile(forest)), TREE)
    photo("val/b", with_stamp(tile(forest, 600 + 384)), TREE)
    pwd_data("convert", "source")
    assert [leak.shared for leak in check().leak_details] == [pytest.approx(0.2, abs=0.02)]


def test_pairs_within_a_split_are_linked_and_repair_ends_the_leak(pwd_data, photo, stands, forest):
    stands("train", 5, name="sick")
    stands("val", 2, seed=200, name="sick")
    for name, x in (("train/a", 0), ("train/b", 384), ("val/c", 768)):
        photo(name, tile(forest, x), TREE)
    pwd_data("convert", "source")
    outcome = pwd_data("check", code=1)
    assert "source/b.jpg" in outcome.out and "split --repair" in outcome.err
    with Dataset.open() as store:
        assert store.db.execute("SELECT count(*) FROM links").fetchone() == (2,)
    pwd_data("split", "--repair")
    assert check().leaks == []


def test_images_are_compared_again_only_when_one_changed(pwd_data, photo, forest, here, monkeypatch):
    photo("train/a", tile(forest), TREE)
    photo("val/b", tile(forest)[::-1], TREE)
    other = photo("../other", tile(forest, 0, 0), checked=False)
    pwd_data("convert", "source")
    first = check()
    with monkeypatch.context() as patch:
        patch.delattr(leaks, "same_ground")
        assert check() == first and first.leaks
    shutil.copy(other, here / "dataset/images/source/b.jpg")
    assert check().leaks == []
    with Dataset.open() as store:
        assert store.db.execute("SELECT count(*) FROM links").fetchone() == (0,)


def test_two_dates_of_one_place_leak_by_position(pwd_data, here):
    for seed, split in enumerate(("train", "val")):
        write_scene(here / "source" / split / f"{split}.tif", paint_forest(320, 320, seed, crowns=3))
    pwd_data("convert", "source")
    result = check()
    assert [leak.found_by for leak in result.leak_details] == ["position"] and result.compared_by_content == 0


def test_mosaics_are_not_taken_for_copies(pwd_data, stands):
    stands("train", 4)
    stands("val", 1, seed=200)
    pwd_data("convert", "source")
    pwd_data("expand", "--shrink", "1")
    result = check()
    assert (result.images, result.compared_by_content, result.content_pairs, result.ok) == (6, 5, 0, True)


def test_the_strongest_candidates_outlast_a_flood_of_weak_ones(monkeypatch):
    random = np.random.default_rng(0)
    bits = np.repeat(random.random((1, 40, 128)) < 0.5, 100, axis=0) ^ (random.random((100, 40, 128)) < 0.1)
    bits[7] = bits[3]
    codes = np.packbits(bits.reshape(-1, 128), axis=1).view(np.uint64)
    monkeypatch.setattr(candidates, "_MOST_PAIRS", 1000)
    pairs = candidates.candidate_pairs(codes, np.repeat(np.arange(100), 40), np.arange(100))
    assert [3, 7] in pairs.tolist() and len(pairs) <= 1000
