"""Pairing by content: COCO files, and label files that do not lie under their image's name."""

import logging
import re
from functools import partial
from pathlib import Path

from pwd_data.errors import InputError
from pwd_data.formats.claims import Claims, NamesakeFile, ambiguous
from pwd_data.formats.documents import is_geojson, may_hold_labels, read_drawings, unknown_format
from pwd_data.formats.drawing import Drawing
from pwd_data.formats.folders import LAYER_SUFFIXES, is_label_folder, key
from pwd_data.formats.given_splits import split_of_file, split_of_folder
from pwd_data.formats.image_index import joined, nearest, parts_of
from pwd_data.formats.sources import Origin
from pwd_data.labels import LeftOut

NO_IMAGE = "its image was not given"
_LABEL_WORDS = re.compile(r"label|ann(s|ot|$)|json|xml|voc|yolo|box|标注|标签|라벨|ラベル", re.IGNORECASE)

log = logging.getLogger(__name__)


def pair_by_content(claims: Claims) -> None:
    for file, origin in claims.other_files().items():
        try:
            _pair(claims, file, origin)
        except InputError as error:
            may_be_anothers = origin is Origin.OPTION_FOLDER and not claims.sources.index.with_stem((), file.stem)
            if origin is Origin.NEARBY or (may_be_anothers and file.suffix.lower() != ".json"):
                log.warning("Passed over %s", error)
            else:
                claims.sources.problems.append(error)


def _pair(claims: Claims, file: Path, origin: Origin) -> None:
    suffix, sources = file.suffix.lower(), claims.sources
    outright = origin is Origin.OPTION or (origin is Origin.SOURCE and file.parent not in sources.walked)
    if suffix in LAYER_SUFFIXES:
        claims.layers[file] = origin
        return
    if not (outright or sources.index.with_stem((), file.stem) or may_hold_labels(file)):
        return
    drawings = read_drawings(file, claims.options.encoding, claims.class_names)
    if drawings is None:
        if is_geojson(file):
            claims.layers[file] = origin
        elif outright:
            raise unknown_format(file)
    elif len(drawings) == 1 and drawings[0].format != "COCO":
        _pair_single(claims, file, origin, drawings[0])
    elif drawings:
        _pair_shared(claims, file, origin, drawings)


def _pair_single(claims: Claims, file: Path, origin: Origin, drawing: Drawing) -> None:
    found = _images_of_single(claims, file, origin, drawing)
    if len(found) > 1:
        raise ambiguous(file, found)
    if not found and drawing.holds_image and origin in (Origin.SOURCE, Origin.WALKED):
        found = [file]
        claims.embedded.append(file)
    if found:
        claims.owners[file] = found
        claims.of_image[found[0]].append((origin, partial(drawing.annotation, options=claims.options)))
    elif origin is Origin.OPTION_FOLDER:
        claims.unplaced += [LeftOut(name, NO_IMAGE) for name in drawing.names()]
    elif origin is not Origin.NEARBY:
        raise InputError(
            file, "its image was not found", "Put the image beside it under the same name, or use --labels."
        )


