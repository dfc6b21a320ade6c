import numpy as np
import pytest
import rasterio

from pwd_data import boxes
from pwd_data.errors import InputError
from pwd_data.imagery import open_scene
from pwd_data.sampling import paint_forest, write_photo, write_scene
from pwd_data.windows import Window


def test_a_seed_fixes_the_forest():
    first, again, other = (paint_forest(300, 200, seed, crowns=3) for seed in (5, 5, 6))
    assert np.array_equal(first.bands, again.bands) and first.crowns == again.crowns
    assert not np.array_equal(first.bands, other.bands)


def test_crowns_are_whole_apart_and_where_their_labels_say(forest):
    crowns = boxes.as_boxes([label.box for label in forest.crowns + forest.confusers])
    assert np.array_equal(crowns, boxes.clip(crowns, (0, 0, 1920, 1280)))
    assert np.count_nonzero(boxes.iou(crowns, crowns)) == len(crowns)
    assert {label.name for label in forest.crowns} == {"early", "middle", "late"}
    for x, y in boxes.centres(crowns).astype(int):
        red, green, _, _ = forest.bands[y - 5 : y + 5, x - 5 : x + 5].mean(axis=(0, 1))
        assert red > 0.85 * green  # healthy canopy has about 0.65


def test_healthy_stands_and_tiny_forests_have_no_crowns():
    stand = paint_forest(600, 300, crowns=20, healthy=[Window(0, 0, 400, 300)])
    assert stand.crowns and min(label.box[0] for label in stand.crowns) >= 400
    assert paint_forest(20, 20, crowns=3).crowns == []


def test_a_scene_has_square_pixels_on_the_ground_and_its_bands_in_order(here):
    stand = paint_forest(200, 100)
    write_scene(here / "scene.tif", stand, corner=(128.0, 52.0), gsd=0.5)
    with rasterio.open(here / "scene.tif") as raster:
        assert (raster.dtypes, raster.crs.to_epsg()) == (("uint16",) * 4, 4326)
        assert np.corrcoef(raster.read(3).ravel(), stand.bands[..., 0].ravel())[0, 1] == pytest.approx(1)
    assert open_scene(here / "scene.tif").source_pixel_m == pytest.approx((0.5, 0.5), rel=1e-3)


def test_writing_again_is_fine_but_another_file_is_never_replaced(here):
    stand = paint_forest(100, 100)
    write_photo(here / "a.jpg", stand)
    write_photo(here / "a.jpg", stand)
    (here / "b.json").write_text("mine")
    with pytest.raises(InputError, match="other content"):
        write_photo(here / "b.jpg", stand)
    assert (here / "b.json").read_text() == "mine" and not (here / "b.jpg").exists()


def test_the_survey_tiles_into_three_clean_splits(pwd_data):
    survey = pwd_data("sample", "survey", "--json").json
    pwd_data("tile", "survey")
    counted = pwd_data("stats", "--json").json
    assert counted["class_names"] == ["early", "middle", "late"]
    assert counted["labels"]["background"] == survey["confusers"] > 0
    assert counted["labels"]["total"] == survey["crowns"] + survey["confusers"]
    assert all(split["with_targets"] and split["without_targets"] for split in counted["splits"].values())
    checked = pwd_data("check", "--json").json
    assert (checked["content_pairs"], checked["faults"], checked["warnings"]) == (0, [], [])
