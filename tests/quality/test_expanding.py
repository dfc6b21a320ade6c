import numpy as np
import pytest

from pwd_data import boxes
from pwd_data.dataset import Dataset
from pwd_data.describing import build_text
from pwd_data.expanding import expand, plan_mosaics
from pwd_data.imagery.jpeg import read_jpeg


@pytest.fixture
def nine(pwd_data, stands):
    stands("train", 9, name="sick")
    stands("val", 4, seed=200, name="sick")
    pwd_data("convert", "source")


def samples(mosaics, split="train"):
    with Dataset.open() as store:
        return sorted((s for s in store.samples(split) if s.is_mosaic == mosaics), key=lambda sample: sample.file)


def files(here):
    paths = (here / "dataset").rglob("*.*")
    return {path: path.stat().st_mtime_ns for path in paths if path.suffix in (".jpg", ".txt", ".json")}


def test_the_layout_is_the_papers(nine):
    plan = plan_mosaics(samples(False))
    assert len({part.sample.id for mosaic in plan for part in mosaic.parts}) == 8
    for mosaic in plan:
        assert (mosaic.width, mosaic.height) == (320, 320)
        assert {part.window.width for part in mosaic.parts} <= {64, 80, 96}
        quadrants = [
            {(x // 160, y // 160), ((x + w - 1) // 160, (y + h - 1) // 160)}
            for _, (x, y, w, h) in ((p.sample, p.window) for p in mosaic.parts)
        ]
        assert quadrants == [{(0, 0)}, {(1, 0)}, {(0, 1)}, {(1, 1)}]


def test_boxes_and_polygons_land_on_their_crowns(nine):
    result = expand(shrink=1)
    assert (result.mosaics, result.boxes) == (2, 24) and not samples(True, "val")
    for mosaic in samples(True):
        pixels = read_jpeg(mosaic.path)
        for box, (ring,) in zip(mosaic.boxes, mosaic.polygons, strict=True):
            x, y = boxes.centres(box).astype(int)
            red, green, _ = pixels[y - 2 : y + 3, x - 2 : x + 3].mean(axis=(0, 1))
            assert red > 0.85 * green and pixels[y - 2 : y + 3, x - 2 : x + 3].std() > 0
            assert [*np.min(ring, axis=0), *np.max(ring, axis=0)] == pytest.approx(box)


def test_training_gets_the_same_mosaics_in_memory(nine):
    build_text()
    expand()
    stored = {sample.boxes.tobytes(): sample for sample in samples(True)}
    for mosaic in plan_mosaics(samples(False)):
        pixels, sample = mosaic.paint(), mosaic.as_sample()
        twin = stored.pop(sample.boxes.tobytes())
        assert (sample.texts, sample.stages, sample.estimated) == (twin.texts, twin.stages, twin.estimated)
        assert abs(pixels.astype(int) - read_jpeg(twin.path)).mean() < 2
    assert not stored


def test_text_is_the_originals_whichever_command_comes_first(nine):
    expand()
    build_text(seed=3)
    first = [(sample.caption, sample.texts, sample.stages) for sample in samples(True)]
    assert {text for _, texts, _ in first for text in texts} <= {text for s in samples(False) for text in s.texts}
    expand(remove=True)
    expand()
    assert [(sample.caption, sample.texts, sample.stages) for sample in samples(True)] == first and first[0][0]


def test_small_boxes_are_counted_and_confusers_stay_background(pwd_data, photo, forest):
    for n in range(4):
        labels = ("late", (20, 20, 80, 80)), ("late", (100, 20, 110, 80)), ("Notree", (100, 100, 180, 180))
        photo(f"train/{n}", forest.rgb[:200, 200 * n : 200 * n + 200], *labels)
    pwd_data("convert", "source")
    result = expand()
    (mosaic,) = samples(True)
    assert (result.boxes, result.dropped_boxes, mosaic.confuser_names) == (4, 4, ("Notree",) * 4)
    assert pwd_data("stats", "--json").json["labels"]["total"] == 12


def test_repeating_changes_nothing_and_other_settings_replace(nine, pwd_data, here):
    without = files(here).keys()
    expand()
    before = files(here)
    assert expand().added == 0 and files(here) == before
    samples(True)[0].path.unlink()
    assert expand().added == 1 and files(here).keys() == before.keys()
    result = pwd_data("expand", "--seed", "1", "--json").json
    assert (result["added"], result["removed"], len(files(here))) == (2, 2, len(before))
    pwd_data("expand", "--remove")
    assert files(here).keys() == without
    pwd_data("expand", "--shrink", "0", code=2)


def test_a_mosaic_goes_when_one_of_its_images_leaves_train(nine):
    expand()
    leaving = plan_mosaics(samples(False))[0]
    with Dataset.edit() as store:
        store.db.execute("UPDATE images SET split = 'val' WHERE id = ?", (leaving.parts[2].sample.id,))
    (left,) = samples(True)
    assert leaving.name not in left.file


def test_a_broken_image_is_named_and_the_other_mosaics_are_made(nine, pwd_data):
    first, _ = plan_mosaics(samples(mosaics=False), 0)
    broken = first.parts[0].sample.path
    broken.write_bytes(broken.read_bytes()[:-2000])
    (problem,) = pwd_data("expand", "--json", code=1).json["problems"]
    assert (problem["file"], len(samples(mosaics=True))) == (str(broken), 1)
