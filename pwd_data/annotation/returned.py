"""Telling work that comes back to a dataset from new sources."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from pwd_data.annotation.field import read_field_list, take_field_list
from pwd_data.annotation.taking import Taken, take_in
from pwd_data.dataset import Dataset
from pwd_data.errors import InputError
from pwd_data.files import STORE_NAME
from pwd_data.formats import LabelOptions
from pwd_data.splitting.assigning import assign_splits

if TYPE_CHECKING:
    from pwd_data.cells import Table


class Returned:
    """Sorts a command's sources into the dataset's own images, crews' lists and `others`."""

    def __init__(self, sources: Sequence[Path], root: Path, options: LabelOptions) -> None:
        self.own: list[Path] = []
        self.lists: list[Table] = []
        self.others: list[Path] = []
        self.problems: list[InputError] = []
        self._encoding = options.encoding
        # Read as an ordinary layer, a crew's list would give its rejected rows as trees and all its ground as checked.
        self.options = replace(options, labels=[path for path in options.labels if not self._is_list(path)])
        for source in sources:
            if not self._is_list(source):
                self._sort(source, root)

    def _is_list(self, path: Path) -> bool:
        try:
            table = read_field_list(path, self._encoding)
        except InputError as error:
            self.problems.append(error)
            return True
        self.lists += [table] if table else []
        return table is not None

    def _sort(self, source: Path, root: Path) -> None:
        place = source.resolve()
        home = next((p.parent for p in (place, *place.parents) if p.name == "images"), root)
        if home != root and (home / STORE_NAME).exists():
            cause = "it holds the images of another dataset, which would lose their place and split here"
            self.problems.append(InputError(source, cause, f'To take in labels drawn on them, add -d "{home}".'))
        elif not source.exists() or not place.is_relative_to(root):
            self.others.append(source)
        elif (root / STORE_NAME).exists() and (place == root or place.is_relative_to(root / "images")):
            self.own.append(place)
        else:
            cause = f"it lies inside {root}, where the dataset is to be written"
            self.problems.append(InputError(source, cause, "Name another folder for the dataset with --dataset."))

    @property
    def any(self) -> bool:
        return bool(self.own or self.lists)

    def take(self, dataset: Dataset) -> Taken:
        taken = Taken()
        if self.own:
            take_in(dataset, self.own, self.options, taken)
        for table in self.lists:
            try:
                take_field_list(dataset, table, taken)
            except InputError as error:
                taken.problems.append(error)
        assign_splits(dataset)
        return taken
