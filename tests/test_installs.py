"""The package as strangers get it: run outside the checkout, with only what was packed."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from scenes import scenes, write_folder

ROOT = Path(__file__).parents[1]


def run(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def wheel(folder):
    run(
        sys.executable,
        "-m",
        "pip",
        "wheel",
        "--no-deps",
        "--no-build-isolation",
        "-w",
        folder,
        ROOT,
    )
    (built,) = folder.glob("featrace-*.whl")
    source = ROOT / "src"
    wanted = {
        p.relative_to(source).as_posix()
        for p in (source / "featrace").rglob("*.*")
        if p.suffix != ".pyc"
    }
    assert "featrace/py.typed" in wanted and wanted <= set(zipfile.ZipFile(built).namelist())
    return built


def installed(source, folder):
    """A function that runs the installed command in `folder`, and returns its summary."""
    target = folder / "site"
    install = ("pip", "install", "--no-deps", "--no-build-isolation", "--no-compile")
    run(sys.executable, "-m", *install, "--target", target, source)
    options = {"cwd": folder, "env": os.environ | {"PYTHONPATH": str(target)}}
    assert str(target) in run(sys.executable, "-c", "import featrace; print(featrace)", **options)
    command = (sys.executable, target / "bin/featrace")
    return lambda *arguments: json.loads(run(*command, *arguments, "--json", **options))


def test_a_git_url_installs_and_audits_outside_the_checkout(tmp_path):
    if not (ROOT / ".git").exists() or not shutil.which("git"):
        pytest.skip("needs a git checkout")
    write_folder(tmp_path / "images", *scenes((20, 20), size=16))
    summary = installed(f"git+{ROOT.as_uri()}", tmp_path)("audit", "images", "--scan-only")
    assert summary["n_images"] == 40 and (tmp_path / "runs/audit/report.html").exists()


def test_a_wheel_installs_and_runs_the_demo_outside_the_checkout(tmp_path):
    summary = installed(wheel(tmp_path), tmp_path)("demo")
    places = [place["rows"] for cue in summary["cues"] if cue["flagged"] for place in cue["places"]]
    on_test = {remedy["name"]: remedy["test_accuracy"] for remedy in summary["remedies"]}
    # A line's edge may take in the next row, depending on the split.
    assert sorted(places) == [pytest.approx([row, row], abs=1) for row in (9, 22)]
    assert on_test["none"] < 0.8 and on_test[summary["recommended"]] > 0.92
    assert "taking a shortcut" in (tmp_path / "runs/demo/report.html").read_text()
