"""`fix` changes nothing that exists, and leaves a whole dataset or none."""

import errno
import os
import shutil
import signal
from pathlib import Path

import pytest
from fixing import changed, contents, decided, flawed_folder, scan
from image_files import noise, save, write

import featrace
from featrace import InputError


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    project = tmp_path_factory.mktemp("project")
    scan(flawed_folder(project / "first/photos"), out=project / "first/run")
    return (project / "first").rename(project / "moved")


@pytest.fixture
def project(original, tmp_path, monkeypatch):
    """The run and its data have moved together, as they do in a copy of a project."""
    shutil.copytree(original, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def names_in(folder):
    return {path.name for path in folder.iterdir()}


@pytest.mark.parametrize("file", ["train/cat/3.png", "train/cat/1 - Copy.png"])
def test_a_changed_file_is_refused_though_its_size_and_time_are_the_same(project, cli, file):
    path = project / "photos" / file
    status = path.stat()
    save(path, noise(99))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert path.stat().st_size == status.st_size
    result = cli("fix", "run", "--out", "fixed")
    assert result.exit_code == 2 and f"{file!r} changed since the audit" in result.stderr
    assert names_in(project) == {"photos", "run"}
    path.unlink()
    with pytest.raises(InputError, match="went missing"):
        featrace.fix("run", "fixed")
    assert file in changed(
        featrace.fix("run", "fixed", decisions=decided((file, "drop"))), "dropped"
    )


def test_data_that_moved_or_grew(project, cli):
    (project / "photos").rename("elsewhere")
    save(project / "elsewhere/train/cat/new.png", noise(99))
    assert "--data" in cli("fix", "run", "--out", "fixed").stderr
    outcome = cli("fix", "run", "--out", "fixed", "--data", "elsewhere", "--json").summary
    assert outcome["changes"]["left out"] == 1 and "gained after the audit" in outcome["notes"][0]
    assert not list(project.glob("fixed/**/new.png"))


def test_a_place_that_could_lose_anything_is_refused(project):
    write(project / "mine/notes.txt", "mine")
    (project / "link").symlink_to(project / "photos/train")
    before = contents(project)
    refused = {
        "photos/fixed": "never changed",
        "link/fixed": "never changed",
        "photos": "never changed",
        ".": "holds the audited data",
        "run": "not empty",
        "mine": "not empty",
        "mine/notes.txt": "is a file",
    }
    for out, message in refused.items():
        with pytest.raises(InputError, match=message):
            featrace.fix("run", out, overwrite=True)
    assert contents(project) == before


def test_only_an_earlier_fix_is_overwritten_and_only_if_asked(project):
    (project / "fixed").mkdir()
    featrace.fix("run", "fixed")
    with pytest.raises(InputError, match="--overwrite"):
        featrace.fix("run", "fixed")
    featrace.fix("run", "fixed", decisions=decided(("test/cat/1.png", "drop")), overwrite=True)
    assert names_in(project / "fixed/test/cat") == {"0.png", "2.png", "again.png"}
    save(project / "fixed/train/cat/mine.png", noise(99))
    with pytest.raises(InputError, match=r"mine\.png', which fix did not write"):
        featrace.fix("run", "fixed", overwrite=True)
    assert names_in(project) == {"photos", "run", "fixed"}


def failing(method, name, fail):
    """`method` of Path, which calls `fail` when it comes to a path that ends in `name`."""
    working = getattr(Path, method)

    def instead(path, *arguments, **options):
        if "featrace-partial" in str(path) and path.name == name:
            fail()
        return working(path, *arguments, **options)

    return instead


@pytest.mark.parametrize("name", ["5.png", "changes.csv", "featrace-dataset.json"])
def test_a_full_disk_leaves_nothing(project, cli, monkeypatch, name):
    def full():
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(Path, "open", failing("open", name, full))
    result = cli("fix", "run", "--out", "fixed")
    assert result.exit_code == 1 and "The disk is full. Nothing was written" in result.stderr
    assert names_in(project) == {"photos", "run"}


@pytest.mark.skipif(not hasattr(os, "fork"), reason="kills a forked process")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize(("method", "name"), [("open", "5.png"), ("rename", "new")])
@pytest.mark.parametrize("existed", [False, True])
def test_a_kill_leaves_no_half_and_the_next_fix_tidies_up(project, method, name, existed):
    whole = contents(featrace.fix("run", "fixed" if existed else "model").path)
    if (child := os.fork()) == 0:
        try:
            setattr(
                Path, method, failing(method, name, lambda: os.kill(os.getpid(), signal.SIGKILL))
            )
            featrace.fix("run", "fixed", overwrite=True)
        finally:
            os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL
    assert contents(project / "fixed") == (whole if existed and method == "open" else {})
    assert contents(featrace.fix("run", "fixed", overwrite=True).path) == whole
    assert not list(project.glob(".*"))


@pytest.mark.parametrize(
    ("run", "message"),
    [
        ("audit", "kept no checksums"),
        ("audit-e6c5fbb", "kept no checksums"),
        ("curve", "a curve run"),
    ],
)
def test_a_run_that_cannot_be_fixed_says_why(run, message, tmp_path):
    with pytest.raises(InputError, match=message):
        featrace.fix(Path(__file__).parents[2] / "fixtures/format-1" / run, tmp_path / "fixed")
