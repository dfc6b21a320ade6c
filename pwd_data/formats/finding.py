"""Finding the images to add, each with its labels and the split that it already has."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from pwd_data.errors import InputError
from pwd_data.files import natural_key
from pwd_data.formats.claims import Claims
from pwd_data.formats.folders import Folders
from pwd_data.formats.given_splits import ListedSplits
from pwd_data.formats.image_index import absolute
from pwd_data.formats.inputs import Input, Inputs
from pwd_data.formats.options import LabelOptions
from pwd_data.formats.pairing import pair_by_content
from pwd_data.formats.sources import Origin, Sources
from pwd_data.formats.yolo_sets import ClassNames, read_data_yaml
from pwd_data.imagery import read_frame


def find_inputs(sources: Sequence[Path], options: LabelOptions, skip: Path | None = None) -> Inputs:
    """The images that `sources` mean, by absolute path and in natural order.

    A source is an image, a folder, a label file or a data.yaml. `skip` is the dataset being built.
    Raises InputError only if `options.area` cannot be used or `options.labels` are missing: all images depend on them.
    """
    found = Sources(Folders(), absolute(skip) if skip else None)
    found.add_sources(sources)
    found.add_labels(options.labels)
    claims = Claims(found, options, ClassNames(found.folders, options.encoding))
    listed = ListedSplits(found.folders, options.encoding)
    _read_named_yamls(claims, listed)
    claims.pair_namesakes()
    pair_by_content(claims)
    areas = {}
    if options.area or _layers_matter(claims):
        from pwd_data.formats.gis.placing import place_layers

        areas = place_layers(claims)
    _read_walked_lists(claims, listed)
    _report_unused_folders(claims)

    embedded = {file: found.walked.get(file.parent) for file in claims.embedded}
    splits = found.spare | found.images | embedded | dict(claims.splits) | listed.settled()
    asked = [image for image, pairs in claims.of_image.items() if any(by is Origin.SOURCE for by, _ in pairs)]
    wanted = found.admit(asked)
    items = []
    for image in sorted({*found.images, *wanted, *embedded}, key=lambda path: (natural_key(str(path)), str(path))):
        pairs = claims.of_image.get(image, [])
        chosen = [claim for origin, claim in pairs if origin.is_named] or [claim for _, claim in pairs]
        items.append(Input(image, splits[image], image in embedded, chosen, options.encoding, areas.get(image)))
    return Inputs(items, found.problems, claims.unplaced)


def _layers_matter(claims: Claims) -> bool:
    """A table of camera positions beside plain photos should not cost the import of the GIS libraries."""
    if any(origin.is_named or file in claims.owners for file, origin in claims.layers.items()):
        return True
    for image in claims.sources.images if claims.layers else ():
        with suppress(InputError):
            if read_frame(image).georeference:
                return True
    return False


def _read_named_yamls(claims: Claims, listed: ListedSplits) -> None:
    found = claims.sources
    for file in found.data_yamls:
        try:
            described = read_data_yaml(file, claims.options.encoding)
            if described is None:
                raise InputError(file, "it names no classes", "Give the data.yaml of a YOLO dataset.")
            claims.class_names.chosen.append(described)
            images = listed.read_data_yaml(described, [*found.images, *found.spare], found.index)
            if not described.entries:
                images = [image for image in found.spare if image.is_relative_to(file.parent)]
            found.images |= {image: found.spare[image] for image in found.admit(images)}
        except InputError as error:
            found.problems.append(error)


def _read_walked_lists(claims: Claims, listed: ListedSplits) -> None:
    found = claims.sources
    for folder in found.walked:
        if not found.folders[folder].lists or any(each.file.parent == folder for each in claims.class_names.chosen):
            continue
        try:
            described = [each for each in claims.class_names.data_yamls(folder) if each.entries]
            if len(described) == 1:
                listed.read_data_yaml(described[0], list(found.images), found.index)
            else:
                listed.read_lists(folder, found.index)
        except InputError as error:
            found.problems.append(error)


def _report_unused_folders(claims: Claims) -> None:
    """A folder in --labels may hold other images' labels too, but not those alone."""
    mentioned = [*claims.owners, *(problem.path for problem in claims.sources.problems)]
    for path in filter(Path.is_dir, claims.options.labels):
        folder = absolute(path)
        if not any(file.is_relative_to(folder) for file in mentioned):
            cause = "none of its label files belongs to the images given"
            claims.sources.problems.append(InputError(folder, cause, "Give each label file its image's name."))
