import errno
import io
import json
import os
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from featrace import InputError, Run
from featrace.runs.folder import claim, next_free_folder
from featrace.runs.record import RACE_COLUMNS, new_run, write_run
from featrace.runs.serialise import safe_csv, strict_json


def numbered(number, table="values"):
    return new_run(
        "test",
        settings={},
        seed=0,
        findings={"number": number},
        tables={table: pd.DataFrame({"number": [number]})},
        arrays={"number": np.array([number])},
    )


def save(run, path, overwrite=False):
    with claim(path, overwrite) as folder:
        write_run(run, folder, html=str(run["number"]))


def whole_number(path):
    run = Run.load(path)
    (table,) = (table for name, table in run.tables.items() if name != "race")
    assert table["number"][0] == run.arrays["number"][0] == run["number"]
    return run["number"]


def test_a_run_comes_back_as_it_was_saved(tmp_path):
    save(numbered(1), tmp_path / "run")
    assert whole_number(tmp_path / "run") == 1
    assert tuple(Run.load(tmp_path / "run").race) == RACE_COLUMNS
    files = {"summary.json", "race.parquet", "values.parquet", "arrays.npz", "report.html"}
    assert {path.name for path in (tmp_path / "run").iterdir()} == files


def test_overwriting_needs_the_flag_and_spares_the_users_own_files(tmp_path):
    save(numbered(1), tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="--overwrite"):
        save(numbered(2), tmp_path)
    save(numbered(2, table="other"), tmp_path, overwrite=True)
    assert whole_number(tmp_path) == 2
    assert (tmp_path / "notes.txt").exists() and not (tmp_path / "values.parquet").exists()


@pytest.mark.parametrize("name", ["thesis.tex", "summary.json"])
def test_a_folder_that_is_not_a_run_is_never_touched(tmp_path, name):
    (tmp_path / name).write_text('{"mine": 1}')
    with pytest.raises(InputError, match="not a featrace run"):
        save(numbered(1), tmp_path, overwrite=True)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_kill_at_any_moment_leaves_the_old_run_or_the_new_one(tmp_path, monkeypatch):
    save(numbered(1), tmp_path / "run")
    moments = []

    def photographed(function):
        def wrapper(*arguments, **options):
            moments.append(shutil.copytree(tmp_path / "run", tmp_path / str(len(moments))))
            return function(*arguments, **options)

        return wrapper

    with monkeypatch.context() as patch:
        for name in ("fsync", "rename", "replace", "unlink", "rmdir"):
            patch.setattr(os, name, photographed(getattr(os, name)))
        save(numbered(2, table="other"), tmp_path / "run", overwrite=True)
    seen = [whole_number(moment) for moment in moments]
    assert seen == sorted(seen) and seen.count(1) > 3 and seen.count(2) > 3
    for moment in moments:
        save(numbered(3), moment, overwrite=True)
        assert whole_number(moment) == 3 and not (moment / "other.parquet").exists()


def test_a_full_disk_leaves_the_earlier_run_whole(cli, tmp_path, monkeypatch):
    command = ("simulate", "teacher-student", "--out", "run", "--overwrite")
    assert cli(*command).exit_code == 0
    before = {path: path.read_bytes() for path in (tmp_path / "run").iterdir()}

    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    result = cli(*command, "--noise", "0.5")
    assert result.exit_code == 1 and "disk is full" in result.stderr
    assert {path: path.read_bytes() for path in (tmp_path / "run").iterdir()} == before


def test_two_jobs_never_share_a_folder(tmp_path):
    stem = tmp_path / "audit"
    with claim(stem, False) as folder:
        assert next_free_folder(stem).name == "audit-2"
        with pytest.raises(InputError, match="Another featrace job"):
            save(numbered(1), stem)
        (folder.work / "half").touch()
    assert next_free_folder(stem) == stem
    save(numbered(1), stem)
    assert next_free_folder(stem).name == "audit-2"


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (
            lambda run: (run / "summary.json").write_text('{"format_version": 99}'),
            "format 99.*Upgrade",
        ),
        (lambda run: (run / "summary.json").write_text('{"format_ver'), "damaged"),
        (lambda run: (run / "summary.json").write_text("[]"), "not a run"),
        (
            lambda run: (run / "values.parquet").write_text("x"),
            "values.parquet is missing or damaged",
        ),
        (lambda run: (run / "arrays.npz").unlink(), "arrays.npz is missing or damaged"),
        (shutil.rmtree, "no such folder"),
    ],
)
def test_a_run_that_cannot_be_opened_says_why(tmp_path, damage, message):
    save(numbered(1), tmp_path / "run")
    damage(tmp_path / "run")
    with pytest.raises(InputError, match=message):
        Run.load(tmp_path / "run")


