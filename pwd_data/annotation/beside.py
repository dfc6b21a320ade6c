"""The label files that lie beside a dataset's images."""

import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from pwd_data.formats.offers import is_sealed_file

_LABEL_SUFFIXES = (".json", ".xml", ".txt")


def saved_files(images: Iterable[Path]) -> dict[Path, list[Path]]:
    """For each image that has any, the files that a person saved. Offers that nobody touched do not count."""
    wanted, found = set(images), defaultdict(list)
    for folder in {image.parent for image in wanted}:
        for name in sorted(os.listdir(folder)) if folder.is_dir() else ():  # noqa: PTH208 (most names need no Path)
            if name.lower().endswith(_LABEL_SUFFIXES) and not name.endswith(".aux.xml"):
                file = folder / name
                if file.with_suffix(".jpg") in wanted and not is_sealed_file(file):
                    found[file.with_suffix(".jpg")].append(file)
    return dict(found)
