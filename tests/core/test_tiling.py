import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import rasterio
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pycocotools.coco import COCO

from pwd_data import ImageOptions, boxes, convert, split, stats, tile
from pwd_data.clipping import share_labels
from pwd_data.imagery.jpeg import read_jpeg
from pwd_data.labels import Label
from pwd_data.windows import tile_windows


@given(st.integers(50, 900), st.integers(50, 900), st.integers(0, 60), st.integers(2, 49), st.integers(0, 99))
def test_every_crown_is_kept_and_is_whole_somewhere_if_it_fits_the_overlap(make, width, height, overlap, side, seed):
    crowns = np.array(make.crowns(width, height, 30, side, seed))
    windows = boxes.as_boxes([window.box for window in tile_windows(width, height, 64, overlap)])
    shown = share_labels([Label("sick", tuple(box)) for box in crowns], windows, (1, 1))
    visible = boxes.shared_areas(crowns, windows) / side**2
    kept = np.zeros_like(visible, bool)
    for place, entries in enumerate(shown):
        for entry in entries:
            kept[entry.label, place] = True
            assert entry.box + np.tile(windows[place, :2], 2) == pytest.approx(
                boxes.clip(crowns[entry.label], windows[place])
            )
    best = visible.max(axis=1, keepdims=True)
    assert kept[visible > 0.301].all() and not kept[(visible < 0.299) & (visible < best - 1e-6)].any()
    assert ((visible * kept).max(axis=1, keepdims=True) == pytest.approx(best)) and (
        side > overlap or best.min() > 0.999
    )


def test_tiles_keep_colour_and_georeference(make, images):
    pixels = make.raster("scene.tif", (300, 200), [], crs="EPSG:4326", corner=(111, 30), pixel=1e-6).transpose(1, 2, 0)
    tile("scene.tif", size=128, overlap=32)
    assert len(images()) == 6
    for image in images():
        x, y, width, height = image.window
        assert abs(read_jpeg(image.path) - pixels[y : y + height, x : x + width].astype(int)).mean() < 1
        with rasterio.open(image.path) as raster:
            assert raster.crs.to_epsg() == 4326
            assert raster.xy(0, 0, offset="ul") == pytest.approx((111 + x * 1e-6, 30 - y * 1e-6), abs=1e-10)
        with Image.open(image.path) as jpeg:
            assert jpeg.quantization[0][0] == 2  # quality 95


def test_a_small_image_gives_one_tile_and_a_deep_one_a_preview(make, images, pwd_data):
    make.raster("scene.tif", np.random.default_rng(0).integers(100, 900, (4, 90, 200), np.uint16))
    assert "bands 3,2,1" in pwd_data("tile", "scene.tif").err
    assert [(image.width, image.height, image.checked) for image in images()] == [(200, 90, False)]
    assert read_jpeg(Path("dataset/previews/scene.jpg")).shape == (90, 200, 3)
    assert Path("dataset/train.txt").read_text() == ""


def test_resampled_boxes_follow_their_pixels(make, images):
    bands = np.full((3, 400, 400), 40, np.uint8)
    bands[0, 100:160, 220:300] = 240
    make.raster("scene.tif", bands, [(220, 100, 300, 160)])
    tile("scene.tif", imagery=ImageOptions(gsd=0.2, platform="Aircraft"))
    (image,) = images()
    rows, columns = np.nonzero(read_jpeg(image.path)[..., 0] > 140)
    assert image.boxes[0] == pytest.approx([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1], abs=0.5)
    assert (image.width, image.window, image.platform) == (200, (0, 0, 400, 400), "aircraft")


def test_polygons_are_cut_with_their_tile(make, images):
    make.image("a.png", 128, 64)
    shape = {"label": "sick", "shape_type": "polygon", "points": [[44, 10], [84, 10], [64, 50]]}
    Path("a.json").write_text(json.dumps({"shapes": [shape]}))
    tile("a.png", size=64, overlap=0)
    left, right = ({tuple(point) for point in image.polygons[0][0]} for image in images())
    assert (left, right) == ({(44, 10), (64, 10), (64, 50)}, {(0, 10), (20, 10), (0, 50)})


