"""Resuming, several ranks, and what is written."""

import multiprocessing
import os
import signal
import socket
import threading

import numpy as np
import pandas as pd
import pytest
import torch
from torch import distributed, nn
from torch.utils.data import DistributedSampler

from featrace import InputError, Run, Tracker
from featrace.reporting.render import render_html, render_text
from featrace.runs.folder import RunFolder
from featrace.runs.record import new_run, write_run
from featrace.training.tracker import store

N = 300
_GENERATOR = torch.Generator().manual_seed(0)
LABELS = torch.arange(N) % 3
STRENGTH = torch.tensor([0, 1.5, 2, 2.5]).view(4, 1, 1)
LOGITS = torch.randn(4, N, 3, generator=_GENERATOR) + STRENGTH * torch.eye(3)[LABELS]
IDS = [f"={i}.jpg" for i in range(N)]


def tracker_for(out, **options):
    measuring = {"model": nn.Identity(), "probe": (LOGITS[3], LABELS)}
    cues = {"<b>$x_1$": lambda inputs: inputs.roll(1, 0)}
    return Tracker(out, **{"cues": cues, "tensorboard": False} | measuring | options)


def train(tracker, epochs, batches=range(3), end=True):
    for epoch in epochs:
        for batch in batches:
            part = slice(100 * batch, 100 * batch + 100)
            tracker.log(IDS[part], LOGITS[epoch, part], LABELS[part])
        if end:
            tracker.end_epoch()
    return tracker


def assert_same(first, second):
    assert first.summary == second.summary
    assert first.tables.keys() == second.tables.keys()
    for name, table in first.tables.items():
        pd.testing.assert_frame_equal(table, second.tables[name], check_exact=True)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    out = tmp_path_factory.mktemp("unbroken")
    train(tracker_for(out), range(4))
    return Run.load(out)


def in_processes(target, arguments):
    """Forked, which spares each child the import of torch."""
    context = multiprocessing.get_context("fork")
    children = [context.Process(target=target, args=given, daemon=True) for given in arguments]
    for child in children:
        child.start()
    for child in children:
        child.join(120)
    return [child.exitcode for child in children]


def test_two_epochs_a_kill_and_two_more_equal_four(tmp_path, unbroken):
    def killed():
        train(train(tracker_for(tmp_path), range(2)), [2], range(2), end=False)
        os.kill(os.getpid(), signal.SIGKILL)

    assert in_processes(killed, [()]) == [-signal.SIGKILL]
    assert "After 2 epochs" in render_html(Run.load(tmp_path))
    train(tracker_for(tmp_path, resume=True), range(2, 4))
    assert_same(Run.load(tmp_path), unbroken)


@pytest.mark.parametrize("batches_done", [0, 2])
def test_a_checkpoint_rewinds_the_folder(tmp_path, unbroken, batches_done):
    first = train(train(tracker_for(tmp_path / "run"), range(2)), [2], range(batches_done), False)
    torch.save(first.state_dict(), tmp_path / "checkpoint.pt")
    train(first, [2], range(batches_done, 3))
    second = tracker_for(tmp_path / "run")
    second.load_state_dict(torch.load(tmp_path / "checkpoint.pt", weights_only=True))
    train(train(second, [2], range(batches_done, 3)), [3])
    assert_same(Run.load(tmp_path / "run"), unbroken)


def test_a_second_tracker_goes_on_but_not_with_a_new_model(tmp_path, unbroken):
    train(tracker_for(tmp_path), range(2))
    with pytest.raises(InputError, match="looks like a new one"):
        train(tracker_for(tmp_path), [0])
    with pytest.warns(UserWarning, match="already held 2 epochs"):
        train(tracker_for(tmp_path), range(2, 4))
    assert_same(Run.load(tmp_path), unbroken)
    with pytest.raises(InputError, match="another training"):
        tracker_for(tmp_path).load_state_dict(train(tracker_for(None), [1]).state_dict())
    with pytest.raises(InputError, match="already holds a run"):
        tracker_for(tmp_path, resume=False)
    train(tracker_for(tmp_path, overwrite=True), [0])
    assert Run.load(tmp_path)["epochs"] == 1


@pytest.mark.parametrize("options", [{}, {"resume": True}, {"overwrite": True}])
@pytest.mark.parametrize("epochs_before", [0, 1])
def test_of_two_live_trackers_the_later_writer_is_refused(
    tmp_path, unbroken, options, epochs_before
):
    first = train(tracker_for(tmp_path), range(epochs_before))
    second = tracker_for(tmp_path, **options)
    train(first, range(epochs_before, 3))
    with pytest.raises(InputError, match="Another job has written"):
        train(second, [3])
    assert len(second.samples()) == N
    train(first, [3])
    assert_same(Run.load(tmp_path), unbroken)


