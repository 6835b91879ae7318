"""`featrace simulate`: one of the two papers' models."""

from importlib import import_module
from typing import Any

from featrace.errors import InputError, nearest_names
from featrace.runs.record import Run

_MODELS = {
    "multiview": ("featrace.jobs.multiview", "simulate_multiview"),
    "teacher-student": ("featrace.jobs.teacher_student", "simulate_teacher_student"),
}
# Each of these acts on single coordinates, so no simulation of it is both exact and free of d.
_INEXACT_IN_MULTIVIEW = ("adam", "dropout", "l1", "optimiser", "optimizer")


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
    inexact = [setting for setting in _INEXACT_IN_MULTIVIEW if setting in settings]
    if name == "multiview" and inexact:
        raise InputError(
            f"There is no setting {inexact[0]!r}: the engines are exact only for SGD, and not for "
            "Adam, L1 or dropout, which act on single coordinates. Train "
            "featrace.multiview.PatchNetwork on a MultiViewDataset in your own loop instead."
        )
    module, function = _MODELS[name]
    run: Run = getattr(import_module(module), function)(**settings)
    return run
