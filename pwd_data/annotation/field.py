"""A crew's tree list, returned with rows marked confirmed or rejected.

A crew checks a tree and not the ground around it, so each visited tree becomes a small image of its own: a chip.
"""

from collections import defaultdict
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

import numpy as np

from pwd_data import boxes
from pwd_data.annotation.chips import put_chips
from pwd_data.annotation.taking import Taken
from pwd_data.dataset import Dataset
from pwd_data.errors import InputError
from pwd_data.labels import Label
from pwd_data.stages import REJECTED, name_key, stage_of
from pwd_data.tables import NoHeaderError, Table, read_table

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


class Visit(NamedTuple):
    label: Label  # in the source's pixels; named REJECTED if it is not a diseased tree
    is_visited: bool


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


def _attributes(path: Path, encoding: str | None) -> Table | None:
    # Not straight through GDAL, which would fetch an address that the file names.
    from pwd_data.formats.gis.features import is_filled, read_features

    try:
        fields = next((layer.fields for layer in read_features(path, encoding)), {})
    except InputError:
        return None  # reading it as labels says what is wrong with it
    if any(Table(path, list(fields), [], []).find(names) is None for names in _COLUMNS.values()):
        return None
    rows = [[str(value) if is_filled(value) else "" for value in row] for row in zip(*fields.values(), strict=True)]
    return Table(path, list(fields), rows, list(range(1, len(rows) + 1)))


def take_field_list(dataset: Dataset, table: Table, taken: Taken) -> None:
    scenes = dataset.db.execute("SELECT id, source FROM scenes WHERE kind != 'mosaic'").fetchall()
    by_name = defaultdict(list)
    for scene_id, source in scenes:
        by_name[_parts(source)[-1]].append((scene_id, _parts(source)))
    for source, visits in _visits(table).items():
        if not any(visit.is_visited for visit in visits):
            continue
        parts = _parts(source) or ("",)
        namesakes = by_name[parts[-1]]
        found = [key for key, whole in namesakes if len(namesakes) == 1 or whole[-len(parts) :] == parts]
        if len(found) != 1:
            cause = f"its trees lie in {source}, which matches {len(found)} of the dataset's scenes"
            remedy = "Add that scene with `pwd-data tile`, or give its full path in the source column."
            taken.problems.append(InputError(table.path, cause, remedy))
            continue
        visited = [visit.label for visit in visits if visit.is_visited]
        unvisited = boxes.as_boxes([visit.label.box for visit in visits if not visit.is_visited])
        put_chips(dataset, found[0], visited, unvisited, table.path, taken)


def _parts(path: str) -> tuple[str, ...]:
    # The list may come from another system; a Windows path takes either kind of slash.
    return tuple(part.casefold() for part in PureWindowsPath(path).parts)


def _visits(table: Table) -> dict[str, list[Visit]]:
    def texts(names: tuple[str, ...]) -> list[str]:
        column = table.find(names)
        # A spreadsheet may keep the apostrophe that marks a cell as text.
        return [""] * len(table.rows) if column is None else [cell.removeprefix("'") for cell in table.texts(column)]

    outlines = np.transpose([table.numbers(table.find([name]) or 0) for name in _BOX]).reshape(-1, 4)
    columns = map(texts, (_STATUS, ("source",), ("class",), ("stage",)))
    visits = defaultdict(list)
    for line, box, status, source, name, stage in zip(table.lines, outlines.tolist(), *columns, strict=True):
        verdict = name_key(status)
        if verdict not in (*_CONFIRMED, *_REJECTED, *_NOT_VISITED):
            cause = f'line {line} has the status "{status}"'
            raise InputError(table.path, cause, "Write confirmed or rejected, or leave it empty.")
        is_visited = verdict not in _NOT_VISITED
        if box[0] < box[2] and box[1] < box[3] and (name or verdict not in _CONFIRMED):
            label = (
                Label(name, tuple(box), (), stage_of(stage)) if verdict in _CONFIRMED else Label(REJECTED, tuple(box))
            )
            visits[source].append(Visit(label, is_visited))
        elif is_visited:
            cause = f"line {line} lacks its class or its pixel box"
            raise InputError(table.path, cause, "Keep those columns as `pwd-models predict` wrote them.")
    return visits
