import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time

import pandas as pd
import psutil
import pytest

import featrace
from featrace import InputError
from featrace.jobs.sweep import cluster, local, scheduler

GRID = 'job = "mine:{job}"\nseeds = {seeds}\n[grid]\nx = {x}\n'


def wait_until(condition):
    deadline = time.monotonic() + 90
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


def numbers(run):
    return run.tables["results"].drop(columns="cell_seconds")


def start_cluster(n_workers):
    """A real scheduler and worker processes, all on 127.0.0.1."""
    from distributed import LocalCluster

    return LocalCluster(
        n_workers=n_workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        silence_logs=50,
    )


@pytest.fixture(scope="module")
def dask_cluster():
    import dask

    # Its defaults are lost if it is first imported inside `dask.config.set`.
    import distributed  # noqa: F401

    patience = {"distributed.scheduler.allowed-failures": 1}
    with dask.config.set(patience), start_cluster(2) as started:
        family = psutil.Process().children(recursive=True)
        sockets = [each for process in family for each in process.net_connections()]
        assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}
        yield started


def test_serial_local_and_dask_give_the_same_numbers(write_spec, dask_cluster):
    spec = write_spec(GRID.format(job="noisy", seeds=4, x=[1, 2, 3]))
    serial = featrace.sweep(spec, workers=0)
    assert serial["done"] == 12
    for place in ({"workers": 2}, {"scheduler": dask_cluster.scheduler_address}):
        pd.testing.assert_frame_equal(
            numbers(featrace.sweep(spec, **place)), numbers(serial), check_exact=True
        )
    assert len(write_spec.calls()) == 36


def test_dask_needs_neither_the_jobs_file_nor_a_restart_after_an_edit(write_spec, dask_cluster):
    from featrace.jobs.sweep.grid import expand
    from featrace.jobs.sweep.spec import read_spec

    code, spec = write_spec.folder / "mine.py", write_spec('job = "mine:answer"')
    for answer in (1, 2):
        code.write_text(f"def answer(scratch): return {answer} * scratch.is_dir()")
        cells = [point.cell for point in expand(read_spec(spec))[0]]
        code.unlink()
        (outcome,) = cluster.run_on_cluster(cells, write_spec.folder / "unseen", dask_cluster, 1)
        assert outcome.result == answer


LOADER = """
import multiprocessing, os

class Owners:
    def __len__(self): return 4
    def __getitem__(self, index): return os.getpid()

def dask():
    from torch.utils.data import DataLoader
    return os.getpid() not in {int(owner) for owner in DataLoader(Owners(), num_workers=2)}

def local():  # What a DataLoader does, without the seconds that importing torch takes.
    with multiprocessing.Pool(2) as pool:
        return os.getpid() not in pool.map(Owners().__getitem__, range(4))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the class needs a module of its own")
@pytest.mark.parametrize("place", ["local", "dask"])
def test_a_job_may_load_its_data_in_processes_of_its_own(write_spec, request, place):
    (write_spec.folder / "loader.py").write_text(LOADER)
    options = {"workers": 1}
    if place == "dask":
        options = {"scheduler": request.getfixturevalue("dask_cluster")}
    results = featrace.sweep(write_spec(f'job = "loader:{place}"'), **options).tables["results"]
    assert results["failure"].isna().all(), results["traceback"][0]
    assert results["value"].tolist() == [True]


@pytest.mark.parametrize("joins_late", [False, True])
def test_a_worker_with_another_version_runs_nothing(
    write_spec, dask_cluster, monkeypatch, joins_late
):
    monkeypatch.setattr(scheduler, "_installed_version", lambda: "99.0")
    if joins_late:
        monkeypatch.setattr(scheduler, "_check_workers", lambda client: None)
    with pytest.raises(InputError, match=rf"\({featrace.__version__}\).*featrace==99.0"):
        featrace.sweep(write_spec(GRID.format(job="noisy", seeds=1, x=[1])), scheduler=dask_cluster)
    assert write_spec.calls() == []


@pytest.mark.parametrize("place", ["local", "dask"])
def test_failures_and_killed_workers_cost_no_other_cell(write_spec, tmp_path, request, place):
    options = {"out": tmp_path / "run", "workers": 2}
    if place == "dask":
        options |= {"workers": None, "scheduler": request.getfixturevalue("dask_cluster")}
    run = featrace.sweep(write_spec(GRID.format(job="fragile", seeds=1, x=[*range(6)])), **options)
    results = run.tables["results"]
    assert results["x"].tolist() == [*range(6)]
    assert results["status"].tolist() == ["done", "failed", "done", "failed", "done", "done"]
    assert "is refused" in results["failure"][1]
    assert "worker died" in results["failure"][3]
    assert (write_spec.folder / "died").exists()

    (write_spec.folder / "mended").touch()
    spec = write_spec(GRID.format(job="fragile", seeds=1, x=[0, 1, 2, 4, 5]))
    again = featrace.sweep(spec, workers=0, out=tmp_path / "run")
    assert (again["done"], again["reused"], again["failed"]) == (5, 4, 0)


@pytest.fixture
def interruptible_children():
    """A shell's background job ignores Ctrl-C, and the processes that it starts inherit that."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.usefixtures("interruptible_children")
