"""Finding the table in a file as people save it: CSV in any dialect, and Excel."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

from pwd_data.cells import Table, header_key
from pwd_data.errors import InputError
from pwd_data.text import MB, ZIP_ERRORS, check_size, read_bytes, read_text

MAX_TABLE_BYTES = 256 * MB  # unpacked, for Excel
MAX_ROWS = 1_048_576  # as in Excel
MAX_COLUMNS = 1_000
MAX_CELLS = 20_000_000  # empty ones too, which a small file can have by the billion
LONGITUDE = (
    "longitude",
    "lon",
    "long",
    "lng",
    "gpslongitude",
    "gpslon",
    "gpslong",
    "经度",
    "經度",
    "东经",
    "経度",
    "경도",
)
LATITUDE = ("latitude", "lat", "gpslatitude", "gpslat", "纬度", "北纬", "緯度", "위도")
EASTING = ("easting", "east", "东坐标", "横坐标", "東座標", "동향")
NORTHING = ("northing", "north", "北坐标", "纵坐标", "北座標", "북향")
_HEADER_SEARCH_ROWS = 50

Row = tuple[int, list[str]]  # the line in the file, and its cells


class NoHeaderError(InputError):
    """The table lacks the columns that were asked for."""


def read_table(
    path: Path, wanted: Sequence[Mapping[str, Sequence[str]]], encoding: str | None = None, option: str = "--encoding"
) -> Table:
    """Read a .csv, .txt or .xlsx file from the row that holds its header.

    `wanted` lists the sets of columns that would do, each column with the names that it may have:
    `[{"longitude": LONGITUDE, "latitude": LATITUDE}]`. Raises NoHeaderError if no row has one of the sets.
    `option` is the one that gives `encoding`.
    """
    choices = [[{header_key(name) for name in names} for names in choice.values()] for choice in wanted]

    def is_header(cells: list[str]) -> bool:
        keys = {header_key(cell) for cell in cells[:MAX_COLUMNS] if len(cell) < 100}
        return any(all(names & keys for names in choice) for choice in choices)

    if path.suffix.lower() == ".xls":
        raise InputError(path, "it is in Excel's format from before 2007", "Save it as .xlsx or CSV.")
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        tables = _excel_tables(path, is_header)
    else:
        tables = _text_tables(path, read_text(path, encoding, MAX_TABLE_BYTES, option), is_header)
    if not tables:
        names = "; or ".join(" and ".join(choice) for choice in wanted)
        remedy = f"Name them {names}." + (f" If they are, {option} {encoding} may be wrong." if encoding else "")
        raise NoHeaderError(path, "no header row names the columns that are needed", remedy)
    if any(table.header != tables[0].header for table in tables):
        raise InputError(path, "several of its sheets hold such a table", "Save the one to use as a file of its own.")
    rows, lines = [row for t in tables for row in t.rows], [line for t in tables for line in t.lines]
    return Table(path, tables[0].header, rows, lines)


def check_cells(path: Path, count: int) -> None:
    if count > MAX_CELLS:
        raise InputError(path, f"it is past the limit of {MAX_CELLS:,} cells", "Keep only the columns that are needed.")


def _within_limits(path: Path, rows: Iterator[Row]) -> Iterator[Row]:
    widest = 0
    for line, cells in rows:
        if line > MAX_ROWS:
            raise InputError(path, f"it is past the limit of {MAX_ROWS:,} rows", "Divide it into smaller files.")
        widest = max(widest, len(cells))
        check_cells(path, line * widest if cells else 0)
        yield line, cells


def _table(path: Path, rows: Iterator[Row], is_header: Callable[[list[str]], bool]) -> Table | None:
    rows = _within_limits(path, rows)
    filled = ((line, [cell.strip() for cell in cells]) for line, cells in rows if "".join(cells).strip())
    above: list[str] = []
    for _, written in islice(filled, _HEADER_SEARCH_ROWS):
        if is_header(written):
            break
        above = written if sum(map(bool, written)) > 1 else []  # not a title
    else:
        return None
    # A heading that is merged over two rows has its text in the upper one.
    header = [own or upper for own, upper in zip_longest(written, above, fillvalue="")]
    header = header[: max(index for index, name in enumerate(header[:MAX_COLUMNS]) if name) + 1]
    table = Table(path, header, [], [])
    for line, cells in filled:
        if any(cells[len(header) :]) and path.suffix.lower() not in (".xlsx", ".xlsm"):
            cause = f"line {line} has more cells than the header, perhaps from decimal commas"
            raise InputError(path, cause, "Name every column, and save it with semicolons or with decimal points.")
        is_repeated_header, cells = cells == written, (cells + [""] * len(header))[: len(header)]
        if cells != header and not is_repeated_header and not _is_remark(cells):
            table.rows.append(cells)
            table.lines.append(line)
    return table


def _is_remark(cells: list[str]) -> bool:
    """A comment, a total, or a note that stands alone in its row. A lone number such as T012 is a row."""
    first = next(filter(None, cells), "")
    if cells[0].startswith("# ") or header_key(first) in ("total", "sum", "合计", "总计", "合計", "합계"):
        return True
    return not any(cells[1:]) and not re.fullmatch(r"[\w.,+-]*\d[\w.,+-]*", first, re.ASCII)


def _text_tables(path: Path, text: str, is_header: Callable[[list[str]], bool]) -> list[Table]:
    try:
        # The right delimiter is the one that makes a header appear.
        for delimiter in ",;\t|， ":
            reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
            if table := _table(path, _numbered(reader), is_header):
                return [table]
    except csv.Error as error:
        raise InputError(path, f"it is not a readable table ({error})", "Save it again as CSV.") from error
    return []


def _numbered(reader: Any) -> Iterator[Row]:
    for cells in reader:
        yield reader.line_num, cells


def _excel_tables(path: Path, is_header: Callable[[list[str]], bool]) -> list[Table]:
    from openpyxl import load_workbook

    data = io.BytesIO(read_bytes(path, MAX_TABLE_BYTES))
    try:
        check_size(path, sum(member.file_size for member in zipfile.ZipFile(data).infolist()), MAX_TABLE_BYTES)
        with warnings.catch_warnings(action="ignore"):
            tables = []
            for sheet in load_workbook(data, read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()  # some programs record them wrongly
                cells = (["" if v is None else str(v) for v in row] for row in sheet.iter_rows(values_only=True))
                if sheet.sheet_state == "visible" and (table := _table(path, enumerate(cells, 1), is_header)):
                    tables.append(table)
            return tables
    except (*ZIP_ERRORS, OSError, KeyError, ValueError, TypeError, SyntaxError) as error:
        raise InputError(path, f"it is not a readable workbook ({error})", "Save it again as .xlsx or CSV.") from error
