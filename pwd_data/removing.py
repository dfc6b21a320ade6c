"""Taking scenes out of a dataset."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pwd_data.counting import Stats, count, warn_of_gaps
from pwd_data.dataset import Dataset
from pwd_data.dataset.writing import drop_stale_mosaics
from pwd_data.errors import InputError
from pwd_data.files import as_paths
from pwd_data.intake.earlier import earlier_by_id


@dataclass(frozen=True)
class RemoveResult:
    sources: list[str]
    stats: Stats


def remove(sources: Sequence[Path | str] | Path | str, dataset: Path | str = "dataset") -> RemoveResult:
    """Take scenes out of the dataset, with their tiles and labels. The sources themselves are not touched.

    `sources` are the paths that the scenes were added from, or folders above them; they need not exist any more.
    A scene with images that a person has labelled is refused, since their files would lose their meaning.
    """
    paths = as_paths(sources)
    with Dataset.edit(dataset) as store:
        scenes = store.db.execute("SELECT id, source FROM scenes WHERE kind != 'mosaic'").fetchall()
        chosen: dict[int, str] = {}
        for path in paths:
            places = {path.absolute(), path.resolve()}
            found = {key: source for key, source in scenes if any(map(Path(source).is_relative_to, places))}
            if not found:
                raise InputError(
                    path, "no scene was added from here", "Give the path as the COCO files' `source` has it."
                )
            chosen |= found
        previews: list[str] = []
        for key, source in chosen.items():
            earlier = earlier_by_id(store.db, key)
            if saved := earlier.saved_files(store):
                cause = f"people have labelled its images, as in {saved[0]}"
                raise InputError(source, cause, "Move those label files elsewhere first.")
            store.db.execute("DELETE FROM scenes WHERE id = ?", (key,))
            previews += [f"{earlier.folder}.jpg"] if earlier.kind == "tiled" else []
        for name in previews:
            (store.root / "previews" / name).unlink(missing_ok=True)
        drop_stale_mosaics(store)
        stats = count(store)
        warn_of_gaps(store, stats)
    return RemoveResult(list(chosen.values()), stats)
