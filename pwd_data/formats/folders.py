"""What folders hold, listed once, and the usual places of labels beside images."""

import logging
import os
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from pwd_data.errors import InputError
from pwd_data.files import STORE_NAME
from pwd_data.imagery import IMAGE_SUFFIXES

DRAWING_SUFFIXES = (".json", ".xml", ".txt")
TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xlsm", ".xls")
LAYER_SUFFIXES = (".gpkg", ".shp", ".geojson", ".kml", ".kmz", ".gpx", *TABLE_SUFFIXES)
MAP_SUFFIXES = (".tif", ".tiff", ".vrt", ".jp2", ".img")
MAX_DEPTH = 64
EXPORT_MARK = ".pwd-data-export"
_LIST_FILE = re.compile(
    r".*\.(ya?ml|names|labels)|(classes|predefined_classes|labels|train|trainval|val|valid|validation|test)\.txt"
)
_LABEL_FOLDER = re.compile(r"(labels?|annotations?|anns?|annots?|xmls?|jsons?|txts?|标注|标签|라벨|ラベル)")
_IMAGE_FOLDER = re.compile(r"(images?|jpegimages|imgs?|photos?|pictures?|图片|图像|影像|이미지|画像)")
# Archive leftovers, and pictures of masks that would pass for unlabelled photos.
_IGNORED_FOLDER = re.compile(r"__macosx|segmentation(class|object)\w*")

log = logging.getLogger(__name__)


def key(name: str) -> str:
    """Equal for names that Windows or macOS take for the same."""
    return name.lower() if name.isascii() else unicodedata.normalize("NFC", name).casefold()


def is_label_folder(name: str) -> bool:
    return bool(_LABEL_FOLDER.fullmatch(key(name)))


def is_image_folder(name: str) -> bool:
    return bool(_IMAGE_FOLDER.fullmatch(key(name)))


@dataclass
class Folder:
    path: Path
    images: dict[str, list[Path]] = field(default_factory=dict)  # by the key of the stem
    labels: dict[str, list[Path]] = field(default_factory=dict)  # likewise; files that may hold labels
    lists: list[Path] = field(default_factory=list)  # of classes, or of the images of a split
    folders: dict[str, Path] = field(default_factory=dict)
    label_folders: list[Path] = field(default_factory=list)
    is_output: bool = False  # a dataset, an export or a training run, whose pictures are not sources
    problem: InputError | None = None


class Folders(dict[Path, Folder]):
    """Listings by absolute path, made on first use."""

    def __missing__(self, path: Path) -> Folder:
        folder = self[path] = Folder(path)
        try:
            with os.scandir(path) as entries:
                for entry in sorted(entries, key=lambda entry: entry.name):
                    _enter(folder, entry)
        except OSError as error:
            folder.problem = InputError(path, f"the folder cannot be read ({error.strerror})", "Check its permissions.")
        return folder

    def walk(self, root: Path, skip: Path | None) -> Iterator[Folder]:
        """`root` and the folders below it, without our own output. Links are followed, but no folder comes twice."""
        seen = {skip.resolve()} if skip else set()
        waiting = [(root, 0)]
        while waiting:
            path, depth = waiting.pop()
            real = path.resolve()
            if depth and real in seen:
                continue
            if depth and self[path].is_output:
                log.info("Passed over %s, which this toolkit wrote. To read it, name it.", path)
                continue
            seen.add(real)
            folder = self[path]
            yield folder
            if depth < MAX_DEPTH:
                waiting += [(child, depth + 1) for child in reversed(folder.folders.values())]
            elif folder.folders:
                folder.problem = InputError(path, f"folders are nested past {MAX_DEPTH} levels", "Name a deeper one.")

    def label_folders(self, images: Path) -> list[Path]:
        """Where the labels of a folder's images may lie: beside them, in labels/ below, or in a mirror of images/."""
        mirrors = self._mirrors(images, _IMAGE_FOLDER, _LABEL_FOLDER)
        above = self[images.parent]
        # A labels/ beside flight1/ and flight2/ could belong to either.
        if not mirrors and above.label_folders and not above.images:
            others = (path for path in above.folders.values() if path != images and path not in above.label_folders)
            if not any(is_image_folder(path.name) or self[path].images for path in others):
                mirrors = above.label_folders
        return list(dict.fromkeys([images, *self[images].label_folders, *mirrors]))

    def image_folders(self, labels: Path) -> list[Path]:
        """The reverse of `label_folders`."""
        above = [labels.parent] if is_label_folder(labels.name) else []
        return [labels, *above, *self._mirrors(labels, _LABEL_FOLDER, _IMAGE_FOLDER)]

    def _mirrors(self, path: Path, own: re.Pattern[str], other: re.Pattern[str]) -> list[Path]:
        base = next((base for base in (path, *path.parents) if own.fullmatch(key(base.name))), None)
        if base is None:
            return []
        mirrors = [child for name, child in self[base.parent].folders.items() if other.fullmatch(name)]
        for part in path.relative_to(base).parts:
            mirrors = [child for mirror in mirrors if (child := self[mirror].folders.get(key(part)))]
        return mirrors


def _enter(folder: Folder, entry: os.DirEntry[str]) -> None:
    name = key(entry.name)
    stem, dot, suffix = name.rpartition(".")
    suffix = dot + suffix
    folder.is_output |= name == EXPORT_MARK
    if name.startswith((".", "~$")) or name.endswith((".aux.xml", ".shp.xml")):
        return
    if entry.is_dir():
        if is_label_folder(name):
            folder.label_folders.append(folder.path / entry.name)
        if not _IGNORED_FOLDER.fullmatch(name):
            # On Linux, two folders may differ only in case.
            folder.folders[f"{entry.name}/" if name in folder.folders else name] = folder.path / entry.name
    elif not entry.is_file() and Path(entry).exists():  # a pipe or device never ends; a broken link is reported
        return
    elif suffix in IMAGE_SUFFIXES:
        folder.images.setdefault(stem, []).append(folder.path / entry.name)
    elif name == STORE_NAME or (suffix == ".safetensors" and (folder.path / "settings.json").exists()):
        folder.is_output = True
    else:
        if _LIST_FILE.fullmatch(name):
            folder.lists.append(folder.path / entry.name)
        if suffix in DRAWING_SUFFIXES or suffix in LAYER_SUFFIXES:
            folder.labels.setdefault(stem, []).append(folder.path / entry.name)
