"""What the user should be told about a run."""

from collections.abc import Iterator
from math import ceil, log10
from typing import Any

from featrace.jobs.multiview.arms import Plan
from featrace.theory.multiview import recipe
from featrace.theory.multiview.settings import Settings
from featrace.theory.multiview.values import flag

_UNRESOLVED_STEPS = 3
_LARGEST_D = 1e18


def collect(
    asked: Plan, results: list[dict[str, Any]], analysis: dict[str, Any], skipped: list[Plan]
) -> list[str]:
    settings = asked.settings
    notes = [note for result in results for note in _about_training(settings, result)]
    notes += _about_settings(settings, results)
    notes += _about_methods(settings, analysis["forecast"])
    if asked.own.needs_autograd:
        notes += _about_own_method(asked)
    elif not recipe.richer_data(settings):
        notes += _about_conditions(settings, analysis)
    notes += [
        f"Arm {plan.name!r} was left out: it would take about {plan.seconds:,.0f} s and "
        f"{plan.bytes / 2**30:,.1f} GiB. Pass --compare to run it."
        for plan in skipped
    ]
    return notes


def _about_training(settings: Settings, result: dict[str, Any]) -> Iterator[str]:
    arm, steps = f"Arm {result['arm']!r}", result["steps"]
    if result["status"] == "diverged":
        yield f"{arm} diverged: its loss grew, so its figures mean nothing. Lower --eta."
    elif result["status"] == "step-cap" and _may_hold_margins_down(result):
        yield (
            f"{arm} ended with a least margin of {result['least_margin']:.2g} on the clean "
            "samples. It trains on altered ones, so more steps need not raise that."
        )
    elif result["status"] == "step-cap":
        way_out = "Pass --compare to lift this arm's cap."
        if steps == settings.steps:
            way_out = "Raise --steps, --eta or --channels"
            way_out += ", or lower --weight-decay." if settings.weight_decay else "."
        yield (
            f"{arm} did not reach the margin of {settings.margin:g} in {steps:,} steps: its least "
            f"margin is {result['least_margin']:.2g}. {way_out}"
        )
    elif result["margin_reached_at"] <= _UNRESOLVED_STEPS:
        yield (
            f"{arm} had its margin by step {result['margin_reached_at']}, which leaves the order "
            "unresolved: the theory assumes small steps. Lower --eta or --sigma-0."
        )


def _may_hold_margins_down(result: dict[str, Any]) -> bool:
    altering = (*recipe.LATE_METHODS, "transform")
    return any(name in result["arm"].replace("-", "_") for name in altering)


def _about_methods(settings: Settings, forecast: dict[str, Any]) -> Iterator[str]:
    late = recipe.late_methods(settings)
    if late and settings.stop:
        yield (
            f"{flag(late[0])} goes on acting after the margin, where this run stopped. "
            "Leave out --stop to see what it does."
        )
    elif late and forecast["from_draw"] is not None:
        awaited = [step or 0 for step in forecast["from_draw"]["learned_at"]]
        if max(awaited) > settings.steps:
            yield (
                f"The last view is forecast to be learned near step {max(awaited):,}, after this "
                "run's end. Raise --steps or --eta to see it."
            )
    if left_out := forecast["left_out"]:
        yield (
            f"No formula covers {' or '.join(map(flag, left_out))}, so the forecast from the "
            "settings is for the same run without. The simulation is exact all the same."
        )
    if settings.random_positions and not (settings.mixup or settings.cutmix):
        yield "--random-positions matters only to Mixup and CutMix, which pair patches by position."


def _about_own_method(plan: Plan) -> Iterator[str]:
    yield plan.reason
    if plan.own.transform and plan.settings.stop:
        yield (
            "A transform may go on acting after the margin, where this run stops. "
            "Pass --no-stop and --steps to see whether it does."
        )
    if plan.own.activation or plan.own.optimizer:
        yield (
            "A view counts as learned at an alignment of 1, where the paper's activation turns "
            "linear. Another activation or optimiser may need less, so go by the test errors."
        )


def _about_settings(settings: Settings, results: list[dict[str, Any]]) -> Iterator[str]:
    if rounded := [result["d"] for result in results if result["d"] != settings.d]:
        reason = f"Augmentation rotates blocks of K = {settings.views} coordinates, so with it"
        if settings.blocks > 1 or rounded[0] % settings.views:
            reason = "The blocks of coordinates are equal, so"
        yield f"{reason} d was rounded up from {settings.d:,} to {rounded[0]:,}."
    if (settings.alpha or settings.sigma_zeta) and settings.patches == 2:
        yield "--alpha and --sigma-zeta had no effect: background noise needs --patches above 2."
    if settings.views == 1:
        yield "With one view there is nothing to permute, so augmentation changes nothing."


def _about_conditions(settings: Settings, analysis: dict[str, Any]) -> Iterator[str]:
    if outside := _failures(analysis["assumption_2"]):
        yield (
            "These settings lie outside Assumption 2, so Theorems 3 and 4 promise nothing here; "
            f"the simulation is exact all the same. {outside}."
            + _dimension_needed(settings, analysis)
        )
    if broken := _failures(analysis["lemma_1"]):
        yield f"This draw breaks Lemma 1's conditions; more channels or a larger d help. {broken}."


def _dimension_needed(settings: Settings, analysis: dict[str, Any]) -> str:
    """Part 4's ratio falls as 1 / sqrt(d), so where it alone fails, a larger d mends it."""
    broken = [item for item in analysis["assumption_2"] if not item["holds"]]
    if [item["name"] for item in broken] != ["4"] or settings.background_patches:
        return ""
    least = settings.d * broken[0]["value"] ** 2
    if not least < _LARGEST_D:
        return ""
    return (
        f" --d 1e{ceil(log10(least))} is inside it, and as fast. The default d is small so that "
        "samples can be written out, for autograd and for your own loop."
    )


def _failures(conditions: list[dict[str, Any]]) -> str:
    return "; ".join(
        f"{item['quantity']} is {item['value']:.3g}, {'under' if item['lower'] else 'over'} "
        f"{item['bound']:.3g}"
        for item in conditions
        if not item["holds"]
    )