def _images_of_single(claims: Claims, file: Path, origin: Origin, drawing: Drawing) -> list[Path]:
    sources, index = claims.sources, claims.sources.index
    recorded = index.at(joined(file.parent, drawing.image_name))
    called = index.called(drawing.image_name)
    # A file that lies among images, and whose own is gone, must not move to another flight's photo of that name.
    homes = claims.served.get(file.parent) or ([file.parent] if sources.folders[file.parent].images else [])
    if origin is Origin.OPTION or not homes or (origin is Origin.OPTION_FOLDER and file.parent not in claims.served):
        found = index.with_stem(file.parent.parts, file.stem) or index.called(file.stem)
        found = [
            image for image in found if origin is Origin.OPTION or not _lies_elsewhere(claims, image, file.parent.name)
        ]
        if origin is Origin.WALKED and not _is_for_labels(claims, file.parent):
            found = [image for image in found if image in recorded or image.parent.name == file.parent.name]
        for hint in (recorded, called):
            found = [image for image in found if image in hint] or found
        if found:
            return nearest(found, file)
        if origin is Origin.WALKED and not _is_for_labels(claims, file.parent):
            return recorded
    else:
        called = [image for image in called if image.parent in homes]
    if origin is Origin.OPTION:
        only = list(sources.images) if len(sources.images) == len(claims.options.labels) == 1 else []
        if only and not (recorded or called):
            log.warning("%s does not name %s, but is taken for its labels as you gave it.", file.name, only[0].name)
        return recorded or called or only
    # The recorded name may be stale, so it never counts against a file or an image with the right stem.
    return [
        image
        for image in recorded or nearest(called, file)
        if not _has_own_labels(claims, image)
        and key(file.stem) not in sources.folders[image.parent].images
        and not _lies_elsewhere(claims, image, file.parent.name)
    ]


def _is_for_labels(claims: Claims, folder: Path) -> bool:
    """A lone file in another kind of folder has lost its image: every site has a dom.tif and a DJI_0001."""
    return len(claims.sources.folders[folder].labels) > 1 or bool(_LABEL_WORDS.search(folder.name))


def _has_own_labels(claims: Claims, image: Path) -> bool:
    return any(isinstance(claim, NamesakeFile) for _, claim in claims.of_image.get(image, ()))


def _pair_shared(claims: Claims, file: Path, origin: Origin, drawings: list[Drawing]) -> None:
    if origin is Origin.SOURCE:
        claims.sources.add_spare_below(file.parent.parent if is_label_folder(file.parent.name) else file.parent)
    split, missing = split_of_file(file), []
    for drawing in drawings:
        found = _images_listed(claims, file, origin, drawing.image_name, split)
        if len(found) != 1:
            missing.append(drawing)
            continue
        claims.owners[file] += found
        claims.of_image[found[0]].append((origin, partial(drawing.annotation, options=claims.options)))
        if split and origin is not Origin.NEARBY:
            claims.splits.append((found[0], split))
    none_found = len(missing) == len(drawings)
    if none_found and origin is Origin.NEARBY:
        return
    claims.unplaced += [LeftOut(name, NO_IMAGE) for drawing in missing for name in drawing.names()]
    if missing and (origin in (Origin.SOURCE, Origin.WALKED) or (none_found and origin is Origin.OPTION)):
        example = repr(missing[0].image_name[:200]) if missing[0].image_name else "one that only an annotation names"
        cause = (
            f"{len(missing):,} of its {len(drawings):,} images, such as {example}, "
            "were not found, or share their name with another"
        )
        raise InputError(file, cause, "Name the folder that holds them too.")


def _images_listed(claims: Claims, file: Path, origin: Origin, name: str, split: str | None) -> list[Path]:
    index, folder = claims.sources.index, file.parent
    if found := index.at(joined(folder, name)):
        return found
    found = index.called(name)
    if origin is not Origin.OPTION and claims.sources.folders[folder].images:
        found = [image for image in found if image.is_relative_to(folder)]
    # Splits often number their images alike, and so do flights.
    if split:
        found = [image for image in found if split_of_folder(image.parent.name) == split] or found
    if split and origin is Origin.NEARBY:
        found = [image for image in found if split_of_folder(image.parent.name) in (split, None)]
    if len(parts := parts_of(name)) > 1 and len(found) == 1 and _lies_elsewhere(claims, found[0], parts[-2]):
        return []
    return nearest(found, file)


def _lies_elsewhere(claims: Claims, image: Path, folder_name: str) -> bool:
    """Whether a folder of that name, next to the image's own, has an image of the same name."""
    folders = claims.sources.folders
    neighbour = folders[image.parent.parent].folders.get(key(folder_name), image.parent)
    return neighbour != image.parent and key(image.stem) in folders[neighbour].images
