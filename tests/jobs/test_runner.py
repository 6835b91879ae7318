"""What the runner promises every check, and every user of one."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scenes import scenes, write_folder
from ties import tied_embeddings, with_wrong_labels

import featrace
from featrace import plant
from featrace.checks import Check, CheckResult, Exclusion, Issue, Reweighting, Statement
from featrace.reporting.render import render_text

WORDS = Statement(title="Something", action="Look.")


def table(count=300, **columns):
    features, labels, _ = tied_embeddings([count // 2] * 2, [None], width=16)
    frame = pd.DataFrame(features).add_prefix("f")
    return frame.assign(file=[f"s{row}" for row in range(count)], label=labels, **columns)


class Runs(Check):
    def __init__(self, function, requires=(), name="mine"):
        self.function, self.requires, self.name = function, requires, name

    def run(self, context):
        return self.function(context)


def statuses(run):
    return {check["name"]: check["status"] for check in run["checks"]}


@pytest.fixture(scope="module")
def flawed():
    features, labels, (sides,) = tied_embeddings([250, 250], [0.08], width=24)
    features[-20:] = features[:20] + 0.01
    frame = pd.DataFrame(features).add_prefix("f")
    return frame.assign(
        file=[f"s{row}" for row in range(500)],
        label=with_wrong_labels(labels, 0.03),
        site=np.array(["north", "south"])[sides],
        patient=[f"P{row % 97}" for row in range(500)],
        split=np.where(np.arange(500) % 7, "train", "test"),
    )


def outcome(frame):
    run = featrace.audit(embeddings=frame, fail_on="medium")
    return run["findings"], run["gate"], run["validation_accuracy"], run["recommended"]


@pytest.mark.parametrize("named", [True, False])
def test_the_order_of_a_table_changes_nothing(flawed, named):
    frame = flawed if named else flawed.drop(columns="file")
    expected = outcome(frame)
    assert len(expected[0]) >= 3

    @settings(max_examples=4)
    @given(st.integers(0, 2**32 - 1))
    def shuffled(seed):
        assert outcome(frame.sample(frac=1, random_state=seed)) == expected

    shuffled()


def test_the_order_of_images_changes_nothing_and_the_tables_keep_the_users():
    pixels, labels = scenes((60, 60), size=16)
    marked = plant.choose(labels, 1, 0.8)
    pixels = plant.inject(pixels, "patch", marked)
    order = np.random.default_rng(0).permutation(120)
    first, second = (
        featrace.audit(pixels[own], labels[own], epochs=4, remedies=["none"])
        for own in (np.arange(120), order)
    )
    assert first["findings"] == second["findings"] != []
    assert second.tables["manifest"]["label"].tolist() == list(map(str, labels[order]))
    members = second.tables["finding_samples"].query("finding == @second['findings'][0]['id']")
    assert sorted(members["row"]) == np.flatnonzero(marked[order]).tolist()
    assert members["file"].tolist() == [f"#{row}" for row in members["row"]]


@pytest.mark.parametrize("requires", [(), ("all labels",)])
def test_a_check_that_is_scored_sees_no_label_of_the_rows_that_score_it(requires):
    seen = []

    def look(context):
        seen.append((context.dataset.labels.copy(), context.split))
        context.dataset.labels[:] = 0
        scores = np.arange(len(context.dataset)) % 2
        issue = Issue(kind="shortcut", key=("k",), scores=scores, evidence=WORDS)
        return CheckResult.ran([Issue(**vars(issue) | {"intervention": Exclusion()})])

    frame = table(split=np.where(np.arange(300) % 5, "train", "test"))
    run = featrace.audit(embeddings=frame, checks=[Runs(look, requires)])
    ((labels, split),) = seen
    hidden = [] if requires else sorted([*split.score, *split.test])
    assert np.flatnonzero(labels < 0).tolist() == hidden and len(split.score) > 40
    assert run["validation_accuracy"] > 0.9
    # What saw the held-out labels is never measured on them.
    assert ("not measured" in run["findings"][0]["cost"]) == bool(requires)


def test_where_every_row_is_scored_the_search_is_repeated_without_each_folds_labels():
    visible = []

    def cheat(labels):
        """Calls a sample a counter-example only if its label was hidden from the search."""
        visible.append(labels >= 0)
        return lambda every: np.where((labels < 0) & (np.arange(len(every)) % 4 == 0), 1.0, -1.0)

    def look(context):
        rule = Reweighting(cheat(context.dataset.labels), search_again=cheat)
        scores = np.zeros(len(context.dataset))
        issue = Issue(kind="shortcut", key=("k",), scores=scores, evidence=WORDS, intervention=rule)
        return CheckResult.ran([issue])

    run = featrace.audit(embeddings=table(), checks=[Runs(look)], remedies=["none"])
    assert len(visible) == 5 and (np.sum(visible, axis=0) == 4).all()
    assert sum(own["n_held_out"] for own in run["groups"] if "exceptions" in own["name"]) == 75


def test_test_rows_change_no_finding_about_the_others():
    frame = table(400, split=np.repeat(["train", "test"] * 2, [150, 50] * 2))
    columns, tested = frame.columns[:16], frame["split"] == "test"
    frame.loc[:9, columns] = frame.loc[10:19, columns].to_numpy() + 0.05
    other = frame.copy()
    other.loc[tested, columns] *= 40
    first, second = (featrace.audit(embeddings=own).tables for own in (frame, other))
    assert len(first["duplicates"]) >= 18
    for name in ("duplicates", "suspects", "manifest", "race"):
        pd.testing.assert_frame_equal(first[name], second[name])


def test_test_images_set_no_threshold_for_duplicates():
    pixels, labels = scenes([40, 40], size=48)
    pixels[:10] = np.roll(pixels[10:20], 2, axis=3)
    noise = np.random.default_rng(0).integers(-20, 20, (200, *pixels.shape[1:]))
    alike = (scenes([1], seed=5, size=48)[0] + noise).clip(0, 255).astype(np.uint8)
    tables = [
        featrace.audit(pixels, labels, test=test, scan_only=True).tables["duplicates"]
        for test in (None, (alike, np.arange(200) % 2))
    ]
    alone, beside = (set(own["file"][own["split"] == "train"]) for own in tables)
    assert alone == beside and len(alone) >= 18


def raises(context):
    raise RuntimeError("<b>no</b>")


def misshapen(context):
    return CheckResult.ran([Issue(kind="outliers", key=(), scores=np.ones(3), evidence=WORDS)])


@pytest.mark.parametrize(
    ("function", "reason"),
    [(raises, "RuntimeError: <b>no</b>"), (misshapen, "a score for each"), (print, "CheckResult")],
)
def test_a_failing_check_loses_nothing_of_the_others(tmp_path, open_report, function, reason):
    frame = table(site=np.repeat(["north", "south"], 150))
    options = {"embeddings": frame, "scan_only": True, "fail_on": "high"}
    options["accept"] = [own["id"] for own in featrace.audit(**options)["findings"]]
    run = featrace.audit(**options, checks=[Runs(function)], out=tmp_path / "run")
    assert statuses(run)["mine"] == "failed" and statuses(run)["labels"] == "ran"
    assert [own["id"] for own in run["findings"]] == options["accept"] != []
    assert run["gate"]["incomplete"] == ["mine"] and not run["gate"]["passed"]
    assert reason in render_text(run).splitlines()[0]
    assert reason in open_report(tmp_path / "run/report.html")


def test_a_check_that_lacks_what_it_requires_is_skipped_with_the_reason():
    needs = ("samples", "metadata", "second split", "model")
    checks = [Runs(raises, (need,), need.upper()) for need in needs]
    run = featrace.audit(embeddings=table(), scan_only=True, checks=checks, fail_on="high")
    own = [check for check in run["checks"] if check["name"].isupper()]
    assert [check["status"] for check in own] == ["skipped"] * 4 and run["gate"]["passed"]
    assert all(check["reason"] and check["name"] in render_text(run) for check in own)
    assert run["modality"] == "embeddings"


@pytest.mark.parametrize(
    ("check", "message"),
    [
        (len, "is no check"),
        (Runs(print, ("pixels",)), "'pixels'"),
        (Runs(print, (), "leaks"), "Two"),
    ],
)
def test_what_is_no_check_is_refused(check, message):
    with pytest.raises(featrace.InputError, match=message):
        featrace.audit(embeddings=table(), checks=[check])


def test_a_recognised_patient_stays_on_one_side_unless_that_is_turned_off():
    generator, patient = np.random.default_rng(0), np.arange(400) % 80
    looks = generator.normal(size=(80, 200))[patient] + 0.7 * generator.normal(size=(400, 200))
    options = {"embeddings": looks, "labels": patient % 2, "metadata": {"patient_id": patient}}
    kept, mixed = (featrace.audit(**options, split_by=flag) for flag in (None, "none"))
    assert kept["validation_accuracy"] < 0.7 < 0.85 < mixed["validation_accuracy"]
    assert (kept.tables["manifest"].groupby(patient)["split"].nunique() == 1).all()
    assert [own["severity"] for own in mixed["findings"] if own["kind"] == "leak"] == ["high"]
    assert "leak" not in [own["kind"] for own in kept["findings"]]


def test_a_group_across_the_users_splits_loses_its_training_rows_and_no_test_row_moves():
    patient = np.arange(300) // 4
    frame = table(patient=patient, split=np.where(np.arange(300) % 150 < 122, "train", "test"))
    manifest = featrace.audit(embeddings=frame.assign(patient=[f"P{n}" for n in patient]))
    manifest = manifest.tables["manifest"].set_index("file").loc[frame["file"]]
    tested = (frame["split"] == "test").to_numpy()
    assert (manifest["split"][tested] == "test").all() and not manifest["drop"][tested].any()
    assert (manifest["drop"] == (np.isin(patient, patient[tested]) & ~tested)).all()


def test_what_only_may_be_a_duplicate_is_not_dropped():
    frame = table(split=np.where(np.arange(300) % 5, "train", "test"))
    columns = frame.columns[:16]
    frame.loc[0:45:5, columns] = frame.loc[1:46:5, columns].to_numpy() + 0.01
    frame.loc[50, columns] = frame.loc[51, columns]
    run = featrace.audit(embeddings=frame, scan_only=True)
    assert run["leaks"][0]["n_leaked"] == 11
    assert run.tables["manifest"].query("drop")["file"].tolist() == ["s51"]


def test_unnamed_embeddings_in_a_wrong_order_are_refused(tmp_path):
    pixels, labels = scenes((40, 40), size=16)
    root = write_folder(tmp_path / "images", pixels, labels)
    generator = np.random.default_rng(0)
    features = generator.normal(size=(80, 8)) + 2 * labels[:, None]
    assert featrace.audit(root, embeddings=features, scan_only=True)["n_images"] == 80
    with pytest.raises(featrace.InputError, match="no better than chance"):
        featrace.audit(root, embeddings=generator.permutation(features), scan_only=True)
