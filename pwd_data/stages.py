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
# These match keys, and only whole: "unhealthy" and "不健康" are targets.
DISEASE = re.compile(
    r"[感染发患有]?病[树木害]?|疫木|阳性|检出|感染木?|(感染)?松材线虫病?|(재선충병?)?감염목?"
    r"|infect(ed|ion)|diseased?|sick|positive|pwd|pwn|pinewilt"
)
_TREE = r"(的?((马尾|黑|赤|红|油|湿地|华山|黄山|云南|思茅|落叶|樟子)?松)?[树樹]?木?|목|소나무|(pine)?(tree|crown)?s?)"
_BACKGROUND = re.compile(
    rf"{REJECTED}|no[tn]?tree|background|背景|负样本|배경|活立木|活树"
    rf"|(healthy|normal|negative|alive|live|living|健康|正常|健全|阴性|陰性|정상|건강|음성){_TREE}"
    rf"|(no[tn]?|un|非|未|无|無|没有?|미|비)({DISEASE.pattern}){_TREE}"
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


@lru_cache(maxsize=4096)
def is_background(name: str) -> bool:
    """Whether a label names something that is not a target, such as a healthy tree."""
    return bool(_BACKGROUND.fullmatch(re.sub(r"[-_]", "", name_key(name))))
