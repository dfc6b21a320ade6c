"""Which image each LabelMe, VOC, YOLO, CreateML or COCO file belongs to."""

import logging
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from pwd_data.errors import InputError
from pwd_data.formats.documents import read_drawings
from pwd_data.formats.drawing import Drawing
from pwd_data.formats.folders import LAYER_SUFFIXES, is_label_folder, key
from pwd_data.formats.given_splits import split_of_file, split_of_folder
from pwd_data.formats.image_index import ImageIndex, joined, nearest, parts_of
from pwd_data.formats.inputs import Claim
from pwd_data.formats.options import LabelOptions
from pwd_data.formats.sources import Origin, Sources, label_files_in
from pwd_data.formats.yolo_sets import ClassNames
from pwd_data.imagery import Frame
from pwd_data.labels import Annotation, LeftOut

NAMED = (Origin.SOURCE, Origin.OPTION, Origin.OPTION_FOLDER)

log = logging.getLogger(__name__)


@dataclass
class NamesakeFile:
    """A claim by a file that has the image's name. It is not opened until the image is read."""

    file: Path
    image: Path
    namesakes: list[Path]  # all images with that stem, such as a.tif and its preview a.jpg
    options: LabelOptions
    class_names: ClassNames

    def __call__(self, frame: Frame, gsd: float | None) -> Annotation | None:
        drawings = read_drawings(self.file, self.options.encoding, self.class_names)
        if not drawings:
            if is_label_folder(self.file.parent.name):
                raise _unknown_format(self.file)
            log.info("%s holds no labels in a known format.", self.file)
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
                raise _ambiguous(self.file, self.namesakes)
        return drawings[0].annotation(frame, gsd, self.options)