def test_every_label_is_accounted_for(make):
    bands = make.pixels(256, 64).transpose(2, 0, 1).copy()
    bands[..., 128:] = 0
    labels = [
        (5, 5, 20, 20),
        (5, 5, 20, 20),
        (9, 9, 9, 30),
        (300, 5, 320, 20),
        (200, 5, 220, 20),
        ("Notree", 30, 30, 40, 40),
    ]
    make.raster("scene.tif", bands, labels, nodata=0)
    result = tile("scene.tif", size=64, overlap=0)
    assert (result.labels.total, result.labels.kept, result.labels.background) == (6, 1, 1)
    assert [reason[:10] for reason in sorted(result.labels.left_out)] == [
        "exact dupl",
        "no area",
        "on no stor",
        "outside th",
    ]
    assert result.scenes[0].nodata_tiles == 2


def test_empty_keeps_targets_then_confusers(make, images):
    make.image("a.png", 640, 128, [(5, 5, 20, 20), ("healthy", 400, 80, 420, 100), ("Notree", 590, 5, 600, 20)])
    make.image("unlabelled.png", 192, 64)
    tile(".", size=64, overlap=0, empty=0.16)
    kept = [(len(image.boxes), len(image.confusers)) for image in images() if image.checked]
    assert sorted(kept) == [(0, 0), (0, 1), (0, 1), (1, 0)]
    assert stats().unchecked == 3


def test_views_agree_after_the_folder_is_moved(make):
    make.image("林 班/images.png", 700, 500, make.crowns(700, 500, 80))
    counted = tile("林 班", size=128, overlap=24).stats
    shutil.move("dataset", "moved")
    for name, counts in counted.splits.items():
        coco = COCO(f"moved/annotations/instances_{name}.json")
        listed = Path(f"moved/{name}.txt").read_text(encoding="utf-8").splitlines()
        assert listed == [f"./images/{image['file_name']}" for image in coco.imgs.values()]
        assert len(coco.anns) == counts.boxes > 0
        for line, image in zip(listed, coco.imgs.values(), strict=True):
            assert Path("moved", line).exists()
            label = Path("moved", "/labels/".join(line.rsplit("/images/", 1))).with_suffix(
                ".txt"
            )  # as Ultralytics does
            yolo = np.array([row.split()[1:] for row in label.read_text().splitlines()], float).reshape(-1, 4) * 128
            expected = boxes.as_boxes([each["bbox"] for each in coco.imgToAnns[image["id"]]])
            assert np.hstack([yolo[:, :2] - yolo[:, 2:] / 2, yolo[:, 2:]]) == pytest.approx(expected, abs=0.02)


def test_repeating_changes_nothing_even_after_the_sources_moved(make, snapshot):
    make.image("survey/a.png", 700, 500, make.crowns(700, 500, 80))
    tile("survey", size=128)
    before, store = snapshot(), Path("dataset/dataset.sqlite").read_bytes()
    assert tile("survey", size=128).scenes[0].status == "unchanged"
    assert snapshot() == before and Path("dataset/dataset.sqlite").read_bytes() == store
    shutil.move("survey", "archive")
    assert tile("archive", size=128).stats.scenes == 1
    assert snapshot().keys() == before.keys()


def test_changed_labels_pixels_and_options_are_noticed(make, images, snapshot):
    make.image("a.png", 200, 100, [(5, 5, 20, 20)])
    tile("a.png", size=128)
    make.labels("a.png", [(5, 5, 20, 20), (30, 30, 50, 50)])
    assert tile("a.png", size=128).labels.kept == 2
    pixels = make.image("a.png", 200, 100)
    tile("a.png", size=256)
    (image,) = images()
    assert abs(read_jpeg(image.path) - pixels.astype(int)).mean() < 1
    assert sorted(Path(name).suffix for name in snapshot() if name.startswith("images/")) == [".jpg"]
    image.path.unlink()
    tile("a.png", size=256)
    assert image.path.exists()


