"""Faults in single labels. A tree is reported once, in the image that shows most of it."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial import KDTree

from pwd_data.boxes import paired_iou, sides
from pwd_data.checking.findings import Finding
from pwd_data.dataset import Dataset

TINY_SIDE = 3  # pixels
DUPLICATE_IOU = 0.9
_MAX_ASPECT = 6
_OUTLIER_RATIO, _OUTLIER_SPREADS, _ENOUGH_FOR_OUTLIERS = 4, 4, 10

_ROW = np.dtype(
    [
        *((name, np.int64) for name in ("label", "scene", "name", "image", "class_id")),
        ("visible", float),
        ("drawn", (float, 4)),  # in the scene's pixels
        ("scene_size", (float, 2)),
        ("box", (float, 4)),  # in the image's
    ]
)
_QUERY = """SELECT l.id, l.scene_id, l.name_id, b.image_id, coalesce(n.class_id, -1), b.visible,
    l.xmin, l.ymin, l.xmax, l.ymax, s.width, s.height, b.xmin, b.ymin, b.xmax, b.ymax
    FROM boxes b JOIN labels l ON l.id = b.label_id JOIN names n ON n.id = l.name_id JOIN scenes s ON s.id = l.scene_id
    WHERE s.kind != 'mosaic'"""


def check_boxes(store: Dataset) -> list[Finding]:
    views = np.fromiter(((*row[:6], row[6:10], row[10:12], row[12:]) for row in store.db.execute(_QUERY)), _ROW)
    views = views[np.argsort(-views["visible"], kind="stable")]
    trees = views[np.unique(views["label"], return_index=True)[1]]
    names = dict(store.db.execute("SELECT id, label FROM names"))
    platforms = dict(store.db.execute("SELECT id, platform FROM scenes"))
    targets = trees[trees["class_id"] >= 0]
    findings = []
    for kind, tree, message in (*_duplicates(trees, names), *_odd_shapes(targets), *_odd_sizes(targets, platforms)):
        file, label_file = store.db.execute(
            "SELECT file, label_file FROM images i JOIN scenes s ON s.id = scene_id WHERE i.id = ?",
            [int(tree["image"])],
        ).fetchone()
        box = tuple(tree["box"].round(1).tolist())
        findings.append(Finding(kind, f'"{names[tree["name"]]}" {message}', file, box, label_file))
    return findings + list(_left_out(store))


def _duplicates(trees: np.ndarray, names: dict[int, str]) -> Iterator[tuple[str, np.void, str]]:
    # Equal boxes are taken out first: a tree of them would answer each query slowly.
    places = np.column_stack([trees["scene"] * 1e8, trees["drawn"]])
    distinct, firsts, groups = np.unique(places, axis=0, return_index=True, return_inverse=True)
    twins = firsts[groups]
    if len(distinct) > 1:
        nearest = firsts[KDTree(distinct, balanced_tree=False).query(distinct, [2])[1][:, 0]]
        ours, theirs = trees[firsts], trees[nearest]
        alike = (paired_iou(ours["drawn"], theirs["drawn"]) >= DUPLICATE_IOU) & (ours["scene"] == theirs["scene"])
        twins[np.maximum(firsts, nearest)[alike]] = np.minimum(firsts, nearest)[alike]
    for index in np.flatnonzero(twins != np.arange(len(trees))):
        tree, twin = trees[index], trees[twins[index]]
        if max(tree["class_id"], twin["class_id"]) >= 0:
            yield "duplicate_box", tree, f'lies on a box labelled "{names[twin["name"]]}".'


def _odd_shapes(trees: np.ndarray) -> Iterator[tuple[str, np.void, str]]:
    size, drawn = sides(trees["box"]), trees["drawn"]
    is_tiny = size.min(axis=1) < TINY_SIDE
    for tree in trees[is_tiny]:
        yield "tiny_box", tree, f"is {_size(tree)}."
    # A crown that the scene's edge cuts is rightly narrow.
    is_whole = (drawn[:, :2] > 1).all(axis=1) & (drawn[:, 2:] < trees["scene_size"] - 1).all(axis=1)
    for tree in trees[is_whole & ~is_tiny & (sides(drawn).max(axis=1) > _MAX_ASPECT * sides(drawn).min(axis=1))]:
        yield "outlying_box", tree, f"is {_size(tree)}, too narrow for a crown."


def _odd_sizes(trees: np.ndarray, platforms: dict[int, str]) -> Iterator[tuple[str, np.void, str]]:
    """Boxes far from the usual size of their class on their platform."""
    trees = trees[sides(trees["box"]).min(axis=1) >= TINY_SIDE]
    platform = np.unique([platforms[scene] for scene in trees["scene"].tolist()], return_inverse=True)[1]
    groups = trees["class_id"] * len(platforms) + platform
    for group in np.unique(groups):
        peers = trees[groups == group]
        lengths = np.log(sides(peers["box"]).max(axis=1))
        usual = np.median(lengths)
        spread = 1.48 * np.median(abs(lengths - usual))  # a standard deviation that outliers do not widen
        if len(peers) >= _ENOUGH_FOR_OUTLIERS:
            for tree in peers[abs(lengths - usual) > max(np.log(_OUTLIER_RATIO), _OUTLIER_SPREADS * spread)]:
                yield "outlying_box", tree, f"is {_size(tree)}; {np.exp(usual):.0f} px is usual for its class."


def _size(tree: np.void) -> str:
    return "×".join(f"{round(side, 1):g}" for side in sides(tree["box"]).tolist()) + " px"


def _left_out(store: Dataset) -> Iterator[Finding]:
    rows = store.db.execute(
        "SELECT coalesce(s.label_file, s.source), o.name, o.reason, count(*) FROM left_out o "
        "JOIN scenes s ON s.id = o.scene_id WHERE s.kind != 'mosaic' GROUP BY 1, 2, 3"
    )
    for label_file, name, reason, count in rows:
        yield Finding("left_out", f'{count:,} × "{name}" left out: {reason}.', label_file=label_file, count=count)
