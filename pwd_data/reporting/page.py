"""Gathering a dataset's figures and pictures, and writing the page."""

from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from pwd_data.checking import check
from pwd_data.counting import count
from pwd_data.dataset import SPLITS, Dataset
from pwd_data.errors import InputError
from pwd_data.files import update_files
from pwd_data.reporting import charts, galleries
from pwd_data.reporting.maps import split_maps
from pwd_data.staging import stage

_MARK = '<meta name="generator" content="pwd-data report">'


@dataclass(frozen=True)
class ReportResult:
    file: Path
    ok: bool  # whether `check` found no leak and no fault
    leaks: int
    faults: int
    warnings: int


def report(
    dataset: Path | str = "dataset", *, output: Path | str | None = None, overwrite: bool = False
) -> ReportResult:
    """Check a dataset and describe it on one self-contained page, by default `report.html` in its folder.

    An earlier report is replaced; any other file only with `overwrite`.
    """
    file = Path(dataset, "report.html") if output is None else Path(output)
    if file.is_dir() or (file.exists() and not overwrite and not _is_report(file)):
        raise InputError(file, "it exists and is not a report", "Give another name, or --overwrite to replace a file.")
    checked = check(dataset)
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": "{:,}".format, "name": lambda path: Path(path).name}
    environment.globals |= {"SPLITS": SPLITS, "zip": zip, "bar_rows": charts.bar_rows}
    with Dataset.open(dataset) as store:
        maps, sites = split_maps(store)
        page = environment.get_template("page.html").render(
            mark=_MARK,
            title=store.root.name,
            stats=count(store),
            histogram=charts.size_histogram(store),
            maps=maps,
            sites=sites,
            name_order=charts.name_order(store),
            examples=galleries.example_images(store),
            shelves=galleries.crowns_by_stage(store),
            checked=checked,
            leaks=galleries.pictured_leaks(store, checked),
            findings=galleries.pictured_findings(store, checked),
        )
    with stage([file]):
        update_files({file: [page.encode()]})
    return ReportResult(file, checked.ok, len(checked.leaks), len(checked.faults), len(checked.warnings))


def _is_report(file: Path) -> bool:
    with file.open("rb") as opened:
        return _MARK.encode() in opened.read(500)
