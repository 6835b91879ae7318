import html
import re
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image, ImageFilter
from scenes import photographs, scenes, write_folder
from sklearn.datasets import load_digits

import featrace
from featrace import augment, plant
from featrace.modalities.images.networks import network
from featrace.reporting.render import render_text


def by_name(rows):
    return {row["name"]: row for row in rows}


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    pixels, labels = scenes((400, 400))
    marked = plant.inject(pixels, "patch", plant.choose(labels, 1, 0.95))
    out = tmp_path_factory.mktemp("audit") / "run"
    return featrace.audit(marked, labels, test=scenes((300, 300), seed=1), epochs=8, out=out)


def test_the_shortcut_is_found_costed_and_remedied(planted):
    (cue,) = (cue for cue in planted["cues"] if cue["flagged"])
    remedies = by_name(planted["remedies"])
    truth = remedies["none"]["test_accuracy"]
    low, high = planted["estimated_clean_accuracy"]
    assert cue["used"] == "yes" and cue["share"] == pytest.approx({"0": 0, "1": 0.95}, abs=0.01)
    assert planted["validation_accuracy"] > truth + 0.2
    assert low < truth < high < low + 0.3
    assert remedies[planted["recommended"]]["test_accuracy"] > truth + 0.1
    assert {"crop", "cue_shuffle_crop"} <= remedies.keys()
    assert cue["learned_at"] < (planted["signal_learned_at"] or np.inf)
    race = planted.race[(planted.race["arm"] == "none") & (planted.race["feature"] == cue["name"])]
    assert race["step"].tolist()[:4] == [0, 2, 4, 8]
    assert race["strength"].iloc[-1] == pytest.approx(cue["reliance"], abs=0.1)


def test_the_predictions_give_the_reported_accuracies(planted):
    table, remedies = planted.tables["predictions"], by_name(planted["remedies"])
    assert list(table) == ["file", "split", "label", "predicted", "predicted_with_remedy"]
    for split, key in (("held_out", "validation_accuracy"), ("test", "test_accuracy")):
        own = table[table["split"] == split]
        for column, name in (
            ("predicted", "none"),
            ("predicted_with_remedy", planted["recommended"]),
        ):
            assert (own[column] == own["label"]).mean() == pytest.approx(remedies[name][key])


def test_the_report_opens_and_its_snippet_runs(planted, open_report):
    text = open_report(planted.path / "report.html")
    assert text.index("taking a shortcut") < text.index("The race") < text.index("not checked")
    page = (planted.path / "report.html").read_text()
    assert all(words in page for words in ("present in", "the model uses it", "artificial with"))
    batch = torch.rand(4, 3, 32, 32), torch.tensor([0, 1, 0, 1])
    scope = {"loader": [batch]}
    exec(html.unescape(re.search("<pre><code>(.*?)</code>", page, re.DOTALL)[1]), scope)
    assert not torch.equal(scope["images"], batch[0])


