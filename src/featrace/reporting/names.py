"""Long names in figures are wrapped and not cut, since those of runs often differ at the end."""

import textwrap
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from featrace.reporting.figures import legend_below, literal

# The characters that fit across a panel: in its title, and in a legend of so many columns.
_TITLE_WIDTH = 42
_LEGEND_WIDTHS = {3: 13, 2: 28, 1: 56}
_MOST_LINES = 3
_LINE_INCHES = 0.17


def set_title(axes: Axes, title: str) -> None:
    text = _wrapped(title, _TITLE_WIDTH)
    axes.set_title(text)
    _grow(axes, text.count("\n"))


def name_the_lines(axes: Axes, names: Sequence[str], most_columns: int = 2) -> None:
    """Give the panel's lines their `names`, in a legend of as many columns as fit."""
    longest = max(map(len, names), default=0)
    columns = max(
        (n for n, width in _LEGEND_WIDTHS.items() if n <= most_columns and longest <= width),
        default=1,
    )
    labels = [_wrapped(name, _LEGEND_WIDTHS[1]) for name in names]
    if len(set(labels)) < len(labels):
        labels = [f"{number}: {label}" for number, label in enumerate(labels, 1)]
    for line, label in zip(axes.lines, labels, strict=True):
        line.set_label(label)
    if columns == 1:
        _grow(axes, sum(label.count("\n") + 1 for label in labels) - len(labels) // 2)
    legend_below(axes, columns)


def _wrapped(name: str, width: int) -> str:
    """Past a few lines, the middle is left out."""
    lines = textwrap.wrap(name, width) or [""]
    if len(lines) > _MOST_LINES:
        lines = [lines[0], "…" + lines[-2], lines[-1]]
    return "\n".join(literal(line, width + 1) for line in lines)


def _grow(axes: Axes, lines: int) -> None:
    figure = axes.figure
    assert isinstance(figure, Figure)
    figure.set_figheight(figure.get_figheight() + lines * _LINE_INCHES)