class Pairing:
    def __init__(self, sources: Sources, options: LabelOptions, class_names: ClassNames) -> None:
        self._sources, self._options, self._class_names = sources, options, class_names
        self.claims: dict[Path, list[tuple[Origin, Claim]]] = defaultdict(list)
        self.layers: dict[Path, Origin] = {}
        self.layer_owners: dict[Path, list[Path]] = defaultdict(list)  # the images that have a layer's name
        self.embedded: list[Path] = []
        self.splits: list[tuple[Path, str]] = []
        self.unplaced: list[LeftOut] = []
        self._served: dict[Path, list[Path]] = defaultdict(list)  # the image folders of each label folder
        self._used: set[Path] = set()

    @cached_property
    def index(self) -> ImageIndex:
        return ImageIndex(self._sources.images | self._sources.spare)

    def pair(self) -> None:
        files = dict(self._sources.label_files)
        self._pair_by_place(files)
        nearby = {file: Origin.NEARBY for file in self._nearby() if file not in files}
        if self._options.labels:  # only files that were named, or that have an image's name
            files, nearby = {file: origin for file, origin in files.items() if origin in NAMED}, {}
        for file, origin in (files | nearby).items():
            if file.suffix.lower() in LAYER_SUFFIXES:
                self.layers[file] = origin
            elif file not in self._used and (origin is Origin.OPTION or not self._has_namesake(file)):
                try:
                    self._pair_by_content(file, origin)
                except InputError as error:
                    if origin is Origin.NEARBY:
                        log.warning("Passed over %s", error)
                    else:
                        self._sources.problems.append(error)

    def _pair_by_place(self, files: dict[Path, Origin]) -> None:
        folders, skip = self._sources.folders, self._sources.skip
        by_folder = defaultdict(list)
        for image in self._sources.images | self._sources.spare:
            by_folder[image.parent].append(image)
        for parent, images in by_folder.items():
            # The labels/ of the dataset that is being built are its own output.
            places = [parent] if skip and parent.is_relative_to(skip) else folders.label_folders(parent)
            for place in places:
                self._served[place].append(parent)
                labels, stems = folders[place].labels, folders[parent].images
                for image in images if labels else ():
                    stem = key(image.stem)
                    for file in labels.get(stem, ()):
                        self._claim_by_name(file, files.get(file, Origin.NEARBY), image, stems.get(stem, [image]))
                    for file in labels.get(key(image.name), ()):
                        self._claim_by_name(file, files.get(file, Origin.NEARBY), image, [image])

    def _claim_by_name(self, file: Path, origin: Origin, image: Path, namesakes: list[Path]) -> None:
        self._used.add(file)
        if file.suffix.lower() in LAYER_SUFFIXES:
            self.layers[file] = origin
            self.layer_owners[file].append(image)
        else:
            self.claims[image].append((origin, NamesakeFile(file, image, namesakes, self._options, self._class_names)))

    def _nearby(self) -> list[Path]:
        """Files beside the images that may cover several of them."""
        places = dict.fromkeys(self._served)
        for parent in {parent for parents in self._served.values() for parent in parents}:
            # COCO keeps annotations/ beside train2017/ or images/, whatever lies below them.
            if not (self._sources.skip and parent.is_relative_to(self._sources.skip)):
                for base in list(parent.parents)[: 2 if split_of_folder(parent.name) else 1]:
                    if split_of_folder(parent.name) and (
                        found := self._sources.folders[base].folders.get("annotations")
                    ):
                        places[found] = None
        return [
            file
            for place in places
            if place not in self._sources.walked
            for file in label_files_in(self._sources.folders[place])
            if file.suffix.lower() not in (".txt", ".xml") and not self._has_namesake(file)
        ]

    def _has_namesake(self, file: Path) -> bool:
        """Whether it belongs to an image in its usual place, given or not."""
        stem = key(file.stem)
        stems = [self._sources.folders[parent].images for parent in self._served.get(file.parent, ())]
        return any(stem in each or stem.rpartition(".")[0] in each for each in stems)

    def _pair_by_content(self, file: Path, origin: Origin) -> None:
        outright = origin is Origin.OPTION or (origin is Origin.SOURCE and file.parent not in self._sources.walked)
        if file.suffix.lower() == ".txt" and not outright and not self._may_be_yolo(file):
            return
        drawings = read_drawings(file, self._options.encoding, self._class_names)
        if drawings is None:
            if file.suffix.lower() == ".json" and b'"FeatureCollection"' in file.read_bytes():
                self.layers[file] = origin
            elif outright:
                raise _unknown_format(file)
        elif len(drawings) > 1 or drawings[0].format == "COCO" if drawings else False:
            self._pair_shared(file, origin, drawings)
        elif drawings:
            self._pair_single(file, origin, drawings[0])

    def _may_be_yolo(self, file: Path) -> bool:
        """Tables of camera positions and lists of names are text files too."""
        with file.open("rb") as opened:
            cells = opened.readline(4096).split()
        if not cells:
            return bool(self.index.ending_in(file.stem))
        return len(cells) >= 5 and all(cell.lstrip(b"-")[:2] in (b"0.", b"1.", b"0", b"1") for cell in cells[1:])

    def _pair_single(self, file: Path, origin: Origin, drawing: Drawing) -> None:
        given = self._sources.images
        # A label file whose own image is gone must not move to another flight's photo of the same name.
        is_loose = file.parent not in self._served and not self._sources.folders[file.parent].images
        recorded = self.index.at(joined(file.parent, drawing.image_name))
        found = self.index.ending_in(f"{file.with_suffix('')}.") if is_loose or origin is Origin.OPTION else []
        found = [image for image in found if image in recorded] or nearest(found, file)
        if not found and drawing.image_name:
            found = recorded or [
                image
                for image in nearest(self.index.ending_in(drawing.image_name), file)
                if is_loose or image.parent in self._served.get(file.parent, ())
            ]
            found = [image for image in found if origin is Origin.OPTION or image not in self.claims]
        if not found and origin is Origin.OPTION and len(given) == len(self._options.labels) == 1:
            found = list(given)
        if len(found) > 1:
            raise _ambiguous(file, found)
        if not found and drawing.holds_image and origin in (Origin.SOURCE, Origin.WALKED):
            found = [file]
            self.embedded.append(file)
        if found:
            self.claims[found[0]].append((origin, partial(drawing.annotation, options=self._options)))
        elif origin is Origin.OPTION_FOLDER:
            self.unplaced += [LeftOut(name, "its image was not given") for name in drawing.names()]
        elif origin is not Origin.NEARBY:
            raise InputError(file, "its image was not found", "Put the image beside it, under the same name.")

    def _pair_shared(self, file: Path, origin: Origin, drawings: list[Drawing]) -> None:
        if origin is Origin.SOURCE:
            self._sources.add_spare_below(file.parent.parent if is_label_folder(file.parent.name) else file.parent)
            self.__dict__.pop("index", None)
        split = split_of_file(file)
        missing = []
        for drawing in drawings:
            found = self._find_listed(file, drawing.image_name, split)
            if len(found) != 1:
                missing.append(drawing)
                continue
            self.claims[found[0]].append((origin, partial(drawing.annotation, options=self._options)))
            if split and origin is not Origin.NEARBY:
                self.splits.append((found[0], split))
        none_found = len(missing) == len(drawings)
        if none_found and origin is Origin.NEARBY:
            return
        self.unplaced += [LeftOut(name, "its image was not given") for each in missing for name in each.names()]
        if missing and (origin in (Origin.SOURCE, Origin.WALKED) or (none_found and origin is Origin.OPTION)):
            cause = (
                f"{len(missing):,} of its {len(drawings):,} images, such as {missing[0].image_name[:200]!r}, "
                "were not found, or share their name with another"
            )
            raise InputError(file, cause, "Name the folder that holds them too.")

    def _find_listed(self, file: Path, name: str, split: str | None) -> list[Path]:
        if found := self.index.at(joined(file.parent, name)):
            return found
        # A file among its own images does not reach for their namesakes in other folders.
        found = self.index.ending_in(name)
        if self._sources.folders[file.parent].images and len(parts_of(name)) == 1:
            if joined(file.parent, name).exists():
                return []
            found = [image for image in found if image.is_relative_to(file.parent)] or found[
                : 0 if file.parent in self._served else None
            ]
        if split:
            found = [image for image in found if split_of_folder(image.parent.name) == split] or found
        return nearest(found, file)


def _unknown_format(file: Path) -> InputError:
    remedy = "Save it as LabelMe, Pascal VOC, CreateML, YOLO or COCO, or as a GIS layer."
    return InputError(file, "it holds no labels in a known format", remedy)


def _ambiguous(file: Path, images: list[Path]) -> InputError:
    cause = f"it could belong to {images[0]} or to {images[1]}"
    return InputError(file, cause, "Put it beside the right image, under a name that no other image there has.")
