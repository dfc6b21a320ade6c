"""The tables that several commands print."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from ..console import print_table

if TYPE_CHECKING:
    from pwd_data import Stats
    from pwd_data.accounting import LabelAccount


def show_account(title: str, account: "LabelAccount") -> None:
    rows = [("kept", account.kept), ("background", account.background)]
    rows += [(f"left out: {reason}", number) for reason, number in account.left_out.items()]
    print_table(title, ("Where they went", "Labels"), [*rows, ("all", account.total)])


def show_by_split(title: str, stats: "Stats", columns: Mapping[str, Sequence[int]]) -> None:
    """One row for each split, and their sum."""
    rows = [(name, *values) for name, *values in zip(stats.splits, *columns.values(), strict=True)]
    print_table(title, ("Split", *columns), [*rows, ("all", *map(sum, columns.values()))])


def show_splits(stats: "Stats") -> None:
    fields = ["images", "with_targets", "without_targets", "boxes", "trees"]
    fields += [name for name in ("confusers", "mosaics") if any(getattr(s, name) for s in stats.splits.values())]
    unlisted = {"unchecked": stats.unchecked, "between two splits": stats.between_splits}
    unlisted["visited trees on val's or test's ground"] = stats.unused_visits
    aside = ", ".join(f"{number:,} {why}" for why, number in unlisted.items() if number)
    show_by_split(
        f"The dataset (not listed: {aside})" if aside else "The dataset",
        stats,
        {name.replace("_", " ").capitalize(): [getattr(s, name) for s in stats.splits.values()] for name in fields},
    )
