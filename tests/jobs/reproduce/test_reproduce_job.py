import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import featrace
from featrace import InputError, Run
from featrace.jobs.reproduce import cost
from featrace.jobs.reproduce.catalogue import CLAIMS, select
from featrace.jobs.reproduce.cifar import _CLASSES, load_cifar
from featrace.jobs.reproduce.claim import Check, Finding, Heatmap, Panel, Series
from featrace.jobs.reproduce.claims import augmentation, double_descent, networks
from featrace.reporting.pages.reproduce import claim_plots

THEORY = "fast-and-slow"


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FEATRACE_CACHE", str(tmp_path / "cache"))


def stand_in(monkeypatch, test):
    monkeypatch.setitem(CLAIMS, THEORY, replace(CLAIMS[THEORY], test=test))


def tiny_cifar(folder, classes=_CLASSES, splits=("train", "test")):
    generator = np.random.default_rng(0)
    for split in splits:
        for name in classes:
            (folder / split / name).mkdir(parents=True)
            for number in range(4):
                pixels = generator.integers(256, size=(32, 32, 3), dtype=np.uint8)
                Image.fromarray(pixels).save(folder / split / name / f"{number}.jpg")
    return folder


def test_smoke_runs_every_claim_but_gives_trained_ones_no_verdict(cli, open_report):
    summary = cli("reproduce", "--scale", "smoke", "--out", "run", "--json").summary
    assert [claim["name"] for claim in summary["claims"]] == list(CLAIMS)
    assert len(CLAIMS) == sum(len(part.CLAIMS) for part in (augmentation, double_descent, networks))
    run, text = Run.load("run"), open_report("run/report.html")
    for claim in summary["claims"]:
        assert claim["source"] and claim["expected"] and claim["choices"] and claim["name"] in text
        assert all(erratum[:20] in text for erratum in claim["errata"])
        if CLAIMS[claim["name"]] in networks.CLAIMS:
            assert claim["verdict"] == "not-run"
            if claim["name"] != "network-decay-map":
                assert len(run.tables[claim["name"]]) == len(CLAIMS[claim["name"]].plan("smoke", 0))
        else:
            assert claim["verdict"] in ("holds", "differs")
            assert claim["panels"]


@pytest.mark.parametrize(
    ("value", "verdict"), [(1, "holds"), (2.1, "differs"), (np.nan, "differs"), (np.inf, "differs")]
)
def test_the_verdict_follows_from_the_checks_alone(monkeypatch, value, verdict):
    checks = [Check("sound", 0, high=0), Check("in doubt", value, 1, 2)]
    stand_in(monkeypatch, lambda scale, seed: Finding("", checks, []))
    assert featrace.reproduce(THEORY, workers=0)["claims"][0]["verdict"] == verdict


def test_a_figure_is_drawn_from_the_saved_run_as_the_claim_described_it(monkeypatch, tmp_path):
    named = Panel("a", "x", "y", [Series("s", ["u", "v"], [3, 4], 0.5), Series("t", ["v"], [5])])
    tiled = Panel("b", "x", "y", heatmap=Heatmap("z", [1, 2, 3], [10, 20], [[0, 1, 2], [3, 4, 5]]))
    stand_in(monkeypatch, lambda scale, seed: Finding("", [Check("c", 0, 0)], [named, tiled]))
    featrace.reproduce(THEORY, workers=0, out=tmp_path / "run")
    run = Run.load(tmp_path / "run")
    first, second = claim_plots(run, run["claims"][0])
    assert [line.get_xydata().tolist() for line in first.lines] == [[[0, 3], [1, 4]], [[1, 5]]]
    assert [label.get_text() for label in first.get_xticklabels()] == ["u", "v"]
    assert (second.get_xlim(), second.get_ylim()) == ((1, 3), (10, 20))
    assert run.tables["figures"].query("x == 1 and y == 20")["z"].tolist() == [3]


def test_a_claim_that_fails_to_run_says_so_and_the_rest_go_on(monkeypatch, cli):
    stand_in(monkeypatch, lambda scale, seed: 1 / 0)
    assert cli("reproduce", THEORY, "rq-plane", "--scale", "smoke", "--out", "run").exit_code == 1
    broken, sound = Run.load("run")["claims"]
    assert (broken["verdict"], sound["verdict"] != "not-run") == ("not-run", True)
    assert "ZeroDivisionError" in broken["measured"]
    again = featrace.reproduce("rq-plane", scale="smoke", out="run", overwrite=True)
    assert (again["reused"], again["claims"]) == (1, [sound])


