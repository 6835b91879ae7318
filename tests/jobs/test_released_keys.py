"""Every key and column of a released run is still written, so that scripts that read them go on."""

from pathlib import Path

import numpy as np
import pytest
import torch
from scenes import scenes

import featrace
from featrace import plant

FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "format-1"


def audit():
    pixels, labels = scenes((100, 100), size=16)
    marked = plant.inject(pixels, "patch", plant.choose(labels, 1, 0.9))
    groups = np.where(np.arange(200) % 3, "day", "night")
    return featrace.audit(marked, labels, groups=groups, epochs=12, remedies=["cue_shuffle"])


def curve():
    epochs = np.arange(1, 41)
    return featrace.curve({"epoch": epochs, "val_loss": 1 / epochs + epochs / 100})


def forecast():
    table = np.random.default_rng(0).normal(size=(60, 4))
    return featrace.forecast(table[:, :3], table.sum(axis=1))


def tracker():
    labels, tracked = torch.arange(40) % 2, featrace.Tracker()
    for epoch in range(4):
        tracked.log(torch.arange(40), epoch * torch.eye(2)[labels], labels)
        tracked.end_epoch()
    return tracked.run()


def keys(value, path=()):
    """The path to every key. The items of a list share one."""
    if isinstance(value, list):
        return {path}.union(*(keys(item, path) for item in value))
    if isinstance(value, dict):
        return {path}.union(*(keys(item, (*path, name)) for name, item in value.items()))
    return {path}


@pytest.mark.parametrize("job", [audit, curve, forecast, tracker])
def test_no_key_or_column_is_lost(job):
    then, now = featrace.Run.load(FORMAT_1 / job.__name__), job()
    # Only a run that is saved lists its files.
    assert keys(then.summary) - keys(now.summary) == {("files",)}
    for name, table in then.tables.items():
        if not name.startswith("state_"):
            assert set(table) <= set(now.tables[name]), name
