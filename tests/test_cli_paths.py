"""What the command line answers before it loads a job."""

import subprocess
import sys
from importlib.metadata import version

import pytest

from featrace.cli.paths import checking_paths


def test_version(cli):
    result = cli("--version")
    assert (result.exit_code, result.stdout) == (0, f"featrace {version('featrace')}\n")


@pytest.mark.parametrize(
    "command",
    [
        "audit phtos",
        "audit . --test phtos",
        "audit . --model photos.py:build",
        "audit . --model ./phtos",
        "audit . --model photos.pt",
        "audit . --cue os:getcwd --cue photos.py:mark",
        "curve phtos",
        "forecast phtos --target y",
        "report . phtos",
        "reproduce --data phtos",
        "sweep phtos",
    ],
)
def test_a_mistyped_path_gets_the_nearest_name_and_leaves_nothing(cli, tmp_path, command):
    (tmp_path / "photos").mkdir()
    result = cli(*command.split())
    assert result.exit_code == 2
    assert "no such folder or file" in result.stderr and "Did you mean 'photos'" in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["photos"]


def test_names_patterns_and_the_output_reach_the_job(tmp_path):
    seen = []
    (tmp_path / "shard-0.tar").touch()
    command = checking_paths(lambda **arguments: seen.append(arguments))
    names = ["facebook/dinov2-small", "none", "timm:resnet18.a1_in1k", "package.nets:build", None]
    for name in names:
        command(backbone=name, images=tmp_path / "shard-{0..0}.tar", out=tmp_path / "new")
    (tmp_path / "data.zip").touch()
    command(backbone="last", images=tmp_path / "data.zip/val")
    assert [arguments["backbone"] for arguments in seen] == [*names, "last"]


def test_a_mistyped_path_loads_no_large_library(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "featrace", "report", "absent\x1b[2J"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert result.returncode == 2 and "\x1b" not in result.stderr
    assert "typer" in imported and not imported & {"numpy", "pandas", "matplotlib", "torch"}
