"""Numbers as people type them into tables."""

import math
import re

_DEGREES = re.compile(
    r"([NSEW+-]?)\s*(\d+(?:\.\d+)?)\s*[°º度도:]?\s*(?:(\d+(?:\.\d+)?)\s*['′’分분:]?\s*"
    r"(?:(\d+(?:\.\d+)?)\s*(?:[\"”秒초]|''|′′)?)?)?\s*([NSEW]?)"
)


def certain_mark(cell: str) -> str | None:
    """The decimal mark of a cell that can be read in only one way."""
    if not re.fullmatch(r"[-+]?[\d.,' ]*\d", cell) or not (marks := re.findall("[.,]", cell)):
        return None
    if marks.count(marks[-1]) > 1:
        return {".": ",", ",": "."}[marks[-1]] if re.fullmatch(r"[-+]?\d{1,3}([.,]\d{3})+", cell) else None
    return None if re.fullmatch(r"[-+]?[1-9]\d{0,2}[.,]\d{3}", cell) else marks[-1]


def to_number(cell: str, mark: str, degrees: bool) -> float:
    """`mark` is the decimal mark of the cell's column. Raises ValueError."""
    if degrees:
        cell = cell.replace(",", ".")
    elif mark == "," and "." in cell and not certain_mark(cell):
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
