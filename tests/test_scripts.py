"""The scripts that build environments. Nothing is installed here."""

import os
import re
import sys
import tomllib
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
REQUIRED = [
    *PROJECT["dependencies"],
    *(
        line
        for name, lines in PROJECT["optional-dependencies"].items()
        if name != "dev"
        for line in lines
    ),
]


@pytest.fixture
def environment(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    module = import_module("environment")
    done = []

    def create(folder, **options):
        done.append("create")
        fake_python(module, folder, sys.version_info[:2])

    monkeypatch.setattr(module.venv, "create", create)
    monkeypatch.setattr(module, "pip_install", lambda *_: done.append("install"))
    monkeypatch.setattr(module, "done", done, raising=False)
    return module


def fake_python(environment, folder, version):
    python = environment.program(folder, "python")
    python.parent.mkdir(parents=True, exist_ok=True)
    python.write_text(
        f"#!{sys.executable}\nimport sys, pip\nsys.version_info = {version}\nexec(sys.argv[2])\n"
    )
    python.chmod(0o755)
    (folder / "pyvenv.cfg").touch()


@pytest.mark.skipif(os.name == "nt", reason="the stand-in for Python is a script")
def test_an_environment_of_too_old_a_python_is_rebuilt_once(environment, tmp_path):
    fake_python(environment, tmp_path, (3, 9))
    for _ in range(2):
        environment.refresh(tmp_path, dev=False)
    assert environment.done == ["create", "install", "install"]


def test_too_old_a_python_and_a_folder_of_other_things_are_refused(
    environment, tmp_path, monkeypatch
):
    (tmp_path / "thesis.tex").touch()
    with pytest.raises(SystemExit, match="left alone"):
        environment.refresh(tmp_path, dev=False)
    monkeypatch.setattr(environment, "OLDEST_PYTHON", (4, 0))
    with pytest.raises(SystemExit, match=r"needs Python 4\.0 or later"):
        environment.refresh(tmp_path / "new", dev=False)
    assert environment.done == []


def test_programs_are_under_scripts_on_windows(environment, monkeypatch):
    monkeypatch.setattr(environment, "os", type("Windows", (), {"name": "nt"}))
    assert environment.program(".venv", "python").parts == (".venv", "Scripts", "python")


def test_the_scripts_agree_with_pyproject(environment):
    assert PROJECT["requires-python"] == ">={}.{}".format(*environment.OLDEST_PYTHON)
    bounds = import_module("lowest_versions").lower_bounds()
    assert {re.match(r"[\w.-]+", line)[0] for line in REQUIRED} <= bounds.keys()
