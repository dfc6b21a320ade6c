"""Choosing the crowns, images and findings to show."""

from collections import defaultdict
from dataclasses import dataclass

import cv2
import numpy as np

from pwd_data.boxes import corners
from pwd_data.checking import CheckResult, Finding, Leak
from pwd_data.checking.findings import Kind, by_kind
from pwd_data.checking.matching import shared_outlines
from pwd_data.counting import NO_STAGE
from pwd_data.dataset import SPLITS, Dataset, Sample
from pwd_data.reporting.pictures import Figure, crown_figure, image_figure, sample_named
from pwd_data.stages import STAGES

SHOWN = 12  # of each kind of thing, whatever the dataset's size
_LEAKS_SHOWN = 8
BACKGROUND = "background"

# Multiplying by a large odd number shuffles ids, the same way every time.
_CROWNS = f"""SELECT shelf, total, label_id FROM (
    SELECT *, count(*) OVER (PARTITION BY shelf) AS total,
        row_number() OVER (PARTITION BY shelf, name_id ORDER BY label_id * 2654435761 % 4294967296) AS turn
    FROM (
        SELECT l.id AS label_id, l.name_id,
            CASE WHEN n.background THEN '{BACKGROUND}'
                ELSE coalesce(l.stage, n.stage, l.estimated_stage, '{NO_STAGE}') END AS shelf
        FROM labels l JOIN names n ON n.id = l.name_id JOIN scenes s ON s.id = l.scene_id
        WHERE s.kind != 'mosaic'
            AND EXISTS (SELECT 1 FROM boxes b JOIN listed i ON i.id = image_id WHERE label_id = l.id)
    )) WHERE turn <= {SHOWN} ORDER BY turn, name_id"""
_BEST_VIEW = """SELECT i.file, i.split, CASE WHEN n.background THEN n.label ELSE n.class_name END,
    (SELECT text FROM texts WHERE id = l.text_id),
    coalesce(l.stage, n.stage) IS NULL AND l.estimated_stage IS NOT NULL, b.xmin, b.ymin, b.xmax, b.ymax
    FROM labels l JOIN names n ON n.id = l.name_id JOIN boxes b ON b.label_id = l.id JOIN listed i ON i.id = b.image_id
    WHERE l.id = ? ORDER BY b.visible DESC, i.id"""


@dataclass(frozen=True)
class Crown:
    figure: Figure | None
    file: str
    split: str
    name: str
    text: str | None
    estimated: bool


def crowns_by_stage(store: Dataset) -> list[tuple[str, int, list[Crown]]]:
    """For each stage, and for the look-alikes: how many there are, and a few, with the classes taking turns."""
    chosen = defaultdict(list)
    totals = {}
    for shelf, total, label_id in store.db.execute(_CROWNS):
        chosen[shelf].append(label_id)
        totals[shelf] = total

    def crown(label_id: int) -> Crown:
        row = store.db.execute(_BEST_VIEW, (label_id,)).fetchone()
        return Crown(crown_figure(store.root / "images" / row[0], np.array(row[5:])), *row[:5])

    shelves = [shelf for shelf in (*STAGES, NO_STAGE, BACKGROUND) if shelf in totals]
    return [(shelf, totals[shelf], [crown(label_id) for label_id in chosen[shelf][:SHOWN]]) for shelf in shelves]


def example_images(store: Dataset) -> list[tuple[Sample, Figure | None]]:
    """An image with targets from each split, an empty one and a mosaic, as far as there are any."""
    has_targets = (
        "EXISTS (SELECT 1 FROM boxes JOIN labels l ON l.id = label_id JOIN names n ON n.id = l.name_id "
        "WHERE image_id = i.id AND NOT n.background)"
    )
    wishes = [f"split = '{split}' AND kind != 'mosaic' AND {has_targets}" for split in SPLITS]
    samples = [
        sample_named(store, file)
        for wish in (*wishes, f"NOT {has_targets}", "kind = 'mosaic'")
        for (file,) in store.db.execute(
            f"SELECT file FROM listed i JOIN scenes s ON s.id = scene_id WHERE {wish} "
            "ORDER BY i.id * 2654435761 % 4294967296 LIMIT 1"
        )
    ]
    return [(sample, image_figure(sample)) for sample in samples]


def pictured_findings(
    store: Dataset, result: CheckResult
) -> list[tuple[Kind, int, list[tuple[Finding, Figure | None]]]]:
    def figure(finding: Finding) -> Figure | None:
        return crown_figure(store.root / "images" / str(finding.image), np.array(finding.box)) if finding.box else None

    return [
        (kind, len(findings), [(finding, figure(finding)) for finding in findings[:SHOWN]])
        for kind, findings in by_kind(result.faults + result.warnings)
    ]


def pictured_leaks(store: Dataset, result: CheckResult) -> list[tuple[Leak, list[Figure | None]]]:
    """Some leaks from all over the list, with the shared ground outlined."""
    pictured = []
    for leak in result.leak_details[:: max(1, len(result.leaks) // _LEAKS_SHOWN)][:_LEAKS_SHOWN]:
        first, second = (sample_named(store, file) for file in leak.images)
        by_content = leak.alignment and shared_outlines(np.array(leak.alignment))
        outlines = by_content or _outlines_by_position(first, second)
        pictured.append((leak, [image_figure(*shown) for shown in zip((first, second), outlines, strict=True)]))
    return pictured


def _outlines_by_position(first: Sample, second: Sample) -> tuple[np.ndarray, np.ndarray]:
    if first.footprint is not None and second.footprint is not None:
        places = np.array([first.footprint, second.footprint])
    else:  # tiles of one scene, or of two copies of it
        places = corners(
            np.array([(x, y, x + width, y + height) for x, y, width, height in (first.window, second.window)])
        )
    # Each image's origin and two sides span its own shares.
    ours, theirs = (
        np.column_stack([place[1] - place[0], place[3] - place[0], place[0] - places[0, 0]]) for place in places
    )
    return shared_outlines(cv2.invertAffineTransform(theirs) @ np.vstack([ours, (0, 0, 1)]))
