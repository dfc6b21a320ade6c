"""Survey fields that ask whether a tree is diseased, and are answered with yes or no."""

import re
from dataclasses import replace

from pwd_data.formats.gis.features import Features, as_text
from pwd_data.stages import DISEASE, is_background, name_key

DISEASED, HEALTHY = "diseased", "healthy"
_YES = ("yes", "y", "true", "t", "1", "是", "有", "√", "✓", "o", "○", "예", "유", "はい")
_NO = ("no", "n", "false", "f", "0", "否", "无", "無", "×", "x", "아니오", "아니요", "무", "いいえ")
_ASKING = re.compile(r"^(是否[为已]?|有无|is|has)|(与否|여부|유무|の?有無)$")


def asks_of_health(field: str) -> bool:
    """By the whole heading: 疫木是否清理 asks whether the tree was felled."""
    return is_background(subject := _subject(field)) or bool(DISEASE.fullmatch(subject))


def with_answers_named(features: Features) -> Features:
    """With `diseased` and `healthy` for each yes and no."""
    fields = dict(features.fields)
    for field in filter(asks_of_health, features.fields):
        yes, no = (HEALTHY, DISEASED) if is_background(_subject(field)) else (DISEASED, HEALTHY)
        names = dict.fromkeys(_YES, yes) | dict.fromkeys(_NO, no)
        answers = [name_key(as_text(value)) for value in fields[field]]
        # Other values make it a count or a tree's number, and a lone X may be a tick.
        if (given := set(answers) - {""}) <= names.keys() and given != {"x"}:
            fields[field] = [names.get(answer) for answer in answers]
    return replace(features, fields=fields)


def _subject(field: str) -> str:
    return _ASKING.sub("", re.sub(r"\(.*\)|[-_?]", "", name_key(field)))
