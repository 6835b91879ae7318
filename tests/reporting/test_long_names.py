import base64
import re

import numpy as np
import pandas as pd
import pytest

import featrace
from featrace.reporting.figures import house_style
from featrace.reporting.race import race_plot
from featrace.reporting.render import render_html

NAMES = [f"resnet50_imagenet_pretrained_cosine_wd0.0005_seed{seed}" for seed in range(4)]


def figures(run):
    found = re.findall(r"data:image/svg\+xml;base64,([\w+/=]+)", render_html(run))
    return ["".join(re.findall(r">([^<>]+)</text>", base64.b64decode(x).decode())) for x in found]


def race(names):
    rows = [(step, name, "cue", step / 9) for name in names for step in range(1, 9)]
    return pd.DataFrame(rows, columns=["step", "feature", "kind", "strength"])


def test_curves_that_differ_at_the_end_are_named_in_full():
    log = pd.concat(
        pd.DataFrame({"run": name, "epoch": range(9), "val_loss": 1 / np.arange(1, 10)})
        for name in NAMES
    )
    overview, *panels = figures(featrace.curve(log))
    assert all(name in overview for name in NAMES)
    assert all(name in panel for name, panel in zip(NAMES, panels, strict=True))


def test_compared_runs_that_differ_at_the_end_are_named_in_full(tmp_path):
    run = featrace.simulate("teacher-student")
    runs = [featrace.Run(run.summary, run.tables, path=tmp_path / (name * 2)) for name in NAMES[:2]]
    panels = figures(featrace.report(*runs))
    assert NAMES[0] * 2 in panels[0] and NAMES[1] * 2 in panels[-1]


@pytest.mark.parametrize(
    "names", [NAMES, [name * 9 for name in NAMES], [f"{'x' * 200}{n}{'x' * 200}" for n in range(4)]]
)
def test_a_legend_has_distinct_entries_and_fits_its_figure(names):
    with house_style():
        figure = race_plot(race(names)).figure
        figure.draw_without_rendering()
    (legend,) = figure.legends
    assert len({text.get_text() for text in legend.get_texts()}) == len(names)
    assert legend.get_window_extent().width <= figure.bbox.width
