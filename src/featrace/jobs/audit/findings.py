"""From the checks' issues to a few findings: merged by cause, rated, and the most severe first."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, get_args

import numpy as np
from scipy.sparse.csgraph import connected_components

from featrace.arrays import Array
from featrace.data.columns import Column, metadata_columns
from featrace.data.dataset import TRAIN, Dataset
from featrace.issues.feature import feature_of
from featrace.issues.intervention import Reweighting
from featrace.issues.issue import Issue, Kind, Statement
from featrace.issues.words import joined, points, points_within, quoted
from featrace.jobs.audit.checking import TRAINING, Checked
from featrace.jobs.audit.severity import COST, SEVERITIES, Severity, severity_of
from featrace.stats.association import agreement
from featrace.stats.columns import explains

if TYPE_CHECKING:
    from featrace.evaluate.effects import Effect
    from featrace.evaluate.study import Study

# Two spurious features whose affected samples are correlated this much have one cause.
_SAME_SAMPLES = 0.6
_MOST_TRACES_NAMED = 8


@dataclass(frozen=True, eq=False)
class Finding:
    """`issues` have one cause, and the first speaks for all. The words and `rows` are its own.

    needs: for each check behind it, what that must examine before this can be called fixed.
    """

    issues: list[Issue]
    statement: Statement
    severity: Severity
    rows: Array
    needs: dict[str, list[str]]

    @property
    def id(self) -> str:
        return self.issues[0].id

    @property
    def kind(self) -> Kind:
        assert self.issues[0].kind is not None
        return self.issues[0].kind

    @property
    def voids_accuracy(self) -> bool:
        """No accuracy on these data can be trusted, so none is quoted, nor any mitigation."""
        return self.kind == "confounded" and self.severity == "high"


def findings_of(checked: list[Checked], dataset: Dataset, study: "Study | None") -> list[Finding]:
    effects = study.effects if study else {}
    check_of = {issue: one.name for one in checked for issue in one.result.issues}
    statements = {
        issue: statement
        for one in checked
        for issue, statement in one.statements.items()
        if not issue.only_if_used or (issue in effects and effects[issue].used == "yes")
    }
    columns, found = metadata_columns(dataset), []
    for issues in _by_cause(list(statements)):
        lead, statement = issues[0], statements[issues[0]]
        rows = np.flatnonzero(lead.affected) if statement.rows is None else statement.rows
        extent = len(rows) / len(dataset) if statement.extent is None else statement.extent
        measured = [effects[own] for own in issues if own in effects]
        # A check that has worked out the cost itself knows better than a shuffle.
        effect = _deciding_effect(measured, lead) if statement.accuracy_cost is None else None
        details = " ".join(filter(None, [statement.details, *_traces(issues, columns, dataset)]))
        statement = _with_effect(replace(statement, details=details), effect, lead, study)
        needs: dict[str, list[str]] = {TRAINING: []} if lead.only_if_used else {}
        for issue in filter(statements.__contains__, issues):
            needs.setdefault(check_of[issue], []).extend(issue.needs)
        severity = severity_of(effect, extent, lead.scale, statement.accuracy_cost)
        found.append(Finding(issues, statement, severity, np.asarray(rows, int), needs))
    return sorted(found, key=_importance)


def columns_behind(issue: Issue, columns: list[Column], dataset: Dataset) -> list[str]:
    """Those of the metadata that tell, within the classes, which samples have its feature."""
    if (feature := feature_of(issue)) is None or feature.source == "metadata":
        return []
    present, rows = (
        feature.presence(issue, dataset.labels),
        dataset.distinct(dataset.rows_of(TRAIN)),
    )
    rows = rows[~np.isnan(present[rows])]
    labels, mask = dataset.labels[rows], present[rows] > 0
    return [own.name for own in columns if len(rows) and explains(own.codes[rows], mask, labels)]


def _by_cause(issues: list[Issue]) -> list[list[Issue]]:
    """In groups that one change to the data would fix. The likeliest cause leads each."""
    links = np.array([[_related(first, second) for second in issues] for first in issues])
    count, group = connected_components(links.reshape(len(issues), len(issues)), directed=False)
    groups = []
    for index in range(count):
        own = [issue for issue, where in zip(issues, group, strict=True) if where == index]
        listed = [trace for issue in own for trace in issue.same_cause if trace not in issues]
        groups.append([*sorted(own, key=lambda issue: issue.precedence), *dict.fromkeys(listed)])
    return groups


def _related(first: Issue, second: Issue) -> bool:
    if first.id == second.id or first in second.same_cause:
        return True
    if not all(map(_merges_by_samples, (first, second))):
        return False
    both = ~np.isnan(first.scores + second.scores)
    return abs(agreement(first.affected[both], second.affected[both])) > _SAME_SAMPLES


def _merges_by_samples(issue: Issue) -> bool:
    """Content is on a whole side of each class, so only its own check can say what goes with it."""
    by_itself = issue.only_if_used or isinstance(issue.intervention, Reweighting)
    return issue.kind == "shortcut" and feature_of(issue) is not None and not by_itself


def _deciding_effect(effects: list["Effect"], lead: Issue) -> "Effect | None":
    """The largest that was shown, or else the largest that is possible. A source has none."""
    measured = [
        (own.used == "yes", own.loss.value if own.used == "yes" else own.loss.interval[1], index)
        for index, own in enumerate(effects)
        if own.loss is not None and own.informative
    ]
    return effects[max(measured)[2]] if measured and lead.kind != "confounded" else None


def _with_effect(
    statement: Statement, effect: "Effect | None", lead: Issue, study: "Study | None"
) -> Statement:
    if effect is None or effect.loss is None:
        if lead.kind != "shortcut" or lead.intervention is None:
            return statement
        reason = "No model was measured."
        if study is not None and lead in study.effects:
            reason = "Too few held-out samples lack it to measure its effect."
            if not study.effects[lead].informative:
                reason = "The model learned too little to measure its effect."
        return replace(statement, cost=f"{reason} {statement.cost}")
    loss, measured = effect.loss.value, points_within(effect.loss.value, effect.loss.interval)
    if effect.used == "no":
        cost = "The audit's model does not rely on it, but another model might."
        return replace(statement, cost=cost, accuracy_cost=0)
    if effect.used != "yes":
        cost = f"Too uncertain to show that the model uses it: {measured} of accuracy."
        return replace(statement, cost=cost)
    cost = f"The model is taking a shortcut: without it, accuracy falls by {measured}."
    assert study is not None
    return _with_mitigation(replace(statement, cost=cost, accuracy_cost=loss), lead, study)


def _with_mitigation(statement: Statement, lead: Issue, study: "Study") -> Statement:
    """Fixing the data comes first, unless the check found enough to reweight with."""
    best, gain = study.recommended, study.ranking.gain
    if best is None or gain is None or lead not in study.evaluator.unwanted:
        return replace(statement, step="recollect") if statement.step == "rebalance" else statement
    recovers = f", which recovers {points(gain)}" if gain >= COST.medium else ""
    advice = f"with the mitigation {best.name}{recovers}."
    if statement.step == "rebalance" and isinstance(lead.intervention, Reweighting):
        weighs = best.mitigation.weights is not None
        return replace(
            statement, action=f"Train {advice}", step="rebalance" if weighs else "augment"
        )
    return replace(statement, action=f"{statement.action} Until then, train {advice}")


def _traces(issues: list[Issue], columns: list[Column], dataset: Dataset) -> list[str]:
    said = []
    if words := [feature.words for own in issues[1:] if (feature := feature_of(own))]:
        said.append(f"Found with it: {joined(list(dict.fromkeys(words)), _MOST_TRACES_NAMED)}.")
    if behind := columns_behind(issues[0], columns, dataset):
        said.append(f"It is correlated with the column {joined([quoted(own) for own in behind])}.")
    return said


def _importance(finding: Finding) -> tuple[int, bool, float, int, str]:
    return (
        SEVERITIES.index(finding.severity),
        not finding.voids_accuracy,
        -(finding.statement.accuracy_cost or 0),
        get_args(Kind).index(finding.kind),
        finding.id,
    )
