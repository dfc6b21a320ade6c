"""A table's headings and numbers, as people type them."""

import math
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from pwd_data.errors import InputError

_DEGREES = re.compile(
    r"([NSEW+-]?)\s*(\d+(?:\.\d+)?)\s*[°º度도:]?\s*(?:(\d+(?:\.\d+)?)\s*['′’分분:]?\s*"
    r"(?:(\d+(?:\.\d+)?)\s*(?:[\"”秒초]|''|′′)?)?)?\s*([NSEW]?)"
)


def header_key(name: str) -> str:
    """The same for "Longitude (°)", "longitude" and " LONGITUDE "."""
    name = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"[\W_]", "", re.sub(r"(?<=\w)\s*[(\[/].*|[ _](m|deg|dd)\s*$", "", name))


@dataclass(frozen=True)
class Table:
    """Cells are text, so that codes keep their leading zeros."""

    path: Path
    header: list[str]
    rows: list[list[str]]  # each as long as the header
    lines: list[int]  # where each row is in the file

    def find(self, names: Iterable[str]) -> int | None:
        """The column with the first of these names that the table has."""
        keys = [header_key(name) for name in self.header]
        return next((keys.index(key) for key in map(header_key, names) if key in keys), None)

    def texts(self, column: int) -> list[str]:
        return [row[column] for row in self.rows]

    def numbers(self, column: int, degrees: bool = False) -> list[float]:
        """NaN for an empty cell; InputError for one that is no number. With `degrees`, 118°30′15″E is one."""
        cells = [re.sub("[−–]", "-", unicodedata.normalize("NFKC", cell)).lstrip("'") for cell in self.texts(column)]
        mark = "." if degrees else self._decimal_mark(column, cells)
        values = []
        for line, cell in zip(self.lines, cells, strict=True):
            try:
                values.append(_to_number(cell, mark, degrees) if cell else math.nan)
            except ValueError as error:
                cause = f'line {line} has {cell[:40]!r} under "{self.header[column]}", which is not clearly a number'
                raise InputError(self.path, cause, "Correct that cell, or remove the row.") from error
        return values

    def _decimal_mark(self, column: int, cells: list[str]) -> str:
        """One cell that can only be read one way settles it: first from this column, then from any."""
        others = (cell for row in self.rows for cell in row) if any("," in cell for cell in cells) else ()
        for sample in (cells, others):
            if mark := next(filter(None, map(_certain_mark, sample)), None):
                return mark
        for line, cell in zip(self.lines, cells, strict=True):
            if "," in cell and re.fullmatch(r"[-+]?\d+,\d+", cell):
                cause = (
                    f'line {line} has {cell} under "{self.header[column]}": the comma may mark decimals or thousands'
                )
                raise InputError(self.path, cause, "Write that column with decimal points and no thousands marks.")
        return "."


def _certain_mark(cell: str) -> str | None:
    """The decimal mark of a cell that can be read in only one way."""
    if not re.fullmatch(r"[-+]?[\d.,' ]*\d", cell) or not (marks := re.findall("[.,]", cell)):
        return None
    if marks.count(marks[-1]) > 1:
        return {".": ",", ",": "."}[marks[-1]] if re.fullmatch(r"[-+]?\d{1,3}([.,]\d{3})+", cell) else None
    return None if re.fullmatch(r"[-+]?[1-9]\d{0,2}[.,]\d{3}", cell) else marks[-1]


def _to_number(cell: str, mark: str, degrees: bool) -> float:
    """`mark` is the decimal mark of the cell's column. Raises ValueError."""
    if degrees:
        cell = cell.replace(",", ".")
    elif mark == "," and "." in cell and not _certain_mark(cell):
        raise ValueError("among decimal commas, 118.125 could be a thousand times itself")
    elif re.fullmatch(rf"[-+]?\d{{1,3}}([^\d{mark}eE]\d{{3}})+([{mark}]\d*)?", cell):
        cell = re.sub(rf"[^\d{mark}-]", "", cell)
    try:
        value = float(cell.replace(",", "."))
    except ValueError:
        match = _DEGREES.fullmatch(cell.upper()) if degrees and len(cell) < 40 else None
        if not match or max(float(match[3] or 0), float(match[4] or 0)) > 60:
            raise
        value = sum(float(part or 0) / 60**power for power, part in enumerate(match.group(2, 3, 4)))
        value *= -1 if {match[1], match[5]} & set("SW-") else 1
    if not math.isfinite(value):
        raise ValueError(cell)
    return value
