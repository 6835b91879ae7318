"""Groups that no column names, the accuracy on new ones, and a test split that differs."""

import itertools
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import scenes

import featrace
from featrace.checks.groups import check, look_alikes
from featrace.checks.groups.look_alikes import look_alike_groups
from featrace.checks.groups.names import groups_in_names
from featrace.data.dataset import Dataset
from featrace.stats.held_out_groups import loss_on_new_groups

WIDTH = 96


def patients(count=60, each=8, seed=0, likeness=1.0):
    """Features, labels and patients. A patient has one class, and a look that is easy to learn."""
    generator = np.random.default_rng(seed)
    patient = np.repeat(np.arange(count), each)
    features = generator.normal(size=(len(patient), WIDTH))
    features += likeness * generator.normal(size=(count, WIDTH))[patient]
    features[:, :4] += 1.2 * (patient % 2)[:, None]
    return features, patient % 2, patient


def audited(features, labels, files, **options):
    table = pd.DataFrame({"file": files, "label": labels, "embedding": list(features)})
    return featrace.audit(embeddings=table.assign(**options.pop("columns", {})), **options)


def dataset_of(files, labels):
    rows = np.arange(len(files))
    return Dataset(tuple(files), labels, ("a", "b"), np.full(len(files), "train"), rows, rows)


def kinds(run):
    return [(finding["kind"], finding["severity"]) for finding in run["findings"]]


@pytest.mark.parametrize(
    "name",
    [
        lambda row, patient: f"P{patient}_slice_{row % 8}.png",
        lambda row, patient: f"{row:05}-case{patient}.png",
        lambda row, patient: f"vid{patient}frame{row}.png",
        lambda row, patient: f"visit {patient}/{row}.png",
        # Counted afresh in each class.
        lambda row, patient: f"{'ab'[patient % 2]}/{patient // 2:03}_{row % 8}.png",
    ],
)
def test_a_key_in_the_names_gives_the_true_groups(name):
    features, labels, patient = patients()
    found = groups_in_names(dataset_of(list(map(name, range(480), patient)), labels), features)
    assert (pd.factorize(found)[0] == patient).all()


def test_a_few_slides_with_both_classes_stay_whole_if_their_photographs_are_confirmed():
    features, _, photograph = patients()
    slide, labels = photograph // 6, np.arange(480) % 2
    features += np.random.default_rng(1).normal(size=(10, WIDTH))[slide]
    files = [f"C{own // 6}_IMG{own}_{row}.png" for row, own in enumerate(photograph)]
    found = groups_in_names(dataset_of(files, labels), features)
    assert (pd.factorize(found)[0] == slide).all()


