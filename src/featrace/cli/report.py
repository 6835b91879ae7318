"""The `report` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from featrace.cli.shared import Json, Out, Overwrite, execute

if TYPE_CHECKING:
    from featrace.runs.record import Run


def command(
    runs: Annotated[list[Path], Argument(metavar="RUN...", help="One or more run folders.")],
    figures: Annotated[
        Path | None, Option(metavar="DIR", help="Also save each plot there.", show_default=False)
    ] = None,
    figure_format: Annotated[str, Option(metavar="svg|png", help="Of the saved plots.")] = "svg",
    out: Out = None,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Draw a run's report again, also while it is live, or compare several runs."""
    from featrace.reporting.redraw import report

    in_place = len(runs) == 1 and out is None

    def job(folder: Path) -> "Run":
        run = report(*runs, out=None if in_place else folder, overwrite=overwrite)
        if figures is not None:
            run.save_figures(figures, figure_format)
        return run

    execute(job, "comparison", out, json)
