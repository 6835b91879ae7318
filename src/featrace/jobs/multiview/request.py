"""One call of the job, checked, with the arms that it will train."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from featrace.errors import InputError
from featrace.jobs.multiview import arms, methods, own
from featrace.theory.multiview.settings import BUDGET_STEPS, Settings
from featrace.theory.multiview.values import whole_number

_MODEL_SETTINGS = (*(field.name for field in fields(Settings)), "rare", "views")


@dataclass(frozen=True)
class Request:
    """`plans` has the arm that was asked for first. `recorded` is the summary's `settings`."""

    settings: Settings
    seed: int
    with_baselines: bool
    plans: list[arms.Plan]
    skipped: list[arms.Plan]
    recorded: Mapping[str, object]


def read_request(arguments: Mapping[str, Any]) -> Request:
    """`arguments` are those of `simulate_multiview`. Any may be missing."""
    preset, engine = arguments.get("preset", "tiny"), arguments.get("engine", "auto")
    compare, versus = arguments.get("compare"), methods.read_versus(arguments.get("versus"))
    if compare not in (None, True, False):
        raise InputError(f"compare takes True, False or None, not {compare!r}.")
    changes = {name: arguments[name] for name in _MODEL_SETTINGS if arguments.get(name) is not None}
    if versus:  # Methods are compared fairly only over the same steps.
        changes = {"stop": False, "steps": BUDGET_STEPS} | changes
    method = own.read_own(arguments)
    settings = own.settings_for(method, preset, changes)
    seed = whole_number(arguments.get("seed", 0), "seed", 0)
    plans, skipped = arms.plan(settings, engine, compare, versus, method)
    recorded = {"preset": preset, **vars(settings), "engine": engine, "compare": compare}
    recorded |= {"versus": versus, **method.names}
    return Request(settings, seed, compare is not False, plans, skipped, recorded)