def test_other_folders_are_left_alone(tmp_path):
    (tmp_path / "thesis.txt").write_text("mine")
    with pytest.raises(InputError, match="not a featrace run"):
        Tracker(tmp_path, overwrite=True)
    folder = RunFolder(tmp_path / "audit")
    write_run(new_run("audit", settings={}, seed=0, findings={}), folder)
    folder.release()
    with pytest.raises(InputError, match="kind 'audit'"):
        Tracker(tmp_path / "audit")


def test_a_held_folder_is_waited_for_and_never_stops_training(tmp_path, monkeypatch, unbroken):
    tracker = train(tracker_for(tmp_path), [0])
    threading.Timer(0.2, RunFolder(tmp_path, overwrite=True).release).start()
    train(tracker, [1])
    monkeypatch.setattr(store, "_PATIENCE_SECONDS", 0)
    holder = RunFolder(tmp_path, overwrite=True)
    with pytest.warns(UserWarning, match="not written"):
        train(tracker, [2])
    assert Run.load(tmp_path)["epochs"] == 2
    holder.release()
    train(tracker, [3])
    assert_same(Run.load(tmp_path), unbroken)


@pytest.mark.parametrize(("n", "ids"), [(10, list(range(10))), (2, IDS)])
def test_three_gloo_ranks_count_each_id_once(tmp_path, n, ids):
    def log(tracker, rows, epoch):
        for part in torch.tensor(rows, dtype=torch.long).split(2):
            tracker.log([ids[i] for i in part], LOGITS[epoch, part], LABELS[part])
        tracker.end_epoch()

    def rank_main(rank):
        os.environ["GLOO_SOCKET_IFNAME"] = socket.if_indextoname(1)
        meeting = (tmp_path / "meeting").as_uri()
        distributed.init_process_group("gloo", init_method=meeting, rank=rank, world_size=3)
        sampler = DistributedSampler(range(n))
        for epoch in range(3):
            tracker = Tracker(tmp_path / "run", resume=True, tensorboard=False)
            sampler.set_epoch(epoch)
            # Ten samples are padded to twelve; of two, one rank gets none.
            log(tracker, list(sampler) if n == 10 else list(range(rank, n, 3)), epoch)
        tracker.samples().to_parquet(tmp_path / f"{rank}.parquet")

    assert in_processes(rank_main, [(0,), (1,), (2,)]) == [0, 0, 0]
    alone = Tracker()
    for epoch in range(3):
        log(alone, list(range(n)), epoch)
    tables = [pd.read_parquet(tmp_path / f"{rank}.parquet") for rank in range(3)]
    for table in [*tables, Run.load(tmp_path / "run").tables["samples"].set_index("id")]:
        pd.testing.assert_frame_equal(table, alone.samples())
        assert table["seen"].tolist() == [3] * n


def test_tensorboard_gets_each_scalar_once(tmp_path, unbroken):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    train(tracker_for(tmp_path, tensorboard=None), range(2))
    train(tracker_for(tmp_path, tensorboard=None, resume=True), range(2, 4))
    board = events.EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    for name in ("train_accuracy", "R"):
        expected = unbroken.tables["curve"][["step", name]].dropna()
        found = [(event.step, event.value) for event in board.Scalars(f"featrace/{name}")]
        np.testing.assert_allclose(found, expected, rtol=1e-6)


def test_the_report_shows_suspects_and_keeps_text_as_text(tmp_path, open_report):
    shades = {name: torch.full((3, 8, 8), i / N) for i, name in enumerate(IDS)}
    tracker = tracker_for(
        tmp_path,
        classes=["<script>", "$x_1$", "=1+1"],
        images=lambda name: (shades[name], 0),
        groups=dict.fromkeys(IDS[:50], "<i>few"),
        probe_groups=LABELS,
    )
    train(tracker, range(4))
    run = Run.load(tmp_path)
    suspects = run.tables["suspects"]
    assert suspects["id"][0] == tracker.samples()["suspicion"].idxmax()
    assert run.arrays["suspect_images"][0].mean() == round(255 * IDS.index(suspects["id"][0]) / N)
    assert pd.read_csv(tmp_path / "suspects.csv")["id"].tolist() == list("'" + suspects["id"])
    (tmp_path / "report.html").write_text(render_html(run))
    text = open_report(tmp_path / "report.html")
    for expected in ("<b>$x_1$", "<script>", "<i>few", "mean over groups", "Labels to check"):
        assert expected in text
    assert f"Suspect labels: {len(suspects)}," in render_text(run)


def test_runs_with_little_to_show_are_drawn():
    tracker = Tracker(images=lambda name: 1 / 0)
    assert "No epoch has ended" in render_html(tracker.run())
    assert "ZeroDivisionError" in render_text(train(tracker, range(4)).run())
    failed = tracker_for(None)
    failed.log([1], torch.full((1, 3), torch.nan), [0])
    with pytest.warns(UserWarning, match="NaN"):
        failed.end_epoch()
    assert "Training failed" in render_html(failed.run())
    assert failed.run()["features"] == []
