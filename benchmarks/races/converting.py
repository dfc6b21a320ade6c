"""`convert` on LabelMe files. Every tool copies the images, splits them and writes YOLO labels.

Ours also checks each JPEG for damage, and writes COCO files and its store. supervision decodes each image for its size.
"""

from collections.abc import Iterator
from functools import partial

from harness import PEERS, PWD_DATA, Bench, Command, Race, api
from inputs.labelme_files import SIDE, write_labelme_files


def many_files(bench: Bench) -> Iterator[Race]:
    yield _race(bench, 20_000, repeats=2)


def few_files(bench: Bench) -> Iterator[Race]:
    yield _race(bench, 200, repeats=3)


def _race(bench: Bench, count: int, repeats: int) -> Race:
    folder = bench.once(f"converting-{count}", partial(write_labelme_files, texture=bench.labelled, count=count))
    rust = bench.peer("labelme2yolo", "labelme2yolo").with_name("labelme2yolo")
    supervision = bench.peer("supervision", "supervision", "opencv-python-headless")
    tools: dict[str, list[Command]] = {
        "pwd-data convert": [[PWD_DATA, "convert", folder, "-d", bench.out]],
        "pwd_data.convert()": [api("pwd_data.convert(*given)", folder, bench.out)],
        "labelme2yolo": [[rust, "-d", folder, "-o", bench.out, "--val_size", "0.1", "--test_size", "0.1"]],
        "supervision": [[supervision, PEERS / "supervision_convert.py", folder, bench.out]],
    }
    return Race(f"{count:,} LabelMe files with images of {SIDE} px", tools, partial(_outcome, bench), repeats=repeats)


def _outcome(bench: Bench) -> str:
    images = sum(1 for _ in (bench.out / "images").rglob("*.jpg"))
    boxes = sum(len(file.read_bytes().splitlines()) for file in (bench.out / "labels").rglob("*.txt"))
    return f"{images:,} images, {boxes:,} boxes"


RACES = [many_files, few_files]
