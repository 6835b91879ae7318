from pathlib import Path

import pytest
from PIL import Image

import featrace
from featrace.reporting.render import render_html

FORMAT_1 = Path(__file__).parents[1] / "fixtures/format-1"


def test_every_plot_of_a_report_is_saved(cli, tmp_path):
    cli("report", FORMAT_1 / "audit", "--out", "copy", "--figures", "plots")
    saved = sorted((tmp_path / "plots").iterdir())
    assert len(saved) == (tmp_path / "copy/report.html").read_text().count('src="data:image/svg')
    assert saved[0].name == "01-race-without-a-mitigation.svg"
    assert "accuracy above chance" in saved[0].read_text()


def test_figures_of_another_job_as_png(tmp_path):
    run = featrace.Run.load(FORMAT_1 / "curve")
    saved = run.save_figures(tmp_path, "png")
    assert len(saved) == render_html(run).count('src="data:image/svg') > 0
    assert Image.open(saved[0]).width > 800
    with pytest.raises(featrace.InputError, match="svg or png"):
        run.save_figures(tmp_path, "gif")
