"""The class and stage of features, from whichever attributes hold them."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pwd_data.errors import InputError
from pwd_data.formats.drawing import name_of, stated_stage
from pwd_data.formats.gis.answers import asks_of_health, with_answers_named
from pwd_data.formats.gis.features import Features, as_text, is_filled
from pwd_data.formats.options import LabelOptions
from pwd_data.stages import is_background, stage_of

DEFAULT_NAME = "tree"
ESTIMATE_FIELD = "estimated_stage"  # of our own export; it must not come back as a person's word
_MOST_KINDS = 20
LABEL_FIELDS = ("label", "class", "class_name", "category", "标签", "类别", "라벨", "클래스", "ラベル", "クラス")
_WEAK_LABEL_FIELDS = (
    "type",
    "status",
    "condition",
    "类型",
    "分类",
    "状态",
    "구분",
    "분류",
    "상태",
    "分類",
    "区分",
    "状態",
)
_NAME_FIELDS = ("name", "名称", "이름", "名前")
STAGE_FIELDS = ("stage", "disease_stage", "阶段", "病期", "发病阶段", "感病阶段", "时期", "단계", "段階")

log = logging.getLogger(__name__)


def names_and_stages(
    file: Path, features: Features, options: LabelOptions, several: bool
) -> tuple[list[str], list[str | None]]:
    """`several` says that the file has other layers of trees."""
    count, features = len(features.geometries), with_answers_named(features)
    field = _label_field(file, features, options) if count else None
    if field:
        names = [_text(value) for value in features.fields[field]]
    else:
        # People keep one layer, or one KML folder, for each class.
        says_class = several or stage_of(features.name) or is_background(features.name)
        names = [options.default_label or (features.name if says_class else DEFAULT_NAME)] * count
        if count and not options.default_label:
            known = ", ".join(filter(None, features.fields))[:300] or "none"
            message = '%s: no field names a class, so it is "%s". --default-label changes that, or --label-field: %s.'
            log.info(message, file, names[0], known)
    if count and not (options.label_field if field else options.default_label):
        _refuse_healthy_targets(file, features, names, has_class=bool(field))
    stage_field = features.find(STAGE_FIELDS) or _field_of_stages(features, field) or features.find(("description",))
    stages = [stated_stage([value]) for value in (features.fields[stage_field] if stage_field else [None] * count)]
    return names, stages


def _label_field(file: Path, features: Features, options: LabelOptions) -> str | None:
    if options.label_field:
        if field := features.find((options.label_field,)):
            return field
        cause = f'it has no values in a field "{options.label_field}"'
        raise InputError(file, cause, f"Give --label-field one of: {', '.join(features.fields)[:300]}.")
    if field := features.find(LABEL_FIELDS):
        return field
    # One with gaps may be remarks.
    telling = [field for field in _fields_of_health(features) if all(map(is_filled, features.fields[field]))]
    if len(telling) == 1 and not options.default_label:
        return _announced(file, telling[0])
    # These may as well hold the number of a tree, or the "Untitled Polygon" of Google Earth.
    for field in filter(None, (features.find((name,)) for name in (*_WEAK_LABEL_FIELDS, *_NAME_FIELDS))):
        if not any(
            re.search(r"\d|(?i:untitled)|未命名|无标题|제목 없는|無題", _text(v)) for v in features.fields[field]
        ):
            return _announced(file, field)
    return None


def _announced(file: Path, field: str) -> str:
    log.info('%s: took the field "%s" for the class; --label-field changes that.', file, field)
    return field


def _few_words(features: Features) -> Iterator[tuple[str, set[str]]]:
    """The fields that sort features into a few kinds, with those kinds."""
    for field, values in features.fields.items():
        kinds = {value for value in values if isinstance(value, str) and value.strip()}
        if 0 < len(kinds) <= _MOST_KINDS:
            yield field, kinds


def _fields_of_health(features: Features) -> list[str]:
    """Those that call some trees healthy and others not, whatever their heading."""
    verdicts = {field: set(map(is_background, kinds)) for field, kinds in _few_words(features)}
    return [field for field, said in verdicts.items() if True in said and (False in said or asks_of_health(field))]


def _field_of_stages(features: Features, label_field: str | None) -> str | None:
    """One that holds stages and nothing else, whatever its heading."""
    fields = [field for field, kinds in _few_words(features) if all(map(stage_of, kinds))]
    fields = [field for field in fields if field not in (label_field, ESTIMATE_FIELD)]
    return fields[0] if len(fields) == 1 else None


def _refuse_healthy_targets(file: Path, features: Features, names: list[str], has_class: bool) -> None:
    for field in _fields_of_health(features):
        for name, value in zip(names, features.fields[field], strict=True):
            if is_background(as_text(value)) and not is_background(name):
                cause = f'its field "{field}" says {value} of trees that would be learned as diseased'
                remedy = "Name the field that holds the class with --label-field"
                remedy += "." if has_class else "; if none does, give --default-label."
                raise InputError(file, cause, remedy)


def _text(value: Any) -> str:
    return name_of(value if isinstance(value, list | dict) else as_text(value))
