"""The folder that labelme is opened on: copies of the images to check, since they lie in many folders."""

import shutil
from collections.abc import Sequence
from itertools import count
from pathlib import Path

import orjson

from pwd_data.annotation.beside import saved_files
from pwd_data.annotation.offering import offer_json
from pwd_data.dataset import Dataset, Sample
from pwd_data.files import write_atomically
from pwd_data.formats.offers import is_sealed_file

DESK = "annotating"


def lay_out(dataset: Dataset, samples: Sequence[Sample]) -> Path:
    desk, class_names = dataset.root / DESK, dataset.class_names()
    offers = [offer_json(dataset, sample, class_names) for sample in samples]
    # labelme ticks every image that has a file. With nothing to show, its ticks can follow the person's progress.
    has_shapes = any(orjson.loads(offer)["shapes"] for offer in offers)
    for number, (sample, offer) in enumerate(zip(samples, offers, strict=True), start=1):
        # labelme goes by name, so a numbered folder keeps our order.
        copy = desk / str(number).zfill(len(str(len(samples)))) / sample.file
        copy.parent.mkdir(parents=True, exist_ok=True)
        if has_shapes:
            write_atomically(copy.with_suffix(".json"), offer)
        shutil.copyfile(sample.path, copy)
    return desk


def clear_desk(root: Path) -> list[Path]:
    """Move what was saved to lie beside the dataset's images, also after a crash. Returns those images."""
    desk = root / DESK
    saved = saved_files(desk.rglob("*.jpg"))
    homes = {copy: _home(root, copy) for copy in saved}
    earlier = saved_files(homes.values())
    for copy, files in saved.items():
        for file in earlier.get(homes[copy], ()):
            _put_by(file, root / "superseded" / file.relative_to(root / "images"))
        for file in files:
            homes[copy].parent.mkdir(parents=True, exist_ok=True)
            file.replace(homes[copy].with_name(file.name))
    # Deepest first. Whatever else a person saved here stays, with its folder.
    for path in [*sorted(desk.rglob("*"), reverse=True), desk]:
        if (path.suffix == ".jpg" and _home(root, path).is_file()) or is_sealed_file(path):
            path.unlink()
        elif path.is_dir() and not any(path.iterdir()):
            path.rmdir()
    return list(homes.values())


def _home(root: Path, copy: Path) -> Path:
    return root.joinpath("images", *copy.relative_to(root / DESK).parts[1:])


def _put_by(file: Path, place: Path) -> None:
    """A person's earlier file makes way for their later one, and is kept."""
    place.parent.mkdir(parents=True, exist_ok=True)
    names = (place.with_stem(f"{place.stem}.{number}") for number in count(1))
    file.rename(next(name for name in names if not name.exists()))
