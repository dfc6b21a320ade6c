from dataclasses import replace

import numpy as np
import pytest
import torch

from pwd_data.imagery.jpeg import encode_jpeg
from pwd_models.scpa_net.sentences import PROMPT
from pwd_models.training import images as images_module
from pwd_models.training.augmenting import draw_turns, turn, turn_back
from pwd_models.training.crops import Cropper, Place
from pwd_models.training.cutting import Cutter
from pwd_models.training.images import Images, Pool
from pwd_models.training.recipe import Recipe

from .making import sample_with

CPU = torch.device("cpu")
RECIPE = Recipe(crop=64, final_crop=64, batch=8)


def white_box(folder, width, height, box, **fields):
    pixels = np.full((height, width, 3), 40, np.uint8)
    pixels[box[1] : box[3], box[0] : box[2]] = 255
    (path := folder / f"{width}.jpg").write_bytes(encode_jpeg(pixels))
    return sample_with([box], path=path, width=width, height=height, **fields)


def places_from(cropper, count=64):
    shard, rng = Pool(cropper.images, range(len(cropper.images.samples)), 1).at(0), np.random.default_rng(0)
    return [cropper.place(shard, 64, rng) for _ in range(count)]


@pytest.mark.parametrize(("width", "height", "scale"), [(400, 300, 0.6), (70, 50, 0.5), (900, 60, 1)])
def test_boxes_stay_on_their_pixels_through_cropping_and_turning(tmp_path, width, height, scale):
    images = Images([white_box(tmp_path, width, height, (30, 10, 62, 30))], [], scale)
    cropper = Cropper(images, replace(RECIPE, target_share=1, negative_share=0), 200, None)
    places = places_from(cropper)
    (crops, _), (targets, _) = Cutter(images, 200, CPU).cut(places, 64), cropper.label(places, 64)
    pixels, boxes = turn(crops, targets.boxes, torch.from_numpy(draw_turns(64, np.random.default_rng(1))))
    assert targets.valid.all()
    for crop, (box,) in zip(pixels, boxes, strict=True):
        rows, columns = np.nonzero(crop[..., 0].numpy() > 148)
        np.testing.assert_allclose(box, [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1], atol=1)


def test_turning_back_undoes_turning():
    turns, box = draw_turns(48, np.random.default_rng(0)), torch.tensor([4.0, 20, 12, 40]).expand(48, 1, 4)
    _, turned = turn(torch.zeros(48, 64, 64, 3), box, torch.from_numpy(turns))
    middles = (turned[..., :2] + turned[..., 2:]).numpy() / 2 / 64
    assert len(np.unique(middles, axis=0)) == 8
    np.testing.assert_allclose(turn_back(middles, turns) * 64, np.broadcast_to([8, 30], (48, 1, 2)))


def test_a_crops_text_is_the_mean_over_the_crowns_left_in_it(tmp_path):
    sample = white_box(tmp_path, 400, 300, (0, 0, 9, 9), texts=("a", "b", "c"))
    sample = replace(
        sample, boxes=np.array([[0, 0, 9, 9], [50, 0, 66, 9], [60, 20, 80, 40.0]]), classes=np.zeros(3, int)
    )
    vectors = {text: torch.tensor([value]) for text, value in {"a": 1.0, "b": 2.0, "c": 9.0, PROMPT: 7.0}.items()}
    places = [Place(0, np.array(origin), np.array([64, 64]), False) for origin in ([0, 0], [200, 200])]
    targets, text = Cropper(Images([sample], [], 1), RECIPE, 200, vectors).label(places, 64)
    assert text.tolist() == [[1.5], [0]]
    assert (targets.valid.sum(1).tolist(), targets.cut.sum(1).tolist()) == ([2, 0], [1, 0])


def test_false_alarms_and_confusers_are_shown_again_but_trees_are_no_alarms(tmp_path):
    sample = white_box(tmp_path, 2000, 2000, (0, 0, 30, 30), confusers=np.array([[1500.0, 1500, 1520, 1520]]))
    cropper = Cropper(Images([sample], [], 1), replace(RECIPE, target_share=0, negative_share=1), 200, None)
    place = Place(0, np.array([0, 0]), np.array([1000, 1000]), False)
    cropper.note_alarms([place], np.array([[[0.01, 0.01], [0.7, 0.9], [0.5, 0.5]]]), np.array([[0.9, 0.8, 0.7]]))
    assert cropper.alarms == [(0, 700, 900)]
    shown = [
        sum(((place.origin < point) & (point < place.origin + place.size)).all() for place in places_from(cropper))
        for point in ([700, 900], [1510, 1510])
    ]
    assert sum(shown) == 64
    assert min(shown) > 8


def test_images_that_do_not_fit_in_memory_take_turns(tmp_path, monkeypatch):
    sample = white_box(tmp_path, 200, 200, (0, 0, 30, 30))
    monkeypatch.setattr(images_module, "CACHE_BYTES", 10 * 200 * 200 * 3)
    reads = []
    monkeypatch.setattr(
        images_module, "read_jpeg", lambda path: reads.append(path) or np.zeros((200, 200, 3), np.uint8)
    )
    images = Images([sample] * 40, [], 1)
    pool, rng = Pool(images, range(40), 100), np.random.default_rng(0)
    drawn = [pool.at(step).draw("area", rng) for step in range(4000)]
    assert sum(images[index].size for index in drawn)
    assert set(drawn) == set(range(40))
    assert 40 <= len(reads) < 100
    assert len(images._cache) <= 10
