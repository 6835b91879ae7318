"""Can a class be told from a part of the input that does not hold the subject?"""

from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import linkage, to_tree
from sklearn.ensemble import ExtraTreesClassifier

from featrace.arrays import Array
from featrace.checks.base import Check, CheckResult, Context, PartialInput
from featrace.data.split import LEAST_PER_CLASS
from featrace.issues.feature import flagged_features
from featrace.issues.issue import Gallery, Issue, Scale, Statement, scores_on, spread
from featrace.issues.words import class_list, joined, quoted
from featrace.stats.association import auroc
from featrace.stats.folds import assign_folds
from featrace.stats.held_out_groups import standardised


@dataclass(frozen=True)
class Limits:
    """AUROCs of one class against the others. Set on the guard's datasets."""

    tells: float = 0.92
    # Classes that share an artefact hide each other, so sets of them are tried too. Being the best
    # of many, a set must reach more.
    tells_a_set: float = 0.96
    # Classes that are told less well than the best by this much have their own, natural causes.
    near_the_best: float = 0.03
    # Read against the lower confidence bound.
    scale: Scale = Scale(0, 0.97)  # noqa: RUF009
    surely: float = 0.85
    # A border may hold some of the subject, and headers cannot, so both bars are this much lower.
    lower_if_unseen: float = 0.05
    # An earlier finding that tells the class nearly as well is the cause.
    explained_within: float = 0.1


_LIMITS = Limits()
_MOST_ROWS, _PER_CLASS, _MOST_CLASSES = 4000, (30, 300), 130
_TREES, _FOLDS = 40, 5
_CLASSES_SHOWN, _MOST_NAMED = 4, 5


class Baselines(Check):
    name = "baselines"
    requires = ("samples",)

    def run(self, context: Context) -> CheckResult:
        rows, labels = _sample(context), context.dataset.labels
        classes, own = np.unique(labels[rows], return_inverse=True)
        if len(classes) < 2:
            return CheckResult.too_few(LEAST_PER_CLASS)
        issues, accuracies, clusters = [], {}, context.dataset.clusters[rows]
        if not (parts := context.samples.partial_inputs(rows)):
            return CheckResult.skipped("Every part of these samples may rightly tell.")
        for part in parts:
            votes = _held_out_votes(part.features, own, clusters, context.seed)
            right = votes.argmax(axis=1) == own
            accuracies[part.name] = float(np.mean(np.bincount(own, right) / np.bincount(own)))
            told = {
                int(label): _Told.of(votes[:, place], rows, own == place, clusters)
                for place, label in enumerate(classes)
            }
            places, together = _best_set(votes, own, part.features)
            for place in places:
                kept = (own == place) | ~np.isin(own, places)
                one = _Told.of(together[kept], rows[kept], own[kept] == place, clusters[kept])
                told[int(classes[place])] = one
            best = max(one.auroc for one in told.values())
            told = {
                label: one
                for label, one in told.items()
                if one.auroc >= best - _LIMITS.near_the_best
                and _tells(one, part)
                and _is_unexplained(one, label, rows, context)
            }
            if told and not part.may_be_subject:
                issues.append(_issue(part, told, rows, context))
        examined = [part.name for part in parts if not part.may_be_subject]
        return CheckResult.ran(issues, examined=examined, baselines=accuracies)


@dataclass(frozen=True, eq=False)
class _Told:
    """How well one class is told. `rows` are its own, the clearest first."""

    auroc: float
    at_least: float
    rows: Array

    @classmethod
    def of(cls, votes: Array, rows: Array, inside: Array, clusters: Array) -> "_Told":
        area = float(auroc(votes[inside], votes[~inside]))
        # The variance of an AUROC is at most that of a share of the smaller side (Birnbaum 1957).
        error = np.sqrt(area * (1 - area) / min(len(set(clusters[m])) for m in (inside, ~inside)))
        return cls(
            area, float(area - error), rows[inside][np.argsort(-votes[inside], kind="stable")]
        )


