"""Which features a model learns first, and what changes the outcome."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from featrace.errors import InputError as InputError
    from featrace.jobs.audit import audit as audit
    from featrace.jobs.curve import curve as curve
    from featrace.jobs.demo import demo as demo
    from featrace.jobs.explore import explore as explore
    from featrace.jobs.fix import fix as fix
    from featrace.jobs.fix.fixed import FixedDataset as FixedDataset
    from featrace.jobs.forecast import forecast as forecast
    from featrace.jobs.forecast.estimators import EarlyStoppedClassifier as EarlyStoppedClassifier
    from featrace.jobs.forecast.estimators import EarlyStoppedRegressor as EarlyStoppedRegressor
    from featrace.jobs.reproduce import reproduce as reproduce
    from featrace.jobs.simulate import simulate as simulate
    from featrace.jobs.sweep import sweep as sweep
    from featrace.reporting.redraw import report as report
    from featrace.runs.findings import Finding as Finding
    from featrace.runs.findings import Findings as Findings
    from featrace.runs.record import Run as Run
    from featrace.training.ids import with_ids as with_ids
    from featrace.training.order_parameters import q_penalty as q_penalty
    from featrace.training.tracker import Tracker as Tracker

# Loaded on first use, so that `--help` and the theory never import torch.
_HOMES = {
    "EarlyStoppedClassifier": "featrace.jobs.forecast.estimators",
    "EarlyStoppedRegressor": "featrace.jobs.forecast.estimators",
    "Finding": "featrace.runs.findings",
    "Findings": "featrace.runs.findings",
    "FixedDataset": "featrace.jobs.fix.fixed",
    "InputError": "featrace.errors",
    "Run": "featrace.runs.record",
    "Tracker": "featrace.training.tracker",
    "audit": "featrace.jobs.audit",
    "curve": "featrace.jobs.curve",
    "demo": "featrace.jobs.demo",
    "explore": "featrace.jobs.explore",
    "fix": "featrace.jobs.fix",
    "forecast": "featrace.jobs.forecast",
    "q_penalty": "featrace.training.order_parameters",
    "report": "featrace.reporting.redraw",
    "reproduce": "featrace.jobs.reproduce",
    "simulate": "featrace.jobs.simulate",
    "sweep": "featrace.jobs.sweep",
    "with_ids": "featrace.training.ids",
}
_MODULES = ("augment", "checks", "multiview", "plant", "teacher_student")

__all__ = [*_HOMES, *_MODULES]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name in _HOMES:
            return getattr(import_module(_HOMES[name]), name)
        # The callbacks import their frameworks, so `import *` leaves them out.
        if name in (*_MODULES, "huggingface", "lightning"):
            return import_module(f"featrace.{name}")
        if name == "__version__":
            return import_module("importlib.metadata").version("featrace")
        raise AttributeError(f"module 'featrace' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted(__all__)
