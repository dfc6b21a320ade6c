"""The split that a source already has: in folder names, list files, data.yaml or the name of a COCO file."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from pwd_data.errors import InputError
from pwd_data.formats.folders import Folders, key
from pwd_data.formats.image_index import ImageIndex, joined, nearest, parts_of
from pwd_data.formats.yolo import MAX_TEXT_BYTES
from pwd_data.formats.yolo_sets import DataYaml
from pwd_data.text import read_text

_WORDS = {
    "train": ("train", "training", "训练", "训练集"),
    "val": ("val", "valid", "validation", "验证", "验证集"),
    "test": ("test", "testing", "测试集"),
}
_SPLIT_OF_WORD = {word: split for split, words in _WORDS.items() for word in words}

log = logging.getLogger(__name__)


def split_of_folder(name: str) -> str | None:
    """The whole name must say it, as train2017 and val_images do: "test_flight" is no split."""
    return _SPLIT_OF_WORD.get(re.sub(r"[-_ ]?(20\d\d|set|images|data)$", "", key(name)))


def split_of_file(file: Path) -> str | None:
    """As in instances_val2017.json."""
    splits = {_SPLIT_OF_WORD.get(word) for word in re.findall(r"[^\W\d_]+", key(file.stem))} - {None}
    return splits.pop() if len(splits) == 1 else None


def split_by_place(folders: Folders, root: Path, folder: Path) -> str | None:
    """From the folders between `root`, which the user named, and `folder`."""
    for name in reversed(folder.relative_to(root).parts):
        if split := split_of_folder(name):
            return split
    # People try things in a folder called "test". It is a split only if another one lies beside it.
    split = split_of_folder(root.name)
    return split if split and {*map(split_of_folder, folders[root.parent].folders)} - {None, split} else None


class ListedSplits:
    """Gathers what list files and data.yaml say."""

    def __init__(self, folders: Folders, encoding: str | None) -> None:
        self._folders, self._encoding = folders, encoding
        self._listed: dict[Path, set[str]] = defaultdict(set)

    def add(self, images: Iterable[Path], split: str) -> None:
        for image in images:
            self._listed[image].add(split)

    def settled(self) -> dict[Path, str | None]:
        """An image that is listed both for training and for scoring has no usable split."""
        leaking = [image for image, splits in self._listed.items() if "train" in splits and len(splits) > 1]
        if leaking:
            log.warning(
                "%d images, such as %s, are listed in train and also in val or test, so they are split afresh.",
                *(len(leaking), leaking[0]),
            )
        return {image: max(splits) for image, splits in self._listed.items()} | dict.fromkeys(leaking)

    def read_lists(self, folder: Path, index: ImageIndex) -> None:
        """train.txt and its like, as Darknet and VOC's ImageSets have them."""
        if key(folder.parent.name) == "imagesets" and key(folder.name) != "main":
            return
        files = {key(file.stem): file for file in self._folders[folder].lists if file.suffix.lower() == ".txt"}
        for stem, file in files.items():
            split = "train" if stem == "trainval" and not {"train", "val"} & set(files) else split_of_folder(stem)
            if split and stem not in self._folders[folder].images:
                self.add(self._read_list(file, index), split)

    def _read_list(self, file: Path, index: ImageIndex) -> list[Path]:
        images, missing = [], []
        for line in filter(str.strip, read_text(file, self._encoding, MAX_TEXT_BYTES).splitlines()):
            found = index.at(joined(file.parent, line)) or nearest(index.called(line), file)
            if len(found) == 1:
                images += found
            else:
                missing.append(line)
        if missing:
            log.warning("%s: %d lines, such as %r, name no one image here.", file, len(missing), missing[0][:200])
        return images

    def read_data_yaml(self, described: DataYaml, images: list[Path], index: ImageIndex) -> list[Path]:
        """Returns those of `images` that it lists."""
        listed = []
        for word, entry in described.entries:
            place = self._locate(described, entry)
            if place is None:
                log.warning("%s: its %s entry %r is not in its folder.", described.file, word, entry[:200])
                continue
            if place.suffix.lower() == ".txt":
                members = self._read_list(place, index)
            else:
                members = [image for image in images if image.parts[: len(place.parts)] == place.parts]
            self.add(members, _SPLIT_OF_WORD[word])
            listed += members
        if described.entries and not listed:
            cause = "none of the images that it lists are in its folder"
            raise InputError(described.file, cause, "Move it beside them, or name their folder in its place.")
        return listed

    def _locate(self, described: DataYaml, entry: str) -> Path | None:
        """The longest ending of the entry that exists below the file: its paths are often another machine's."""
        parts = [part for part in parts_of(described.root) + parts_of(entry) if part != ".."]
        if not parts_of(entry):
            return described.file.parent
        for start in range(max(0, len(parts) - 64), len(parts)):
            place: Path | None = described.file.parent
            for part in parts[start:]:
                place = place and self._child(place, key(part))
            if place:
                return place
        return None

    def _child(self, folder: Path, name: str) -> Path | None:
        listing = self._folders[folder]
        files = listing.labels.get(name.removesuffix(".txt"), [])
        return listing.folders.get(name) or next((file for file in files if key(file.name) == name), None)
