from typing import TYPE_CHECKING, Annotated

from typer import Option

from ..console import DEFAULT_DATASET, DatasetOption, JsonOption, finish, next_command, print_table
from .tables import show_account, show_by_split, show_splits

if TYPE_CHECKING:
    from pwd_data import AnchorFit, Stats


def command(
    dataset: DatasetOption = DEFAULT_DATASET,
    coco_sizes: Annotated[bool, Option("--coco-sizes", help="Count small, medium and large targets.")] = False,
    anchors: Annotated[bool, Option("--anchors", help="Fit anchor sizes to the train split.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Count images and boxes by split, class, stage and platform."""
    from pwd_data import fit_anchors, stats

    result = stats(dataset)
    fit = fit_anchors(dataset) if anchors else None

    def show() -> None:
        show_splits(result)
        _show_kinds(result)
        show_account("Source labels", result.labels)
        if coco_sizes:
            _show_sizes(result)
        if fit:
            _show_anchors(fit)

    summary = f"Counted {result.images:,} images and {result.boxes:,} boxes from {result.scenes:,} sources."
    if result.unchecked:
        checked = result.images + result.between_splits
        summary += (
            f" Checked: {checked:,} of {checked + result.unchecked:,} ({checked / (checked + result.unchecked):.0%})."
        )
    following = "pwd-data build-text" if result.without_text else "pwd-models train"
    next_step = next_command(following if result.boxes else "pwd-data annotate", dataset)
    if result.unfinished:
        next_step = "the `pwd-data tile` or `convert` command that did not finish"
    finish({**vars(result), "anchors": fit} if fit else result, as_json, summary, next_step, show)


def _show_kinds(stats: "Stats") -> None:
    estimated = sum(split.estimated_stages for split in stats.splits.values())
    for title, kind, field in (
        ("Boxes by class", "Class", "classes"),
        (f"Boxes by stage ({estimated:,} estimated from pixels)" if estimated else "Boxes by stage", "Stage", "stages"),
        ("Images by platform", "Platform", "platform_images"),
        ("Boxes by platform", "Platform", "platform_boxes"),
    ):
        columns = [getattr(split, field) for split in stats.splits.values()]
        rows = [(name, *(column[name] for column in columns)) for name in columns[0]]
        if rows:
            print_table(title, (kind, *stats.splits, "all"), [(*row, sum(row[1:])) for row in rows])


def _show_sizes(stats: "Stats") -> None:
    splits = stats.splits.values()
    columns = {
        "Images with targets": [split.with_targets for split in splits],
        "Images without": [split.without_targets for split in splits],
        **{size.capitalize(): [split.sizes[size] for split in splits] for size in stats.splits["train"].sizes},
    }
    show_by_split("Targets by COCO size (small under 32², large over 96² pixels)", stats, columns)
    if stats.crown_widths_m:
        rows = [(n, w.boxes, *(f"{m:.1f}" for m in (w.p5, w.median, w.p95))) for n, w in stats.crown_widths_m.items()]
        print_table("Crown widths in metres (uncut boxes)", ("Size", "Boxes", "5%", "Median", "95%"), rows)


def _show_anchors(fit: "AnchorFit") -> None:
    rows = [
        (name, ", ".join(map(str, score.sizes)), f"{score.recall:.1%}", f"{score.mean_iou:.2f}")
        for name, score in (("fitted", fit.fitted), ("SPW-FEN paper", fit.paper))
    ]
    header = ("Anchors", "Sizes, P2 to P5", "Recall at IoU 0.5", "Mean IoU")
    print_table(f"Anchors for the {fit.boxes:,} train boxes", header, rows, text_columns=2)
