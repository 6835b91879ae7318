import numpy as np
import pytest
from scipy.special import softmax
from sklearn.metrics import roc_auc_score

from featrace import Tracker
from featrace.training.tracker.suspicion import fit_confusion
from featrace.training.tracker.warm_up import before_catching_on


def track(epochs, labels):
    tracker = Tracker()
    for logits in epochs:
        tracker.log(np.arange(len(labels)), logits, labels)
        tracker.end_epoch()
    return tracker


def choose(probabilities, rng):
    return (probabilities.cumsum(1) > rng.random((len(probabilities), 1))).argmax(1)


def paired_noise(n, rng):
    """Calibrated logits, with labellers who confuse only classes 0 and 1."""
    logits = 2 * rng.standard_normal((n, 4))
    confusion = np.eye(4)
    confusion[:2, :2] = [[0.7, 0.3], [0.2, 0.8]]
    true = choose(softmax(logits, axis=1), rng)
    return logits, true, choose(confusion[true], rng), confusion


def test_the_labellers_confusion_is_recovered():
    logits, _, labels, confusion = paired_noise(20_000, np.random.default_rng(0))
    sharpness, _, fitted = fit_confusion(logits / 2, labels)
    assert sharpness == pytest.approx(2, rel=0.1)
    np.testing.assert_allclose(fitted, confusion, atol=0.03)


def test_confused_classes_raise_the_score_above_the_margin():
    logits, true, labels, _ = paired_noise(4000, np.random.default_rng(1))
    samples = track([logits], labels).samples()
    plain = roc_auc_score(labels != true, -samples["margin"])
    assert roc_auc_score(labels != true, samples["suspicion"]) > plain + 0.03


@pytest.mark.parametrize("classes", [2, 5, 100])
def test_memorised_labels_are_still_found(classes):
    rng = np.random.default_rng(classes)
    true = rng.integers(classes, size=1500)
    wrong = rng.random(1500) < 0.2
    labels = np.where(wrong, (true + rng.integers(1, classes, 1500)) % classes, true)
    one_hot, noise = np.eye(classes), rng.standard_normal((13, 1500, classes))
    late = rng.uniform(8, 20, (1500, 1)) * one_hot[labels]
    epochs = noise + np.array([7 * one_hot[true]] * 3 + [late] * 10)
    samples = track(epochs, labels).samples()
    assert roc_auc_score(wrong, -samples["margin"]) < 0.9
    assert (samples["suspect"] == wrong).mean() > 0.995
    assert (samples["suggested"] == true)[wrong].mean() > 0.99


def linear_head(inputs, labels, rate, epochs=8, **options):
    """Softmax regression by gradient descent, in batches of 50."""
    rng, tracker = np.random.default_rng(0), Tracker(**options)
    inputs, one_hot = np.c_[inputs, np.ones(len(inputs))], np.eye(labels.max() + 1)[labels]
    weights = 0.1 * rng.standard_normal((inputs.shape[1], one_hot.shape[1]))
    for _ in range(epochs):
        for rows in rng.permutation(len(labels)).reshape(-1, 50):
            logits = inputs[rows] @ weights
            tracker.log(rows, logits, labels[rows])
            weights -= rate * inputs[rows].T @ (softmax(logits, axis=1) - one_hot[rows]) / 50
        tracker.end_epoch()
    return tracker


@pytest.mark.parametrize("epochs", [1, 6])
@pytest.mark.parametrize("n_wrong", [0, 100])
def test_a_place_in_the_first_batches_is_no_wrong_label(n_wrong, epochs):
    rng = np.random.default_rng(1)
    true, wrong = rng.integers(5, size=2000), np.arange(2000) < n_wrong
    inputs = rng.standard_normal((5, 64))[true] + 0.8 * rng.standard_normal((2000, 64))
    run = linear_head(inputs, (true + wrong) % 5, 0.03, epochs).run()
    suspect = run.tables["samples"]["suspect"]
    assert suspect[~wrong].mean() < 0.01
    # After one epoch, the samples of the first batches have not been judged.
    assert suspect[wrong].sum() >= n_wrong * (0.5 if epochs == 1 else 0.97)
    assert any("not judged" in note for note in run["notes"]) == (epochs == 1)


def test_a_steady_epoch_has_no_early_batches():
    rng, steps = np.random.default_rng(0), np.arange(2000) // 20
    accuracies = np.repeat([0.3, 0.7, 0.95, 0.999], 50)
    cuts = [before_catching_on(steps, rng.random(2000) < share).any() for share in accuracies]
    assert np.mean(cuts) <= 0.02
    right = rng.random(2000) < np.where(steps < 30, 0.2, 0.9)
    assert before_catching_on(steps, right).sum() == pytest.approx(600, abs=40)


@pytest.mark.parametrize("n_wrong", [0, 60])
def test_a_rare_class_is_told_from_wrong_labels(n_wrong):
    rng = np.random.default_rng(2)
    rare, wrong = np.arange(2000) < 100, np.arange(2000) >= 2000 - n_wrong
    inputs = rng.standard_normal((2000, 8)) + 2.5 * np.outer(rare, np.eye(8)[0])
    suspect = linear_head(inputs, (rare | wrong).astype(int), 0.1).samples()["suspect"]
    assert suspect[wrong].sum() >= 0.8 * n_wrong
    assert suspect[rare].mean() < (0.5 if n_wrong else 0.2)


def test_a_rare_view_is_told_from_wrong_labels_if_the_model_sees_some_of_it():
    rng = np.random.default_rng(3)
    labels, rare = np.arange(2000) % 2, np.arange(2000) < 100

    def run_with(margin_of_rare):
        margin = rng.standard_normal((3, 2000)) + np.where(rare, margin_of_rare, 4)
        tracker = Tracker(groups=np.where(rare, "on land", "on water"))
        for epoch in margin * (2 * labels - 1):
            tracker.log(np.arange(2000), epoch, labels)
            tracker.end_epoch()
        return tracker.run()

    assert run_with(-1.5)["n_suspects"] < 10
    # A model that sees only the backdrop cannot tell, and the note names the group.
    blind = run_with(-4)
    assert blind["n_suspects"] > 90
    assert "in the group on land: 50 of 50" in blind["notes"][0]


def test_a_model_at_chance_accuses_no_one():
    rng = np.random.default_rng(0)
    run = track(rng.standard_normal((3, 900, 3)), rng.integers(3, size=900)).run()
    assert run["n_suspects"] is None
    assert np.isfinite(run.tables["samples"]["suspicion"]).all()
