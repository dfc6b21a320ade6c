"""A crew's tree list, returned with rows marked confirmed or rejected.

A crew checks a tree and not the ground around it, so each visited tree becomes a small image of its own: a chip.
"""

import logging
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pwd_data import boxes
from pwd_data.annotation.chips import put_chips
from pwd_data.annotation.taking import Taken
from pwd_data.annotation.whereabouts import SceneFinder
from pwd_data.cells import Table
from pwd_data.dataset import Dataset
from pwd_data.errors import InputError
from pwd_data.labels import Label
from pwd_data.stages import REJECTED, name_key, stage_of
from pwd_data.tables import NoHeaderError, read_table

_STATUS = (
    "status",
    "verdict",
    "result",
    "field_check",
    "核查结果",
    "核查",
    "状态",
    "확인결과",
    "확인",
    "確認結果",
    "確認",
)
_BOX = ("xmin", "ymin", "xmax", "ymax")
_COLUMNS = {"status": _STATUS, "source": ("source",), **{name: (name,) for name in _BOX}}
_CONFIRMED = ("confirmed", "yes", "y", "true", "1", "是", "确认", "已确认", "확인", "예", "確認", "はい")
_REJECTED = ("rejected", "no", "n", "false", "0", "否", "排除", "误报", "오탐", "아니오", "誤検出", "いいえ")
_NOT_VISITED = ("", "suspected", "pending", "unchecked", "unvisited", "notvisited", "未核查", "미확인", "未確認")
_STATUS_REMEDY = "Write confirmed or rejected, or leave the status empty."
_BOX_REMEDY = "Keep those columns as `pwd-models predict` wrote them; label trees that the crew added on their tiles."
_STAGE_REMEDY = "Correct the class and the stage together."
_FAULTS_SHOWN = 10

log = logging.getLogger(__name__)


class Visit(NamedTuple):
    label: Label  # in the source's pixels; named REJECTED if it is not a diseased tree
    position: tuple[float, ...]  # longitude and latitude, or NaN
    is_visited: bool
    is_withdrawn: bool = False  # its status says in so many words that it was not visited


def read_field_list(path: Path, encoding: str | None) -> Table | None:
    """The table, if this file is a tree list with a status column."""
    if not path.is_file() or path.suffix.lower() not in (".csv", ".xlsx", ".gpkg", ".shp", ".geojson"):
        return None
    if path.suffix.lower() not in (".csv", ".xlsx"):
        return _attributes(path, encoding)
    try:
        return read_table(path, [_COLUMNS], encoding)
    except NoHeaderError:
        return None


def has_verdicts(path: Path) -> bool:
    """Whether this is a tree list on which a crew has marked a row."""
    try:
        # The columns that matter are ASCII, and Latin-1 reads whatever code page Excel has saved the rest in.
        table = read_field_list(path, "latin-1" if path.suffix.lower() == ".csv" else None)
    except InputError:
        return False
    return table is not None and any(table.texts(table.find(_STATUS) or 0))


def _attributes(path: Path, encoding: str | None) -> Table | None:
    # Not straight through GDAL, which would fetch an address that the file names.
    from pwd_data.formats.gis.features import as_text, read_features

    try:
        fields = next((layer.fields for layer in read_features(path, encoding)), {})
    except InputError:
        return None  # reading it as labels says what is wrong with it
    if any(Table(path, list(fields), [], []).find(names) is None for names in _COLUMNS.values()):
        return None
    rows = [list(map(as_text, row)) for row in zip(*fields.values(), strict=True)]
    return Table(path, list(fields), rows, list(range(1, len(rows) + 1)))


def take_field_list(dataset: Dataset, table: Table, taken: Taken) -> None:
    by_source, finder = _visits(table), SceneFinder(dataset, table.path)
    if not any(visit.is_visited for visits in by_source.values() for visit in visits):
        log.warning("No row of %s is marked confirmed or rejected.", table.path)
    for source, visits in by_source.items():
        visited = [visit.label for visit in visits if visit.is_visited]
        unvisited = boxes.as_boxes([visit.label.box for visit in visits if not visit.is_visited])
        try:
            scene_id = finder.find(source, np.array([visit.position for visit in visits]))
        except InputError as error:
            taken.problems += [error] if visited else []
        else:
            withdrawn = boxes.as_boxes([visit.label.box for visit in visits if visit.is_withdrawn])
            put_chips(dataset, scene_id, visited, unvisited, withdrawn, table.path, taken)


def _visits(table: Table) -> dict[str, list[Visit]]:
    def texts(names: tuple[str, ...]) -> list[str]:
        column = table.find(names)
        # A spreadsheet may keep the apostrophe that marks a cell as text.
        return [""] * len(table.rows) if column is None else [cell.removeprefix("'") for cell in table.texts(column)]

    def numbers(*names: str) -> Iterator[tuple[float, ...]]:
        found = (table.find([name]) for name in names)
        return zip(*([np.nan] * len(table.rows) if at is None else table.numbers(at) for at in found), strict=True)

    columns = (
        numbers(*_BOX),
        numbers("longitude", "latitude"),
        *map(texts, (_STATUS, ("source",), ("class",), ("stage",))),
    )
    visits: dict[str, list[Visit]] = defaultdict(list)
    faults = defaultdict(list)
    for line, box, position, status, source, name, stage in zip(table.lines, *columns, strict=True):
        verdict, has_box = name_key(status), box[0] < box[2] and box[1] < box[3]
        if verdict in _NOT_VISITED:
            visits[source] += [Visit(Label(name, box), position, False, bool(verdict))] if has_box else []
        elif verdict not in (*_CONFIRMED, *_REJECTED):
            faults[_STATUS_REMEDY].append(f'line {line} has the status "{status}"')
        elif not has_box or (verdict in _CONFIRMED and not name):
            faults[_BOX_REMEDY].append(f"line {line} lacks its class or its pixel box")
        elif verdict in _REJECTED:
            visits[source].append(Visit(Label(REJECTED, box), position, True))
        elif len({stage_of(name), stage_of(stage)} - {None}) > 1:
            faults[_STAGE_REMEDY].append(f'line {line} has the class "{name}" and the stage "{stage}"')
        else:
            visits[source].append(Visit(Label(name, box, (), stage_of(stage)), position, True))
    if causes := [cause for each in faults.values() for cause in each]:
        more = [f"{len(causes) - _FAULTS_SHOWN} more"] if len(causes) > _FAULTS_SHOWN else []
        raise InputError(table.path, "; ".join(causes[:_FAULTS_SHOWN] + more), " ".join(faults))
    return {source: each for source, each in visits.items() if each}
