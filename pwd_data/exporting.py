"""Stand-alone copies of a dataset in other formats."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath

from pwd_data.dataset import SPLITS, Dataset, Sample
from pwd_data.errors import InputError, UsageError
from pwd_data.files import write_atomically
from pwd_data.formats import coco, labelme, voc, yolo
from pwd_data.formats.folders import EXPORT_MARK
from pwd_data.progress import track

# A file's path in the export, and what makes its content.
Entry = tuple[str, Callable[[], bytes]]


@dataclass(frozen=True)
class Exported:
    path: Path
    format: str
    images: dict[str, int]  # by split; none in a GeoPackage
    boxes: int  # targets; a GeoPackage has each tree once
    files_written: int  # fewer than the export has if some were there already


def export(out: Path | str, to: str, dataset: Path | str = "dataset") -> Exported:
    """Copy the checked images and their labels to the folder `out`, as yolo, coco, voc or labelme.

    With gpkg, the labels alone go to `out` if it ends in .gpkg, else to trees.gpkg in it. No file is ever replaced:
    `out` must be new, empty, or hold part or all of this very export, which is then finished.
    """
    out, to = Path(out), to.lower()
    if to not in (*_LAYOUTS, "gpkg"):
        raise UsageError(f"--to must be {', '.join(_LAYOUTS)} or gpkg, not {to!r}.")
    with Dataset.open(dataset) as opened:
        if any(out.resolve().is_relative_to((opened.root / own).resolve()) for own in ("images", "labels")):
            raise InputError(out, "it lies among the dataset's own files", "Name a folder outside them.")
        if to == "gpkg":
            from pwd_data.formats.gis.geopackage import geopackage

            content, trees = geopackage(opened)
            if out.is_file() and out.suffix.lower() != ".gpkg":
                raise InputError(out, "it is a file", "Name a new .gpkg file or a folder.")
            out = out if out.suffix.lower() == ".gpkg" else out / "trees.gpkg"
            return Exported(out, to, {}, trees, _write_new({out: lambda: content}))
        samples, class_names = _with_flat_names(opened.samples()), opened.class_names()
    if not samples:
        raise InputError(dataset, "it has no checked images", "Label some, and add them with `pwd-data convert`.")
    # The mark keeps a later `pwd-data tile .` from taking these copies for new images.
    files = {out / name: make for name, make in [(EXPORT_MARK, _lines([to])), *_LAYOUTS[to](samples, class_names)]}
    _refuse_other_files(out, files)
    written = _write_new(files)
    counts = Counter(sample.split for sample in samples)
    return Exported(out, to, {s: counts[s] for s in SPLITS}, sum(len(sample.boxes) for sample in samples), written)


def _with_flat_names(samples: list[Sample]) -> list[Sample]:
    """Most tools want one folder of images, in which two flights' DJI_0001 would collide."""
    counts = Counter(PurePosixPath(sample.file).name.casefold() for sample in samples)
    names = [PurePosixPath(sample.file) for sample in samples]
    return [
        replace(sample, file=name.name if counts[name.name.casefold()] == 1 else f"{name.stem}~{sample.id}.jpg")
        for sample, name in zip(samples, names, strict=True)
    ]


def _refuse_other_files(out: Path, files: dict[Path, Callable[[], bytes]]) -> None:
    """Images of an older export would mix with these, and leak between splits."""
    if out.is_file():
        raise InputError(out, "it is a file", "Name a new folder.")
    for path in out.rglob("*"):
        # Ultralytics leaves a cache in the folder that it trains on.
        if path not in files and not path.name.startswith(".") and path.suffix != ".cache" and not path.is_dir():
            raise InputError(out, f"it holds other files, such as {path.relative_to(out)}", "Name a new folder.")


def _write_new(files: dict[Path, Callable[[], bytes]]) -> int:
    missing = []
    for path, make in files.items():
        if not path.exists():
            missing.append(path)
        elif path.read_bytes() != make():
            raise InputError(path, "it exists already, with other content", "Export under a new name, or delete it.")
    for path in track(missing, "Exporting", len(missing)):
        write_atomically(path, files[path]())
    return len(missing)


def _stem(sample: Sample) -> str:
    return sample.file.removesuffix(".jpg")


def _lines(lines: Sequence[str]) -> Callable[[], bytes]:
    return "".join(f"{line}\n" for line in lines).encode


def _yolo(samples: list[Sample], class_names: list[str]) -> Iterator[Entry]:
    for sample in samples:
        yield f"images/{sample.split}/{sample.file}", sample.path.read_bytes
        yield f"labels/{sample.split}/{_stem(sample)}.txt", yolo.label_text(sample).encode
    present = {sample.split for sample in samples}
    yield "data.yaml", yolo.data_yaml(class_names, {s: f"images/{s}" for s in SPLITS if s in present}).encode


def _coco(samples: list[Sample], class_names: list[str]) -> Iterator[Entry]:
    yield from ((f"images/{sample.file}", sample.path.read_bytes) for sample in samples)
    for split in SPLITS:
        members = [sample for sample in samples if sample.split == split]
        yield f"annotations/instances_{split}.json", partial(coco.instances_json, members, class_names, confusers=True)
        if any(sample.caption for sample in members):
            yield f"annotations/captions_{split}.json", partial(coco.captions_json, members)


def _voc(samples: list[Sample], class_names: list[str]) -> Iterator[Entry]:
    for sample in samples:
        yield f"JPEGImages/{sample.file}", sample.path.read_bytes
        yield f"Annotations/{_stem(sample)}.xml", partial(voc.label_xml, sample, class_names)
    for name, splits in ({split: (split,) for split in SPLITS} | {"trainval": ("train", "val")}).items():
        yield f"ImageSets/Main/{name}.txt", _lines([_stem(sample) for sample in samples if sample.split in splits])
    yield "labels.txt", _lines(class_names)


def _labelme(samples: list[Sample], class_names: list[str]) -> Iterator[Entry]:
    for sample in samples:
        yield f"{sample.split}/{sample.file}", sample.path.read_bytes
        yield f"{sample.split}/{_stem(sample)}.json", partial(labelme.label_json, sample, class_names)
    yield "labels.txt", _lines(class_names)


_LAYOUTS = {"yolo": _yolo, "coco": _coco, "voc": _voc, "labelme": _labelme}
