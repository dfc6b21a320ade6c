"""What a crew found at the trees that it visited, laid over the trees that people labelled."""

from collections.abc import Callable, Iterable

from pwd_data import boxes
from pwd_data.labels import Label
from pwd_data.stages import REJECTED

# The chips whose drawing is a crew's verdict, and not a file that a person saved beside them.
VISITS = "SELECT image_id FROM chips JOIN drawings USING (image_id) WHERE file NOT LIKE 'images/%'"
_SAME_TREE_IOU = 0.3


def with_verdicts(trees: list[Label], verdicts: Iterable[Label], is_background: Callable[[str], bool]) -> list[Label]:
    """The trees in their order, and then those that only a crew knows.

    A crew says whether a tree is diseased. Its box and class are the model's, so a person's are kept.
    """
    trees, outlines = list(trees), boxes.as_boxes([tree.box for tree in trees])
    for verdict in verdicts:
        overlap = boxes.iou(boxes.as_boxes(verdict.box), outlines)[0]
        if overlap.max(initial=0) < _SAME_TREE_IOU:
            trees.append(verdict)
        elif (verdict.name == REJECTED) != is_background(trees[same := int(overlap.argmax())].name):
            trees[same] = trees[same]._replace(name=verdict.name, stage=verdict.stage)
    return trees