@pytest.mark.parametrize("ending", ["kill", "interrupt"])
def test_a_stopped_driver_leaves_no_worker_and_redoes_no_cell(write_spec, tmp_path, ending):
    spec, out = write_spec(GRID.format(job="held", seeds=1, x=[*range(6)])), tmp_path / "run"
    (write_spec.folder / "hold").touch()
    command = [sys.executable, "-m", "featrace", "sweep", spec, "--workers", "2", "--out", out]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as driver:
        try:
            (waiting,) = wait_until(lambda: list(write_spec.folder.glob("waiting_*")))
            journal = next(out.rglob("cells.jsonl"))
            wait_until(lambda: journal.read_bytes().count(b"\n") == 5)
            worker = psutil.Process(int(waiting.name.split("_")[1]))
            if ending == "interrupt":
                driver.send_signal(signal.SIGINT)
                assert driver.wait(30) == 130
        finally:
            driver.kill()
    wait_until(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)
    (write_spec.folder / "hold").unlink()
    run = featrace.sweep(spec, workers=0, out=out)
    assert (run["done"], run["reused"]) == (6, 5)
    assert write_spec.calls() == [f"{x}_1.0_0" for x in range(6)]
    assert run.tables["results"]["resumed"].tolist() == [x == 3 for x in range(6)]


def test_what_a_worker_prints_stays_off_the_json(write_spec, tmp_path):
    spec = write_spec(GRID.format(job="fragile", seeds=1, x=[0]))
    command = [sys.executable, "-m", "featrace", "sweep", spec, "--json"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert json.loads(result.stdout)["done"] == 1
    assert "chatter" in result.stderr


def test_threads_are_divided_among_the_workers(monkeypatch):
    monkeypatch.setattr(local, "cpu_count", lambda: 8)
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    assert [local.threads_each(workers) for workers in (1, 4, 16)] == [3, 2, 1]
    monkeypatch.delenv("OMP_NUM_THREADS")
    spec = {"job": lambda x: int(os.environ["OMP_NUM_THREADS"]), "grid": {"x": [0, 1]}}
    assert featrace.sweep(spec, workers=2).tables["results"]["value"].tolist() == [4, 4]


def test_a_scheduler_that_has_gone_is_named(monkeypatch):
    monkeypatch.setattr(scheduler, "_CONNECT_SECONDS", 0.3)
    # A port of our own on which nothing listens.
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        with pytest.raises(InputError, match=f"No Dask scheduler answered at {address}"):
            featrace.sweep({"job": lambda: 0}, scheduler=address)


def test_a_scheduler_that_goes_away_ends_the_sweep_with_a_message():
    with start_cluster(0) as empty:

        def close_once_it_has_work():
            wait_until(lambda: empty.scheduler.tasks)
            empty.close()

        closer = threading.Thread(target=close_once_it_has_work)
        closer.start()
        with pytest.raises(InputError, match="went away"):
            featrace.sweep({"job": lambda: 0}, scheduler=empty.scheduler_address)
        closer.join()


def test_a_function_that_cannot_leave_this_process_is_refused():
    lock = threading.Lock()
    with pytest.raises(InputError, match="workers=0"):
        featrace.sweep({"job": lambda: lock.locked()}, workers=1)
