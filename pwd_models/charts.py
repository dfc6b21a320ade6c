"""What the run folder's charts share."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from matplotlib.font_manager import get_font_names

from pwd_data.files import write_atomically

_CJK_FONTS = ("Noto Sans CJK SC", "Noto Sans CJK JP", "Microsoft YaHei", "Malgun Gothic", "PingFang SC")


@contextmanager
def chart(path: Path, width: float, height: float) -> Iterator[Figure]:
    """A figure of this many inches, saved as a PNG when the block ends. Class names stay plain text."""
    fonts = ["DejaVu Sans", *(font for font in _CJK_FONTS if font in get_font_names())]
    style = {"font.family": fonts, "text.parse_math": False, "axes.grid": True, "grid.alpha": 0.3}
    with matplotlib.rc_context(style), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure((width, height), dpi=110, layout="constrained")
        yield figure
        picture = io.BytesIO()
        figure.savefig(picture, format="png")
    write_atomically(path, picture.getvalue())
