"""The loop of fixing: an audit fails the gate, the data are mended, and the next one passes."""

import shutil
from pathlib import Path

import pytest
from scenes import scenes, write_folder

import featrace
from featrace import plant
from featrace.jobs.audit.gate import Gate
from featrace.reporting.terminal import audit_text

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


@pytest.mark.parametrize(("level", "failed"), [("high", "h"), ("medium", "hm"), ("low", "hml")])
def test_the_gate_fails_at_its_level_and_above(before, level, failed):
    findings = [
        before["findings"][0] | {"id": severity[0], "severity": severity}
        for severity in ("high", "medium", "low")
    ]
    judged = Gate(level).judged(before.summary | {"findings": findings})
    assert judged["gate"]["failed"] == [*failed]


def test_a_finding_that_became_milder_says_so(before):
    milder = before["findings"][0] | {"severity": "low"}
    judged = Gate("high", baseline=before.summary).judged(before.summary | {"findings": [milder]})
    assert judged["gate"]["passed"] and "persisting, was high]" in audit_text(judged)


def test_a_finding_that_was_not_sought_is_not_called_fixed(before):
    labels = before["findings"][0] | {"id": "labels", "kind": "labels", "cues": []}
    trained = before.summary | {"validation_accuracy": 0.9}
    trained["findings"] = [*before["findings"], labels]
    for now, unchecked in (
        (trained, []),
        (before.summary, ["labels"]),
        (trained | {"n_scanned": 0}, [before["findings"][0]["id"]]),
    ):
        comparison = Gate(baseline=trained).judged(now | {"findings": []})["baseline"]
        assert [own["id"] for own in comparison["unchecked"]] == unchecked
        assert len(comparison["fixed"]) == 2 - len(unchecked)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--fail-on", "severe"], "high, medium or low"),
        (["--baseline", "absent"], "no such folder"),
        (["--baseline", FORMAT_1 / "curve"], "is a curve run"),
        (["--baseline", FORMAT_1 / "audit"], "before audits had findings"),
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
    monkeypatch.setattr("featrace.jobs.audit.with_findings", interrupted)
    assert cli(*GATED, "--out", "run", "--overwrite").exit_code == 130
    assert cli("report", "run").exit_code == 0
    assert before["findings"][0]["id"] in (tmp_path / "run/report.html").read_text()
