"""Runs checks one by one, so that each ends in a status and none can harm another's results."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, get_args

import numpy as np

from featrace.checks.base import Check, CheckResult, Context, Requirement
from featrace.checks.baselines import Baselines
from featrace.checks.content.check import ContentFeatures
from featrace.checks.duplicates import Repeats
from featrace.checks.groups.check import Groups
from featrace.checks.labels.check import Labels
from featrace.checks.leaks import Leaks
from featrace.checks.metadata import Metadata
from featrace.checks.outliers import Outliers
from featrace.checks.rare_views import RareViews
from featrace.checks.shift import Shift
from featrace.checks.sources import Sources
from featrace.data.dataset import Dataset
from featrace.errors import InputError
from featrace.issues.issue import Issue, Kind, Statement
from featrace.training.callables import load_callable

# Every modality has these, after its own. A check sees the issues of those before it.
SHARED_CHECKS: tuple[Check, ...] = (
    Metadata(),
    ContentFeatures(),
    Sources(),
    Baselines(),
    Repeats(),
    Groups(),
    Leaks(),
    Shift(),
    Labels(),
    Outliers(),
    RareViews(),
)
# Training is listed beside the checks, since an audit without it is just as incomplete.
TRAINING = "training"


@dataclass(frozen=True, eq=False)
class Checked:
    """`statements` has the words for each issue that is a fault."""

    name: str
    result: CheckResult
    statements: dict[Issue, Statement] = field(default_factory=dict)


def users_checks(given: Sequence[Any]) -> list[Check]:
    """Instances, classes, or names such as "file.py:Class"."""
    checks = []
    for one in [given] if isinstance(given, str | Check | type) else given:
        loaded = load_callable(one) if isinstance(one, str) else one
        check = loaded() if isinstance(loaded, type) and issubclass(loaded, Check) else loaded
        if not isinstance(check, Check) or not isinstance(getattr(check, "name", None), str):
            raise InputError(
                f"{one!r} is no check. Subclass featrace.checks.Check, with a `name` and a `run`."
            )
        if unknown := set(check.requires) - set(get_args(Requirement)):
            raise InputError(
                f"The check {check.name!r} requires {unknown.pop()!r}. `requires` is a tuple of "
                f"any of {get_args(Requirement)}."
            )
        checks.append(check)
    return checks


def with_distinct_names(checks: list[Check]) -> list[Check]:
    names = [TRAINING, *(check.name for check in checks)]
    if taken := [name for name in names if names.count(name) > 1]:
        raise InputError(f"Two checks are called {taken[0]!r}. Give yours another name.")
    return checks


def sees_all_labels(check: Check) -> bool:
    return not {"model", "all labels"}.isdisjoint(check.requires)


def run_checks(
    checks: Sequence[Check],
    context: Context,
    lacking: Mapping[Requirement, CheckResult],
    dataset: Dataset,
) -> list[Checked]:
    """`lacking` says how a check ends that requires what is not there. `dataset` has all labels."""
    done: list[Checked] = []
    for check in checks:
        unmet = [lacking[need] for need in check.requires if need in lacking]
        if unmet:
            # A check that does not apply in any case has not failed.
            done.append(Checked(check.name, max(unmet, key=lambda own: own.status == "skipped")))
            continue
        try:
            done.append(_checked(check, context, dataset))
        except (InputError, MemoryError):
            raise
        except Exception as error:
            done.append(Checked(check.name, CheckResult.failed(f"{type(error).__name__}: {error}")))
        context = replace(context, issues=(*context.issues, *done[-1].result.issues))
    return done


def _checked(check: Check, context: Context, dataset: Dataset) -> Checked:
    result = check.run(_private(context))
    if not isinstance(result, CheckResult):
        raise TypeError(f"run returned {type(result).__name__}, and must return a CheckResult")
    if odd := [name for name in result.tables if not re.fullmatch(r"[a-z][a-z0-9_-]*", name)]:
        raise ValueError(f"a table is a file, so it cannot be called {odd[0]!r}")
    for issue in result.issues:
        if issue.kind not in (None, *get_args(Kind)):
            raise ValueError(f"an issue's kind is one of {get_args(Kind)}, not {issue.kind!r}")
        if np.shape(issue.scores) != (len(dataset),):
            raise ValueError(f"an issue needs a score for each of the {len(dataset)} rows")
    faults = (issue for issue in result.issues if issue.kind)
    return Checked(check.name, result, {own: own.evidence.explain(own, dataset) for own in faults})


def _private(context: Context) -> Context:
    """What a check writes into its dataset reaches no other."""
    own = context.dataset
    copy = replace(own, labels=own.labels.copy(), metadata=own.metadata.copy())
    return replace(context, dataset=copy)
