"""What pairing has found so far, and the first step: files that have an image's name and lie in its usual places."""

import logging
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pwd_data.errors import InputError
from pwd_data.formats.documents import is_geojson, read_drawings, unknown_format
from pwd_data.formats.folders import LAYER_SUFFIXES, MAP_SUFFIXES, is_label_folder, key
from pwd_data.formats.given_splits import split_of_folder
from pwd_data.formats.image_index import parts_of
from pwd_data.formats.inputs import Claim
from pwd_data.formats.options import LabelOptions
from pwd_data.formats.sources import Origin, Sources, label_files_in
from pwd_data.formats.yolo_sets import ClassNames
from pwd_data.imagery import Frame
from pwd_data.labels import Annotation, LeftOut

log = logging.getLogger(__name__)


@dataclass
class NamesakeFile:
    """A claim by a file that has the image's name. It is not opened until the image is read."""

    file: Path
    image: Path
    namesakes: list[Path]  # all images with that stem, such as a.tif and its preview a.jpg
    required: bool  # it cannot be passed over as metadata or notes
    options: LabelOptions
    class_names: ClassNames

    def __call__(self, frame: Frame, gsd: float | None) -> Annotation | None:
        drawings = read_drawings(self.file, self.options.encoding, self.class_names)
        if not drawings:
            if self.required or is_geojson(self.file):
                raise unknown_format(self.file)
            log.info("Passed over %s: it holds no labels in a known format.", self.file)
            return None
        if len(drawings) > 1 or len(self.namesakes) > 1:
            by_name = {key(name): each for each in drawings for name in parts_of(each.image_name)[-1:]}
            if key(self.image.name) in by_name:
                drawings = [by_name[key(self.image.name)]]
            elif any(key(other.name) in by_name for other in self.namesakes):
                return None
            elif len(drawings) > 1:
                raise InputError(self.file, f"it labels several images, but not {self.image.name}", "Rename it.")
            else:
                raise ambiguous(self.file, self.namesakes)
        return drawings[0].annotation(frame, gsd, self.options)


def ambiguous(file: Path, images: list[Path]) -> InputError:
    cause = f"it could belong to {images[0]} or to {images[1]}"
    return InputError(file, cause, "Put it beside the right image, under a name that no other image there has.")


class Claims:
    def __init__(self, sources: Sources, options: LabelOptions, class_names: ClassNames) -> None:
        self.sources, self.options, self.class_names = sources, options, class_names
        self.of_image: dict[Path, list[tuple[Origin, Claim]]] = defaultdict(list)
        self.owners: dict[Path, list[Path]] = defaultdict(list)  # the images that have a label file's name
        self.served: dict[Path, list[Path]] = {}  # the image folders of each label folder
        self.layers: dict[Path, Origin] = {}  # GIS files, which are placed last
        self.embedded: list[Path] = []
        self.splits: list[tuple[Path, str]] = []
        self.unplaced: list[LeftOut] = []

    def pair_namesakes(self) -> None:
        folders = self.sources.folders
        by_folder = defaultdict(list)
        for image in self.sources.images | self.sources.spare:
            by_folder[image.parent].append(image)
        for parent, images in by_folder.items():
            # The labels/ of the dataset that is being built are its own output.
            for place in [parent] if self._is_being_built(parent) else folders.label_folders(parent):
                if (problem := folders[place].problem) and problem not in self.sources.problems:
                    self.sources.problems.append(problem)
                self.served.setdefault(place, []).append(parent)
                labels, stems, required = folders[place].labels, folders[parent].images, is_label_folder(place.name)
                for image in images if labels else ():
                    stem = key(image.stem)
                    for file in labels.get(stem, ()):
                        self._claim(file, image, stems.get(stem, [image]), required)
                    for file in labels.get(key(image.name), ()):  # a.jpg.json
                        self._claim(file, image, [image], required)

    def _claim(self, file: Path, image: Path, namesakes: list[Path], required: bool) -> None:
        origin = self.sources.label_files.get(file, Origin.NEARBY)
        if self.sources.only_named and not origin.is_named:
            return
        self.owners[file].append(image)
        is_layer = file.suffix.lower() in LAYER_SUFFIXES
        if not is_layer and image.suffix.lower() in MAP_SUFFIXES:
            with suppress(InputError):  # reading the image's labels reports it
                is_layer = is_geojson(file)
        if is_layer:
            self.layers[file] = origin
        else:
            claim = NamesakeFile(file, image, namesakes, required or origin.is_named, self.options, self.class_names)
            self.of_image[image].append((origin, claim))

    def other_files(self) -> dict[Path, Origin]:
        """The files that only their content can pair."""
        files = {} if self.sources.only_named else dict.fromkeys(self._nearby(), Origin.NEARBY)
        return {
            file: origin
            for file, origin in (files | self.sources.label_files).items()
            if file not in self.owners
            and (origin.is_named or not self.sources.only_named)
            and (origin is Origin.OPTION or not self._has_namesake(file))
        }

    def _nearby(self) -> list[Path]:
        """Files beside named images that may cover several of them."""
        folders, places = self.sources.folders, list(self.served)
        for parent in {parent for parents in self.served.values() for parent in parents}:
            if split_of_folder(parent.name):  # COCO keeps annotations/ beside train2017/ or images/train/
                places += filter(None, (folders[base].folders.get("annotations") for base in parent.parents[:2]))
        return [
            file
            for place in dict.fromkeys(places)
            if place not in self.sources.walked and not self._is_being_built(place)
            for file in label_files_in(folders[place])
            if file.suffix.lower() not in (".txt", ".xml")
        ]

    def _has_namesake(self, file: Path) -> bool:
        """Whether it belongs to an image that was not given."""
        stem = key(file.stem)
        stems = [self.sources.folders[parent].images for parent in self.served.get(file.parent, ())]
        return any(stem in each for each in stems)

    def _is_being_built(self, folder: Path) -> bool:
        return self.sources.skip is not None and folder.is_relative_to(self.sources.skip)
