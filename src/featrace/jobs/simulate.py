"""`featrace simulate`: one of the two papers' models."""

from importlib import import_module
from inspect import signature
from typing import Any

from featrace.errors import InputError, nearest_names
from featrace.runs.record import Run

_MODELS = {
    "multiview": ("featrace.jobs.multiview", "simulate_multiview"),
    "teacher-student": ("featrace.jobs.teacher_student", "simulate_teacher_student"),
}


def simulate(model: str, **settings: Any) -> Run:
    """Run one of the papers' two models.

    Args:
        model: "multiview" or "teacher-student".
        settings: The command's flags, as in `sigma_xi=2` for `--sigma-xi 2`. They are listed by
            `featrace simulate MODEL --help`.
    """
    name = model.replace("_", "-")
    if name not in _MODELS:
        raise InputError(f"There is no model {model!r}. {nearest_names(name, _MODELS)}")
    module, function = _MODELS[name]
    job = getattr(import_module(module), function)
    known = signature(job).parameters
    for unknown in settings.keys() - known.keys():
        raise InputError(f"There is no setting {unknown!r}. {nearest_names(unknown, known)}")
    run: Run = job(**settings)
    return run
