"""Finding the images to add, each with its labels and the split that it already has."""

from collections.abc import Sequence
from pathlib import Path

from pwd_data.errors import InputError
from pwd_data.files import natural_key
from pwd_data.formats.folders import Folders
from pwd_data.formats.given_splits import ListedSplits
from pwd_data.formats.image_index import joined
from pwd_data.formats.inputs import Input, Inputs
from pwd_data.formats.options import LabelOptions
from pwd_data.formats.pairing import NAMED, Pairing
from pwd_data.formats.sources import Origin, Sources
from pwd_data.formats.yolo_sets import ClassNames, read_data_yaml


def find_inputs(sources: Sequence[Path], options: LabelOptions, skip: Path | None = None) -> Inputs:
    """The images that `sources` mean, by absolute path and in natural order.

    A source is an image, a folder, a label file or a data.yaml. `skip` is the dataset being built.
    """
    found = Sources(Folders(), joined(skip.absolute(), ".") if skip else None)
    found.add_sources(sources)
    found.add_labels(options.labels)
    class_names = ClassNames(found.folders, options.encoding)
    pairing = Pairing(found, options, class_names)
    listed = ListedSplits(found.folders, options.encoding)
    _read_named_yamls(found, options, class_names, pairing, listed)
    pairing.pair()
    _read_walked_lists(found, class_names, pairing, listed)

    splits = found.spare | found.images | {file: found.walked.get(file.parent) for file in pairing.embedded}
    splits |= dict(pairing.splits) | listed.settled()
    claimed = [image for image, claims in pairing.claims.items() if any(by is Origin.SOURCE for by, _ in claims)]
    embedded = set(pairing.embedded)
    items = []
    for image in sorted({*found.images, *claimed, *embedded}, key=lambda path: (natural_key(str(path)), str(path))):
        claims = pairing.claims.get(image, [])
        chosen = [claim for origin, claim in claims if origin in NAMED] or [claim for _, claim in claims]
        items.append(Input(image, splits[image], image in embedded, chosen, options.encoding))
    return Inputs(items, found.problems, pairing.unplaced)


def _read_named_yamls(
    found: Sources, options: LabelOptions, class_names: ClassNames, pairing: Pairing, listed: ListedSplits
) -> None:
    for file in found.data_yamls:
        try:
            described = read_data_yaml(file, options.encoding)
            if described is None:
                raise InputError(file, "it names no classes", "Give the data.yaml of a YOLO dataset.")
            class_names.chosen.append(described)
            images = listed.read_data_yaml(described, [*found.images, *found.spare], pairing.index)
            if not described.entries:
                images = [image for image in found.spare if image.is_relative_to(file.parent)]
            found.images |= {image: found.spare[image] for image in images if image in found.spare}
        except InputError as error:
            found.problems.append(error)


def _read_walked_lists(found: Sources, class_names: ClassNames, pairing: Pairing, listed: ListedSplits) -> None:
    for folder in found.walked:
        if not found.folders[folder].lists or any(each.file.parent == folder for each in class_names.chosen):
            continue
        try:
            described = [each for each in class_names.data_yamls(folder) if each.entries]
            if len(described) == 1:
                listed.read_data_yaml(described[0], list(found.images), pairing.index)
            else:
                listed.read_lists(folder, pairing.index)
        except InputError as error:
            found.problems.append(error)