def test_without_all_of_cifar_a_claim_is_not_run_and_says_why(tmp_path):
    (claim,) = featrace.reproduce("spurious-row")["claims"]
    assert (claim["verdict"], "--download" in claim["measured"]) == ("not-run", True)
    (claim,) = featrace.reproduce("spurious-row", data=tiny_cifar(tmp_path))["claims"]
    assert (claim["verdict"], "4 training images" in claim["measured"]) == ("not-run", True)


def test_smoke_takes_an_image_folder_and_says_that_it_is_jpeg(tmp_path):
    names = ["spurious-row", "fixed-augmentation"]
    run = featrace.reproduce(names, scale="smoke", data=tiny_cifar(tmp_path))
    assert run["failed"] == 0
    assert "JPEG" in run["notes"][0]


def test_the_binary_archive_is_read_with_its_labels(tmp_path):
    import tarfile

    records = np.random.default_rng(0).integers(256, size=(6, 10, 3073), dtype=np.uint8)
    records[..., 0] = np.arange(10)
    folder = tmp_path / "cifar-10-batches-bin"
    folder.mkdir()
    for name, batch in zip(
        [*(f"data_batch_{n}" for n in range(1, 6)), "test_batch"], records, strict=True
    ):
        batch.tofile(folder / f"{name}.bin")
    (folder / "batches.meta.txt").write_text("\n".join(_CLASSES))
    with tarfile.open(tmp_path / "cifar-10-binary.tar.gz", "w:gz") as archive:
        archive.add(folder, folder.name)
    for path in (folder, tmp_path / "cifar-10-binary.tar.gz"):
        cifar = load_cifar(str(path))
        images, labels = cifar.test
        assert (len(cifar.train[1]), cifar.notes) == (50, ())
        assert (images[labels == cifar.classes.index("dog")].ravel() == records[5, 5, 1:]).all()


def test_bad_input_is_refused_with_the_way_out(tmp_path):
    pets = tiny_cifar(tmp_path / "pets", ("cat", "dog"))
    untested = tiny_cifar(tmp_path / "untested", splits=("train",))
    for options, message in [
        ({"claims": "spurious-rwo"}, "Did you mean 'spurious-row'"),
        ({"scale": "labtop"}, "Did you mean 'laptop'"),
        ({"data": tmp_path / "absent"}, "does not exist"),
        ({"data": pets}, "is not CIFAR-10"),
        ({"data": untested}, "no test images"),
        ({"device": "abacus"}, "no device"),
        ({"estimate": True}, "--scale paper"),
    ]:
        with pytest.raises(InputError, match=message):
            featrace.reproduce(**{"claims": "spurious-row"} | options, out=tmp_path / "run")
        assert not (tmp_path / "run").exists()


def test_names_and_groups_select_each_claim_once():
    assert select(["networks", "Spurious_Row"]) == list(networks.CLAIMS)
    assert select(["theory", "networks"]) == select([])


def test_the_cost_is_images_times_the_measured_pace_and_nothing_runs(monkeypatch, cli):
    assert 0 < cost._seconds_per_image("small", 28, "cpu") < 1
    monkeypatch.setattr(cost, "_seconds_per_image", lambda *_: 1e-3)
    result = cli("reproduce", "spurious-row", "--scale", "paper", "--estimate", "--json")
    hours = len(CLAIMS["spurious-row"].plan("paper", 0)) * 10_000 * 120 * 1e-3 / 3600
    assert result.summary["estimated_hours"] == {"spurious-row": pytest.approx(hours)}
    assert f"{hours:,.1f} hours" in result.stderr
    assert result.summary["claims"][0]["verdict"] == "not-run"


def test_theory_claims_run_in_workers_and_never_import_torch():
    code = (
        "import sys, featrace\n"
        f"runs = [featrace.reproduce({THEORY!r}, scale='smoke', workers=n) for n in (0, 1)]\n"
        "assert runs[0]['claims'][0]['checks'] == runs[1]['claims'][0]['checks'] != []\n"
        "assert 'torch' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_checks_of_our_own_theory_are_counted_apart():
    run = featrace.reproduce(["theorem-6", "theory-against-ridge"], scale="smoke")
    holding = {kind: counts["holds"] for kind, counts in run["verdicts_by_evidence"].items()}
    assert (holding, run["verdicts"]["holds"]) == ({"paper": 1, "own-theory": 1}, 2)
