"""From the paths that a user names to the images and label files that they mean."""

import logging
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cache
from pathlib import Path

from pwd_data.errors import InputError
from pwd_data.formats.folders import DRAWING_SUFFIXES, LAYER_SUFFIXES, Folder, Folders, is_label_folder, key
from pwd_data.formats.given_splits import split_by_place
from pwd_data.formats.image_index import ImageIndex, absolute, joined
from pwd_data.formats.xml_files import MAX_XML_BYTES, parse_xml
from pwd_data.formats.yolo_sets import YAML_SUFFIXES
from pwd_data.text import read_bytes, read_text

log = logging.getLogger(__name__)


class Origin(Enum):
    """How a label file came up, which decides whether it is a problem if it has no image."""

    SOURCE = auto()  # named in place of images
    OPTION = auto()  # named with --labels
    OPTION_FOLDER = auto()  # in a folder named with --labels
    WALKED = auto()  # in a folder of the sources
    NEARBY = auto()  # beside an image that was named

    @property
    def is_named(self) -> bool:
        return self not in (Origin.WALKED, Origin.NEARBY)


@dataclass
class Sources:
    folders: Folders
    skip: Path | None
    images: dict[Path, str | None] = field(default_factory=dict)  # with the split that their folder names
    spare: dict[Path, str | None] = field(default_factory=dict)  # wanted only if a file named as a source claims them
    label_files: dict[Path, Origin] = field(default_factory=dict)
    walked: dict[Path, str | None] = field(default_factory=dict)  # folders, with the split that they name
    data_yamls: list[Path] = field(default_factory=list)
    problems: list[InputError] = field(default_factory=list)
    only_named: bool = False  # --labels was given, so what lies beside the images is not read
    _roots: dict[Path, Path] = field(default_factory=dict)  # where the search began, for each folder of `spare`
    _index: ImageIndex | None = None
    _spare_roots: set[Path] = field(default_factory=set)

    @property
    def index(self) -> ImageIndex:
        self._index = self._index or ImageIndex(self.images | self.spare)
        return self._index

    def add_sources(self, paths: Sequence[Path]) -> None:
        for path in map(absolute, paths):
            suffix = path.suffix.lower()
            if not _exists(path):
                self.problems.append(InputError(path, "there is no such file or folder", "Check the path."))
            elif path.is_dir():
                self._add_folder(path)
            elif suffix in YAML_SUFFIXES:
                self.data_yamls.append(path)
                self.add_spare_below(path.parent)
            elif suffix in DRAWING_SUFFIXES or suffix in LAYER_SUFFIXES:
                self.label_files[path] = Origin.SOURCE
            else:
                self.images.setdefault(path, None)
        for folder in {file.parent for file, origin in self.label_files.items() if origin is Origin.SOURCE}:
            self._add_spare_beside(folder)
        self._choose_mosaics_or_sheets()

    def add_labels(self, paths: Sequence[Path]) -> None:
        """Raises InputError if one is missing, since any image may depend on it."""
        self.only_named = any(path.suffix.lower() not in YAML_SUFFIXES for path in paths)
        for path in map(absolute, paths):
            if not _exists(path):
                raise InputError(path, "there is no such file or folder", "Check the path given to --labels.")
            if path.is_dir():
                files = [file for folder in self._walk(path) for file in label_files_in(folder)]
                self.label_files |= dict.fromkeys(files, Origin.OPTION_FOLDER)
            elif path.suffix.lower() in YAML_SUFFIXES:
                self.data_yamls.append(path)
            else:
                self.label_files[path] = Origin.OPTION

    def add_spare_below(self, root: Path) -> None:
        if root in self._spare_roots:
            return
        self._spare_roots.add(root)
        self._index = None
        for folder in self.folders.walk(root, self.skip):
            self._roots[folder.path] = root
            self.spare |= dict.fromkeys(_images_in(folder), split_by_place(self.folders, root, folder.path))

    def _add_spare_beside(self, labels: Path) -> None:
        for folder in self.folders.image_folders(labels):
            self._roots.setdefault(folder, Path(os.path.commonpath([folder, labels])))
            self.spare |= dict.fromkeys(_images_in(self.folders[folder]), self.walked.get(labels))

    def admit(self, images: Iterable[Path]) -> list[Path]:
        """Those of the spare images that a file may ask for. Links must not lead its names out of its folder."""
        admitted, real = [], cache(os.path.realpath)
        for image in [image for image in images if image in self.spare and image not in self.images]:
            place = os.path.realpath(image) if image.is_symlink() else real(image.parent)
            if Path(place).is_relative_to(real(self._roots[image.parent])):
                admitted.append(image)
            else:
                cause = f"a label file asks for it, but a link leads it out of {self._roots[image.parent]}"
                self.problems.append(InputError(image, cause, "If it is yours, name its folder too."))
        return admitted

    def _walk(self, root: Path) -> list[Folder]:
        folders = list(self.folders.walk(root, self.skip))
        self.problems += [folder.problem for folder in folders if folder.problem]
        return folders

    def _add_folder(self, root: Path) -> None:
        folders = self._walk(root)
        has_images = any(folder.images for folder in folders)
        # A folder of labels alone stands for the images that they belong to.
        alone = not has_images and any(is_label_folder(path.name) for path in (root, root.parent))
        for folder in folders:
            split = self.walked[folder.path] = split_by_place(self.folders, root, folder.path)
            self.images |= dict.fromkeys(_images_in(folder), split)
            self.label_files |= dict.fromkeys(label_files_in(folder), Origin.SOURCE if alone else Origin.WALKED)
        if not has_images and not any(folder.labels or folder.problem for folder in folders):
            self.problems.append(InputError(root, "the folder holds no images", "Name the folder that has them."))

    def _choose_mosaics_or_sheets(self) -> None:
        """A VRT and its sheets are the same pixels. The VRT is taken, unless only the sheets have label files."""

        def is_labelled(image: Path) -> bool:
            places = self.folders.label_folders(image.parent)
            files = [file for place in places for file in self.folders[place].labels.get(key(image.stem), ())]
            return any(file.suffix.lower() != ".xml" or b"<object" in read_bytes(file, MAX_XML_BYTES) for file in files)

        mosaics = {image: _sheets(image) for image in self.images if image.suffix.lower() == ".vrt"}
        for mosaic, members in mosaics.items():
            sheets = [sheet for sheet in members if sheet in self.images and sheet != mosaic]
            if any(map(is_labelled, sheets)) and not is_labelled(mosaic):
                log.info("%s is passed over, because its sheets have the labels.", mosaic)
                sheets = [mosaic]
            for image in sheets:
                self.images.pop(image, None)


def label_files_in(folder: Folder) -> list[Path]:
    """Without the lists of classes and splits."""
    return [file for files in folder.labels.values() for file in files if not folder.lists or file not in folder.lists]


def _exists(path: Path) -> bool:
    return os.path.isfile(path) or os.path.isdir(path)  # noqa: PTH112, PTH113 - these never raise


def _images_in(folder: Folder) -> list[Path]:
    return [image for images in folder.images.values() for image in images]


def _sheets(mosaic: Path) -> set[Path]:
    try:
        root = parse_xml(mosaic, read_text(mosaic, None, MAX_XML_BYTES))
    except InputError:
        return set()  # opening it as an image says what is wrong
    names = [element.text or "" for tag in ("SourceFilename", "SourceDataset") for element in root.iter(tag)]
    return {joined(mosaic.parent, name) for name in names}
