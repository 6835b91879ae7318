"""`featrace report`, and the promise that a released run opens in every later version."""

import json
import shutil
from pathlib import Path

import pytest
import torch

import featrace
from featrace import augment

FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "format-1"
KINDS = (
    "audit",
    "audit-e6c5fbb",
    "curve",
    "forecast",
    "multiview",
    "reproduce",
    "sweep",
    "teacher-student",
    "tracker",
)
PROMISED_KEYS = {
    "audit": "classes n_images skipped cues validation_accuracy "
    "estimated_clean_accuracy remedies recommended groups",
    "curve": "curves",
    "forecast": "n_rows n_features step risk learning_rate best_step best_risk shape",
    "multiview": "view_error train_accuracy steps seconds",
    "reproduce": "claims",
    "sweep": "done failed reused",
    "teacher-student": "t R Q test_error shape",
    "tracker": "status epochs n_samples",
}


def holds(now, then):
    """Whether all that was saved is still there, beside whatever the migration added."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


@pytest.mark.parametrize("kind", KINDS)
def test_a_run_of_format_1_opens_whole_and_is_drawn(cli, tmp_path, kind):
    folder = shutil.copytree(FORMAT_1 / kind, tmp_path / kind)
    before = {path: path.read_bytes() for path in folder.iterdir()}
    run = featrace.Run.load(folder)
    saved = json.loads((folder / "summary.json").read_bytes())
    assert kind.startswith(run.kind) and set(PROMISED_KEYS[run.kind].split()) <= run.summary.keys()
    assert run["format_version"] == 2 and holds(run.summary, saved | {"format_version": 2})
    assert run.tables.keys() >= {path.stem for path in folder.glob("*.parquet")}
    assert cli("report", folder, "--json").summary == run.summary
    assert "data:image/svg" in (folder / "report.html").read_text()
    assert {path: path.read_bytes() for path in before} == before


def test_a_cue_shuffle_of_format_1_still_works():
    shuffled = augment.from_run(FORMAT_1 / "audit", "cue_shuffle", seed=0)(
        torch.zeros(200, 3, 16, 16)
    )
    assert 0.3 < (shuffled.flatten(1).amax(dim=1) > 0.9).float().mean() < 0.6


def test_a_run_is_copied_to_out_with_its_csv(tmp_path):
    copy = featrace.report(FORMAT_1 / "audit", out=tmp_path / "copy")
    assert copy.path == tmp_path / "copy" and not (FORMAT_1 / "audit/report.html").exists()
    assert (copy.path / "carriers.csv").read_bytes() == (
        FORMAT_1 / "audit/carriers.csv"
    ).read_bytes()


def test_runs_of_any_kinds_are_compared(cli, tmp_path, open_report):
    summary = cli("report", *(FORMAT_1 / kind for kind in KINDS), "--json").summary
    assert [run["name"] for run in summary["runs"]] == list(KINDS)
    text = open_report(tmp_path / "runs/comparison/report.html")
    assert "taking a shortcut" in text and "Settings that differ" in text


def test_a_folder_that_is_no_run_exits_2(cli, tmp_path):
    result = cli("report", tmp_path)
    assert result.exit_code == 2 and "no summary.json" in result.stderr
