"""Datasets for pine wilt detection from drone and satellite imagery. Each command of `pwd-data` is a function here."""

from typing import TYPE_CHECKING

from pwd_data.lazy import lazy_names

if TYPE_CHECKING:
    from pwd_data.anchors import fit_anchors as fit_anchors
    from pwd_data.annotating import annotate as annotate
    from pwd_data.checking import check as check
    from pwd_data.classifying import classes as classes
    from pwd_data.converting import convert as convert
    from pwd_data.counting import stats as stats
    from pwd_data.dataset import Dataset as Dataset
    from pwd_data.describing import build_text as build_text
    from pwd_data.errors import InputError as InputError
    from pwd_data.errors import PwdError as PwdError
    from pwd_data.errors import UsageError as UsageError
    from pwd_data.expanding import expand as expand
    from pwd_data.exporting import export as export
    from pwd_data.formats import LabelOptions as LabelOptions
    from pwd_data.imagery.pose import PoseOptions as PoseOptions
    from pwd_data.intake import ImageOptions as ImageOptions
    from pwd_data.removing import remove as remove
    from pwd_data.reporting import report as report
    from pwd_data.sampling import sample as sample
    from pwd_data.splitting import split as split
    from pwd_data.tiling import tile as tile

_HOMES = {
    "fit_anchors": "anchors",
    "annotate": "annotating",
    "check": "checking",
    "classes": "classifying",
    "convert": "converting",
    "stats": "counting",
    "Dataset": "dataset",
    "build_text": "describing",
    "InputError": "errors",
    "PwdError": "errors",
    "UsageError": "errors",
    "expand": "expanding",
    "export": "exporting",
    "LabelOptions": "formats",
    "PoseOptions": "imagery.pose",
    "ImageOptions": "intake",
    "remove": "removing",
    "report": "reporting",
    "sample": "sampling",
    "split": "splitting",
    "tile": "tiling",
}
__all__ = sorted(_HOMES)
__getattr__ = lazy_names(__name__, _HOMES)
