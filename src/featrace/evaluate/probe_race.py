"""The race of a probe's training, and what became of each sample in it."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from scipy.special import expit

from featrace.arrays import Array
from featrace.data.blocks import Rows, at_most
from featrace.data.dataset import Dataset
from featrace.evaluate.effects import race_name
from featrace.evaluate.evaluator import Evaluator
from featrace.evaluate.model import GAP, SIGNAL, Model
from featrace.evaluate.top_classes import top_classes
from featrace.issues.issue import Issue
from featrace.progress import followed, stage
from featrace.stats.accuracy import Sample, accuracy
from featrace.training.probe import Probe

# Training accuracy is followed on a sample of so many logits a step, within these rows.
_CELLS_FOLLOWED, _ROWS_FOLLOWED = 5_000_000, (2000, 100_000)
# Each sample is scored at as many steps as so many logits allow, and at least at a few.
_CELLS_SCORED, _LEAST_STEPS = 400_000_000, 3
# However few the classes, reading a row's features costs about as much as this many.
_LEAST_WIDTH = 32


def race_and_curve(
    stages: Mapping[int, Model],
    probe: Probe,
    evaluator: Evaluator,
    traced: list[Issue],
    train: Array,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """`stages` are the model after each step. A step is a pass over all rows, so also an epoch."""
    dataset, groups, race, curve = evaluator.dataset, evaluator.groups, [], []
    evaluator.settle(stages[max(stages)])
    n_classes = len(dataset.classes)
    most = int(np.clip(_CELLS_FOLLOWED // n_classes, *_ROWS_FOLLOWED))
    train = train[at_most(len(train), most, evaluator.seed)]
    train_sample = Sample.of(dataset.labels[train], dataset.clusters[train])
    for index, (step, model) in enumerate(followed(stages.items(), "Tracing the training")):
        answers = evaluator.answers(model)
        fitted = (
            top_classes(model.training_logits, train, n_classes).labels == dataset.labels[train]
        )
        on_train = accuracy(fitted, train_sample).value
        held_out = accuracy(answers.plain, evaluator.sample).value
        left = accuracy(answers.fair, evaluator.fair_sample)
        rows = [
            (SIGNAL, "signal", left.value - evaluator.chance, left.error),
            (GAP, "gap", on_train - held_out, np.nan),
        ]
        for issue in traced:
            if loss := evaluator.effect(model, answers, issue):
                rows.append((race_name(issue), "cue", loss.value, loss.error))
        for number, learned in enumerate(probe.trajectory.learned, start=1):
            rows.append((f"block {number}", "block", learned[index], np.nan))
        if groups is not None:
            rows += _by_group(answers.plain, groups[evaluator.rows], "group")
            rows += _by_group(fitted, groups[train], "training group")
        race += [(step, step, *row) for row in rows]
        curve.append((step, step, on_train, held_out, on_train - held_out))
    return (
        pd.DataFrame(
            race, columns=["step", "epoch", "feature", "kind", "strength", "standard_error"]
        ),
        pd.DataFrame(curve, columns=["step", "epoch", "train_accuracy", "probe_accuracy", "gap"]),
    )


def _by_group(right: Array, groups: Array, kind: str) -> Iterator[tuple[str, str, float, float]]:
    for name, share in pd.Series(right).groupby(groups).mean().items():
        yield str(name), kind, float(share), np.nan


def samples_table(
    probe: Probe, features: Array, rows: Array, dataset: Dataset, groups: Array | None
) -> pd.DataFrame:
    """The Tracker's table, from probes that never saw each sample."""
    affordable = _CELLS_SCORED // (len(rows) * max(len(dataset.classes), _LEAST_WIDTH))
    count = min(max(affordable, _LEAST_STEPS), probe.stop)
    stages = np.ceil(np.arange(1, count + 1) * probe.stop / count).astype(int)
    margins, beliefs = _unseen_scores(probe, Rows(features, rows), dataset.labels[rows], stages)
    right = margins > 0
    stays_right = np.logical_and.accumulate(right[::-1])[::-1]
    table = pd.DataFrame(
        {
            "id": rows,
            "label": dataset.class_names(dataset.labels[rows]),
            "learned_at": np.where(
                right[-1], np.take(probe.steps, stages[stays_right.argmax(axis=0)]), np.nan
            ),
            "forgotten": (right[:-1] & ~right[1:]).sum(axis=0),
            "margin": margins.mean(axis=0, dtype=float),
            "confidence": beliefs.mean(axis=0, dtype=float),
            "variability": beliefs.std(axis=0, dtype=float),
            "seen": probe.steps[-1],
        }
    )
    return table if groups is None else table.assign(group=groups[rows])


def _unseen_scores(
    probe: Probe, features: Rows, labels: Array, stages: Array
) -> tuple[Array, Array]:
    """(stages, N) each: the label's lead over the likeliest other class, and its probability."""
    margins, beliefs = np.empty((2, len(stages), len(labels)), np.float32)
    with stage("Scoring each sample", margins.size, if_long=True) as advance:
        for index, own_stage in enumerate(stages.tolist()):
            for places, logits in probe.unseen_blocks(features, own_stage):
                truth = np.arange(len(places)), labels[places]
                own, logits[truth] = logits[truth], -np.inf
                rival = logits.max(axis=1)
                logits -= rival[:, None]
                rest = np.log(np.exp(logits, out=logits).sum(axis=1))
                margins[index, places] = own - rival
                beliefs[index, places] = expit(own - rival - rest)
                advance(len(places))
    return margins, beliefs