@pytest.mark.parametrize("size", [32, 96])
def test_the_saved_cue_shuffle_works_at_any_size(planted, size):
    (place,) = planted["cues"][0]["places"]
    row, column = ((place[axis][0] + 1) * size // 32 + size // 64 for axis in ("rows", "columns"))
    shuffled = augment.from_run(planted.path, "cue_shuffle", seed=0)(
        torch.full((300, 3, size, size), 0.5)
    )
    stamped = (shuffled[:, :, row, column] - 0.5).abs().amax(dim=1) > 0.3
    assert stamped.float().mean() == pytest.approx(0.475, abs=0.12)


def test_the_test_set_changes_nothing_but_test_accuracy_and_the_shift():
    pixels, labels = scenes((100, 100))
    options = {"epochs": 4, "remedies": ["crop"]}
    runs = [
        featrace.audit(pixels, labels, test=(images, truth), **options).summary
        for images, truth in (scenes((50, 50), seed=1), scenes((50, 50), seed=2, signal=-1))
    ]
    on_test = [[remedy.pop("test_accuracy") for remedy in run["remedies"]] for run in runs]
    assert runs[1]["findings"].pop(0)["kind"] == "shift"
    assert runs[0] | {"costs": 0} == runs[1] | {"costs": 0} and on_test[0] != on_test[1]


def test_nothing_planted_is_not_called_clean(cli, tmp_path, open_report):
    write_folder(tmp_path / "images", *scenes((150, 150), signal=2))
    summary = cli("audit", "images", "--epochs", 6, "--json").summary
    assert not any(cue["flagged"] for cue in summary["cues"])
    assert summary["ranked_by"] == "validation" and len(summary["remedies"]) == 6
    assert by_name(summary["remedies"])["none"]["tied"] and summary["recommended"] == "none"
    assert "does not make the data clean" in open_report(tmp_path / "runs/audit/report.html")


def test_a_cue_without_an_editor_is_costed_on_the_images_that_lack_it():
    pixels, labels = scenes((500, 500), signal=0)
    marked = plant.inject(pixels, "dithering", plant.choose(labels, 1, 0.7))
    run = featrace.audit(marked, labels, epochs=8, remedies=["skip_carriers"])
    cue, (low, high) = run["cues"][0], run["estimated_clean_accuracy"]
    assert cue["flagged"] and not cue["can_shuffle"] and cue["used"] == "yes"
    # The truth is 0.5. The range is a 95% interval that rests on 28 images of the second class.
    assert low < 0.5 and 0.45 < high < run["validation_accuracy"] - 0.15
    assert "skip_carriers" in by_name(run["remedies"])


def test_a_cue_on_a_whole_class_without_an_editor_leaves_the_cost_undetermined():
    pixels, labels = scenes((150, 150), signal=2)
    run = featrace.audit(
        plant.inject(pixels, "nearest_resize", labels == 1), labels, epochs=6, remedies=["none"]
    )
    assert run["cues"][0]["reliance"] is None and run["estimated_clean_accuracy"][0] == 0.5
    assert "undetermined" in render_text(run)


def test_groups_get_verdicts_and_rank_the_remedies(tmp_path, open_report):
    pixels, labels = scenes((750, 750), size=16, signal=2)
    rare = np.arange(1500) % 15 == 0
    images = np.where(rare[:, None, None, None], pixels[:, :, ::-1], pixels)
    groups = np.where(rare, "upside down", "upright")
    groups[1:4] = "tiny"
    run = featrace.audit(images, labels, groups=groups, epochs=6, out=tmp_path / "run")
    found = by_name(run["groups"])
    assert found["upright"]["verdict"] == "learned" and found["tiny"]["verdict"] == "undetermined"
    assert (found["upside down"]["size"], found["upside down"]["n_held_out"]) == (100, 40)
    assert run["ranked_by"] == "worst_group"
    assert {"vertical_flip", "quarter_turns", "group_balanced"} <= by_name(run["remedies"]).keys()
    assert "upside down" in open_report(tmp_path / "run/report.html")


def test_upside_down_photographs_are_memorised_until_they_are_flipped(cifar):
    images, labels = photographs(cifar, ("airplane", "ship"), 2000)
    rare = np.arange(4000) % 20 == 0
    images[rare] = images[rare][:, :, ::-1]
    groups = np.where(rare, "upside down", "upright")
    run = featrace.audit(images, labels, groups=groups, remedies=["vertical_flip"])
    common, upside_down = run["groups"]
    assert (common["verdict"], upside_down["verdict"]) == ("learned", "memorised")
    assert run["recommended"] == "vertical_flip"
    assert upside_down["held_out_with_remedy"] > upside_down["held_out_accuracy"] + 0.1


@pytest.mark.skipif(not find_spec("timm"), reason="needs timm")
def test_a_published_model_is_measured_from_the_command_line(cli, cifar, tmp_path):
    write_folder(tmp_path / "images", *photographs(cifar, ("frog", "ship"), 12), ("frog", "ship"))
    model = ("--model", "timm:resnet18.a1_in1k", "--measure-only", "--size", 96)
    # ImageNet's container ship and tailed frog.
    result = cli(
        "audit", "images", *model, "--classes", "ship,frog", "--outputs", "510,32", "--json"
    )
    if "could not be fetched" in result.stderr:
        pytest.skip("needs the model from Hugging Face")
    assert result.summary["classes"] == ["ship", "frog"]
    assert result.summary["validation_accuracy"] > 0.8


def test_an_interrupted_audit_repeats_no_finished_training(cli, tmp_path, monkeypatch):
    write_folder(tmp_path / "images", *scenes((60, 60), signal=3))
    command = ("audit", "images", "--epochs", 10, "--remedies", "crop,flip", "--json")
    unbroken = cli(*command, "--out", "unbroken").summary
    calls, fit = [], network.fit

    def counted(*arguments, **options):
        calls.append(options["transform"])
        if len(calls) == 3:
            raise KeyboardInterrupt
        return fit(*arguments, **options)

    monkeypatch.setattr(network, "fit", counted)
    assert cli(*command).exit_code == 130
    assert cli(*command).summary | {"costs": 0} == unbroken | {"costs": 0}
    assert len(calls) == 4 and calls[3] is calls[2]
    assert not (tmp_path / "runs/audit/.featrace").exists()


def test_a_full_gpu_is_named(cli, tmp_path, monkeypatch):
    def too_large(*_, **__):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(network, "fit", too_large)
    result = cli("audit", write_folder(tmp_path / "images", *scenes((12, 12))))
    assert result.exit_code == 1 and "Lower --batch-size" in result.stderr


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"learning_rate": 1e30}, "finite"), ({"model": "constant"}, "one class")],
)
@pytest.mark.filterwarnings("ignore:Epoch")
def test_a_failed_training_is_never_a_finding(tmp_path, options, cause):
    class Constant(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.head = torch.nn.Linear(1, 2)

        def forward(self, images):
            return self.head(images[:, 0, 0, :1] * 0)

    options = {"model": Constant} if "model" in options else options
    run = featrace.audit(*scenes((40, 40)), epochs=4, out=tmp_path / "run", **options)
    assert cause in run["failure"] and render_text(run).startswith("Training failed")
    assert run["recommended"] is None and run["validation_accuracy"] is None


def test_users_own_cue_and_augmentation_from_the_command_line(cli, tmp_path):
    pixels, labels = scenes((150, 150), signal=0)
    pixels[labels == 1, :, :8] = 255 - (255 - pixels[labels == 1, :, :8]) // 4
    write_folder(tmp_path / "images", pixels, labels)
    (tmp_path / "mine.py").write_text(
        "import torch\n"
        "def sky(images):\n    return images[:, :, :8].mean(dim=(1, 2, 3))\n"
        "def swap_sky(images):\n"
        "    images[:, :, :8] = images[torch.randperm(len(images)), :, :8]\n    return images\n"
        "def darken(image):\n    return image * torch.rand(())\n"
    )
    own = ("--cue", "mine.py:sky", "--cue", "mine.py:swap_sky", "--augmentation", "mine.py:darken")
    summary = cli("audit", "images", *own, "--epochs", 8, "--remedies", "none", "--json").summary
    cues = by_name(summary["cues"])
    assert cues["sky"]["share"] == pytest.approx({"a": 0, "b": 1}, abs=0.1)  # They overlap.
    assert cues["swap_sky"]["reliance"] > 0.25
    assert by_name(summary["remedies"]).keys() == {"none", "darken"}


def test_a_trained_model_is_measured_with_its_own_outputs(tmp_path, open_report):
    pixels, labels = scenes((150, 150))
    pixels[plant.choose(labels, 1, 0.9), :, 3:6, 3:6] = np.array([255, 0, 255])[:, None, None]

    class Peeks(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.head = torch.nn.Linear(1, 3)
            self.head.weight.data = torch.tensor([[1.0], [0], [-1]])
            self.head.bias.data = torch.tensor([-1.6, 9, 1.6])

        def forward(self, images):
            return self.head(images[:, :1, 4, 4] - images[:, 1:2, 4, 4])

    options = {"model": Peeks(), "measure_only": True, "std": [0.5], "mean": [0.5]}
    with pytest.raises(featrace.InputError, match="3 outputs"):
        featrace.audit(pixels, labels, **options)
    run = featrace.audit(pixels, labels, outputs=[2, 0], out=tmp_path / "run", **options)
    assert run["validation_accuracy"] == pytest.approx(0.95)
    assert run["cues"][0]["reliance"] == pytest.approx(0.45, abs=0.08)
    low, high = run["estimated_clean_accuracy"]
    assert 0.3 < low < 0.5 < high < 0.7
    assert np.unravel_index(run.arrays["regions.final"].argmax(), (4, 4)) == (0, 0)
    assert run["surround"]["verdict"] == "surround"
    assert "taking a shortcut" in open_report(tmp_path / "run/report.html")


def test_users_text_stays_text(cli, tmp_path, open_report):
    pixels, labels = scenes((80, 80, 80), signal=3)
    names = ("<script>alert(1)<b>", "$x_1$ [red]", "=1+1")
    write_folder(tmp_path / "images", plant.inject(pixels, "patch", labels == 2), labels, names)
    files = [path.relative_to(tmp_path / "images") for path in (tmp_path / "images").glob("*/*")]
    pd.DataFrame({"file": files, "group": [f.parent.name for f in files]}).to_csv(
        tmp_path / "g.csv"
    )
    result = cli("audit", "images", "--groups", "g.csv", "--epochs", 8, "--remedies", "none")
    text = open_report(tmp_path / "runs/audit/report.html")
    assert all(name in text for name in names) and "=1+1" in result.stdout
    assert set(pd.read_csv(tmp_path / "runs/audit/carriers.csv")["label"]) == {"'=1+1"}


def test_splits_duplicates_small_classes_and_unreadable_files_are_reported(cli, tmp_path):
    pixels, labels = scenes((60, 60, 3), signal=3)
    write_folder(tmp_path / "images/train", pixels, labels, "abc")
    write_folder(tmp_path / "images/val", pixels[50:70], labels[50:70])
    (tmp_path / "images/train/a/broken.png").write_bytes(b"")
    summary = cli("audit", "images", "--epochs", 10, "--remedies", "none", "--json").summary
    assert (summary["n_images"], summary["n_held_out"]) == (143, 20)
    assert [item["file"] for item in summary["skipped"]] == ["train/a/broken.png"]
    assert [(leak["split"], leak["n_leaked"]) for leak in summary["leaks"]] == [("validation", 20)]
    assert {"name": "artefacts", "reason": "Too few images to check “c”."} in summary["incomplete"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent"], "absent"),
        (["images/a"], "class"),
        (["images", "--model", "resnet21"], "Did you mean 'resnet20'"),
        (["images", "--remedies", "corp"], "Did you mean 'crop'"),
        (["images", "--epochs", "0"], "epochs"),
        (["images", "--size", "4"], "size"),
        (["images", "--device", "tpu"], "tpu"),
        (["images", "--measure-only"], "untrained"),
        (["images", "--out", "images"], "not a featrace run"),
    ],
)
def test_bad_input_exits_2_and_leaves_nothing(cli, tmp_path, arguments, message):
    write_folder(tmp_path / "images", *scenes((12, 12)))
    result = cli("audit", *arguments)
    assert result.exit_code == 2 and message in result.stderr and not result.stdout
    assert not list(tmp_path.glob("runs/*"))


def test_a_mark_with_a_place_for_each_class_is_told_by_its_places():
    pixels, labels = scenes((150, 150))
    run = featrace.audit(
        plant.paper_rows(pixels, labels, rows=(3, 28), share=1), labels, scan_only=True
    )
    (finding,) = run["findings"]
    assert finding["title"] == "The place of a line gives the class away"
    assert re.search("at the top in (99|100)% of “0”", finding["evidence"])
    assert re.search("at the bottom in (99|100)% of “1”", finding["evidence"])
    assert finding["severity"] == "high"


def test_digits_that_only_look_alike_are_no_leak():
    digits = load_digits()
    pixels = np.kron(digits.images * 15, np.ones((4, 4))).astype(np.uint8)[..., None].repeat(3, 3)
    pixels = np.array([Image.fromarray(own).filter(ImageFilter.BoxBlur(2)) for own in pixels])
    test = pixels[::4], digits.target[::4] % 2
    kept = np.arange(len(pixels)) % 4 > 0
    run = featrace.audit(pixels[kept], digits.target[kept] % 2, test=test, scan_only=True)
    copies = [found for found in run["findings"] if found["kind"] in ("leak", "duplicates")]
    assert not copies and any("edited duplicates could not be told" in own for own in run["notes"])
