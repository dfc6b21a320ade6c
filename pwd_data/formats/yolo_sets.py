"""What surrounds YOLO label files: data.yaml, classes.txt and obj.names."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pwd_data.errors import InputError
from pwd_data.formats.drawing import MALFORMED, name_of
from pwd_data.formats.folders import Folders, is_label_folder
from pwd_data.formats.yolo import MAX_CLASSES
from pwd_data.text import MB, decode, read_bytes, read_text

YAML_SUFFIXES = (".yaml", ".yml")
NAME_FILES = ("classes.txt", "obj.names", "labels.txt", "_darknet.labels", "predefined_classes.txt")
_MAX_BYTES = 1 * MB
_LEVELS_UP = 2

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class DataYaml:
    file: Path
    names: tuple[str, ...]
    root: str  # its `path`
    entries: tuple[tuple[str, str], ...]  # a split's key, and a folder or list file


def read_data_yaml(file: Path, encoding: str | None) -> DataYaml | None:
    """None for other YAML, such as settings."""
    data = read_bytes(file, _MAX_BYTES)
    if b"names" not in data.replace(b"\0", b"").lower():
        return None
    import yaml

    try:
        # This loader keeps every value as text, so a class called "no" or "007" keeps its name.
        document = yaml.load(decode(file, data, encoding), yaml.BaseLoader)
        document = {key.lower(): value for key, value in document.items()} if isinstance(document, dict) else {}
        if "names" not in document:
            return None
        if "kpt_shape" in document:  # its rows would pass for polygons
            raise InputError(file, "it describes keypoints", "Export the set for detection or segmentation.")
        entries = tuple(
            (key, entry)
            for key in ("train", "val", "valid", "validation", "test")
            for entry in (document[key] if isinstance(document.get(key), list) else [document.get(key)])
            if isinstance(entry, str) and entry not in ("", "null", "~", "None")
        )
        return DataYaml(file, _names(document["names"]), name_of(document.get("path")), entries)
    except (yaml.YAMLError, RecursionError, *MALFORMED) as error:
        cause = f"it is not a valid data.yaml ({' '.join(str(error).split())[:200]})"
        raise InputError(file, cause, "Correct it in a text editor.") from error


def _names(names: Any) -> tuple[str, ...]:
    if isinstance(names, dict):
        numbered = {int(key): name for key, name in names.items()}
        if (last := max(numbered, default=-1)) >= MAX_CLASSES:
            raise ValueError(f"class {last:,} is past the limit of {MAX_CLASSES:,} classes")
        names = [numbered.get(index, index) for index in range(last + 1)]
    if not isinstance(names, list):
        raise ValueError("names must be a list")
    return tuple(name_of(name) or str(index) for index, name in enumerate(names))


class ClassNames:
    """Finds the names for the YOLO files of a folder, once per folder."""

    def __init__(self, folders: Folders, encoding: str | None) -> None:
        self._folders, self._encoding = folders, encoding
        self._found: dict[Path, tuple[str, ...] | InputError | None] = {}
        self._warned: set[Path] = set()
        self.chosen: list[DataYaml] = []  # named outright, so they come first

    def of(self, folder: Path) -> tuple[str, ...] | None:
        found = self._remembered(folder)
        if isinstance(found, InputError):
            raise InputError(found.path, found.cause, found.remedy)
        if found is None and folder not in self._warned:
            self._warned.add(folder)
            log.warning("%s: no classes.txt, obj.names or data.yaml names its classes, so numbers stand in.", folder)
        return found

    def order_in(self, folder: Path) -> tuple[str, ...]:
        """For formats whose files spell their names out, so that a list only adds the order."""
        found = self._remembered(folder)
        return found if isinstance(found, tuple) else ()

    def _remembered(self, folder: Path) -> tuple[str, ...] | InputError | None:
        if folder not in self._found:
            try:
                self._found[folder] = self._search(folder)
            except InputError as error:
                self._found[folder] = error
        return self._found[folder]

    def _search(self, folder: Path) -> tuple[str, ...] | None:
        for chosen in self.chosen:
            if folder.is_relative_to(chosen.file.parent):
                return chosen.names
        chain = [folder, *folder.parents]
        depth = next((index for index, path in enumerate(chain) if is_label_folder(path.name)), 0)
        for path in chain[: depth + _LEVELS_UP + 1]:
            if names := self._listed_in(path):
                return names
        return self.chosen[0].names if self.chosen else None

    def data_yamls(self, folder: Path) -> list[DataYaml]:
        files = [file for file in self._folders[folder].lists if file.suffix.lower() in YAML_SUFFIXES]
        usual = [file for file in files if file.stem.lower() in ("data", "dataset")]
        return [found for file in usual or files if (found := read_data_yaml(file, self._encoding))]

    def _listed_in(self, folder: Path) -> tuple[str, ...] | None:
        described = self.data_yamls(folder)
        if len({found.names for found in described}) > 1:
            cause = f"it and {described[1].file.name} name the classes differently"
            raise InputError(described[0].file, cause, "Give the one to use in place of the folder.")
        if described:
            return described[0].names
        files = {file.name.lower(): file for file in self._folders[folder].lists}
        for name in (*NAME_FILES, *(name for name in files if name.endswith(".names"))):
            if name in files:
                try:
                    return _names(read_text(files[name], self._encoding, _MAX_BYTES).rstrip().splitlines())
                except ValueError as error:
                    raise InputError(files[name], str(error), "Write one class name on each line.") from error
        return None
