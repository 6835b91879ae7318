"""What the summary says of each arm, and of the one that was asked for."""

from typing import Any

import numpy as np

from featrace.arrays import Array
from featrace.jobs.multiview import arms, notes
from featrace.jobs.multiview.arms import Arm
from featrace.jobs.multiview.request import Request
from featrace.theory.multiview import recipe
from featrace.theory.multiview.baselines import fit_baselines
from featrace.theory.multiview.conditions import Condition, check_assumption_2, check_lemma_1
from featrace.theory.multiview.draws import Draw
from featrace.theory.multiview.evaluation import snapshot_errors
from featrace.theory.multiview.forecasts import forecast, forecast_draw, rescued_at
from featrace.theory.multiview.outcome import Training
from featrace.theory.multiview.settings import Settings

# Past these sizes the baselines would cost more than the training.
_BASELINE_SAMPLES = 1000
_BASELINE_PATCHES = 1000
_BASELINE_NUMBERS = 5_000_000
_FITS = ("view", "noise", "spurious", "nothing")


def summarise(
    request: Request, results: list[dict[str, Any]], analysis: dict[str, Any]
) -> dict[str, Any]:
    """The run's findings, from `describe` of each arm and `analyse` of the first."""
    places = {name: place for place, name in enumerate(arms.NAMES)}
    return {
        **results[0],
        **analysis,
        "arms": sorted(results, key=lambda result: places.get(result["arm"], len(places))),
        "notes": notes.collect(request.plans[0], results, analysis, request.skipped),
    }


def describe(arm: Arm) -> dict[str, Any]:
    training, errors, settings = arm.training, arm.errors, arm.plan.settings
    fitted_by = training.fitted_by
    return {
        "arm": arm.plan.name,
        "title": arm.plan.title,
        "view_error": errors.by_view,
        "train_accuracy": training.train_accuracy,
        "steps": training.steps,
        "seconds": arm.seconds,
        "status": training.status,
        "test_error": errors.overall,
        "minor_view_error": _minor_mean(settings, errors.by_view),
        "minor_views_learned": _minor_mean(settings, ~np.isnan(training.learned_at)),
        "at_margin": _at_margin(arm),
        "test_points": errors.points,
        "least_margin": training.margins.min(),
        "margin_reached_at": training.margin_reached_at,
        "engine": arm.plan.engine,
        "engine_reason": arm.plan.reason,
        "d": settings.dimension,
        "samples": settings.training_size,
        "fitted_by": _count_fits(fitted_by),
        "views": [_view(arm, view, fitted_by) for view in range(settings.views)],
        "spurious": _spurious(arm) if settings.spurious else None,
    }


def analyse(arm: Arm, request: Request, recursion: Training | None = None) -> dict[str, Any]:
    """The forecasts, the theorems' conditions and the baselines.

    `recursion` is `forecast_draw` of the arm's draw, if that is known already.
    """
    drawn = arm.training.draw
    closed, papers_data = forecast(drawn.settings), not recipe.richer_data(drawn.settings)
    small = (
        len(drawn.labels) <= _BASELINE_SAMPLES
        and drawn.settings.listed_patches <= _BASELINE_PATCHES
        and drawn.order * drawn.vectors.size <= _BASELINE_NUMBERS
    )
    with_baselines = request.with_baselines and small and papers_data
    with np.errstate(all="ignore"):
        baselines = fit_baselines(drawn, request.seed) if with_baselines else ()
    lemma_1 = check_lemma_1(drawn) if papers_data else ()
    return {
        "forecast": {
            **vars(closed),
            "left_out": (*closed.left_out, *arm.plan.own.in_use),
            "learned": closed.learned,
            "minor_chance": _minor_mean(drawn.settings, closed.chance),
            "from_draw": None if arm.plan.own.needs_autograd else _from_draw(drawn, recursion),
        },
        "lemma_1": [_condition(condition) for condition in lemma_1],
        "assumption_2": [_condition(ratio) for ratio in check_assumption_2(drawn.settings)],
        "baselines": baselines,
    }


def _from_draw(drawn: Draw, recursion: Training | None) -> dict[str, Any] | None:
    """Over a budget of steps the recursion would only repeat the run, so a formula stands in."""
    if not recipe.late_methods(drawn.settings):
        recursion = recursion or forecast_draw(drawn)
        learned_at, stop_at = recursion.learned_at, recursion.margin_reached_at
        learned = ~np.isnan(learned_at)
    elif not drawn.settings.stop and (steps := rescued_at(drawn)) is not None:
        learned_at, learned, stop_at = steps, steps <= drawn.settings.steps, None
    else:
        return None
    return {"learned": learned, "learned_at": list(map(_step, learned_at)), "stop_at": stop_at}


def _at_margin(arm: Arm) -> dict[str, Any] | None:
    """The test error when every clean sample first had its margin, where the theorems stop."""
    training, errors = arm.training, arm.errors
    if training.at_margin is None:
        return None
    if training.at_margin.step != training.steps:
        errors = snapshot_errors(training, training.at_margin, training.draw.seed)
    minor = _minor_mean(arm.plan.settings, errors.by_view)
    return {"test_error": errors.overall, "minor_view_error": minor}


def _minor_mean(settings: Settings, by_view: Array) -> float | None:
    """The mean over all but the most frequent view."""
    minor = np.delete(by_view, np.argmax(settings.rho))
    return float(minor.mean()) if minor.size else None


def _view(arm: Arm, view: int, fitted_by: Array) -> dict[str, Any]:
    training = arm.training
    own = training.draw.views == view
    memorised_at = training.memorised_at[own]
    memorised_at = memorised_at[~np.isnan(memorised_at)]
    fits = _count_fits(fitted_by[own])
    return {
        "name": f"view {view + 1}",
        "rho": arm.plan.settings.rho[view],
        "samples": own.sum(),
        "verdict": _verdict(training, view, fits),
        "learned_at": _step(training.learned_at[view]),
        "memorised_at": np.median(memorised_at) if memorised_at.size else None,
        "strength": training.strengths[-1, view],
        "fitted_by": fits,
        "error": arm.errors.by_view[view],
    }


def _verdict(training: Training, view: int, fits: dict[str, int]) -> str:
    if training.status == "diverged":
        return "undetermined"
    if not np.isnan(training.learned_at[view]):
        return "learned"
    if not any(fits.values()):
        return "unseen"
    # Before the margins grow, the initialisation decides which part of each is the largest.
    if np.median(training.margins[training.draw.views == view]) < training.draw.settings.margin / 2:
        return "not fitted"
    most = max(_FITS[:3], key=fits.__getitem__)
    return {"view": "partly learned", "noise": "memorised", "spurious": "bypassed"}[most]


def _spurious(arm: Arm) -> dict[str, Any]:
    training, views = arm.training, arm.plan.settings.views
    return {
        "learned_at": _step(training.crossed_at[views]),
        "strength": training.strengths[-1, views],
        "groups": [
            {"label": label, "carries": bool(column), "error": arm.errors.by_group[row, column]}
            for row, label in enumerate((1, -1))
            for column in (0, 1)
        ],
    }


def _count_fits(fitted_by: Array) -> dict[str, int]:
    return {name: int((fitted_by == name).sum()) for name in _FITS}


def _condition(condition: Condition) -> dict[str, Any]:
    return {**vars(condition), "holds": condition.holds}


def _step(step: float) -> int | None:
    return int(step) if np.isfinite(step) else None
