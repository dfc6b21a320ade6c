"""Writing a text for every crown and a caption for every checked image."""

import random
import struct
import zlib
from collections import Counter
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from pwd_data.dataset import Dataset
from pwd_data.describing.appearance import Appearance
from pwd_data.describing.captions import write_captions
from pwd_data.describing.looking import TREES, grade_unstaged
from pwd_data.describing.templates import ATTRIBUTES, Templates, load_templates
from pwd_data.errors import InputError
from pwd_data.stages import STAGES

# Training encodes each distinct text once, so there are only so many wordings of a stage, and of a mixture of grades.
_STATED_WORDINGS, _GRADED_WORDINGS = 24, 2


@dataclass(frozen=True)
class TextResult:
    crowns: int
    captions: int
    distinct_texts: int
    stated: dict[str, int]  # crowns by the stage that their label gives
    estimated: dict[str, int]  # crowns by the stage estimated from their pixels
    without_colour: int  # crowns whose stage could not be estimated
    errors: list[InputError]  # images that could not be read


def build_text(dataset: Path | str = "dataset", seed: int = 0, templates: Path | str | None = None) -> TextResult:
    """Describe every crown and checked image, from the stock templates or those in the file `templates`.

    A crown with no stage is graded from its pixels, and gets an estimated stage. Its text depends only on its own
    label and pixels, the seed and the templates.
    """
    wording = load_templates(templates)
    with Dataset.edit(dataset) as store:
        looks, errors = grade_unstaged(store)
        stated, texts = _describe_crowns(store, wording, seed, looks)
        # A shrunken copy in a mosaic is the same tree.
        store.db.execute(
            "UPDATE labels SET text = original.text, estimated_stage = original.estimated_stage FROM copies "
            "JOIN labels original ON original.id = copies.original_id WHERE labels.id = copies.label_id"
        )
        captions = write_captions(store, wording, seed)
    estimated = Counter(STAGES[look.grades[0]] for look in looks.values() if look)
    return TextResult(
        crowns=stated.total() + len(looks),
        captions=captions,
        distinct_texts=len(texts),
        stated={stage: stated[stage] for stage in STAGES},
        estimated={stage: estimated[stage] for stage in STAGES},
        without_colour=len(looks) - estimated.total(),
        errors=errors,
    )


def _describe_crowns(
    store: Dataset, wording: Templates, seed: int, looks: dict[int, Appearance | None]
) -> tuple[Counter[str], set[str]]:
    """Store the texts. Returns how many crowns have each stated stage, and the distinct texts."""

    @cache
    def describe(grades: tuple[int, ...], estimated: bool, variant: int) -> str:
        rng = random.Random(f"{seed} {grades} {variant}")
        return wording.crown(grades, estimated, [rng.random() for _ in range(len(ATTRIBUTES) + 1)])

    grades_of = {stage: (grade,) * len(ATTRIBUTES) for grade, stage in enumerate(STAGES)}
    stated: Counter[str] = Counter()
    texts, changes = set(), []
    rows = store.db.execute(
        f"SELECT l.id, coalesce(l.stage, n.stage), l.text, l.estimated_stage, l.xmin, l.ymin, l.xmax, l.ymax {TREES}"
    )
    for label_id, stage, old_text, old_estimate, *box in rows:
        # The box, unlike the id, does not depend on what else is in the dataset.
        variant, estimate = zlib.crc32(struct.pack("<4d", *box)), None
        if stage:
            stated[stage] += 1
            text = describe(grades_of[stage], False, variant % _STATED_WORDINGS)
        elif look := looks.get(label_id):
            text, estimate = describe(look.grades, True, variant % _GRADED_WORDINGS), STAGES[look.grades[0]]
        elif label_id in looks:
            text = wording.say("crown_without_colour", variant / 2**32)
        else:
            continue  # its image could not be read
        texts.add(text)
        if (text, estimate) != (old_text, old_estimate):
            changes.append((text, estimate, label_id))
    store.db.executemany("UPDATE labels SET text = ?, estimated_stage = ? WHERE id = ?", changes)
    return stated, texts
