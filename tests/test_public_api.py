"""What has been released stays: a program written against any release keeps working."""

import importlib
import inspect
import json
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from featrace.cli import app

PINNED = Path(__file__).parent / "fixtures" / "public_api.json"
MODULES = (
    "",
    ".augment",
    ".checks",
    ".huggingface",
    ".lightning",
    ".multiview",
    ".plant",
    ".teacher_student",
)


def parameters(function):
    return [
        {
            "name": p.name,
            "kind": p.kind.name,
            "required": p.default is p.empty and "VAR" not in p.kind.name,
        }
        for p in inspect.signature(function).parameters.values()
    ]


def python_api():
    from featrace.jobs.multiview import simulate_multiview
    from featrace.jobs.teacher_student import simulate_teacher_student
    from featrace.reporting.redraw import report

    found = {
        "featrace.report": parameters(report),
        "featrace.simulate(multiview)": parameters(simulate_multiview),
        "featrace.simulate(teacher-student)": parameters(simulate_teacher_student),
    }
    for suffix in MODULES:
        module = importlib.import_module(f"featrace{suffix}")
        for name in module.__all__:
            item, path = getattr(module, name), f"featrace{suffix}.{name}"
            signed = inspect.isfunction(item) or (
                inspect.isclass(item) and not issubclass(item, Exception)
            )
            found.setdefault(path, parameters(item) if signed else [])
            for member, value in vars(item).items() if inspect.isclass(item) else ():
                if not member.startswith(("_", "set_")):
                    found[f"{path}.{member}"] = (
                        parameters(value) if inspect.isfunction(value) else []
                    )
    return found


def flags(command=None, path="featrace"):
    command = command or typer.main.get_command(app)
    found = {
        path: sorted(o for p in command.params for o in (*p.opts, *p.secondary_opts) if o[0] == "-")
    }
    for name, inner in getattr(command, "commands", {}).items():
        found |= flags(inner, f"{path} {name}")
    return found


def test_released_functions_take_the_arguments_they_took():
    now = python_api()
    for name, then in json.loads(PINNED.read_text())["python"].items():
        by_name = {parameter["name"]: parameter for parameter in now[name]}
        for place, old in enumerate(then):
            new = by_name.pop(old["name"])
            assert new["required"] <= old["required"], (name, old)
            assert "POSITIONAL" not in old["kind"] or now[name][place] is new, (name, old)
        assert not any(added["required"] for added in by_name.values()), name


def test_released_flags_remain():
    now = flags()
    for command, then in json.loads(PINNED.read_text())["flags"].items():
        assert set(then) <= set(now[command]), command


def test_whatever_is_public_is_pinned():
    """Run this file as a script to pin an addition."""
    pinned = json.loads(PINNED.read_text())
    assert python_api().keys() == pinned["python"].keys()
    assert flags() == pinned["flags"]


@pytest.mark.parametrize(
    "arguments",
    [
        ["--help"],
        ["audit", "--help"],
        ["simulate", "multiview", "--no-compare"],
        ["simulate", "teacher-student"],
    ],
)
def test_help_and_the_theory_do_without_torch(tmp_path, arguments):
    command = [sys.executable, "-X", "importtime", "-m", "featrace", *arguments]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported and "torch" not in imported


if __name__ == "__main__":
    lines = [
        f'"{part}": {{\n'
        + ",\n".join(f"{json.dumps(k)}: {json.dumps(v)}" for k, v in table.items())
        + "\n}"
        for part, table in (("python", python_api()), ("flags", flags()))
    ]
    PINNED.write_text("{" + ",\n".join(lines) + "}\n")
