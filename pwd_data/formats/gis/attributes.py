"""The class and stage of features, from whichever attributes hold them."""

import logging
import re
from pathlib import Path
from typing import Any

from pwd_data.errors import InputError
from pwd_data.formats.drawing import name_of, stated_stage
from pwd_data.formats.gis.features import Features, as_text
from pwd_data.formats.options import LabelOptions
from pwd_data.stages import is_background, stage_of

DEFAULT_NAME = "tree"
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
    count = len(features.geometries)
    field = _label_field(file, features, options) if count else None
    if field:
        names = [_text(value) for value in features.fields[field]]
    else:
        # People keep one layer, or one KML folder, for each class.
        says_class = several or stage_of(features.name) or is_background(features.name)
        names = [options.default_label or (features.name if says_class else DEFAULT_NAME)] * count
        if count and not options.default_label:
            log.info(
                '%s: no field names a class, so it is "%s"; see --label-field and --default-label.', file, names[0]
            )
    stage_field = features.find(STAGE_FIELDS) or features.find(("description",))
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
    # These may as well hold the number of a tree, or the "Untitled Polygon" of Google Earth.
    for field in filter(None, (features.find((name,)) for name in (*_WEAK_LABEL_FIELDS, *_NAME_FIELDS))):
        if not any(
            re.search(r"\d|(?i:untitled)|未命名|无标题|제목 없는|無題", _text(v)) for v in features.fields[field]
        ):
            log.info('%s: took the field "%s" for the class; --label-field changes that.', file, field)
            return field
    return None


def _text(value: Any) -> str:
    return name_of(value if isinstance(value, list | dict) else as_text(value))
