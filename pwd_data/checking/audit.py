"""The whole check."""

from dataclasses import dataclass
from pathlib import Path

from pwd_data.checking.agreement import check_agreement
from pwd_data.checking.boxes import check_boxes
from pwd_data.checking.classes import check_classes
from pwd_data.checking.findings import KINDS, Finding, Leak
from pwd_data.checking.images import read_images
from pwd_data.checking.leaks import compare_content, find_leaks, store_links
from pwd_data.dataset import Dataset


@dataclass(frozen=True)
class CheckResult:
    ok: bool  # no leaks and no faults
    images: int
    compared_by_content: int
    content_pairs: int  # that show the same ground, within a split too
    leaks: list[tuple[str, str]]  # file names relative to images/
    leak_details: list[Leak]  # in the same order
    faults: list[Finding]
    warnings: list[Finding]


def check(dataset: Path | str = "dataset") -> CheckResult:
    """Find broken images, faults in labels and classes, and pairs of images that leak between splits.

    Images, labels and splits stay as they are. Pairs found by content are recorded, so `split` keeps them together.
    """
    with Dataset.open(dataset) as store:
        store.warn_if_unfinished()
        (images,) = store.db.execute("SELECT count(*) FROM images").fetchone()
        pictures, findings = read_images(store)
        findings += check_boxes(store) + check_classes(store)
        comparison = compare_content(store, pictures)
        findings += check_agreement(store, comparison.pairs)
        leaks = find_leaks(store, comparison)
    if not comparison.is_stored:
        store_links(dataset, comparison)
    faults = [finding for finding in findings if KINDS[finding.kind].is_fault]
    return CheckResult(
        ok=not leaks and not faults,
        images=images,
        compared_by_content=comparison.images,
        content_pairs=len(comparison.pairs),
        leaks=[leak.images for leak in leaks],
        leak_details=leaks,
        faults=faults,
        warnings=[finding for finding in findings if not KINDS[finding.kind].is_fault],
    )