def test_a_run_that_was_interrupted_says_so(tmp_path):
    with claim(tmp_path / "run", False) as folder:
        (folder.work / "half").touch()
    with pytest.raises(InputError, match=r"was interrupted.*same command"):
        Run.load(tmp_path / "run")


def test_an_option_that_old_numpy_saved_as_an_array_is_dropped(tmp_path):
    run = numbered(1)
    save(run, tmp_path)
    assert list(np.load(tmp_path / "arrays.npz")) == ["number"]
    with zipfile.ZipFile(tmp_path / "arrays.npz", "a") as archive:
        archive.writestr("allow_pickle.npy", archive.read("number.npy"))
    assert list(Run.load(tmp_path).arrays) == ["number"]
    run.arrays["objects"] = np.array([{}])
    with pytest.raises(TypeError, match="pickle"):
        save(run, tmp_path, overwrite=True)


@pytest.fixture
def held_open(monkeypatch):
    """The names of files that, as on Windows, cannot be replaced."""
    names, replace = set(), os.replace

    def guarded(source, target):
        if Path(target).name in names:
            raise PermissionError(errno.EACCES, "Access is denied")
        replace(source, target)

    monkeypatch.setattr(os, "replace", guarded)
    monkeypatch.setattr("featrace.runs.folder._WAITS_SECONDS", (0,))
    return names


def test_a_csv_that_is_open_in_excel_stops_nothing(tmp_path, held_open, caplog):
    def numbers_in_csv():
        return {file.name: pd.read_csv(file)["number"][0] for file in tmp_path.glob("*.csv")}

    with claim(tmp_path, False) as folder:
        write_run(numbered(1), folder, csv=("values",))
        held_open.add("values.csv")
        for number in (2, 3):
            write_run(numbered(number), folder, csv=("values",))
        assert whole_number(tmp_path) == 3
        assert numbers_in_csv() == {"values.csv": 1, "values.featrace-new.csv": 3}
        assert caplog.text.count("open in another program") == 1
        held_open.clear()
        write_run(numbered(4), folder, csv=("values",))
    assert numbers_in_csv() == {"values.csv": 4}


def test_any_other_open_file_is_named_and_nothing_is_lost(tmp_path, held_open):
    with claim(tmp_path, False) as folder:
        write_run(numbered(1), folder)
        held_open.add("values.parquet")
        with pytest.raises(PermissionError, match=r"open in another program.*values\.parquet"):
            write_run(numbered(2), folder)
        assert whole_number(tmp_path) == 2
        held_open.clear()
        write_run(numbered(3), folder)
    assert whole_number(tmp_path) == 3


def test_csv_has_a_byte_order_mark_where_excel_needs_one():
    assert safe_csv(pd.DataFrame({"label": ["café"]})) == "label\ncafé\n".encode("utf-8-sig")
    assert safe_csv(pd.DataFrame({"label": ["cafe"]})) == b"label\ncafe\n"


def test_json_is_strict():
    values = {"a": np.array([1, np.nan, np.inf]), "b": np.bool_(True), "c": Path("x")}
    assert json.loads(strict_json(values)) == {"a": [1, None, None], "b": True, "c": "x"}


@given(st.sampled_from("=+-@"), st.text('ab1,"\n ', max_size=6))
def test_text_never_becomes_a_formula_in_csv(start, rest):
    written = safe_csv(pd.DataFrame({"name": [start + rest], "value": [-1.5]}))
    assert pd.read_csv(io.BytesIO(written)).iloc[0].tolist() == [f"'{start}{rest}", -1.5]
