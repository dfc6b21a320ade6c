"""tests/stored/dataset-1 is a generated dataset as the first release wrote it. It is never written again."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from pwd_data import Dataset, build_text, check, convert, expand, export, report, split, stats

STORED = Path(__file__).parents[1] / "stored" / "dataset-1"


@pytest.fixture
def stored(here):
    shutil.copytree(STORED, "dataset")


def query(root, statement):
    with closing(sqlite3.connect(Path(root, "dataset.sqlite"))) as db:
        return db.execute(statement).fetchall()


def views(root):
    paths = [*root.glob("*.txt"), root / "data.yaml", *root.glob("annotations/*"), *root.glob("labels/*/*")]
    return {path.relative_to(root): path.read_bytes() for path in paths}


def test_the_schema_changes_only_with_the_version(stored):
    with Dataset.edit("new", create=True):
        pass
    columns = "SELECT m.name, c.* FROM sqlite_master m LEFT JOIN pragma_table_info(m.name) c ORDER BY 1, 2"
    assert query("new", "PRAGMA user_version") == [(1,)] and query("new", columns) == query("dataset", columns)


def test_it_uses_every_table(stored):
    tables = [name for (name,) in query("dataset", "SELECT name FROM sqlite_master WHERE type = 'table'")]
    assert tables and all(query("dataset", f"SELECT 1 FROM {table}") for table in tables)


def test_it_reads_as_it_was_written(stored):
    counted = stats()
    assert (counted.images, counted.boxes, counted.splits["train"].mosaics) == (10, 15, 1)
    assert counted.class_names == ["疫木", "middle", "late", "early"]
    assert (counted.labels.kept, counted.labels.background, counted.labels.left_out) == (10, 1, {"no area": 1})
    with Dataset.open() as dataset:
        scene, samples = dataset.scenes()[0], list(dataset.all_samples())
    assert (scene.source, scene.rendering.bands, scene.georeference.transform[2]) == (
        "/survey/scene.tif",
        (3, 2, 1),
        111.3,
    )
    assert len(samples) == counted.images and all(sample.caption and all(sample.texts) for sample in samples)
    with Dataset.edit() as dataset:
        dataset.db.execute("DELETE FROM cache")
    assert stats() == counted and views(Path("dataset")) == views(STORED)


def test_every_command_works_on_it(stored):
    assert not convert("dataset/images").problems and not build_text().problems
    assert (expand(shrink=1).added, check().content_pairs, report().leaks) == (0, 1, 0)
    for to in ("yolo", "coco", "voc", "labelme", "gpkg"):
        assert export(to, to).files_written
    assert views(Path("dataset")) == views(STORED)
    assert split(ratios=(1, 0, 0)).moved == 2
