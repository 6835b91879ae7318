"""A run outside its own page: in a notebook, and as figures for a paper or a slide."""

import html
import io
import re
from pathlib import Path

from matplotlib.figure import Figure

from featrace.errors import InputError
from featrace.reporting.figures import collecting, house_style
from featrace.reporting.render import page_context, render_html
from featrace.runs.folder import PathLike, write_atomically
from featrace.runs.record import Run

FORMATS = ("svg", "png")
_PNG_DPI = 200
_LONGEST_NAME = 60


def for_a_notebook(run: Run) -> str:
    """The report in a frame that cannot reach the notebook.

    A notebook stores what it shows, so the sample browser's small pictures are left out.
    """
    tables = dict(run.tables)
    if "thumbnails" in tables:
        thumbnails = tables["thumbnails"]
        tables["thumbnails"] = thumbnails[thumbnails["large"]]
    page = render_html(Run(run.summary, tables, run.arrays, run.path))
    return (
        f'<iframe title="featrace report" srcdoc="{html.escape(page)}" '
        'sandbox="allow-scripts allow-downloads" '
        'style="width: 100%; height: 720px; border: 1px solid #e5e7eb"></iframe>'
    )


def figures_of(run: Run) -> dict[str, Figure]:
    """Named by their place in the report and their titles, as `02-data-map`."""
    with collecting() as figures:
        page_context(run)
    return {f"{number:02}-{_name(figure)}": figure for number, figure in enumerate(figures, 1)}


def save_figures(run: Run, folder: PathLike, format: str) -> list[Path]:
    if format not in FORMATS:
        raise InputError(f"Figures are saved as svg or png, not {format!r}.")
    target, written = Path(folder).expanduser(), []
    target.mkdir(parents=True, exist_ok=True)
    for name, figure in figures_of(run).items():
        buffer = io.BytesIO()
        with house_style():
            figure.savefig(buffer, format=format, dpi=_PNG_DPI)
        written.append(target / f"{name}.{format}")
        write_atomically(written[-1], buffer.getvalue())
    return written


def _name(figure: Figure) -> str:
    axes = figure.axes[0]
    words = figure.get_label() or axes.get_title("left") or axes.get_ylabel() or axes.get_xlabel()
    return "-".join(re.findall(r"[a-z0-9]+", str(words).lower()))[:_LONGEST_NAME] or "figure"
