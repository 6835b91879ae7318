"""The loop of fixing: an audit fails the gate, the data are fixed, and the next one passes."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scenes import scenes, write_folder

import featrace
from featrace import plant
from featrace.checks import Check, CheckResult, Issue, Statement
from featrace.modalities.images import modality
from featrace.models.hub import Unavailable
from featrace.reporting.render import render_text

FORMAT_1 = Path(__file__).parents[1] / "fixtures/format-1"
GATED = ("audit", "images", "--scan-only", "--fail-on", "high")


def write(root, marked_class, counts=(80, 80), classes=("cat", "dog"), seed=0):
    pixels, labels = scenes(counts, seed=seed)
    if marked_class is not None:
        carriers = plant.choose(labels, classes.index(marked_class), 0.85, seed=seed)
        pixels[carriers, :, 2:6, 2:6] = 255
    shutil.rmtree(root, ignore_errors=True)
    return write_folder(root, pixels, labels, classes)


def contents(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def before(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gate")
    return featrace.audit(write(folder / "images", "dog"), scan_only=True, out=folder / "run")


def test_mending_the_data_as_advised_passes_the_gate(cli, tmp_path):
    files = contents(write(tmp_path / "images", "dog"))
    failed = cli(*GATED, "--out", "run", "--json")
    (finding,) = failed.summary["findings"]
    assert failed.exit_code == 3 and failed.summary["gate"]["failed"] == [finding["id"]]
    assert (tmp_path / "run/report.html").exists() and contents(tmp_path / "images") == files
    assert "without the mark" in finding["action"]

    write(tmp_path / "images", None)
    passed = cli(*GATED, "--baseline", "run", "--out", "run", "--overwrite")
    assert passed.exit_code == 0 and f"FIXED   {finding['title']}" in passed.stdout
    comparison = featrace.Run.load(tmp_path / "run")["baseline"]
    assert [own["id"] for own in comparison["fixed"]] == [finding["id"]]
    assert comparison["new"] == comparison["persisting"] == []


def test_an_id_outlives_other_images_another_class_and_another_seed(cli, tmp_path, before):
    write(tmp_path / "images", "dog", (60, 90, 70), ("ant", "cat", "dog"), seed=5)
    shutil.copy(before.path / "summary.json", tmp_path)
    known = before["findings"][0]["id"]
    again = cli(*GATED, "--seed", 3, "--baseline", "summary.json", "--json")
    assert again.exit_code == 3
    assert [(own["id"], own["status"]) for own in again.summary["findings"]] == [
        (known, "persisting")
    ]


def test_accepting_one_finding_hides_no_other(cli, tmp_path, before):
    known = before["findings"][0]["id"]
    write(tmp_path / "images", "dog")
    accepted = cli(*GATED, "--accept", f"{known},stale")
    assert accepted.exit_code == 0 and "accepted]" in accepted.stdout
    assert "No finding has the accepted id 'stale'" in accepted.stdout
    write(tmp_path / "images", "cat")
    other = cli(*GATED, "--accept", known, "--baseline", before.path, "--json")
    assert other.exit_code == 3 and other.summary["findings"][0]["status"] == "new"


def features(count=400, seed=0):
    labels = np.arange(count) % 2
    return np.random.default_rng(seed).normal(size=(count, 24)) + 3 * labels[:, None], labels


def audited(*checks, count=400, **options):
    embeddings, labels = features(count)
    options = {"labels": labels, "scan_only": True, "checks": checks} | options
    return featrace.audit(embeddings=embeddings, **options)


class Flags(Check):
    """Reports the given share of the samples. Its severity is medium from 2% and high from 10%."""

    def __init__(self, share, name="flags"):
        self.share, self.name = share, name

    def run(self, context):
        scores = np.arange(len(context.dataset)) < self.share * len(context.dataset)
        words = Statement(title="Flagged", action="Look.")
        issue = Issue(kind="outliers", key=(self.name,), scores=scores, evidence=words)
        return CheckResult.ran([issue] if self.share else [])


@pytest.mark.parametrize(("level", "count"), [("high", 1), ("medium", 2), ("low", 3)])
def test_the_gate_fails_at_its_level_and_above(level, count):
    run = audited(Flags(0.01, "l"), Flags(0.2, "h"), Flags(0.05, "m"), fail_on=level)
    assert [own["severity"] for own in run["findings"]] == ["high", "medium", "low"]
    assert run["gate"]["failed"] == [own["id"] for own in run["findings"][:count]]


def test_a_finding_that_became_milder_says_so():
    run = audited(Flags(0.01), fail_on="high", baseline=audited(Flags(0.2)))
    assert run["gate"]["passed"] and "persisting, was high]" in render_text(run)


@pytest.mark.parametrize(
    ("then", "now", "reason"),
    [(0.03, 0.05, None), (0.03, 0.06, "grew from 3% to 6%"), (0.08, 0.11, "it was medium")],
)
def test_an_acceptance_lapses_when_its_finding_doubles_or_worsens(then, now, reason):
    before = audited(Flags(then))
    accept = [before["findings"][0]["id"]]
    run = audited(Flags(now), fail_on="medium", accept=accept, baseline=before)
    assert run["gate"]["passed"] == run["findings"][0]["accepted"] == (reason is None)
    assert reason is None or reason in " ".join(render_text(run).split())


def test_accepting_one_mark_does_not_accept_another_on_the_same_class(tmp_path, before):
    pixels, labels = scenes((80, 80))
    pixels[plant.choose(labels, 1, 0.85), :, 25:29, 25:29] = 255
    root = write_folder(tmp_path / "images", pixels, labels, ("cat", "dog"))
    accept = [before["findings"][0]["id"]]
    run = featrace.audit(root, scan_only=True, fail_on="high", accept=accept, baseline=before)
    assert not run["gate"]["passed"] and run["findings"][0]["status"] == "new"


def with_sites(count, n_classes=3, **options):
    generator, labels = np.random.default_rng(0), np.arange(2000) % n_classes
    site = np.where(generator.random(2000) < 0.85, labels, generator.integers(n_classes, size=2000))
    embeddings = generator.normal(size=(2000, 8)) + 6 * np.eye(8)[labels]
    given = {"embeddings": embeddings, "labels": labels}
    given = {name: values[:count] for name, values in given.items()}
    return featrace.audit(**given, metadata={"site": site[:count] + 10}, scan_only=True, **options)


def test_a_clear_finding_keeps_its_id_and_severity_over_seeds_samples_and_classes():
    runs = [with_sites(600, seed=seed) for seed in range(8)]
    runs += [with_sites(900), with_sites(800, n_classes=4)]
    found = {tuple((own["id"], own["severity"]) for own in run["findings"]) for run in runs}
    assert len(found) == 1 and [severity for _, severity in found.pop()] == ["high"]


def table_with(**columns):
    embeddings, labels = features()
    names = [f"s{row}" for row in range(400)]
    return pd.DataFrame(embeddings).add_prefix("f").assign(file=names, label=labels, **columns)


SPLIT = np.repeat(["train", "test"], [300, 100])
FARMS = {"split": SPLIT, "farm": [f"F{row % 37}" for row in range(400)]}


@pytest.mark.parametrize(
    ("first", "flags", "second"),
    [
        (FARMS, {"split_by": "farm"}, FARMS),
        (FARMS, {"split_by": "farm"}, {"farm": FARMS["farm"]}),
        ({"site": ["north", "south"] * 200}, {}, {}),
        ({"site": ["north", "south"] * 200}, {}, {"sex": ["f", "f", "m", "m"] * 100}),
        ({}, {"checks": [Flags(0.2)]}, {}),
    ],
)
def test_a_finding_that_was_not_looked_for_is_not_fixed_and_fails_the_gate(first, flags, second):
    before = featrace.audit(embeddings=table_with(**first), scan_only=True, **flags)
    (known,) = (finding["id"] for finding in before["findings"])
    options = {"scan_only": True, "fail_on": "high", "baseline": before}
    after = featrace.audit(embeddings=table_with(**second), **options)
    assert [own["id"] for own in after["baseline"]["unchecked"]] == [known]
    assert after["baseline"]["fixed"] == [] and after["gate"]["incomplete"] == [known]
    assert not after["gate"]["passed"] and render_text(after).startswith("Incomplete")


def test_a_finding_that_was_looked_for_and_is_gone_is_fixed():
    run = audited(Flags(0), fail_on="low", baseline=audited(Flags(0.2)))
    assert len(run["baseline"]["fixed"]) == 1 and run["gate"]["passed"]


def test_a_class_too_small_to_check_fails_the_gate_unless_that_is_allowed():
    labels = np.where(np.arange(400) < 4, "rare", features()[1].astype(str))
    strict, lenient = (
        audited(labels=labels, fail_on="high", allow_incomplete=allowed)
        for allowed in (False, True)
    )
    assert not strict["gate"]["passed"] and lenient["gate"]["passed"]
    assert {"content", "labels"} <= set(lenient["gate"]["incomplete"])
    assert "“rare”" in render_text(lenient).splitlines()[0]


def test_without_the_backbone_the_audit_says_so_first_and_fails(cli, tmp_path, monkeypatch):
    def offline(*_):
        raise Unavailable("There is no network.")

    monkeypatch.setattr(modality, "find_backbone", offline)
    write_folder(tmp_path / "images", *scenes((30, 30), size=72, signal=3))
    command = ("audit", "images", "--remedies", "none", "--fail-on", "high")
    failed = cli(*command, "--out", "run")
    assert failed.exit_code == 3 and failed.stdout.startswith("Incomplete (content, outliers)")
    assert featrace.Run.load(tmp_path / "run")["gate"]["incomplete"] == ["content", "outliers"]
    page = (tmp_path / "run/report.html").read_text()
    assert page.index("Incomplete (content, outliers)") < page.index("60 images in 2 classes.")
    assert cli(*command, "--scan-only").exit_code == 0


def test_a_failed_training_fails_the_gate():
    run = featrace.audit(*scenes((20, 20), size=16), learning_rate=1e30, epochs=2, fail_on="high")
    assert run["gate"]["incomplete"] == ["training"] and not run["gate"]["passed"]


def test_an_audit_of_the_last_release_is_a_baseline_and_its_ids_are_accepted():
    before = featrace.Run.load(FORMAT_1 / "audit-e6c5fbb")
    pixels, labels = scenes((60, 60), size=16)
    marked = plant.inject(pixels, "patch", plant.choose(labels, 1, 0.9))
    options = {"metadata": {"site": np.where(np.arange(120) % 10, labels, 1 - labels)}}
    options |= {"test": (marked[::10], labels[::10]), "scan_only": True, "baseline": before.path}
    accept = [finding["id"] for finding in before["findings"]]
    same = featrace.audit(marked, labels, fail_on="medium", accept=accept, **options)
    assert {finding["status"] for finding in same["findings"]} == {"persisting"}
    assert same["gate"]["failed"] == same["baseline"]["fixed"] == []
    options |= {"metadata": None}
    other = featrace.audit(pixels, labels, **options)["baseline"]
    assert "shortcut" in [own["kind"] for own in other["unchecked"]]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--fail-on", "severe"], "high, medium or low"),
        (["--baseline", "absent"], "no such folder"),
        (["--baseline", FORMAT_1 / "curve"], "is a curve run"),
        (["--check", "json:loads"], "is no check"),
    ],
)
def test_a_bad_gate_is_refused_before_the_images_are_read(cli, tmp_path, flags, message):
    (tmp_path / "images").mkdir()
    result = cli("audit", "images", *flags)
    assert result.exit_code == 2 and message in result.stderr


def test_an_interrupted_audit_leaves_the_earlier_report_to_draw(cli, tmp_path, before, monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    shutil.copytree(before.path, tmp_path / "run")
    (tmp_path / "run/report.html").unlink()
    write(tmp_path / "images", None)
    monkeypatch.setattr("featrace.jobs.audit.to_run", interrupted)
    assert cli(*GATED, "--out", "run", "--overwrite").exit_code == 130
    assert cli("report", "run").exit_code == 0
    assert before["findings"][0]["id"] in (tmp_path / "run/report.html").read_text()