def _sample(context: Context) -> Array:
    """As many of each of the largest classes."""
    dataset = context.dataset
    rows = spread(dataset.distinct(context.split.train), len(dataset))
    sizes = np.bincount(dataset.labels[rows])
    classes = [k for k in np.argsort(-sizes, kind="stable") if sizes[k] >= LEAST_PER_CLASS]
    count = np.clip(_MOST_ROWS // max(len(classes), 1), *_PER_CLASS)
    drawn = [rows[dataset.labels[rows] == label][:count] for label in classes[:_MOST_CLASSES]]
    return np.sort(np.concatenate([rows[:0], *drawn]))


def _held_out_votes(features: Array, labels: Array, clusters: Array, seed: int) -> Array:
    """(rows, classes), each from a forest that saw nothing of the row's cluster."""
    folds = assign_folds(labels, clusters, _FOLDS, np.random.default_rng([seed, 12]))
    votes = np.zeros((len(labels), labels.max() + 1))
    for held in (folds == fold for fold in np.unique(folds) if folds.any()):
        forest = ExtraTreesClassifier(
            _TREES, min_samples_leaf=2, class_weight="balanced", random_state=seed
        ).fit(features[~held], labels[~held])
        votes[np.ix_(held, forest.classes_)] = forest.predict_proba(features[held])
    return votes


def _best_set(votes: Array, labels: Array, features: Array) -> tuple[list[int], Array]:
    """Classes that are mistaken for each other and for no others, if any, and their votes."""
    count = votes.shape[1]
    profiles = np.sqrt([votes[labels == label].mean(axis=0) for label in range(count)])
    nodes = [node.pre_order() for node in to_tree(linkage(profiles, "ward"), rd=True)[1]]
    scaled, options = standardised(features), []
    for places in (own for own in nodes if 1 < len(own) < count - 1):
        inside, together = np.isin(labels, places), votes[:, places].sum(axis=1)
        area = float(auroc(together[inside], together[~inside]))
        # A set and the rest are told equally well. An artefact makes its own side the more uniform.
        uniform = scaled[inside].var(axis=0).sum() < scaled[~inside].var(axis=0).sum()
        if area >= _LIMITS.tells_a_set and uniform:
            options.append((area, places))
    places = max(options)[1] if options else []
    return places, votes[:, places].sum(axis=1)


def _tells(told: _Told, part: PartialInput) -> bool:
    lower = 0 if part.visible else _LIMITS.lower_if_unseen
    return told.auroc >= _LIMITS.tells - lower and told.at_least >= _LIMITS.surely - lower


def _is_unexplained(told: _Told, label: int, rows: Array, context: Context) -> bool:
    labels = context.dataset.labels
    for issue, feature in flagged_features(context.issues):
        present = feature.presence(issue, labels)[rows]
        sides = [present[~np.isnan(present) & ((labels[rows] == label) == s)] for s in (1, 0)]
        if issue.kind and not issue.only_if_used and all(map(len, sides)):
            area = float(auroc(*sides))
            if feature.in_background or (
                max(area, 1 - area) >= told.auroc - _LIMITS.explained_within
            ):
                return False
    return True


def _issue(part: PartialInput, told: dict[int, _Told], rows: Array, context: Context) -> Issue:
    dataset, labels = context.dataset, context.dataset.labels
    order = sorted(told, key=lambda label: -told[label].auroc)
    figures = [f"{told[k].auroc:.2f} for {quoted(dataset.classes[k])}" for k in order]
    galleries = [Gallery(quoted(dataset.classes[k]), told[k].rows) for k in order[:_CLASSES_SHOWN]]
    if len(others := rows[~np.isin(labels[rows], order)]):
        galleries.append(Gallery("The other classes", spread(others)))
    members = np.concatenate([told[label].rows for label in order])
    statement = Statement(
        title=f"{class_list(order, dataset, _MOST_NAMED)} can be told from {part.words} alone",
        details=(
            f"A classifier that sees only {part.sees} tells them from the other classes with an "
            f"AUROC of {joined(figures, _MOST_NAMED)}, where chance gives 0.5."
        ),
        cost="A model can score well on these classes without looking at the subject.",
        action=(
            f"Look at what sets these {dataset.noun}s apart, and collect and prepare every class "
            "in the same way."
        ),
        rows=members,
        extent=told[order[0]].at_least if part.visible else 0,
        galleries=tuple(galleries),
    )
    return Issue(
        kind="confounded",
        key=("baseline", part.name),
        scores=scores_on(members, len(dataset)),
        evidence=statement,
        classes=tuple(order),
        scale=_LIMITS.scale,
        needs=(part.name,),
    )
