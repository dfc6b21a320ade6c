"""The annotation loop at two sizes, the second ten times the first. No other tool does these jobs."""

import json
import shutil
import subprocess
from collections.abc import Iterator
from functools import partial
from itertools import cycle, islice
from pathlib import Path

from harness import PWD_DATA, PWD_MODELS, Bench, Race, api

from pwd_data import convert, stats

SIZES = (50, 500)
SHAPES = [{"label": "tree", "shape_type": "rectangle", "points": [[x, 99], [x + 40, 140]]} for x in (99, 199, 299)]


def _build(bench: Bench, count: int, folder: Path) -> None:
    """Three datasets of the same images: unchecked, drawn on, and with the drawings taken in."""
    (folder / "train").mkdir()
    for number, image in enumerate(islice(cycle(sorted(bench.labelled.rglob("*.jpg"))), count)):
        shutil.copyfile(image, folder / "train" / f"{number}.jpg")
    convert(folder / "train", folder / "unchecked")
    for image in (shutil.copytree(folder / "unchecked", folder / "drawn") / "images").rglob("*.jpg"):
        image.with_suffix(".json").write_text(json.dumps({"shapes": SHAPES}))
    checked = shutil.copytree(folder / "drawn", folder / "checked")
    convert(checked / "images", checked)


def _train(bench: Bench, folder: Path) -> None:
    convert(bench.labelled, folder / "dataset")
    train = PWD_MODELS, "train", "-d", folder / "dataset", "--run", folder / "run", "--epochs", "0.5", "--no-text"
    subprocess.run(train, check=True, capture_output=True)


def loop(bench: Bench) -> Iterator[Race]:
    run, dataset = bench.once("annotating-run", partial(_train, bench)) / "run", bench.out / "dataset"
    asking = "import pwd_models; pwd_models.{}(*given, count=20)"
    for count in SIZES:
        folder = bench.once(f"annotating-{count}", partial(_build, bench, count))
        suggest = [PWD_MODELS, "suggest", "-d", dataset, "--run", run, "--count", "20"]
        for start, tools in (
            (
                "unchecked",
                {"pwd-models suggest": [suggest], "suggest()": [api(asking.format("suggest"), dataset, run)]},
            ),
            ("checked", {"pwd-models suggest --review": [[*suggest, "--review"]]}),
            ("drawn", {"pwd-data convert dataset/images": [[PWD_DATA, "convert", dataset / "images", "-d", dataset]]}),
        ):
            yield Race(
                f"{count} {start} tiles",
                tools,
                outcome=lambda: f"{stats(dataset).boxes} boxes",
                before=partial(shutil.copytree, folder / start, dataset),
                repeats=1,
            )


def desk(bench: Bench) -> Iterator[Race]:
    """All that `annotate` does before and after a person's part. `true` stands in for labelme."""
    code = "import pwd_data.annotating as a; a._labelme = lambda: 'true'; a.annotate(given[0], count=int(given[1]))"
    for count in SIZES:
        folder, dataset = bench.once(f"annotating-{count}", partial(_build, bench, count)), bench.out / "dataset"
        yield Race(
            f"Opening {count // 5} of {count} unchecked tiles",
            {"annotate()": [api(code, dataset, str(count // 5))]},
            before=partial(shutil.copytree, folder / "unchecked", dataset),
            repeats=1,
        )


RACES = [loop, desk]
