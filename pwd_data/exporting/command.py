"""Writing an export, or what is missing of it, without replacing any file."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from pwd_data.dataset import SPLITS, Dataset
from pwd_data.errors import InputError, UsageError, log_problems
from pwd_data.exporting.layouts import LAYOUTS, flat_samples
from pwd_data.files import is_written, write_atomically
from pwd_data.formats.folders import EXPORT_MARK
from pwd_data.staging import stage
from pwd_data.workers import in_threads

_BATCH = 16  # files for a thread at a time, since most are tiny


@dataclass(frozen=True)
class ExportResult:
    path: Path
    format: str
    images: dict[str, int]  # by split; none in a GeoPackage
    boxes: int  # targets; a GeoPackage has each tree once
    files_written: int  # fewer than the export has if some were there already
    problems: list[InputError]  # broken images, which the export lacks until they are mended and it is run again


def export(out: Path | str, to: str, dataset: Path | str = "dataset") -> ExportResult:
    """Copy the checked images and their labels to the folder `out`, as yolo, coco, voc or labelme.

    With gpkg, the labels alone go to `out` if it ends in .gpkg, else to trees.gpkg in it. No file is ever replaced:
    `out` must be new, empty, or hold part or all of this very export, which is then finished.
    """
    out, to = Path(out), to.lower()
    if to not in (*LAYOUTS, "gpkg"):
        raise UsageError(f"--to must be {', '.join(LAYOUTS)} or gpkg, not {to!r}.")
    with Dataset.open(dataset) as store, store.unchanging():
        if any(out.resolve().is_relative_to((store.root / own).resolve()) for own in ("images", "labels")):
            raise InputError(out, "it lies among the dataset's own files", "Name a folder outside them.")
        store.warn_if_unfinished()
        if to == "gpkg":
            return _export_geopackage(store, out)
        if not (samples := flat_samples(store)):
            raise InputError(dataset, "it has no checked images", "Label some, and add them with `pwd-data convert`.")
        # The mark keeps a later `pwd-data tile .` from taking these copies for new images.
        files = {out / name: make for name, make in [(EXPORT_MARK, f"{to}\n".encode), *LAYOUTS[to](store, samples)]}
    _refuse_other_files(out, files)
    with stage([out / EXPORT_MARK]):
        written, problems = _write_new(files)
    counts, boxes = Counter(sample.split for sample in samples), sum(len(sample.boxes) for sample in samples)
    return ExportResult(out, to, {split: counts[split] for split in SPLITS}, boxes, written, problems)


def _export_geopackage(store: Dataset, out: Path) -> ExportResult:
    from pyogrio.errors import DataLayerError, DataSourceError

    from pwd_data.formats.gis.geopackage import geopackage

    if out.is_file() and out.suffix.lower() != ".gpkg":
        raise InputError(out, "it is a file", "Name a new .gpkg file or a folder.")
    out = out if out.suffix.lower() == ".gpkg" else out / "trees.gpkg"
    try:
        content, trees = geopackage(store)
    except (DataLayerError, DataSourceError) as error:
        raise InputError(out, f"it cannot be made ({error})", "Check the free space for temporary files.") from error
    with stage([out]):
        return ExportResult(out, "gpkg", {}, trees, *_write_new({out: lambda: content}))


def _refuse_other_files(out: Path, files: Mapping[Path, object]) -> None:
    """Images of an older export would mix with these, and leak between splits."""
    if out.is_file():
        raise InputError(out, "it is a file", "Name a new folder.")
    for path in out.rglob("*"):
        # Ultralytics leaves a cache in the folder that it trains on.
        if path in files or path.suffix == ".cache" or any(part[0] == "." for part in path.relative_to(out).parts):
            continue
        if not path.is_dir():
            raise InputError(out, f"it holds other files, such as {path.relative_to(out)}", "Name a new folder.")


def _write_new(files: Mapping[Path, Callable[[], bytes]]) -> tuple[int, list[InputError]]:
    """Returns how many files were written, and why others could not be made."""

    def write(paths: list[Path]) -> list[InputError]:
        problems = []
        for path in paths:
            try:
                write_atomically(path, files[path]())
            except InputError as error:
                problems.append(error)
        return problems

    missing = [path for path, make in files.items() if not (path.exists() and is_written(path, make()))]
    batches = [missing[start : start + _BATCH] for start in range(0, len(missing), _BATCH)]
    problems = [each for batch in in_threads(write, batches, "Exporting") for each in batch]
    log_problems(problems)
    return len(missing) - len(problems), problems
