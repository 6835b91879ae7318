"""Runs for a sweep, which keeps only their summaries. Small ones train together."""

import time
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from featrace.errors import InputError
from featrace.jobs.multiview import arms, findings
from featrace.jobs.multiview.request import Request, read_request
from featrace.theory.multiview import costs, recipe
from featrace.theory.multiview.evaluation import evaluate
from featrace.theory.multiview.general.loop import ORTHOGONAL, shape_key, train_together
from featrace.theory.multiview.outcome import Training
from featrace.theory.multiview.sampling import draw

# A batch pays while NumPy's cost for each call outweighs the arithmetic, and its arrays stay in the
# processor's cache. This is how many numbers the largest array of a step may hold.
_NUMBERS_AT_ONCE = 50_000
_FEWEST_RUNS = 6
_MOST_RUNS = 100
_MOST_BYTES = 2**29


def batch_of(call: Mapping[str, Any]) -> tuple[Hashable, int] | None:
    """A key that calls share if they can train together, and how many should; None if invalid."""
    try:
        plan = read_request(call).plans[0]
    except InputError:
        return None  # It fails on its own, with its message.
    size = _batch_size(plan)
    return _key(plan), size if size >= _FEWEST_RUNS else 1


def simulate_together(calls: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """The findings of `simulate_multiview(**call)` for each call. `seconds` is an equal share."""
    requests = [read_request(call) for call in calls]
    if len(requests) == 1:
        return [_findings(requests[0], {}, None)]
    with arms.fitting_threads(requests[0].plans[0]):
        trained = _train_small_arms(requests)
        recursions = _recursions([own[0] for own in trained])
        return list(map(_findings, requests, trained, recursions))


def _findings(
    request: Request, trained: Mapping[int, arms.Arm], recursion: Training | None
) -> dict[str, Any]:
    results = []
    for place, plan in enumerate(request.plans):
        with arms.fitting_threads(plan):
            arm = trained.get(place) or arms.run(plan, request.seed)
            if place == 0:
                analysis = findings.analyse(arm, request, recursion)
            results.append(findings.describe(arm))
        del arm  # Its Gram matrix would otherwise stay in memory beside the next one.
    found = findings.summarise(request, results, analysis)
    del found["notes"]  # A sweep keeps no cell's notes.
    return found


def _train_small_arms(requests: Sequence[Request]) -> list[dict[int, arms.Arm]]:
    """For each request, by the arm's place in its plans."""
    groups: dict[Hashable, list[tuple[int, int]]] = defaultdict(list)
    for number, request in enumerate(requests):
        for place, plan in enumerate(request.plans):
            if place == 0 or _batch_size(plan) >= _FEWEST_RUNS:
                groups[place, _key(plan)].append((number, place))
    trained: list[dict[int, arms.Arm]] = [{} for _ in requests]
    for group in groups.values():
        plans = [(requests[number].plans[place], requests[number].seed) for number, place in group]
        engine, start = plans[0][0].engine, time.perf_counter()
        draws = [draw(plan.settings, seed, explicit=engine == "dense") for plan, seed in plans]
        trainings = train_together(draws, engine, history=False)
        seconds = (time.perf_counter() - start) / len(group)
        for (number, place), (plan, seed), training in zip(group, plans, trainings, strict=True):
            trained[number][place] = arms.Arm(plan, training, evaluate(training, seed), seconds)
    return trained


def _recursions(asked: Sequence[arms.Arm]) -> Sequence[Training | None]:
    if recipe.late_methods(asked[0].plan.settings):
        return [None] * len(asked)
    return train_together([arm.training.draw for arm in asked], ORTHOGONAL, history=False)


def _key(plan: arms.Plan) -> Hashable:
    coordinates = costs.shape(plan.settings, plan.engine == "dense").coordinates
    return shape_key(plan.settings), plan.engine, coordinates


def _batch_size(plan: arms.Plan) -> int:
    if plan.own.needs_autograd:
        return 1
    by_cache = _NUMBERS_AT_ONCE // costs.step_numbers(plan.settings)
    return min(by_cache, _MOST_BYTES // plan.bytes, _MOST_RUNS)
