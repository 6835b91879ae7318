"""The race of a probe's training, and what became of each sample in it."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from scipy.special import softmax

from featrace.arrays import Array
from featrace.data.dataset import Dataset
from featrace.evaluate.effects import race_name
from featrace.evaluate.evaluator import Evaluator
from featrace.evaluate.model import GAP, SIGNAL, Model
from featrace.issues.issue import Issue
from featrace.stats.accuracy import Sample, accuracy
from featrace.training.probe import Probe


def race_and_curve(
    stages: Mapping[int, Model],
    probe: Probe,
    evaluator: Evaluator,
    traced: list[Issue],
    train: Array,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """`stages` are the model after each step. A step is a pass over all rows, so also an epoch."""
    dataset, groups, race, curve = evaluator.dataset, evaluator.groups, [], []
    train_sample = Sample.of(dataset.labels[train], dataset.clusters[train])
    for index, (step, model) in enumerate(stages.items()):
        answers = evaluator.answers(model)
        fitted = model.training_logits(train).argmax(axis=1) == dataset.labels[train]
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
        for number, block in enumerate(probe.trajectory.blocks, start=1):
            rows.append((f"block {number}", "block", block.learned[index], np.nan))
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
    truth = np.arange(len(rows)), dataset.labels[rows]
    margins, beliefs = [], []
    for stage in range(1, probe.stop + 1):
        logits = probe.unseen_logits(features[rows], stage)
        beliefs.append(softmax(logits, axis=1)[truth])
        own, logits[truth] = logits[truth], -np.inf
        margins.append(own - logits.max(axis=1))
    right = np.array(margins) > 0
    stays_right = np.logical_and.accumulate(right[::-1])[::-1]
    table = pd.DataFrame(
        {
            "id": rows,
            "label": dataset.class_names(dataset.labels[rows]),
            "learned_at": np.where(
                right[-1], np.take(probe.steps, 1 + stays_right.argmax(axis=0)), np.nan
            ),
            "forgotten": (right[:-1] & ~right[1:]).sum(axis=0),
            "margin": np.mean(margins, axis=0),
            "confidence": np.mean(beliefs, axis=0),
            "variability": np.std(beliefs, axis=0),
            "seen": probe.steps[-1],
        }
    )
    return table if groups is None else table.assign(group=groups[rows])
