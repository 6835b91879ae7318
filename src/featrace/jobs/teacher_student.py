"""`featrace simulate teacher-student`: the exact curves, and the pictures around them."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial

import numpy as np
import pandas as pd

from featrace.arrays import Array
from featrace.errors import InputError
from featrace.jobs.publish import publish
from featrace.jobs.teacher_student_pictures import picture_tables
from featrace.runs.folder import PathLike, claim
from featrace.runs.record import Run, new_run
from featrace.theory.descent.exact import learning_curves
from featrace.theory.descent.finite import simulate_curves
from featrace.theory.descent.minibatch import step_size
from featrace.theory.descent.model import LONGEST_TIME, Curves, TeacherStudent, Training
from featrace.theory.descent.turns import SMALLEST_TURN, find_turns
from featrace.theory.descent.variations import as_one, scale_range

_TALK_SHARES, _TALK_KAPPA = (0.7, 0.3), 100
_MOST_BLOCKS = 8
# A simulation with mini-batches takes every step, so it stops here unless --times asks for more.
_SIMULATED_BATCH_STEPS = 10_000


def simulate_teacher_student(
    *,
    alpha: float = 1.3,
    shares: Sequence[float] | None = None,
    scales: Sequence[float] | None = None,
    teacher: Sequence[float] | None = None,
    noise: float = 0.0,
    weight_decay: float = 0.0,
    method: str = "flow",
    eta: float | None = None,
    momentum: float = 0.0,
    batch_share: float = 1.0,
    times: Sequence[float] | None = None,
    d: int | None = None,
    draws: int = 20,
    seed: int = 0,
    pictures: bool = True,
    out: PathLike | None = None,
    overwrite: bool = False,
) -> Run:
    """R, Q and the test error in the large-d limit. The defaults are the talk's first figure.

    Args:
        alpha: The number of samples for each dimension, n/d.
        shares: Each block's fraction of the dimensions.
        scales: Each block's scale. Larger ones are learned sooner.
        teacher: Each block's fraction of the teacher's squared length. By default, `shares`.
        noise: The standard deviation of the label noise.
        weight_decay: The strength of the L2 penalty.
        method: "flow", "gd" (times count steps), "ridge" (penalty weight_decay + 1/t), or "slides"
            (the talk's closed form, an approximation to ridge).
        eta: The step size of "gd". By default, a stable one.
        momentum: The share of the last step that "gd" adds to the next.
        batch_share: The share of the samples in each step of "gd". Under 1 it is mini-batch SGD.
        times: When to measure. By default, from the start until training settles.
        d: Also train on drawn data of this dimension, as a check.
        draws: The number of training sets in that check.
        seed: The seed of those training sets.
        pictures: Compute the neighbouring models that the report compares. They take most of the
            time, so turn this off in sweeps.
        out: The folder to save the run and its report in.
        overwrite: Replace the run in `out`.
    """
    model = TeacherStudent(alpha, *_blocks(shares, scales), teacher, noise, weight_decay)
    training = Training(method, eta, momentum, batch_share)
    eta = step_size(model, training) if method == "gd" else None
    # Flow time per unit of `times`.
    pace = 1.0 if eta is None else eta / (1 - momentum)
    first, last = _whole_story(model)
    t = _grid(first / pace, last / pace, method, 200) if times is None else times
    t = training.checked_times(t)
    groups, names = _groups(model)

    with claim(out, overwrite) as folder:
        limit = partial(learning_curves, model, method=method, eta=eta, momentum=momentum)
        curves = limit(t, batch_share=batch_share, groups=groups)
        # The shape belongs to the whole run up to the last time, however few times are asked for.
        dense = np.r_[0, _grid(min(first / pace, t.max()), t.max(), method, 300)]
        whole = limit(dense, batch_share=batch_share, groups=as_one(model))
        findings = {
            **_values(curves),
            **_shape(whole),
            "blocks": names,
            "eta": eta,
            "top_eigenvalue": model.top_eigenvalue,
            "notes": _notes(model, training, len(names)),
        }
        tables = {"curve": pd.DataFrame(_totals(curves)), "race": _race(curves, names)}
        if batch_share < 1:
            tables["curve"]["full_batch_error"] = limit(t, groups=as_one(model)).test_error
        if d is not None:
            reached = (t <= _SIMULATED_BATCH_STEPS) | (batch_share == 1 or times is not None)
            drawn = simulate_curves(
                model,
                t[reached],
                method,
                eta=eta,
                momentum=momentum,
                batch_share=batch_share,
                d=d,
                draws=draws,
                seed=seed,
            )
            tables["simulated"] = _means(drawn)
            findings["simulation"] = {"d": d, "draws": draws, **_gaps(drawn, curves, reached)}
        if pictures:
            tables |= picture_tables(model, first, last)
        settings = asdict(model) | asdict(training)
        settings |= {"times": None if times is None else t, "d": d, "draws": draws}
        run = new_run(
            "teacher-student",
            settings=settings | {"pictures": pictures},
            seed=None if d is None else seed,
            findings=findings,
            tables=tables,
        )
        return publish(run, folder, csv=("curve",))


def _blocks(
    shares: Sequence[float] | None, scales: Sequence[float] | None
) -> tuple[Sequence[float], Sequence[float]]:
    if scales is None:
        shares = _TALK_SHARES if shares is None else shares
        return shares, np.geomspace(1, 1 / _TALK_KAPPA, np.size(shares)).tolist()
    if not np.size(scales):
        raise InputError("--scales is empty. Give one value for each block.")
    return ([1 / np.size(scales)] * np.size(scales) if shares is None else shares), scales


def _whole_story(model: TeacherStudent) -> tuple[float, float]:
    """Flow times from before the fastest block moves until the slowest has settled."""
    low, high = scale_range(model)
    first = 0.02 / ((1 + model.alpha) * high**2 + model.weight_decay)
    last = 1e3 / (max(model.alpha, 1) * low**2 + 30 * model.weight_decay)
    return max(first, 1 / LONGEST_TIME), float(np.clip(last, 1e3 / LONGEST_TIME, LONGEST_TIME))


def _grid(first: float, last: float, method: str, count: int) -> Array:
    if last == 0:
        return np.zeros(1)
    if method == "gd":
        return np.unique(np.geomspace(1, np.clip(last, 1, LONGEST_TIME), count).round())
    return np.geomspace(first, last, count)


def _groups(model: TeacherStudent) -> tuple[Array, list[str]]:
    """The rows of the race: the blocks, or bands of scale where there are too many to draw."""
    scales = np.asarray(model.scales)
    if len(scales) <= _MOST_BLOCKS:
        return np.arange(len(scales)), [f"block {i + 1}, scale {s:g}" for i, s in enumerate(scales)]
    low, high = scale_range(model)
    labels = np.digitize(scales, np.geomspace(high, low, _MOST_BLOCKS + 1)[1:-1])
    bands = [scales[labels == label] for label in np.unique(labels)]
    return labels, [f"band {i + 1}, {b.max():.2g} to {b.min():.2g}" for i, b in enumerate(bands)]


def _totals(curves: Curves) -> dict[str, Array]:
    names = ("t", "R", "Q", "test_error", "train_loss", "classification_error")
    return {name: getattr(curves, name) for name in names}


def _values(curves: Curves) -> dict[str, Array]:
    per_block = ("R_block", "Q_block", "test_error_block")
    return _totals(curves) | {name: getattr(curves, name) for name in per_block}


def _shape(curves: Curves) -> dict[str, object]:
    error, turns = curves.test_error, asdict(find_turns(curves.test_error))
    shape = turns.pop("shape")
    if turns["second_minimum"] is not None and error.min() < SMALLEST_TURN:
        # Below this the lowest point is only the quadrature's rounding.
        turns["second_minimum"] = int((error < SMALLEST_TURN).argmax())
    places: dict[str, int | None] = turns | {"best": int(error.argmin()), "final": -1}
    return {"shape": shape} | {
        name: None if index is None else {"step": curves.t[index], "value": error[index]}
        for name, index in places.items()
    }


def _race(curves: Curves, names: list[str]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "step": np.repeat(curves.t, len(names)),
            "feature": names * len(curves.t),
            "kind": "block",
            "strength": curves.learned.ravel(),
            "R": curves.R_block.ravel(),
            "Q": curves.Q_block.ravel(),
            "test_error": curves.test_error_block.ravel(),
        }
    )


def _means(drawn: Curves) -> pd.DataFrame:
    totals = _totals(drawn)
    table = pd.DataFrame({"t": totals.pop("t")})
    for name, values in totals.items():
        table[name], table[f"{name}_se"] = values.mean(axis=0), pd.DataFrame(values).sem()
    return table


def _gaps(drawn: Curves, limit: Curves, reached: Array) -> dict[str, float]:
    """How far the simulated means stand from the limit, at the times that were `reached`."""
    squared = drawn.test_error.mean(axis=0) - limit.test_error[reached]
    signs = drawn.classification_error.mean(axis=0) - limit.classification_error[reached]
    return {
        "largest_gap": np.abs(squared).max(),
        "largest_classification_gap": np.abs(signs).max(),
        "until": drawn.t.max(),
    }


def _notes(model: TeacherStudent, training: Training, groups: int) -> list[str]:
    notes = []
    if training.method == "slides":
        notes.append(
            "The slides' closed form is an approximation, and a poor one near or below "
            "n = d. --method flow and --method ridge are exact."
        )
    if training.batch_share < 1 and training.eta is None:
        notes.append(
            "The step size is 1 / (top eigenvalue + weight decay), or half the largest that these "
            "batches allow if that is less. Set it with --eta."
        )
    elif training.method == "gd" and training.eta is None:
        notes.append("The step size is 1 / (top eigenvalue + weight decay). Set it with --eta.")
    if training.momentum:
        notes.append("Momentum can make the error ring, and the shape counts that as a turn.")
    if groups < len(model.shares):
        notes.append(
            f"The {len(model.shares):,} blocks are computed exactly, and reported in {groups} "
            "bands of scale."
        )
    return notes
