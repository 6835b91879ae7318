"""Does the model fail on a rare group: one that the user named, or a cluster within a class?"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy.stats import hypergeom
from sklearn.cluster import KMeans
from sklearn.utils.extmath import randomized_svd

from featrace.arrays import Array
from featrace.checks.base import Check, CheckResult, Context
from featrace.data.dataset import TRAIN, VALIDATION
from featrace.data.embeddings import row_digests
from featrace.issues.issue import NEVER, Gallery, Issue, Scale, Statement, Step, scores_on, spread
from featrace.issues.words import percent, points, quoted
from featrace.stats.sample_size import samples_needed
from featrace.training.probe import Examples, fit_probe

if TYPE_CHECKING:
    from featrace.evaluate.groups import Group
    from featrace.evaluate.study import Study


@dataclass(frozen=True)
class Limits:
    """Set on CIFAR-10 with a twentieth of the images turned upside down, and on the guard."""

    # What a mitigation must gain on the group to be advised in place of more samples.
    worthwhile_gain: float = 0.05
    # A cluster is rare up to this share of its class, and weak from this gap to the rest of it.
    rare: float = 0.2
    weak: float = 0.3
    # Over all the clusters that are tested.
    level: float = 0.01
    # More samples are asked for until the group is this near the others.
    near_enough: float = 0.1


_LIMITS = Limits()
_USUAL_MEMBERS, _MOST_CLUSTERS, _DIMENSIONS, _MOST_SHOWN = 20, 10, 16, 3
# A learning curve takes nine fits, which for more would cost as much as the rest of the audit.
_MOST_NUMBERS_REFITTED = 1_500_000


class RareViews(Check):
    name = "rare-views"
    requires = ("model",)

    def run(self, context: Context) -> CheckResult:
        study = context.study
        assert study is not None
        if study.named_groups is not None:
            return CheckResult.ran(
                [_named(own, study, context) for own in study.groups if own.verdict == "memorised"],
                examined=[g.name for g in study.groups if g.reason != "too few samples"],
            )
        if context.embeddings is None:
            return CheckResult.skipped("It needs --groups, or embeddings.")
        if any(study.effects[own].used == "yes" for own in study.evaluator.unwanted):
            return CheckResult.skipped("The samples that lack a shortcut are the weak ones.")
        weak = list(_weak_clusters(context.embeddings.matrix, study, context))[:_MOST_SHOWN]
        return CheckResult.ran([_unnamed(own, study, context) for own in weak], examined=[""])


def _weak_clusters(features: Array, study: "Study", context: Context) -> Iterator[Array]:
    """At most one a class. The clusters owe nothing to the answers that they are tested on."""
    dataset, rows = context.dataset, context.dataset.rows_of(TRAIN, VALIDATION)
    scored = dataset.distinct(study.evaluator.rows)
    # Outliers and wrong labels cluster too, and have findings of their own.
    for issue in (own for own in context.issues if own.kind in ("outliers", "labels")):
        rows, scored = (part[~issue.affected[part]] for part in (rows, scored))
    wrong, tests = study.predictions() != dataset.labels, []
    for label in np.unique(dataset.labels[scored]):
        own, judged = (part[dataset.labels[part] == label] for part in (rows, scored))
        for members in _rare_clusters(features, own, context.seed):
            inside, n_wrong = np.isin(judged, members), wrong[judged].sum()
            if 0 < inside.sum() < len(judged):
                errors = wrong[judged[inside]]
                tail = hypergeom.sf(errors.sum() - 1, len(judged), n_wrong, len(errors))
                tests.append((tail, errors.mean() - wrong[judged[~inside]].mean(), label, members))
    seen = set()
    for tail, gap, label, members in sorted(tests, key=lambda own: own[0]):
        if tail * len(tests) < _LIMITS.level and gap >= _LIMITS.weak and label not in seen:
            seen.add(label)
            yield members


def _rare_clusters(features: Array, rows: Array, seed: int) -> list[Array]:
    count = min(len(np.unique(row_digests(features[rows]))) // _USUAL_MEMBERS, _MOST_CLUSTERS)
    if count < 2:
        return []
    centred = features[rows] - features[rows].mean(axis=0)
    left, values, _ = randomized_svd(centred, _DIMENSIONS, n_iter=2, random_state=seed)
    found = KMeans(count, n_init=2, random_state=seed).fit_predict(left * values)
    return [rows[found == k] for k in range(count) if np.mean(found == k) <= _LIMITS.rare]


def _unnamed(members: Array, study: "Study", context: Context) -> Issue:
    dataset, scored = context.dataset, study.evaluator.rows
    label, rows = dataset.labels[members[0]], dataset.rows_of(TRAIN, VALIDATION)
    rest = np.setdiff1d(rows[dataset.labels[rows] == label], members)
    own, others = (study.plain.answers.plain[np.isin(scored, part)] for part in (members, rest))
    name, scores = quoted(dataset.classes[label]), scores_on(members, len(dataset))
    share = percent(len(members) / (len(members) + len(rest)))
    statement = Statement(
        title=f"The model fails on a rare subgroup of {name}",
        details=(
            f"{len(members):,} {dataset.noun}s ({share} of the class) resemble each other. "
            f"It is right on {percent(own.mean())} of the "
            f"{len(own):,} that were held out, and on {percent(others.mean())} of the rest."
        ),
        cost="A rare view is memorised and not learned, so new samples of it are missed.",
        action=f"Check their labels. {_to_collect(scores > 0, others.mean(), study, context)}",
        galleries=(
            Gallery(f"The subgroup of {name}", spread(members)),
            Gallery(f"The rest of {name}", spread(rest)),
        ),
    )
    return Issue(
        kind="rare-view",
        key=("cluster", dataset.classes[label]),
        scores=scores,
        evidence=statement,
        classes=(int(label),),
        scale=Scale(NEVER, NEVER),
        needs=("",),
    )


def _named(group: "Group", study: "Study", context: Context) -> Issue:
    assert study.named_groups is not None and group.held_out_accuracy is not None
    dataset, members = study.evaluator.dataset, study.named_groups == group.name
    others = float(study.plain.answers.plain[~members[study.evaluator.rows]].mean())
    loss, rows = others - group.held_out_accuracy, dataset.rows_of(TRAIN, VALIDATION)
    step: Step = "recollect"
    after = group.held_out_with_remedy
    if after is not None and after - group.held_out_accuracy >= _LIMITS.worthwhile_gain:
        step = "augment"
        action = f"Train with {study.ranking.recommended}, which raises it to {percent(after)}."
    else:
        action = _to_collect(members, others, study, context)
    statement = Statement(
        title=f"The model memorises the group {quoted(group.name)}, and does not learn it",
        details=(
            f"It is right on {percent(group.train_accuracy or 0)} of the group's training "
            f"{dataset.noun}s, and on {percent(group.held_out_accuracy)} of "
            f"{group.n_held_out:,} that it has not seen."
        ),
        cost=f"On this group it is {points(loss)} less accurate than on the rest.",
        certainty="confirmed",
        step=step,
        action=action,
        accuracy_cost=loss,
        galleries=(
            Gallery(quoted(group.name), spread(rows[members[rows]])),
            Gallery("The rest", spread(rows[~members[rows]])),
        ),
    )
    return Issue(
        kind="rare-view",
        key=(group.name,),
        scores=scores_on(np.flatnonzero(members), len(dataset)),
        evidence=statement,
        scale=Scale(NEVER, NEVER),
        needs=(group.name,),
    )


def _to_collect(members: Array, others: float, study: "Study", context: Context) -> str:
    """With a count from the group's learning curve, where the model is cheap to fit again."""
    dataset, split, target = context.dataset, context.split, others - _LIMITS.near_enough
    plain = f"Collect more {dataset.noun}s of this group."
    if study.learner.kind != "probe" or context.embeddings is None or target <= 0:
        return plain
    if len(split.train) * context.embeddings.matrix.shape[1] > _MOST_NUMBERS_REFITTED:
        return plain
    features, one_hot = context.embeddings.matrix, np.eye(len(dataset.classes))[dataset.labels]
    own, held = split.train[members[split.train]], split.score[members[split.score]]

    def margins_with(places: Array) -> Array:
        rows = np.union1d(np.setdiff1d(split.train, own), own[places])
        examples = Examples(
            features[rows], one_hot[rows], np.ones(len(rows)), dataset.clusters[rows]
        )
        logits, true = fit_probe(examples, context.seed).logits(features[held]), one_hot[held] > 0
        return np.asarray(logits[true] - np.where(true, -np.inf, logits).max(axis=1))

    needed = samples_needed(margins_with, len(own), target, np.random.default_rng(context.seed))
    if needed is None or not needed.more:
        return plain
    most = "many more" if needed.high is None else f"{needed.high:,}"
    return (
        f"Collect about {needed.more:,} more {dataset.noun}s of this group ({needed.low:,} to "
        f"{most}), which should bring it to {percent(target)}."
    )
