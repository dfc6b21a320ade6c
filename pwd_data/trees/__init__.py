"""From a survey and a detector to the crew's list, one point for each tree. Nothing here needs torch."""

from pwd_data.trees.compartments import Compartments, read_compartments
from pwd_data.trees.finding import TreeMap, find_trees
from pwd_data.trees.journal import Journal
from pwd_data.trees.outputs import check_outputs, claim_outputs, files_of, write_trees
from pwd_data.trees.planning import ScanOptions, Survey, open_survey
from pwd_data.trees.scoring import TreeScore, read_truth, score_trees

__all__ = [
    "Compartments",
    "Journal",
    "ScanOptions",
    "Survey",
    "TreeMap",
    "TreeScore",
    "check_outputs",
    "claim_outputs",
    "files_of",
    "find_trees",
    "open_survey",
    "read_compartments",
    "read_truth",
    "score_trees",
    "write_trees",
]
