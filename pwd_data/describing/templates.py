"""The template file: reading, checking and filling it."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from string import Formatter
from typing import Any

import yaml

from pwd_data.errors import InputError
from pwd_data.files import is_written, write_atomically
from pwd_data.stages import STAGES
from pwd_data.staging import stage
from pwd_data.text import MB, read_bytes

ATTRIBUTES = ("discolouration", "texture", "wilting", "boundary")
MAX_TEMPLATE_BYTES = MB

_REMEDY = "Compare it with the stock file, which `pwd-data build-text --save-templates FILE` writes."
# The file's entries: a set holds the placeholders that an entry's wordings may use.
_LAYOUT: dict[str, Any] = {
    "stages": {stage: dict.fromkeys(("name", *ATTRIBUTES), frozenset()) for stage in STAGES},
    "estimated": {"stage"},
    "unknown": set(),
    "crown": {"stage", *ATTRIBUTES},
    "crown_without_colour": set(),
    "image": {"platform", "counts", "crown"},
    "empty_image": {"platform"},
    "count": {"number", "stage"},
    "separator": set(),
    "platforms": dict.fromkeys(("uav", "satellite", "other"), frozenset()),
}


@dataclass(frozen=True)
class Templates:
    """Wordings by dotted name. A draw is a number from 0 up to 1 that chooses among an entry's wordings."""

    wordings: dict[str, list[str]]

    def say(self, entry: str, draw: float, **values: object) -> str:
        choices = self.wordings[entry]
        return choices[int(draw * len(choices))].format(**values)

    def stage(self, stage: str | None, estimated: bool, draw: float) -> str:
        if stage is None:
            return self.say("unknown", draw)
        name = self.say(f"stages.{stage}.name", draw)
        return self.say("estimated", draw, stage=name) if estimated else name

    def crown(self, grades: Sequence[int], estimated: bool, draws: Sequence[float]) -> str:
        """Takes a grade for each attribute, and a draw for each and one for the sentence."""
        phrases = {
            attribute: self.say(f"stages.{STAGES[grade]}.{attribute}", draw)
            for attribute, grade, draw in zip(ATTRIBUTES, grades, draws, strict=False)
        }
        return self.say("crown", draws[-1], stage=self.stage(STAGES[grades[0]], estimated, draws[-1]), **phrases)

    def caption(
        self, platform: str, counts: Sequence[tuple[str | None, bool, int]], crown: str | None, draw: float
    ) -> str:
        """`counts` holds a stage, whether it is estimated, and how many crowns have it."""
        seen_from = self.say(f"platforms.{platform if platform in _LAYOUT['platforms'] else 'other'}", draw)
        if not counts:
            return self.say("empty_image", draw, platform=seen_from)
        parts = [self.say("count", draw, number=n, stage=self.stage(stage, guess, draw)) for stage, guess, n in counts]
        return self.say("image", draw, platform=seen_from, counts=self.say("separator", draw).join(parts), crown=crown)


def _stock() -> bytes:
    return files(__package__).joinpath("templates.yaml").read_bytes()


def save_templates(path: Path | str) -> None:
    """Write a copy of the stock template file, to edit. Raises InputError rather than replace another file."""
    path = Path(path)
    with stage([path]):
        if not is_written(path, _stock()):
            write_atomically(path, _stock())


def load_templates(path: Path | str | None = None) -> Templates:
    """The stock wording, with every entry that the file at `path` has put in its place."""
    wordings = _wordings(Path("templates.yaml"), yaml.load(_stock(), yaml.BaseLoader), _LAYOUT, "")
    if path is None:
        return Templates(wordings)
    path = Path(path)
    try:
        # This loader makes nothing but text, lists and mappings, so a phrase such as "no" stays a phrase.
        content = yaml.load(read_bytes(path, MAX_TEMPLATE_BYTES).decode("utf-8-sig"), yaml.BaseLoader)
    except UnicodeDecodeError as error:
        raise InputError(path, "it is not UTF-8 text", "Save it as UTF-8.") from error
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(path, f"it is not valid YAML ({' '.join(str(error).split())})", _REMEDY) from error
    return Templates(wordings | _wordings(path, content, _LAYOUT, ""))


def _wordings(path: Path, content: Any, layout: Any, name: str) -> dict[str, list[str]]:
    if not isinstance(layout, dict):
        choices = content if isinstance(content, list) else [content]
        if not choices or not all(isinstance(choice, str) and choice for choice in choices):
            remedy = "Put quotes around a text that starts with { or holds a colon."
            raise InputError(path, f"`{name}` must be a text or a list of texts", remedy)
        for choice in choices:
            _check_placeholders(path, name, choice, layout)
        return {name: choices}
    where, known = f"`{name}`" if name else "the file", ", ".join(layout)
    if not isinstance(content, dict):
        raise InputError(path, f"{where} must hold entries from: {known}", _REMEDY)
    found: dict[str, list[str]] = {}
    for written, value in content.items():
        key = written.casefold().replace("color", "colour")
        if key not in layout:
            raise InputError(path, f"{where} has an entry `{written}`, which is not one of: {known}", _REMEDY)
        found |= _wordings(path, value, layout[key], f"{name}.{key}".lstrip("."))
    return found


def _check_placeholders(path: Path, name: str, text: str, allowed: set[str]) -> None:
    listed = ", ".join(f"{{{placeholder}}}" for placeholder in sorted(allowed))
    remedy = f"It may use {listed or 'no placeholder'}; write {{{{ and }}}} for the braces themselves."
    try:
        parts = list(Formatter().parse(text))
    except ValueError as error:
        raise InputError(path, f"`{name}` has an unpaired brace in {text!r}", remedy) from error
    for _, field, form, conversion in parts:
        if field is not None and (field not in allowed or form or conversion):
            raise InputError(path, f"`{name}` has an unknown placeholder in {text!r}", remedy)
