"""Deleting the files of images that left the store."""

import contextlib

from pwd_data.dataset.store import Dataset
from pwd_data.files import sidecar_of
from pwd_data.formats.offers import is_sealed_file


def sweep_files(dataset: Dataset) -> None:
    """Anything that a person saved beside them stays."""
    db, root = dataset.db, dataset.root
    gone = [file for (file,) in db.execute("SELECT file FROM discarded WHERE file NOT IN (SELECT file FROM images)")]
    for file in gone:
        image = root / "images" / file
        for path in (image, sidecar_of(image), (root / "labels" / file).with_suffix(".txt"), root / "previews" / file):
            path.unlink(missing_ok=True)
        if is_sealed_file(offer := image.with_suffix(".json")):
            offer.unlink()
    in_use = {folder for (folder,) in db.execute("SELECT DISTINCT folder FROM scenes")} if gone else set()
    for folder in {file.partition("/")[0] for file in gone}:
        if folder not in in_use:
            (root / "previews" / f"{folder}.jpg").unlink(missing_ok=True)
        for parent in ("images", "labels", "previews"):
            with contextlib.suppress(OSError):  # it is not empty
                (root / parent / folder).rmdir()
    db.execute("DELETE FROM discarded WHERE file IS NOT NULL")  # with no condition, SQLite writes even if it is empty
