"""From a table to a run: one decomposition, and one pass over the rows."""

import os
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from featrace.data.design import Design, build_design
from featrace.data.tables import read_table
from featrace.jobs.forecast import findings, remedies
from featrace.jobs.publish import publish
from featrace.progress import stage
from featrace.runs.folder import PathLike, claim
from featrace.runs.record import Run, new_run
from featrace.theory.forecast.blocks import describe_blocks
from featrace.theory.forecast.leave_one_out import Tally, fill
from featrace.theory.forecast.schedule import Descent, plan
from featrace.theory.forecast.spectrum import decompose


def forecast(
    table: Any,
    target: Any,
    *,
    standardize: bool = True,
    task: str = "auto",
    drop: str | Sequence[str] = (),
    keep: str | Sequence[str] = (),
    learning_rate: float | None = None,
    weight_decay: float = 0.0,
    max_steps: int | None = None,
    compare: bool = True,
    out: PathLike | None = None,
    overwrite: bool = False,
) -> Run:
    """The exact leave-one-out error of gradient descent on least squares, at every step.

    Each refit centres its own rows, starts at w = 0, and repeats

        w <- w - learning_rate * (X'(Xw - y) + weight_decay * w)

    so the loss is half the sum, not the mean, of squared residuals.

    Args:
        table: A path, a DataFrame or a matrix, which may be a tensor on any device.
        target: A column's name, or one value for each row.
        standardize: Divide each column by its standard deviation.
        task: "regression", "classification", or "auto", which takes text or two values for classes.
            Two numbers are fitted as they are, and divided at their midpoint. Two texts become 0
            and 1 in sorted order. More classes are one-hot: the risk is the mean over their
            columns, and the largest output is the prediction.
        drop: Columns to leave out.
        keep: Columns to use although they look like ids.
        learning_rate: By default 1 / (top eigenvalue of X'X + weight decay). Twice that or more is
            unstable, and is refused.
        weight_decay: The L2 penalty in the step above.
        max_steps: The last step, up to 1e10. By default the one at which the slowest direction has
            settled.
        compare: Also give the curves that standardising or per-block step sizes would.
        out: The folder to save the run and its report in.
        overwrite: Replace the run in `out`.
    """
    descent = Descent(learning_rate, weight_decay, max_steps)
    drop, keep = ([names] if isinstance(names, str) else list(names) for names in (drop, keep))
    path = os.fspath(table) if isinstance(table, str | os.PathLike) else None
    with claim(out, overwrite) as folder:
        design, notes = _load(table, path, target, task=task, drop=drop, keep=keep)
        labels = design.target.labels
        spectrum = decompose(design.matrix, design.target.values, standardize)
        schedule = plan(descent, spectrum.top, spectrum.slowest)
        tally = Tally(spectrum, schedule, labels)
        boosted = remedies.spectral_steps(spectrum, labels) if compare else None
        with stage("Leaving out each row", len(design.matrix)) as advance:
            fill(spectrum, [tally] if boosted is None else [tally, boosted], advance)
        curve, blocks = tally.curve(), describe_blocks(spectrum, schedule)

        curves = {"none": curve}
        if compare and not standardize:
            curves |= remedies.rescaled_curves(design, spectrum.spread)
        if boosted is not None:
            curves["spectral-block steps"] = boosted.curve()
        notes += findings.notes(spectrum, schedule, curve, standardize)
        found = findings.summary(design, spectrum, schedule, curves, blocks)
        decays, steps, risk = tally.decay_map()
        row, column = np.unravel_index(risk.argmin(), risk.shape)
        found["best_with_weight_decay"] = {
            "weight_decay": decays[row],
            "step": steps[column],
            "risk": risk[row, column],
        }
        settings = {"table": path, "target": design.target.name, "standardize": bool(standardize)}
        run = new_run(
            "forecast",
            settings={"task": task, "drop": drop, "keep": keep, "compare": compare}
            | settings
            | asdict(descent),
            seed=None,
            findings=found | {"notes": notes},
            tables=findings.tables(design, spectrum, schedule, curves, blocks)
            | {"decay_map": findings.decay_table(decays, steps, risk)},
        )
        return publish(run, folder, csv=("curve", "columns"))


def _load(table: Any, path: str | None, target: Any, **options: Any) -> tuple[Design, list[str]]:
    """The file's frame is let go on return, so that only the design stays in memory."""
    if path is None:
        design = build_design(table, target, **options)
        return design, [*design.notes]
    read = read_table(path)
    design = build_design(read.frame, target, source=path, **options)
    return design, [*read.notes, *design.notes]
