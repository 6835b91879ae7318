"""`featrace simulate teacher-student`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from featrace.cli.shared import Json, Out, Overwrite, Seed, execute, numbers

if TYPE_CHECKING:
    from featrace.runs.record import Run


def command(
    alpha: Annotated[float, Option(help="Samples per dimension, n/d.")] = 1.3,
    shares: Annotated[
        str | None,
        Option(
            metavar="A,B",
            help="Each block's fraction of the dimensions. Default: 0.7,0.3, or equal if you "
            "give --scales.",
        ),
    ] = None,
    scales: Annotated[
        str | None,
        Option(metavar="A,B", help="Each block's standard deviation. Default: 1 down to 0.01."),
    ] = None,
    teacher: Annotated[
        str | None,
        Option(metavar="A,B", help="Each block's fraction of the signal. Default: its share."),
    ] = None,
    noise: Annotated[float, Option(help="Standard deviation of the label noise.")] = 0.0,
    weight_decay: Annotated[float, Option(help="L2 penalty on the summed loss.")] = 0.0,
    method: Annotated[
        str, Option(help="flow, gd or ridge, which are exact, or slides, the talk's approximation.")
    ] = "flow",
    eta: Annotated[
        float | None, Option(help="Step size for gd. Default: 1 / top curvature.")
    ] = None,
    momentum: Annotated[float, Option(help="Heavy-ball momentum for gd.")] = 0.0,
    batch_share: Annotated[
        float, Option(help="Mini-batch SGD: the share of the samples in each step of gd.")
    ] = 1.0,
    times: Annotated[
        str | None,
        Option(metavar="A,B,..", help="Times, or steps for gd. Default: the whole of training."),
    ] = None,
    d: Annotated[
        int | None, Option("--d", help="Also train on drawn data of this dimension, as a check.")
    ] = None,
    draws: Annotated[int, Option(help="Training sets drawn for --d.")] = 20,
    pictures: Annotated[bool, Option(help="Compare with neighbouring models.")] = True,
    seed: Seed = 0,
    out: Out = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Exact learning curves of the linear model of epoch-wise double descent."""

    def listed(text: str | None, flag: str) -> tuple[float, ...] | None:
        return None if text is None else numbers(text, flag)

    def job(folder: Path) -> "Run":
        from featrace.jobs.teacher_student import simulate_teacher_student

        return simulate_teacher_student(
            alpha=alpha,
            shares=listed(shares, "--shares"),
            scales=listed(scales, "--scales"),
            teacher=listed(teacher, "--teacher"),
            noise=noise,
            weight_decay=weight_decay,
            method=method,
            eta=eta,
            momentum=momentum,
            batch_share=batch_share,
            times=listed(times, "--times"),
            d=d,
            draws=draws,
            seed=seed,
            pictures=pictures,
            out=folder,
            overwrite=overwrite,
        )

    execute(job, "teacher-student", out, as_json)
