from itertools import chain
from typing import TYPE_CHECKING

from ..console import DEFAULT_DATASET, DatasetOption, JsonOption, finish, next_command

if TYPE_CHECKING:
    from pwd_data import CheckResult

_SHOWN = 8


def command(dataset: DatasetOption = DEFAULT_DATASET, as_json: JsonOption = False) -> None:
    """Find broken images, label faults, and leaks between splits."""
    from pwd_data import check

    result = check(dataset)
    summary = (
        f"Checked {result.images:,} images, {result.compared_by_content:,} of them by content. "
        f"Leaking pairs: {len(result.leaks):,}. Other faults: {len(result.faults):,}. "
        f"Warnings: {len(result.warnings):,}."
    )
    if result.leaks:
        next_step = next_command("pwd-data split --repair", dataset)
    elif result.faults or result.warnings:
        next_step = f"{next_command('pwd-data report', dataset)} shows them with pictures"
    else:
        next_step = next_command("pwd-models train", dataset)
    finish(result, as_json, summary, next_step, lambda: _show(result), failed=not result.ok)


def _show(result: "CheckResult") -> None:
    from pwd_data.checking.findings import by_kind

    def section(title: str, lines: list[str]) -> None:
        # Not a table, which would break long file names across lines.
        more = [f"... and {len(lines) - _SHOWN:,} more; --json lists all."] if len(lines) > _SHOWN else []
        print("\n  ".join([title, *lines[:_SHOWN], *more]), end="\n\n")

    if result.leaks:
        lines = [
            "{} ({}) and {} ({}), by {}".format(*chain(*zip(leak.images, leak.splits, strict=True)), leak.found_by)
            for leak in result.leak_details
        ]
        section(f"Fault. Pairs of images that show the same ground in two splits: {len(lines):,}.", lines)
    for kind, findings in by_kind(result.faults + result.warnings):
        title = f"{'Fault' if kind.is_fault else 'Warning'}. {kind.title}: {sum(f.count for f in findings):,}."
        lines = [": ".join(filter(None, (each.image or each.label_file, each.message))) for each in findings]
        section(f"{title} {kind.remedy}", lines)
