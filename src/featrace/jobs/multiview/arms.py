"""The training sets that a run compares, and what each may cost."""

import time
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from threadpoolctl import ThreadpoolController

from featrace.jobs.multiview import methods
from featrace.jobs.multiview.own import PAPERS, OwnMethod, choose_engine
from featrace.progress import announce, stage
from featrace.theory.multiview import costs, recipe
from featrace.theory.multiview.descent import train_reporting
from featrace.theory.multiview.evaluation import Errors, evaluate
from featrace.theory.multiview.forecasts import forecast
from featrace.theory.multiview.outcome import Training
from featrace.theory.multiview.sampling import draw
from featrace.theory.multiview.settings import Settings

NAMES = ("none", "copies", "augmented", "independent")

# What an arm that nobody asked for may take, on the nominal core of `costs`.
_SIDE_SECONDS = 8.0
_SIDE_BYTES = 2**30
_LONG_SECONDS = 30.0
_GUESSED_STEPS = 200  # to the margin, for an optimiser that the forecast knows nothing of
_THREADED_STEP_SECONDS = 2e-3


@dataclass(frozen=True)
class Plan:
    """`reason` says in a sentence what the engine is, and why it was taken."""

    name: str
    settings: Settings
    engine: str
    reason: str
    own: OwnMethod

    @property
    def title(self) -> str:
        return methods.title(self.settings, self.own)

    @property
    def expected_steps(self) -> int:
        cap = self.settings.steps
        if self.settings.stop and self.own.optimizer:
            return min(cap, _GUESSED_STEPS)
        return int(min(cap, forecast(self.settings).stop_at)) if self.settings.stop else cap

    @property
    def step_seconds(self) -> float:
        return costs.step_seconds(self.settings, self.engine)

    @property
    def seconds(self) -> float:
        setup = costs.setup_seconds(self.settings, self.engine)
        return setup + self.expected_steps * self.step_seconds

    @property
    def bytes(self) -> int:
        return costs.run_bytes(self.settings, self.engine)


@dataclass(frozen=True, eq=False)
class Arm:
    """`seconds` covers sampling and training."""

    plan: Plan
    training: Training
    errors: Errors
    seconds: float


def plan(
    settings: Settings,
    engine: str,
    compare: bool | None,
    versus: tuple[str, ...] = (),
    own: OwnMethod = PAPERS,
) -> tuple[list[Plan], list[Plan]]:
    """The arms to run, with the one asked for first; and those left out for their cost.

    All arms share the activation and the optimiser. Only the first has the transform.
    """
    name = "+".join([*methods.in_use(settings), *["transform"] * bool(own.transform)]) or "none"
    plans, skipped = [_plan(name, settings, engine, own)], []
    shared = replace(own, transform=None)
    _check_memory(plans[0])
    if compare is False and not versus:
        return plans, []
    plain = methods.without_augmentation(settings)
    for written in versus:
        other = _plan(written, methods.with_method(plain, written), engine, shared)
        if (other.settings, other.own) not in [(each.settings, each.own) for each in plans]:
            _check_memory(other)
            # The arm asked for may have this method at another strength.
            plans.append(replace(other, name=f"{name} (usual)") if written == name else other)

    others = {"none": plain}
    # The paper's two arms take long over a budget of steps, so there they must be asked for.
    on_a_budget = bool(versus or own.transform or recipe.late_methods(settings))
    if settings.views > 1 and (compare or not on_a_budget):
        others["augmented"] = replace(plain, augment=True)
        others["independent"] = replace(plain, n=settings.n * settings.views)
    elif compare is False or not on_a_budget:
        return plans, []
    for other in (
        _plan(key, value, engine, shared) for key, value in others.items() if key != name
    ):
        if compare or versus:
            _check_memory(other)
            plans.append(other)
        elif other.seconds <= _SIDE_SECONDS and other.bytes <= min(_SIDE_BYTES, _memory()):
            # The forecast can be far too hopeful, as when too few channels never reach the margin.
            steps = min(settings.steps, int(2 * _SIDE_SECONDS / other.step_seconds))
            plans.append(replace(other, settings=replace(other.settings, steps=steps)))
        else:
            skipped.append(other)
    return plans, skipped


def run(plan: Plan, seed: int) -> Arm:
    if plan.seconds > _LONG_SECONDS:
        announce(f"Arm {plan.name!r} should take about {plan.seconds:,.0f} s on one core.")
    with stage(f"Training arm {plan.name!r}", max(plan.expected_steps, 1)) as advance:
        start = time.perf_counter()
        drawn = draw(plan.settings, seed, explicit=costs.is_explicit(plan.engine))
        if plan.own.needs_autograd:
            from featrace.training.autograd.loop import train_by_autograd

            training = train_by_autograd(drawn, plan.own.parts(), advance)
        else:
            training = train_reporting(drawn, plan.engine, advance)
        seconds = time.perf_counter() - start
    return Arm(plan, training, evaluate(training, seed), seconds)


def fitting_threads(plan: Plan) -> AbstractContextManager[object]:
    """One thread for small products, which more threads only slow on a busy machine."""
    if plan.step_seconds >= _THREADED_STEP_SECONDS:
        return nullcontext()
    limited: AbstractContextManager[object] = _thread_pools().limit(limits=1, user_api="blas")
    return limited


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def _plan(name: str, settings: Settings, engine: str, own: OwnMethod) -> Plan:
    return Plan(name, settings, *choose_engine(settings, engine, own), own)


def _check_memory(plan: Plan) -> None:
    cause = plan.reason if plan.own.needs_autograd else ""
    costs.check_memory(plan.bytes, plan.settings, costs.is_explicit(plan.engine), _memory(), cause)


def _memory() -> int:
    """The machine's memory, or a container's limit if that is less."""
    limits = [costs.machine_memory()]
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            limits.append(int(Path("/sys/fs/cgroup", name).read_text()))
    return min(limits)
