"""Phase diagrams: heat maps, their boundary, and cells that run in batches."""

import pandas as pd
import pytest

import featrace
from featrace import InputError
from featrace.jobs.multiview import batch
from featrace.jobs.sweep.tables import flatten
from featrace.reporting.figures import panel
from featrace.reporting.heat_map import draw_boundary
from featrace.reporting.pages.sweep import _grid

SMALL = {"d": 1e9, "n": 30, "views": 2, "channels": 8, "eta": 3, "exact_counts": True}
GRID = {"rare": [0.4, 0.1], "sigma_xi": [1.2, 3.5]}


def diagram(settings, grid=GRID, **options):
    spec = {"job": "simulate multiview", "settings": SMALL | settings, "grid": grid}
    return featrace.sweep(spec | {"metrics": "minor_view_error"}, workers=0, **options)


@pytest.mark.parametrize("settings", [{"steps": 150}, {"mixup": 1, "steps": 40, "compare": False}])
def test_a_batched_cell_has_the_summary_of_a_run_on_its_own(settings, monkeypatch):
    sizes, together = [], batch.train_together
    monkeypatch.setattr(
        batch, "train_together", lambda d, *a, **k: sizes.append(len(d)) or together(d, *a, **k)
    )
    row = diagram(settings, seed=1).tables["results"].iloc[-1]
    assert set(sizes) == {4}
    alone = featrace.simulate("multiview", **SMALL | settings, rare=0.1, sigma_xi=3.5, seed=1)
    bookkeeping = ("settings", "versions", "notes", "format_version", "kind", "files")
    for name, value in flatten({k: v for k, v in alone.summary.items() if k not in bookkeeping}):
        name = "result.status" if name == "status" else name
        if isinstance(value, float) and "seconds" not in name:
            assert row[name] == pytest.approx(value, rel=1e-8), name
        elif value is not None and "seconds" not in name:
            assert row[name] == value, name


def test_the_map_has_the_forecast_boundary_and_resumes(tmp_path):
    run = diagram({"compare": False}, out=tmp_path / "run")
    results = run.tables["results"].set_index(["rare", "sigma_xi"])
    assert results["minor_views_learned"][[(0.4, 1.2), (0.1, 3.5)]].tolist() == [1, 0]
    assert results["forecast.minor_chance"][[(0.4, 1.2), (0.1, 3.5)]].round().tolist() == [1, 0]
    assert "The line is the forecast boundary" in (tmp_path / "run" / "report.html").read_text()
    again = diagram({"compare": False}, GRID | {"rare": [0.4, 0.1, 0.7]}, out=tmp_path / "run")
    assert (again["reused"], again["failed"]) == (4, 2)
    assert "Lower --rare" in again["failures"][0]["failure"]


def test_one_cell_that_fails_in_a_batch_costs_no_other():
    grid = {"rare": [0.1, 0.5], "sigma_xi": [1.0, 2.0]}
    run = diagram({"copies": [5, 0], "steps": 3, "compare": False}, grid)
    assert run.tables["results"]["status"].tolist() == ["failed", "failed", "done", "done"]


def test_a_boundary_lies_where_the_values_cross():
    rows = pd.DataFrame({"x": [3, 1, 2] * 2, "y": [20] * 3 + [10] * 3})
    grid = _grid(rows.assign(gap=rows["x"] - rows["y"] / 8), "gap", "x", "y")
    assert (grid.index.tolist(), grid.columns.tolist()) == ([10, 20], [1, 2, 3])
    axes = panel("x", "y")
    assert not draw_boundary(axes, grid, 5)
    assert draw_boundary(axes, grid, 0)
    points = {tuple(point) for point in axes.collections[0].get_paths()[0].vertices}
    assert {(0.25, 0), (1.5, 1)} <= points  # x = 1.25 and x = 2.5


def test_any_job_may_name_a_boundary(tmp_path):
    spec = {"job": lambda x, y, kind: {"gap": x - y}, "boundary": {"metric": "gap", "level": 0}}
    spec["grid"] = {"kind": ["$a$", "<b>"], "x": [0, 2], "y": [1, 3]}
    featrace.sweep(spec, workers=0, out=tmp_path / "run")
    assert "The line is where gap crosses 0" in (tmp_path / "run" / "report.html").read_text()
    with pytest.raises(InputError, match="boundary takes a result and a level"):
        featrace.sweep(spec | {"boundary": "gap"})
