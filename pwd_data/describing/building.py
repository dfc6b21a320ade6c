"""Writing a text for every crown and a caption for every checked image."""

import random
import struct
import zlib
from collections import Counter
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

from pwd_data.dataset import Dataset
from pwd_data.describing.captions import write_captions
from pwd_data.describing.looking import TREES, grade_unstaged
from pwd_data.describing.templates import ATTRIBUTES, Templates, load_templates
from pwd_data.errors import InputError
from pwd_data.stages import STAGES

# Training encodes each distinct text once, so there are only so many wordings of a stage, and of a mixture of grades.
_STATED_WORDINGS, _GRADED_WORDINGS = 24, 2

_SET_TEXT = "UPDATE labels SET text_id = ?, estimated_stage = ? WHERE id = ?"
# A shrunken copy in a mosaic is the same tree.
_OUTDATED_COPIES = """SELECT original.text_id, original.estimated_stage, copy.id
    FROM copies CROSS JOIN labels copy ON copy.id = label_id CROSS JOIN labels original ON original.id = original_id
    WHERE (copy.text_id, copy.estimated_stage) IS NOT (original.text_id, original.estimated_stage)"""


@dataclass(frozen=True)
class TextResult:
    crowns: int
    captions: int
    distinct_texts: int
    stated: dict[str, int]  # crowns by the stage that their label gives
    estimated: dict[str, int]  # crowns by the stage estimated from their pixels
    without_colour: int  # crowns whose stage could not be estimated
    problems: list[InputError]  # images that could not be read


def build_text(dataset: Path | str = "dataset", *, seed: int = 0, templates: Path | str | None = None) -> TextResult:
    """Describe every crown and checked image, from the stock templates or those in the file `templates`.

    A crown with no stage is graded from its pixels, and gets an estimated stage. Its text depends only on its own
    label and pixels, the seed and the templates.
    """
    wording = load_templates(templates)
    with Dataset.edit(dataset) as store:
        problems = grade_unstaged(store)
        crowns = _describe_crowns(store, wording, seed)
        captions = write_captions(store, wording, seed)

    def having(stage: str | None, estimate: str | None) -> int:
        return sum(n for text, n in crowns.items() if (text.stage, text.estimate) == (stage, estimate))

    return TextResult(
        crowns=crowns.total(),
        captions=captions,
        distinct_texts=len({text.id for text in crowns}),
        stated={stage: having(stage, None) for stage in STAGES},
        estimated={stage: having(None, stage) for stage in STAGES},
        without_colour=having(None, None),
        problems=problems,
    )


class _Text(NamedTuple):
    id: int
    estimate: str | None
    stage: str | None


def _describe_crowns(store: Dataset, wording: Templates, seed: int) -> Counter[_Text]:
    """Store the texts. Returns how many crowns have each."""
    db = store.db

    @cache
    def describe(stage: str | None, graded: str | None, variant: int) -> _Text:
        grades = (STAGES.index(stage),) * len(ATTRIBUTES) if stage else tuple(map(int, graded or ""))
        rng = random.Random(f"{seed} {grades} {variant}")
        draws = [rng.random() for _ in range(len(ATTRIBUTES) + 1)]
        text = wording.crown(grades, not stage, draws) if grades else wording.say("crown_without_colour", draws[0])
        db.execute("INSERT OR IGNORE INTO texts (text) VALUES (?)", (text,))
        (key,) = db.execute("SELECT id FROM texts WHERE text = ?", (text,)).fetchone()
        return _Text(key, STAGES[grades[0]] if grades and not stage else None, stage)

    # A crown with neither is in an image that could not be read.
    rows = db.execute(
        "SELECT l.id, coalesce(l.stage, n.stage), l.grades, l.text_id, l.estimated_stage, l.xmin, l.ymin, l.xmax, "
        f"l.ymax {TREES} AND coalesce(l.stage, n.stage, l.grades) IS NOT NULL"
    )
    crowns, changes = [], []
    for label_id, stage, graded, old_id, old_estimate, left, top, right, bottom in rows:
        # The box, unlike the id, does not depend on what else is in the dataset.
        variant = zlib.crc32(struct.pack("<4d", left, top, right, bottom))
        text = describe(stage, graded, variant % (_GRADED_WORDINGS if graded and not stage else _STATED_WORDINGS))
        crowns.append(text)
        if text.id != old_id or text.estimate != old_estimate:
            changes.append((text.id, text.estimate, label_id))
    db.executemany(_SET_TEXT, changes)
    db.executemany(_SET_TEXT, db.execute(_OUTDATED_COPIES).fetchall())
    db.execute("DELETE FROM texts WHERE id NOT IN (SELECT DISTINCT text_id FROM labels WHERE text_id IS NOT NULL)")
    return Counter(crowns)
