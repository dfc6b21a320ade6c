"""Faults in the set of classes."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations

from pwd_data.checking.findings import Finding
from pwd_data.dataset import SPLITS, Dataset
from pwd_data.stages import name_key, stage_of

_SHORTEST_FOR_TYPOS = 5


def check_classes(store: Dataset) -> list[Finding]:
    names = store.class_names()
    splits_of = defaultdict(set)
    for class_id, split in store.db.execute(
        "SELECT DISTINCT n.class_id, i.split FROM listed i CROSS JOIN boxes b ON b.image_id = i.id "
        "JOIN labels l ON l.id = b.label_id JOIN names n ON n.id = l.name_id WHERE NOT n.background"
    ):
        splits_of[names[class_id]].add(split)
    in_use = {split for (split,) in store.db.execute("SELECT DISTINCT split FROM listed")}
    findings = list(_alike_names([name for name in names if name in splits_of]))
    if in_use and "val" not in in_use:
        findings.append(Finding("missing_from_split", "Val has no images, so training cannot be measured."))
    for name in filter(splits_of.__contains__, names):
        for split in SPLITS:
            if split not in splits_of[name] and (split == "train" or split in in_use):
                kind = "missing_from_train" if split == "train" else "missing_from_split"
                findings.append(Finding(kind, f'"{name}" has no box in {split}.'))
    return findings


def _alike_names(names: list[str]) -> Iterator[Finding]:
    # Punctuation between digits has a meaning: grade 1.2 is not grade 12.
    bare = {name: re.sub(r"(?<!\d)[\W_]|[\W_](?!\d)", "", name_key(name)).removesuffix("s") for name in names}
    # Names that are one slip of the finger apart become equal when each loses at most one letter.
    by_remainder = defaultdict(set)
    for name, letters in bare.items():
        cuts = range(len(letters)) if len(letters) >= _SHORTEST_FOR_TYPOS else ()
        for remainder in (letters, *(letters[:i] + letters[i + 1 :] for i in cuts if not letters[i].isdigit())):
            by_remainder[remainder].add(name)
    for first, second in sorted({pair for alike in by_remainder.values() for pair in combinations(sorted(alike), 2)}):
        message = f'"{first}" and "{second}" are separate classes.'
        if bare[first] == bare[second]:
            yield Finding("same_name", message)
        elif len({stage_of(first), stage_of(second)} - {None}) < 2:
            yield Finding("similar_name", message)