@given(st.integers(0, 10_000), st.sampled_from([4, 8, 16]))
def test_a_key_that_the_samples_do_not_confirm_is_no_group(seed, each):
    features, labels, patient = patients(480 // each, each, seed, likeness=0)
    files = [f"P{own}_{row}.png" for row, own in enumerate(patient)]
    assert set(groups_in_names(dataset_of(files, labels), features)) == {""}


def test_a_few_subclasses_in_the_names_are_no_groups():
    features, labels, breed = patients(count=10, each=48)
    files = [f"n0{own}_{row}.jpg" for row, own in enumerate(breed)]
    assert set(groups_in_names(dataset_of(files, labels), features)) == {""}


def test_many_subclasses_with_names_are_no_groups():
    features, labels, species = patients()
    names = ["".join(own) for own in itertools.product("bdgkm", "iou", "lnrs", ["tern"])]
    files = [f"{own:03}.{names[own]}/{names[own]}_{row}.jpg" for row, own in enumerate(species)]
    assert set(groups_in_names(dataset_of(files, labels), features)) == {""}


def test_a_found_group_never_has_most_of_the_training_rows_dropped():
    features, labels, patient = patients()
    split = np.where(np.arange(480) % 4, "train", "test")
    files = [f"P{own}_{row}.png" for row, own in enumerate(patient)]
    run = audited(features, labels, files, columns={"split": split})
    assert run["leaks"] and not run.tables["manifest"]["drop"].any()
    assert (run.tables["found_groups"]["file"] == run.tables["manifest"]["file"]).all()


def test_found_groups_stay_on_one_side_and_the_range_covers_new_ones():
    features, labels, patient = patients(count=1060)
    known, files = patient < 60, [f"P{own}_{row}.png" for row, own in enumerate(patient)]
    split = np.where(known, "train", "test")
    run = audited(features, labels, files, columns={"split": split})
    assert kinds(run)[0] == ("leak", "high") and "60 groups" in run["findings"][0]["title"]
    manifest = run.tables["manifest"]
    assert (manifest.groupby(manifest["file"].str.split("_").str[0])["split"].nunique() == 1).all()
    low, high = run["grouped_accuracy"]
    assert low < run["remedies"][0]["test_accuracy"] < high
    ungrouped = audited(features[known], labels[known], files[:480], split_by="none")
    assert ungrouped["validation_accuracy"] > high and "found_groups" not in ungrouped.tables


@pytest.mark.parametrize("same_people", [True, False])
def test_a_key_on_both_sides_of_the_users_split_leaks_only_if_it_is_the_same_group(same_people):
    features, labels, patient = patients(count=80, each=10)
    tested = (np.arange(800) % 10 < 3) & (patient < 20) if same_people else patient >= 60
    files = [f"P{own % 60}_{row}.png" for row, own in enumerate(patient)]
    keep = patient < 60 if same_people else np.ones(800, bool)
    split = np.where(tested, "test", "train")[keep]
    run = audited(features[keep], labels[keep], np.array(files)[keep], columns={"split": split})
    assert [own["column"] for own in run["leaks"]] == ["group in the file name"] * same_people
    assert run.tables["manifest"]["drop"].sum() == 140 * same_people


def test_look_alikes_are_joined_and_independent_samples_are_not():
    files = [f"#{row}" for row in range(480)]
    features, labels, scene = patients(count=120, each=4, likeness=2)
    for found in look_alike_groups(dataset_of(files, labels), features):
        assert (pd.factorize(found)[0] == scene).all()
    features = patients(count=120, each=4, likeness=0)[0]
    assert set(np.ravel(look_alike_groups(dataset_of(files, labels), features))) == {""}


def test_the_loss_on_new_groups_has_an_interval_that_holds_zero_without_groups():
    losses = []
    for seed in range(20):
        features, labels, patient = patients(count=50, each=4, seed=seed, likeness=0)
        losses.append(loss_on_new_groups(features, labels, np.arange(200), patient, seed).interval)
    assert sum(low < 0 < high for low, high in losses) >= 18


@pytest.mark.parametrize("moved", [0, 2.5])
def test_a_test_split_that_differs_is_a_shift_with_its_class_and_examples(moved):
    generator = np.random.default_rng(0)
    labels, tested = np.arange(1500) % 3, np.arange(1500) >= 900
    features = generator.normal(size=(1500, 24)) + 4 * np.eye(24)[labels]
    features[tested & (labels == 2), :3] += moved * np.array([1, 0, -1])
    names, split = np.array(["cat", "dog", "fox"])[labels], np.where(tested, "test", "train")
    run = audited(features, names, [f"s{row}" for row in range(1500)], columns={"split": split})
    shifts = [finding for finding in run["findings"] if finding["kind"] == "shift"]
    assert [(own["severity"], own["classes"]) for own in shifts] == [("high", ["fox"])] * bool(
        moved
    )
    rows = run.tables["finding_samples"].query("finding == 'shift'")["file"].str[1:].astype(int)
    assert tested[rows].all() and (not moved or np.mean(labels[rows] == 2) > 0.9)


def test_nothing_found_puts_no_floor_under_the_clean_accuracy():
    features, labels, _ = patients(likeness=0)
    run = featrace.audit(embeddings=features, labels=labels)
    assert run["estimated_clean_accuracy"][0] == run["chance"] < run["grouped_accuracy"][0]


def test_look_alikes_that_differ_along_a_few_directions_are_joined_more_often(monkeypatch):
    features, labels, scene = patients(count=160, each=3, likeness=1.6)
    # As a turn does, this moves some shots far, and always along the same directions.
    turns = np.random.default_rng(1).normal(size=(480, 3)) * (np.arange(480) % 3)[:, None]
    features += 0.55 * turns @ np.random.default_rng(2).normal(size=(3, WIDTH))

    def joined():
        dataset = dataset_of([f"#{row}" for row in range(480)], labels)
        found = look_alike_groups(dataset, features)[1]
        assert len(set(found)) > 140
        return pd.Series(found).groupby(scene).agg(lambda own: len({*own, ""}) == 2 and all(own))

    discounted = joined().mean()
    monkeypatch.setattr(look_alikes, "_discount_within", lambda points, groups: None)
    assert discounted > joined().mean() + 0.15


def test_with_few_groups_the_range_is_cut_to_twenty_points_and_says_so():
    covered = []
    for seed in range(8):
        features, labels, patient = patients(count=416, each=8, seed=seed, likeness=0.7)
        split = np.where(patient < 16, "train", "test")
        files = [f"P{own}_{row}.png" for row, own in enumerate(patient)]
        rows = (patient < 16) | (np.arange(len(patient)) % 8 == 0)
        run = audited(
            features[rows], labels[rows], np.array(files)[rows], columns={"split": split[rows]}
        )
        low, high = run["grouped_accuracy"]
        assert 0.19 < high - low <= 0.2 and any("likeliest part" in own for own in run["notes"])
        covered.append(low <= run["remedies"][0]["test_accuracy"] <= high)
    assert sum(covered) >= 5


def test_a_network_is_scored_on_every_group_when_they_are_few():
    pixels, labels = scenes((60, 60), size=16, signal=4)
    sites = pd.DataFrame({"site": np.arange(120) // 10})
    # The network cannot learn the labels of half of the sites, whichever of them are held out.
    labels = np.where(sites["site"] % 2, np.arange(120) % 2, labels)
    ranges = []
    for seed in range(2):
        options = {"metadata": sites, "split_by": "site", "epochs": 10, "remedies": ["none"]}
        run = featrace.audit(pixels, labels, seed=seed, **options)
        (note,) = (own for own in run["notes"] if "likeliest part" in own)
        low, high = map(int, re.findall(r"(\d+)%", note)[1:])
        ranges.append((high - low) / (100 * np.ptp(run["validation_interval"])))
    assert max(ranges) < 0.8


@pytest.mark.parametrize(("close_size", "kept_size"), [(1, 2), (4, 8)])
def test_looser_groups_are_used_only_where_they_make_no_leak_on_their_own(
    monkeypatch, close_size, kept_size
):
    features, labels, patient = patients()
    features, rows = np.tile(features, 3), np.arange(480)
    # Pairs of different patients lend each other nothing.
    close = rows // close_size if close_size > 1 else rows % 240
    groups = tuple(own.astype(str).astype(object) for own in (close, patient))
    monkeypatch.setattr(check, "look_alike_groups", lambda *given: groups)
    dataset = dataset_of([f"#{row}" for row in rows], labels)
    found = check.with_found_groups(dataset, features, True, seed=0)[0]
    assert np.bincount(found.clusters).max() == kept_size