@pytest.mark.parametrize("keeps_its_date", [False, True])
def test_a_scene_that_changed_at_the_same_size_is_noticed(make, keeps_its_date):
    """Only samples of a large file are read, so the change that has a new date lies between two of them."""
    make.image("a.bmp", 640, 640)
    tile("a.bmp")
    before = Path("a.bmp").stat()
    with Path("a.bmp").open("r+b") as file:
        file.seek(1000 if keeps_its_date else 40_000)
        file.write(bytes(300))
    os.utime("a.bmp", ns=(before.st_atime_ns, before.st_mtime_ns + (0 if keeps_its_date else 10**10)))
    assert tile("a.bmp").scenes[0].status == "updated"


def test_quotes_in_names_stay_text_in_the_store(make, images):
    name = "it's'); DROP TABLE scenes; --"
    make.image(f"{name}.png", 64, 64, [(name, 5, 5, 20, 20)])
    assert [tile(f"{name}.png").scenes[0].status for _ in range(2)] == ["added", "unchanged"]
    assert (Path(images()[0].source).stem, stats().class_names) == (name, [name])


def test_forgetting_the_labels_option_does_not_wipe_labels(make, pwd_data):
    make.image("a.png", 100, 100, [(5, 5, 20, 20)])
    Path("elsewhere").mkdir()
    Path("a.json").rename("elsewhere/a.json")
    pwd_data("tile", "a.png", "--labels", "elsewhere")
    assert "--labels" in pwd_data("tile", "a.png", code=1).err
    assert stats().boxes == 1


@pytest.mark.parametrize("command", ["tile", "convert"])
def test_bad_files_are_named_and_the_rest_go_on(make, images, snapshot, pwd_data, command):
    for name in ("good", "cut", "badlabels"):
        make.image(f"in/{name}.jpg", 700, 700, [(5, 5, 20, 20)])
    Path("in/cut.jpg").write_bytes(Path("in/cut.jpg").read_bytes()[:-3000])
    Path("in/badlabels.json").write_text('{"shapes": [{"label": "sick", "points": [[1, 2]')
    Path("in/text.tif").write_text("not an image")
    outcome = pwd_data(command, "in", "missing.tif", "--json", code=1)
    named = sorted(Path(problem["file"]).name for problem in outcome.json["problems"])
    assert named == ["badlabels.json", "cut.jpg", "missing.tif", "text.tif"]
    assert {Path(image.source).name for image in images()} == {"good.jpg"}
    assert not [name for name in snapshot() if "cut" in name or "scratch" in name]


@pytest.mark.parametrize(
    "options",
    [
        ("--size", 8),
        ("--overlap", 640),
        ("--empty", 2),
        ("--bands", "3,2"),
        ("--bands", "r,g,b"),
        ("--gsd", 0),
        ("--group-by", "("),
    ],
)
def test_wrong_usage_exits_with_2_and_writes_nothing(make, pwd_data, options):
    make.image("a.png", 100, 100)
    assert options[0] in pwd_data("tile", "a.png", *options, code=2).err
    assert not Path("dataset").exists()


def test_convert_keeps_jpeg_bytes_and_tells_namesakes_apart(make, images):
    make.image("in/a.jpg", 100, 80, [(5, 5, 20, 20)])
    original = Path("in/a.jpg").read_bytes()
    Path("in/a.jpg").write_bytes(original + b"camera trailer")
    make.image("in/images/A.png", 100, 80, [])
    convert("in")
    split(ratios=(1, 0, 0))
    assert [image.file for image in images()] == ["in/a.jpg", "in/A-2.jpg"]
    assert images()[0].path.read_bytes() == original
    assert Path("in/a.jpg").read_bytes() == original + b"camera trailer"


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such names")
def test_very_long_names_work_and_undecodable_ones_are_reported(make):
    make.image(f"in/{'松' * 80}.jpg", 64, 64, [(5, 5, 20, 20)])
    make.image(os.fsdecode("in/松树.jpg".encode("gbk")), 64, 64)
    result = tile("in")
    assert result.stats.boxes == 1 and [problem.cause for problem in result.problems] == ["its path is not valid text"]
