"""What is recorded for each sample, against a naive count."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.utils.data import DataLoader, TensorDataset

from featrace import InputError, Run, Tracker, q_penalty, with_ids
from featrace.training.tracker import batch_buffer


def draws(epochs, n, classes, seed=0):
    generator = torch.Generator().manual_seed(seed)
    labels = torch.randint(classes, (n,), generator=generator)
    logits = torch.randn(epochs, n, classes, generator=generator)
    return logits + 1.5 * torch.eye(classes)[labels], labels


def feed(tracker, logits, labels, ids=None, batch=7):
    generator = torch.Generator().manual_seed(batch)
    for epoch in logits:
        for rows in torch.randperm(len(labels), generator=generator).split(batch):
            tracker.log(rows if ids is None else [ids[i] for i in rows], epoch[rows], labels[rows])
        tracker.end_epoch()
    return tracker


def naive(logits, label):
    rows = logits.double().tolist()
    margins = [row[label] - max(row[:label] + row[label + 1 :]) for row in rows]
    right = [margin > 0 for margin in margins]
    probability = logits.double().softmax(1)[:, label].numpy()
    return {
        "margin": np.mean(margins),
        "learned_at": next((e + 1 for e in range(len(rows)) if all(right[e:])), np.nan),
        "forgotten": sum(right[e - 1] and not right[e] for e in range(1, len(rows))),
        "confidence": probability.mean(),
        "variability": probability.std(),
    }


@given(st.integers(1, 6), st.integers(1, 30), st.sampled_from([2, 3, 40]), st.integers(1, 9))
def test_samples_match_a_naive_count(epochs, n, classes, batch):
    logits, labels = draws(epochs, n, classes, seed=batch)
    samples = feed(Tracker(), logits, labels, batch=batch).samples()
    expected = pd.DataFrame([naive(logits[:, i], int(labels[i])) for i in range(n)])
    assert samples.index.tolist() == list(range(n))
    np.testing.assert_allclose(samples[expected.columns], expected, atol=1e-5)


def test_reducing_early_changes_nothing(monkeypatch):
    whole = feed(Tracker(), *draws(3, 50, 4)).samples()
    monkeypatch.setattr(batch_buffer, "_HELD_BATCHES", 3)
    pd.testing.assert_frame_equal(feed(Tracker(), *draws(3, 50, 4)).samples(), whole)


@pytest.mark.parametrize("name", ["é {:02}.jpg".format, lambda i: Path(f"{i:02}"), (2**50).__add__])
def test_ids_may_be_text_paths_or_sparse_numbers(name):
    logits, labels = draws(3, 15, 3)
    named = feed(Tracker(), logits, labels, [name(i) for i in range(15)]).samples()
    assert list(map(str, named.index)) == [str(name(i)) for i in range(15)]
    assert named["margin"].tolist() == feed(Tracker(), logits, labels).samples()["margin"].tolist()


@pytest.mark.parametrize("shape", [(-1,), (-1, 1)])
def test_one_bfloat16_logit_with_float_labels(shape):
    logit = torch.tensor([2.0, -1.0, 0.5], dtype=torch.bfloat16, requires_grad=True)
    tracker = Tracker()
    tracker.log(("a", "b", "c"), logit.view(shape), torch.tensor([1.0, 1.0, 0.0]).view(shape))
    tracker.log(["d"], torch.tensor(3.0), torch.tensor(1.0))
    tracker.end_epoch()
    assert tracker.samples()["margin"].to_dict() == {"a": 2, "b": -1, "c": -0.5, "d": 3}


def test_arrays_soft_labels_squeezed_batches_and_reused_buffers():
    tracker = Tracker()
    ids, logits, labels = torch.tensor([0]), torch.tensor([[1.0, 0, 0]]), torch.tensor([0])
    tracker.log(ids, logits, labels)
    for buffer in (ids, logits, labels):
        buffer += 1
    tracker.log(np.array([1]), np.array([[0, 2.0, -np.inf]]), np.array([[0.1, 0.8, 0.1]]))
    tracker.log(torch.tensor(2), torch.tensor([0.0, 0, 3]), 2)
    tracker.end_epoch()
    assert tracker.samples()["margin"].tolist() == [1, 2, 3]


def test_samples_may_repeat_arrive_late_or_sit_out():
    tracker = Tracker()
    for ids, values in (([5, 5], [1.0, 9.0]), ([3], [-1.0]), ([5, 3], [-2.0, 2.0])):
        tracker.log(ids, torch.tensor(values), [1] * len(ids))
        tracker.end_epoch()
    samples = tracker.samples()[["seen", "margin", "forgotten", "learned_at"]]
    np.testing.assert_array_equal(samples, [[2, 0.5, 0, 3], [2, -0.5, 1, np.nan]])


@pytest.mark.parametrize(
    ("batch", "message"),
    [
        (([1, 2], torch.ones(3, 3), [0, 1, 2]), "2 ids, 3 rows of logits and 3 labels"),
        (([1, 2], torch.ones(2, 3), [0]), "2 ids, 2 rows of logits and 1 labels"),
        (([1], torch.ones(1, 5), [0]), "5 classes, and earlier ones had 3"),
        (([1], torch.ones(1, 3, 2), [0]), r"shape \(1, 3, 2\)"),
        ((torch.ones(1, 3), [1], [0]), "ids are torch.float32"),
        (([1, "a"], torch.ones(2, 3), [0, 0]), "int and str"),
        (([1], torch.ones(1, 3), ["cat"]), "class indices, not names"),
    ],
)
def test_a_bad_batch_is_refused_and_costs_nothing(batch, message):
    logits, labels = draws(2, 9, 3)
    tracker = feed(Tracker(), logits[:1], labels)
    with pytest.raises(InputError, match=message):
        tracker.log(*batch)
    pd.testing.assert_frame_equal(
        feed(tracker, logits[1:], labels).samples(), feed(Tracker(), logits, labels).samples()
    )


def test_class_names_must_match_the_logits():
    with pytest.raises(InputError, match="2 class names for logits of 3"):
        Tracker(classes=["a", "b"]).log([0], torch.ones(1, 3), [0])


def test_a_file_name_that_is_not_unicode_is_kept(tmp_path):
    feed(Tracker(tmp_path), *draws(1, 2, 2), ids=["caf\udce9.jpg", "café.jpg"])
    assert Run.load(tmp_path).tables["samples"]["id"].tolist() == [r"caf\udce9.jpg", "café.jpg"]


def test_bad_rows_are_named_and_left_out(tmp_path):
    logits, labels = draws(2, 9, 3)
    tracker = feed(Tracker(tmp_path), logits[:1], labels)
    logits[1, 4, 0], labels[6], labels[2] = torch.nan, 3, (labels[2] + 1) % 3
    with pytest.warns(UserWarning, match="Epoch 2") as caught:
        feed(tracker, logits[1:], labels)
    out_of_range, not_finite, changed = (str(warning.message) for warning in caught)
    assert "out of range (3) for 1 of 9 samples (ids 6)" in out_of_range
    assert "NaN or infinite for 1 of 9 samples (ids 4)" in not_finite
    assert "label changed for 1 of 7 samples (ids 2)" in changed
    run = Run.load(tmp_path)
    assert run.tables["samples"]["seen"].tolist() == [2, 2, 2, 2, 1, 2, 1, 2, 2]
    assert not_finite in run["notes"]


@pytest.mark.parametrize(
    ("last", "cause"), [([torch.nan] * 3, "NaN"), ([1.0, 0, 0], "predicts one class")]
)
def test_a_failed_training_is_never_a_finding(last, cause):
    logits, labels = draws(3, 200, 3)
    assert feed(Tracker(), logits, labels).run()["n_suspects"] > 0
    logits[-1] = torch.tensor(last)
    with warnings.catch_warnings(action="ignore"):
        run = feed(Tracker(), logits, labels, batch=50).run()
    assert run["status"] == "failed"
    assert cause in run["failure"]
    assert run["n_suspects"] is None
    assert run.tables["suspects"].empty
    assert run.tables["samples"]["seen"].min() >= 2


def test_an_instant_fit_leaves_the_order_unresolved():
    logits, labels = draws(3, 60, 3)
    assert feed(Tracker(), logits, labels).run()["order_resolved"]
    logits[1:] += 9 * torch.eye(3)[labels]
    run = feed(Tracker(), logits, labels).run()
    assert not run["order_resolved"]
    assert "Order unresolved" in run["notes"][0]


def test_groups_have_sizes_intervals_and_both_averages():
    sizes, right = [3498, 184, 56, 1057], [3498, 92, 14, 1057]
    groups = np.repeat(list("abcd"), sizes)
    is_right = np.concatenate([np.arange(n) < k for n, k in zip(sizes, right, strict=True)])
    labels = np.isin(groups, ["c", "d"]).astype(int)
    tracker = Tracker(groups=groups)
    tracker.log(np.arange(len(labels)), np.where(is_right == labels, 1.0, -1.0), labels)
    tracker.end_epoch()
    run = tracker.run()
    assert [group["size"] for group in run["groups"]] == sizes
    worst = run["worst_group"]
    assert (worst["name"], worst["accuracy"]) == ("c", 0.25)
    assert worst["interval"] == pytest.approx([0.155, 0.377], abs=1e-3)
    assert worst["mean_over_groups"] == 2.75 / 4
    assert worst["mean_over_samples"] == pytest.approx(sum(right) / sum(sizes))


def test_a_long_run_keeps_its_groups_race():
    logits, labels = draws(45, 20, 2)
    tracker = feed(Tracker(groups=dict.fromkeys(range(10), "first")), logits, labels, batch=20)
    race = tracker.run().race.query("feature == 'first'")
    assert race["epoch"].tolist() == [*range(1, 31), 36, 43, 45]
    accuracy = (logits.argmax(2) == labels)[:, :10].double().mean(1)
    np.testing.assert_allclose(race["strength"], accuracy[race["epoch"].to_numpy(int) - 1])


def test_an_empty_epoch_is_not_counted():
    tracker = Tracker()
    with pytest.warns(UserWarning, match="nothing logged"):
        tracker.end_epoch()
    assert tracker.epochs == len(tracker.samples()) == 0


def test_with_ids_serves_tuples_dicts_and_names():
    dataset = TensorDataset(torch.arange(6.0), torch.arange(6) * 2)
    ids, inputs, labels = next(iter(DataLoader(with_ids(dataset), 4, sampler=[5, 0, 3, 1])))
    assert ids.tolist() == inputs.tolist() == (labels / 2).tolist() == [5, 0, 3, 1]
    assert with_ids(dataset).tensors is dataset.tensors
    assert list(with_ids([{"x": 1}], [Path("a.jpg")])) == [{"x": 1, "sample_id": "a.jpg"}]
    for arguments, message in [
        ((dataset, [1]), "1 ids for 6"),
        (([1, 2], ["a", "a"]), "'a' is given twice"),
        ((iter([1]),), "no fixed order"),
        ((DataLoader(dataset),), "takes the dataset"),
    ]:
        with pytest.raises(InputError, match=message):
            with_ids(*arguments)


def test_the_penalty_is_the_recorded_q():
    logits, labels = draws(1, 30, 4)
    recorded = feed(Tracker(), logits, labels).run().tables["curve"]["train_Q"][0]
    assert q_penalty(logits[0], labels) == pytest.approx(recorded)
    differences = logits[0, :, :, None] - logits[0, :, None]
    assert q_penalty(logits[0]) == pytest.approx(differences.square().sum() / (30 * 12))
    single = logits[0, :, 0].requires_grad_()
    for given_labels in (None, labels % 2):
        (gradient,) = torch.autograd.grad(q_penalty(single, given_labels), single)
        torch.testing.assert_close(gradient, 2 * single / 30)
