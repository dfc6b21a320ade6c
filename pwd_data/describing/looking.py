"""Finding the best view of each crown that has no stage, and grading it."""

import logging
from collections import defaultdict
from pathlib import Path

import numpy as np

from pwd_data.dataset import Dataset
from pwd_data.describing.appearance import Appearance, grade_crown, has_colour
from pwd_data.errors import InputError, log_problems
from pwd_data.imagery.jpeg import read_jpeg
from pwd_data.workers import in_threads

log = logging.getLogger(__name__)

_SWAPPED_SHARE, _SWAPPED_COUNT = 0.1, 5

# The labels `l` to describe: targets that some image shows, without their copies in mosaics.
TREES = """FROM labels l CROSS JOIN names n ON n.id = l.name_id
    WHERE NOT n.background AND l.id NOT IN (SELECT label_id FROM copies)
    AND EXISTS (SELECT 1 FROM boxes WHERE label_id = l.id)"""
_BEST_VIEWS = f"""SELECT i.file, b.label_id, b.xmin, b.ymin, b.xmax, b.ymax FROM (
        SELECT l.id, (SELECT image_id FROM boxes WHERE label_id = l.id ORDER BY visible DESC, image_id) AS image_id
        {TREES} AND coalesce(l.stage, n.stage) IS NULL AND l.grades IS NULL
    ) best CROSS JOIN boxes b ON b.image_id = best.image_id AND b.label_id = best.id
    CROSS JOIN images i ON i.id = b.image_id"""


def grade_unstaged(store: Dataset) -> list[InputError]:
    """Store the grades of each crown that has neither a stage nor grades, from the image that shows most of it."""
    views: dict[Path, dict[int, list[float]]] = defaultdict(dict)
    for file, label_id, *box in store.db.execute(_BEST_VIEWS):
        views[store.root / "images" / file][label_id] = box

    def grade(path: Path) -> dict[int, Appearance | None] | InputError:
        try:
            pixels = read_jpeg(path)
        except InputError as error:
            return error
        if not has_colour(pixels):
            return dict.fromkeys(views[path])
        return {label_id: grade_crown(pixels, np.array(box)) for label_id, box in views[path].items()}

    problems, graded, blue = [], 0, 0
    for outcome in in_threads(grade, views, "Looking at crowns"):
        if isinstance(outcome, InputError):
            problems.append(outcome)
            continue
        rows = [("".join(map(str, look.grades if look else ())), key) for key, look in outcome.items()]
        store.db.executemany("UPDATE labels SET grades = ? WHERE id = ?", rows)
        store.save_progress()
        graded, blue = graded + len(outcome), blue + sum(look.is_blue for look in outcome.values() if look)
    if blue >= max(_SWAPPED_COUNT, _SWAPPED_SHARE * graded):
        log.warning(
            "%d of %d crowns look blue, so red and blue may be swapped in these images (see --bands). "
            "They are described as discoloured to red or brown.",
            blue,
            graded,
        )
    log_problems(problems)
    return problems
