import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
import safetensors.torch
import torch
from scenes import scenes
from ties import tied_embeddings

import featrace
from featrace import augment
from featrace.errors import InputError


def audited(share, sizes=(500, 500), seed=0, **options):
    train, labels, (sides,) = tied_embeddings(sizes, [share], seed)
    test, truth, _ = tied_embeddings([1000] * len(sizes), [None], seed + 1)
    split = np.repeat(["train", "test"], [len(labels), len(truth)])
    files = [f"s{row}" for row in range(len(split))]
    table = pd.DataFrame({"file": files, "label": np.r_[labels, truth], "split": split})
    return featrace.audit(table, embeddings=np.r_[train, test], **options), sides != labels


def by_name(rows):
    return {row["name"]: row for row in rows}


def test_a_tie_in_embeddings_is_found_priced_and_cured(tmp_path):
    run, odd = audited(0.05, out=tmp_path / "run")
    (finding,), (cue,) = run["findings"], run["cues"]
    assert (finding["kind"], finding["severity"]) == ("shortcut", "high")
    assert cue["source"] == "content" and cue["flagged"] and cue["used"] == "yes"
    assert sorted(cue["share"].values()) == pytest.approx([0.05, 0.95], abs=0.02)
    remedies, (low, high) = by_name(run["remedies"]), run["estimated_clean_accuracy"]
    assert low < remedies["none"]["test_accuracy"] < high < run["validation_accuracy"]
    assert run["recommended"] == "rebalance"
    assert remedies["rebalance"]["test_accuracy"] > remedies["none"]["test_accuracy"] + 0.04
    assert set(run.tables["exceptions"]["file"]) == {f"s{row}" for row in np.flatnonzero(odd)}
    totals = run.tables["weights"].groupby("group")["weight"].sum()
    assert len(totals) == 4 and totals.max() < 1.2 * totals.min()
    assert {group["name"] for group in run["groups"]} == set(totals.index)
    race = run.race.query("arm == 'none' and kind == 'group'")
    exceptions = race.query("feature == '0: exceptions' and step > 0")["strength"]
    assert exceptions.iloc[0] < 0.2 < exceptions.iloc[-1]

    layer = safetensors.numpy.load_file(tmp_path / "run/last_layer.safetensors")
    test = tied_embeddings([1000, 1000], [None], 1)[0]
    answers = run.tables["predictions"].query("split == 'test'")["predicted_with_remedy"]
    assert (test @ layer["weight"].T + layer["bias"]).argmax(1).tolist() == list(map(int, answers))


def test_an_untied_set_gets_no_shortcut_and_no_remedy():
    run, _ = audited(None)
    assert not [finding for finding in run["findings"] if finding["kind"] == "shortcut"]
    assert run["recommended"] == "none" and run.tables["weights"].empty


def test_too_few_exceptions_bring_advice_to_collect_more():
    run, _ = audited(0.02, sizes=(400, 400))
    (finding,) = (finding for finding in run["findings"] if finding["kind"] == "shortcut")
    assert finding["action"].startswith("Collect about 30 more samples of each class")


def test_the_estimate_covers_the_accuracy_without_the_tie():
    covered = []
    for seed in range(0, 24, 2):
        run, _ = audited(0.08, sizes=(250, 250), seed=seed, remedies=["none"])
        low, high = run["estimated_clean_accuracy"]
        covered.append(low <= run["remedies"][0]["test_accuracy"] <= high < low + 0.3)
    assert sum(covered) >= 10


def test_a_trained_model_is_measured_on_the_exceptions_and_refitted(tmp_path):
    features, labels, _ = tied_embeddings([400, 400])
    pixels = np.zeros((800, 3, 16, 16), np.uint8)
    # The images only number the samples, so that the scan of pixels has no mark to find.
    numbers = np.random.default_rng(0).permutation(800)
    pixels[:, 0, 0, 0], pixels[:, 0, 0, 1] = divmod(numbers, 256)
    by_number = torch.tensor(features[np.argsort(numbers)])
    inputs, seen = torch.tensor(pixels) / 255, []

    class Hasty(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.head = torch.nn.Linear(48, 2)
            means = np.stack([features[labels == k].mean(axis=0) for k in (0, 1)])
            self.head.weight.data = torch.tensor(means)
            self.head.bias.data = -torch.tensor(means).square().sum(dim=1) / 2

        def forward(self, images):
            seen.append(len(images))
            high, low = (255 * images[:, 0, 0, :2]).round().long().T
            return self.head(by_number[(256 * high + low) % 800])

    model = Hasty()
    run = featrace.audit(
        pixels,
        labels,
        embeddings=features,
        namer="none",
        model=model,
        measure_only=True,
        out=tmp_path / "run",
    )
    (cue,) = (cue for cue in run["cues"] if cue["source"] == "content")
    assert cue["reliance"] == pytest.approx(0.45, abs=0.05) and run["recommended"] == "refit"
    assert sum(seen) < 15 * len(labels)
    assert (model(inputs).argmax(dim=1).numpy() == labels).mean() < 0.96
    model.load_state_dict(safetensors.torch.load_file(tmp_path / "run/last_layer.safetensors"))
    assert (model(inputs).argmax(dim=1).numpy() == labels).mean() > 0.96


@pytest.mark.parametrize("learner", [{}, {"epochs": 12, "size": 16}])
def test_the_background_swap_is_trained_and_travels(tiny_backbone, learner):
    pixels, labels = scenes([60, 60], size=72, signal=3)
    options = {"backbone": tiny_backbone, "namer": "none", "remedies": ["background_swap"]}
    run = featrace.audit(pixels, labels, **options, **learner)
    assert by_name(run["remedies"]).keys() == {"none", "background_swap"}
    batch, swap = (
        torch.tensor(pixels[:16, :, :40]),
        augment.from_run(run, "background_swap", seed=0),
    )
    changed = (swap(batch) != batch).flatten(1).any(dim=1)
    assert 0 < changed.sum() < 16
    with pytest.raises(InputError, match="batch of two"):
        swap(batch[0])


def test_a_namer_that_reads_no_text_is_refused(tiny_backbone):
    with pytest.raises(InputError, match="does not match images with text"):
        featrace.audit(*scenes([30, 30]), namer=tiny_backbone)


def test_two_ties_make_no_group_that_one_sample_could_sway():
    features, labels, _ = tied_embeddings([700, 700], [0.04, 0.08])
    run = featrace.audit(embeddings=features, labels=labels)
    assert [cue["flagged"] for cue in run["cues"]] == [True, True]
    assert min(group["size"] for group in run["groups"]) >= 5
    assert run["recommended"] == "rebalance"


@pytest.mark.parametrize(("subject", "reported"), [(2.5, True), (7, False)])
def test_a_roughly_mirrored_feature_without_a_name_must_mislead_the_trained_probe(
    subject, reported
):
    features, labels, (sides,) = tied_embeddings([300, 300], [0.08], subject=subject, strength=10)
    # Subspecies: each class's odd ones resemble the other class, and have a look of their own too.
    features[:, -2:] += 6 * np.eye(2)[labels] * (sides != labels)[:, None]
    run = featrace.audit(embeddings=features, labels=labels, remedies=["none"])
    assert any(own["kind"] == "shortcut" for own in run["findings"]) == reported
