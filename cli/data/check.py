from typing import TYPE_CHECKING

from ..console import DEFAULT_DATASET, DatasetOption, JsonOption, finish, next_command, print_table

if TYPE_CHECKING:
    from pwd_data.checking import CheckResult

_SHOWN = 8


def command(dataset: DatasetOption = DEFAULT_DATASET, as_json: JsonOption = False) -> None:
    """Find broken images, label faults, and leaks between splits."""
    from pwd_data.checking import check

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

    def table(title: str, header: tuple[str, ...], rows: list[tuple]) -> None:
        more = f" (the first {_SHOWN}; --json lists all)" if len(rows) > _SHOWN else ""
        print_table(title + more, header, rows[:_SHOWN], len(header))

    if result.leaks:
        rows = [(*leak.images, ", ".join(leak.splits), leak.found_by) for leak in result.leak_details]
        title = f"Fault. Pairs of images that show the same ground in two splits: {len(rows):,}"
        table(title, ("Image", "Other image", "Splits", "Found by"), rows)
    for kind, findings in by_kind(result.faults + result.warnings):
        title = f"{'Fault' if kind.is_fault else 'Warning'}. {kind.title}: {sum(f.count for f in findings):,}"
        table(title, ("Where", f"What. {kind.remedy}"), [(f.image or f.label_file, f.message) for f in findings])
