"""The files of an export in each format."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from pwd_data.dataset import SPLITS, Dataset, Sample, cache
from pwd_data.dataset.listing import Listing, read_listings
from pwd_data.dataset.pictures import read_sound
from pwd_data.formats import coco_writing, labelme, voc, yolo

# A file's path in the export, and what makes its content once the dataset is closed.
Entry = tuple[str, Callable[[], bytes]]


def flat_samples(store: Dataset) -> list[Sample]:
    """Most tools want one folder of images, in which two flights' DJI_0001 would collide."""
    samples = store.samples()
    counts = Counter(sample.path.name.casefold() for sample in samples)
    return [
        replace(s, file=s.path.name if counts[s.path.name.casefold()] == 1 else f"{s.path.stem}~{s.id}.jpg")
        for s in samples
    ]


def _listings(store: Dataset, samples: list[Sample]) -> Iterator[tuple[str, Listing]]:
    files = {sample.id: sample.file for sample in samples}
    for block in cache.blocks(store.db):
        for split, listing in zip(SPLITS, read_listings(store, block), strict=True):
            yield split, replace(listing, images=[image._replace(file=files[image.id]) for image in listing.images])


def _stem(file: str) -> str:
    return file.removesuffix(".jpg")


def _image(sample: Sample) -> Callable[[], bytes]:
    return lambda: read_sound(sample.path, sample.width, sample.height)[0]


def _lines(lines: Sequence[str]) -> Callable[[], bytes]:
    return "".join(f"{line}\n" for line in lines).encode


def _yolo(store: Dataset, samples: list[Sample]) -> Iterator[Entry]:
    yield from ((f"images/{sample.split}/{sample.file}", _image(sample)) for sample in samples)
    for split, listing in _listings(store, samples):
        for image, content in zip(listing.images, yolo.label_files(listing), strict=True):
            yield f"labels/{split}/{_stem(image.file)}.txt", partial(bytes, content)
    present = {sample.split for sample in samples}
    yield "data.yaml", yolo.data_yaml(store.class_names(), {s: f"images/{s}" for s in SPLITS if s in present}).encode


def _coco(store: Dataset, samples: list[Sample]) -> Iterator[Entry]:
    yield from ((f"images/{sample.file}", _image(sample)) for sample in samples)
    confusers = {s.id: list(zip(s.confuser_names, s.confusers, strict=True)) for s in samples if s.confuser_names}
    by_split: dict[str, list[coco_writing.Lines]] = {split: [] for split in SPLITS}
    for split, listing in _listings(store, samples):
        by_split[split].append(coco_writing.lines_of(listing, confusers))
    for split, lines in by_split.items():
        instances = coco_writing.instances_file(lines, store.class_names())
        yield f"annotations/instances_{split}.json", partial(b"".join, instances)
        if any(each.captions for each in lines):
            yield f"annotations/captions_{split}.json", partial(b"".join, coco_writing.captions_file(lines))


def _voc(store: Dataset, samples: list[Sample]) -> Iterator[Entry]:
    class_names = store.class_names()
    for sample in samples:
        yield f"JPEGImages/{sample.file}", _image(sample)
        yield f"Annotations/{_stem(sample.file)}.xml", partial(voc.label_xml, sample, class_names)
    for name, splits in ({split: (split,) for split in SPLITS} | {"trainval": ("train", "val")}).items():
        yield f"ImageSets/Main/{name}.txt", _lines([_stem(s.file) for s in samples if s.split in splits])
    yield "labels.txt", _lines(class_names)


def _labelme(store: Dataset, samples: list[Sample]) -> Iterator[Entry]:
    class_names = store.class_names()
    for sample in samples:
        yield f"{sample.split}/{sample.file}", _image(sample)
        yield f"{sample.split}/{_stem(sample.file)}.json", partial(labelme.label_json, sample, class_names)
    yield "labels.txt", _lines(class_names)


LAYOUTS = {"yolo": _yolo, "coco": _coco, "voc": _voc, "labelme": _labelme}
