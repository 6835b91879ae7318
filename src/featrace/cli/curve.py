"""`featrace curve`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from featrace.cli.shared import Json, Out, Overwrite, execute

if TYPE_CHECKING:
    from featrace.runs.record import Run


def command(
    log: Annotated[
        Path,
        typer.Argument(
            metavar="LOG", help="A table, a JSON log, TensorBoard events, mlruns, or their folder."
        ),
    ],
    metric: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="Default: a held-out error, accuracy or loss."),
    ] = None,
    by: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="One curve for each value. Several: A,B."),
    ] = None,
    step: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Default: the epoch or the step.")
    ] = None,
    goal: Annotated[
        str | None,
        typer.Option(metavar="min|max", help="Which way is better. Default: by the metric's name."),
    ] = None,
    patience: Annotated[
        int, typer.Option(metavar="N", help="Evaluations that early stopping waits for a new best.")
    ] = 10,
    out: Out = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Read a training log: its shape, its turning points and the cost of stopping early."""

    def job(folder: Path) -> "Run":
        from featrace.jobs.curve import curve

        return curve(
            log,
            metric=metric,
            by=by,
            step=step,
            goal=goal,
            patience=patience,
            out=folder,
            overwrite=overwrite,
        )

    execute(job, "curve", out, as_json)
