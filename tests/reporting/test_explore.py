"""The page with sliders, driven in Chromium, against the Python engines."""

import shutil

import numpy as np
import pandas as pd
import pytest

import featrace
from featrace import Run, teacher_student


@pytest.fixture(scope="module")
def run():
    return featrace.explore()


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    from playwright.sync_api import sync_playwright

    executable = shutil.which("chromium") or shutil.which("chromium-browser")
    if executable is None:
        pytest.skip("needs Chromium on PATH")
    path = tmp_path_factory.mktemp("explore") / "page.html"
    featrace.explore(path)
    with sync_playwright() as playwright:
        page, problems = playwright.chromium.launch(executable_path=executable).new_page(), []
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: problems.append(message.text))
        page.on("request", lambda r: r.url[:5] in ("file:", "data:") or problems.append(r.url))
        page.goto(path.as_uri())
        yield page
        assert not problems


def slide(page, run, model, **state):
    for slider in run["sliders"][model]:
        if slider["name"] in state:
            place = slider["values"].index(state[slider["name"]])
            page.fill(f"#{model} [name={slider['name']}]", str(place))
    return page.inner_text(f"#{model} .verdict")


def curves(page, model):
    with page.expect_download() as download:
        page.click(f"#{model} [data-numbers]")
    return pd.read_csv(download.value.path())


def repeated(page, model, cli, monkeypatch):
    # The command's own report is not what is tested, and would take most of the time.
    monkeypatch.setattr("featrace.reporting.render.render_html", lambda run: "")
    program, *arguments = page.inner_text(f"#{model} code").split()
    assert (program, cli(*arguments, "--out", "run").exit_code) == ("featrace", 0)
    return Run.load("run")


def test_each_slider_can_make_the_rare_view_be_learned(page, run):
    for change in ({"rare": 0.5}, {"noise": 1}, {"augmentation": 0.5}):
        page.click("[data-preset=memorised]")
        assert "The rare view is not learned" in slide(page, run, "multiview")
        before = page.get_attribute("#multiview img", "src")
        assert "The rare view is learned" in slide(page, run, "multiview", **change)
        assert page.get_attribute("#multiview img", "src") != before
    assert "rare view is not" in slide(page, run, "multiview", augmentation=0, rare=0.3, n=20)
    assert "rare view is learned" in slide(page, run, "multiview", n=160)


def test_the_sliders_make_the_second_descent_vanish(page, run):
    for change, verdict in (({"ratio": 1}, "One descent"), ({"penalty": 0.01}, "No second")):
        page.click("[data-preset=twice]")
        assert slide(page, run, "descent").startswith("Double descent")
        assert slide(page, run, "descent", **change).startswith(verdict)


def test_each_preset_shows_its_story(page, run):
    for model, name, verdict in (
        ("descent", "once", "One descent"),
        ("descent", "penalised", "No second descent"),
        ("multiview", "augmented", "The rare view is learned"),
        ("multiview", "longer", "The rare view is learned"),
    ):
        page.click(f"[data-preset={name}]")
        assert slide(page, run, model).startswith(verdict)
        assert page.inner_text(f"#{model} .story")
    assert "The rare view is not learned" in slide(page, run, "multiview", steps=0)


@pytest.mark.parametrize(
    "state",
    [
        {"rare": 0.05, "noise": 3, "n": 80, "augmentation": 0, "steps": 0},
        {"rare": 0.15, "noise": 2.25, "n": 20, "augmentation": 0.35, "steps": 1000},
        {"rare": 0.1, "noise": 5, "n": 160, "augmentation": 1, "steps": 0},
        {"rare": 0.5, "noise": 4, "n": 40, "augmentation": 0.5, "steps": 300},
    ],
)
def test_the_multi_view_command_gives_the_same_curves(page, run, cli, monkeypatch, state):
    slide(page, run, "multiview", **state)
    shown, exact = curves(page, "multiview"), repeated(page, "multiview", cli, monkeypatch)
    race, errors = exact.race, exact.tables["errors"]
    for view, name in ((1, "common"), (2, "rare")):
        own = race[race["feature"] == f"view {view}"]
        assert list(shown["step"]) == list(own["step"])
        np.testing.assert_allclose(shown[f"{name}_strength"], own["strength"], rtol=1e-4)
        # The command's errors come from 4,000 test points, for a standard error of 0.008.
        drawn = errors.loc[errors["view"] == view, "error"]
        np.testing.assert_allclose(shown[f"{name}_error"], drawn, atol=0.025)
    noise = race.query("kind == 'noise' and view == 2").groupby("step")["strength"].median()
    np.testing.assert_allclose(shown["noise_strength"], noise, rtol=1e-4)


@pytest.mark.parametrize("state", [(100, 0, 0), (7, 0.5, 1e-3)])
def test_the_teacher_student_command_gives_the_same_curves(page, run, cli, monkeypatch, state):
    slide(page, run, "descent", **dict(zip(("ratio", "noise", "penalty"), state, strict=True)))
    shown, exact = curves(page, "descent"), repeated(page, "descent", cli, monkeypatch)
    np.testing.assert_allclose(shown, exact.tables["curve"][shown.columns], rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("ratio", [1, 1000])
@pytest.mark.parametrize("penalty", [0, 1e-6, 1])
def test_the_limit_is_right_at_the_ends_of_the_sliders(page, run, ratio, penalty):
    slide(page, run, "descent", ratio=ratio, noise=1, penalty=penalty)
    shown = curves(page, "descent")
    model = teacher_student.TeacherStudent(1.3, (0.7, 0.3), (1, 1 / ratio), None, 1, penalty)
    exact = teacher_student.learning_curves(model, shown["t"].to_numpy())
    np.testing.assert_allclose(shown[["R", "Q"]].T, [exact.R, exact.Q], atol=1e-6)


def test_it_fits_a_phone_and_saves_its_figures(page):
    page.set_viewport_size({"width": 375, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    with page.expect_download() as download:
        page.click("#descent >> text=Save SVG")
    assert "training time" in download.value.path().read_text()


def test_a_reports_main_plot_can_be_saved(page, tmp_path):
    run = featrace.simulate("teacher-student", pictures=False, out=tmp_path)
    report = page.context.browser.new_page()
    report.goto((run.path / "report.html").as_uri())
    assert "falls again to under 1e-6 by" in report.inner_text(".verdict")
    assert report.locator("text=Save SVG").count() == report.locator("img").count() == 3
    with report.expect_download() as download:
        report.click("text=Save SVG")
    assert "second minimum" in download.value.path().read_text()


def test_the_command_keeps_an_existing_file(cli, tmp_path):
    (tmp_path / "mine.html").write_text("mine")
    for out, cause in (("mine.html", "--overwrite"), (".", "is a folder")):
        refused = cli("explore", "--out", out)
        assert refused.exit_code == 2 and cause in refused.stderr
    assert (tmp_path / "mine.html").read_text() == "mine"
    assert cli("explore", "--out", "mine.html", "--overwrite").exit_code == 0
    assert 'type="range"' in (tmp_path / "mine.html").read_text()
