"""The look that all figures share, and their way into a page."""

import base64
import io
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import matplotlib
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from PIL import Image

from featrace.arrays import Pixels

# Okabe and Ito's palette, which readers with colour blindness can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#7A5195", "#8C6D31")
GREY = "#6B7280"
INK = "#111827"

_STYLE: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.titleweight": "bold",
    "grid.color": "#E5E7EB",
    "font.size": 9,
    "legend.frameon": False,
    "legend.fontsize": 8.5,
    "lines.linewidth": 1.8,
    "svg.fonttype": "none",
    "svg.hashsalt": "featrace",
    "text.usetex": False,
}


_collected: ContextVar[list[Figure] | None] = ContextVar("collected", default=None)


@contextmanager
def collecting() -> Iterator[list[Figure]]:
    """Gathers each figure that is embedded meanwhile."""
    figures: list[Figure] = []
    token = _collected.set(figures)
    try:
        yield figures
    finally:
        _collected.reset(token)


@contextmanager
def house_style() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        # The browser draws the text, with its own fonts.
        warnings.filterwarnings("ignore", message="Glyph .* missing from")
        yield


def panel(xlabel: str, ylabel: str, title: str = "", height: float = 3.3) -> Axes:
    """One plot, narrow enough to read on a phone. Pages set several side by side."""
    axes = Figure(figsize=(4.6, height), layout="constrained").add_subplot()
    axes.set(xlabel=literal(xlabel), ylabel=literal(ylabel), title=literal(title))
    return axes


def literal(text: object, width: int = 60) -> str:
    """Users' text for a label: never read as maths, nor hidden for a leading underscore."""
    label = re.sub(r"[\x00-\x09\x0b-\x1f\ud800-\udfff]", " ", str(text))
    if len(label) > width:
        label = label[: width - 1] + "…"
    label = label.replace("$", r"\$")
    return f"\N{ZERO WIDTH SPACE}{label}" if label.startswith("_") else label


def legend_below(axes: Axes, columns: int = 2) -> None:
    if axes.get_legend_handles_labels()[0]:
        axes.figure.legend(loc="outside lower center", ncols=columns)


def stagger_widths(lines: Sequence[Line2D]) -> None:
    """Each line narrower than the one under it, so that lines which coincide all show."""
    for above, line in enumerate(reversed(lines)):
        line.set_linewidth(1.2 + above * min(1.4, 4.2 / len(lines)))


def embed(axes: Axes) -> str:
    """The figure as a data URI. Draw many points with `rasterized=True` to keep it small."""
    buffer = io.BytesIO()
    figure = axes.figure
    assert isinstance(figure, Figure)
    if (collected := _collected.get()) is not None:
        collected.append(figure)
    figure.savefig(buffer, format="svg", dpi=160, metadata={"Date": None, "Creator": None})
    return data_uri(buffer.getvalue(), "image/svg+xml")


def data_uri(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def png(image: Pixels) -> str:
    """An (H, W, 3) image as a data URI."""
    buffer = io.BytesIO()
    Image.fromarray(image).save(buffer, format="PNG")
    return data_uri(buffer.getvalue(), "image/png")
