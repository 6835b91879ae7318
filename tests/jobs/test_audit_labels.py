import numpy as np
import pytest
from sklearn.linear_model import Ridge

import featrace
from featrace.checks.labels.judge import LeaveOneOut, judge_labels
from featrace.stats.label_noise import fit_noise


def blobs(counts, apart, seed=0, width=20):
    generator = np.random.default_rng(seed)
    labels = np.repeat(np.arange(len(counts)), counts)
    return generator.normal(size=(len(labels), width)) + apart * np.eye(width)[labels], labels


def flipped(labels, rate, seed=1):
    generator, count = np.random.default_rng(seed), labels.max() + 1
    wrong = generator.random(len(labels)) < rate
    return (labels + wrong * generator.integers(1, count, len(labels))) % count, wrong


def listed(run):
    return np.array([int(name[1:]) for name in run.tables["suspects"]["file"]], int)


@pytest.mark.parametrize("shape", [(30, 8), (12, 40)])
def test_leaving_one_out_equals_fitting_again(shape):
    generator = np.random.default_rng(0)
    features, targets = generator.normal(size=shape), generator.random((shape[0], 3))
    features -= features.mean(axis=0)
    naive = [
        Ridge(5.0)
        .fit(np.delete(features, i, 0), np.delete(targets, i, 0))
        .predict(features[[i]])[0]
        for i in range(len(features))
    ]
    assert LeaveOneOut(features).outputs(targets, 5.0) == pytest.approx(np.array(naive), abs=1e-8)


@pytest.mark.parametrize("rate", [0.05, 0.2])
def test_the_probabilities_are_those_of_the_true_model(rate):
    features, truth = blobs([1500] * 3, 2.5)
    labels, wrong = flipped(truth, rate)
    evidence = features[None, :, :3] / 4
    posterior = fit_noise(evidence, labels).posterior(evidence, labels)
    exact = np.exp(2.5 * features[:, :3]) * np.where(np.eye(3)[labels], 1 - rate, rate / 2)
    assert np.abs(posterior - exact / exact.sum(axis=1, keepdims=True)).mean() < 0.015
    assert 1 - posterior[np.arange(4500), labels].mean() == pytest.approx(wrong.mean(), abs=0.015)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("counts", "apart"), [([500] * 2, 0), ([500] * 2, 1), ([950, 50], 1.8)])
def test_hard_or_rare_is_not_wrong(counts, apart, seed):
    features, labels = blobs(counts, apart, seed)
    suspect = judge_labels(features, labels, np.arange(len(labels))).suspect
    assert suspect.mean() < 0.03 and suspect[labels == 1].mean() < 0.25


@pytest.mark.parametrize("n_classes", [2, 10])
@pytest.mark.parametrize("rate", [0, 0.01, 0.2])
def test_classes_far_apart_show_every_wrong_label(n_classes, rate):
    features, truth = blobs([600 // n_classes] * n_classes, 30)
    labels, wrong = flipped(truth, rate)
    assert (judge_labels(features, labels, np.arange(600)).suspect == wrong).all()


def test_copies_do_not_vouch_for_each_other_and_a_tiny_class_is_not_judged():
    features, labels = blobs([60, 60, 2], 0, width=300)
    features[:, :100] += labels[:, None]
    labels[0] = 1
    rows = np.r_[np.arange(122), [0] * 20]
    judged = judge_labels(features[rows], labels[rows], rows)
    assert (judged.suspect == (rows == 0)).all() and np.isnan(judged.wrong[120:122]).all()


@pytest.mark.parametrize("scan_only", [True, False])
def test_the_audit_lists_wrong_labels_among_held_out_samples_too(scan_only):
    features, truth = blobs([400] * 3, 4)
    labels, wrong = flipped(truth, 0.06)
    run = featrace.audit(labels=labels, embeddings=features, scan_only=scan_only, remedies=["none"])
    rows = listed(run)
    assert wrong[rows].mean() > 0.85 and wrong[rows].sum() > 0.9 * wrong.sum()
    assert (run.tables["suspects"]["suggested"] == truth[rows].astype(str)).mean() > 0.85
    assert [(f["kind"], f["severity"]) for f in run["findings"]] == [("labels", "medium")]
    assert run["n_suspect_labels"] == len(rows)
    if not scan_only:
        samples = run.tables["samples"]
        assert set(samples["id"][samples["suspect"]]) < set(run.tables["suspects"]["file"])


def test_a_rare_view_is_not_a_wrong_label():
    features, labels = blobs([600, 600], 1.5)
    rare = np.arange(1200) % 25 == 0
    features[:, 5:10] += 3 * (labels ^ rare)[:, None]
    options = {"labels": labels, "embeddings": features, "scan_only": True}
    assert rare[listed(featrace.audit(**options, metadata={"site": labels ^ rare}))].sum() < 12
