"""What label names mean: disease stages and things that are not targets, in four languages."""

import re
import unicodedata
from functools import lru_cache

STAGES = ("early", "middle", "late")
REJECTED = "rejected"  # the label of a model's find that a person or a crew turned down

_STAGE_WORDS = {
    "early": ("early", "早期", "初期", "초기"),
    "middle": ("mid", "middle", "中期", "중기"),
    "late": ("late", "晚期", "后期", "後期", "末期", "후기", "말기"),
}
# Dead trees are late, unless the name gives a stage of its own.
_DEAD_WORDS = ("dead", "deadtree", "deadtrees", "deadpine", "枯死", "고사")
_NEGATIONS = ("not", "no", "non", "非", "未", "不", "비고사")
# These must be the whole name: "unhealthy" and "不健康" are targets.
_BACKGROUND_NAMES = frozenset(
    {REJECTED, "notree", "nottree", "nontree", "background", "healthy", "healthytree", "healthytrees", "healthypine"}
    | {
        "negative",
        "normal",
        "nonpwd",
        "notpwd",
        "nopwd",
        "正常",
        "正常木",
        "阴性",
        "陰性",
        "음성",
        "未感病",
        "未感染",
        "无病",
    }
    | {"健康", "健康木", "健康树", "健康松树", "背景", "负样本", "健全", "健全木", "정상", "정상목", "건강목", "배경"}
)


def tidy_name(name: str) -> str:
    """A label as it is shown: composed characters and single spaces."""
    return " ".join(unicodedata.normalize("NFC", name).split())


@lru_cache(maxsize=4096)
def name_key(name: str) -> str:
    """The same for names that differ only in case, spaces or character width."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().split())


@lru_cache(maxsize=4096)
def stage_of(text: str) -> str | None:
    """The stage that a label, flag or description names; None if it names none, or several."""
    text = unicodedata.normalize("NFKC", text)
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).casefold())
    words += [word.removesuffix("stage") for word in words]

    def says(known: tuple[str, ...]) -> bool:
        # Latin words must stand alone ("isolated" is not late); the other scripts put no spaces between words.
        return any(word in words if word.isascii() else word in name_key(text) for word in known)

    if says(_NEGATIONS):
        return None
    named = [stage for stage, known in _STAGE_WORDS.items() if says(known)]
    if not named and says(_DEAD_WORDS):
        return "late"
    return named[0] if len(named) == 1 else None


def is_background(name: str) -> bool:
    """Whether a label names something that is not a target, such as a healthy tree."""
    return re.sub(r"[-_]", "", name_key(name)) in _BACKGROUND_NAMES
