import json
import subprocess
import sys
import textwrap
from importlib.util import find_spec

import pytest
import safetensors.torch
import torch
from torch import nn

from featrace import InputError
from featrace.models.timm_import import import_timm
from featrace.training import timm_models
from featrace.training.callables import load_callable
from featrace.training.class_names import class_names
from featrace.training.models import build_model, seeded
from featrace.training.user_models import input_size, load_model

IMAGES = torch.rand(4, 3, 16, 16, generator=torch.Generator().manual_seed(0))
RESNET = "timm:resnet18.a1_in1k"
needs_timm = pytest.mark.skipif(find_spec("timm") is None, reason="needs timm")


def net(outputs):
    layers = [nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.AdaptiveAvgPool2d(1), nn.Flatten()]
    return nn.Sequential(*layers, nn.Linear(4, outputs)).eval()


def load(spec, n_classes=3, **options):
    return load_model(spec, n_classes=n_classes, size=16, **options).eval()


@pytest.mark.parametrize(
    "spec",
    ["small", net, net(7), lambda: net(7), lambda width=9, num_classes=5: net(num_classes)],
)
def test_every_kind_of_spec_gives_one_logit_a_class(spec):
    assert load(spec)(IMAGES).shape == (4, 3)


def test_a_module_is_copied_and_normalised():
    original = net(3).train()
    before = {name: value.clone() for name, value in original.state_dict().items()}
    model = load(original, mean=(0.1, 0.2, 0.3), std=0.5)
    assert original.training
    centred = (IMAGES - torch.tensor([0.1, 0.2, 0.3]).view(3, 1, 1)) / 0.5
    torch.testing.assert_close(model(IMAGES), original.eval()(centred))
    model.train()(IMAGES)
    assert all(torch.equal(before[name], value) for name, value in original.state_dict().items())


@pytest.mark.parametrize("prefix", ["", "module.", "model._orig_mod."])
def test_weights_keep_their_head_only_when_asked(tmp_path, prefix):
    trained, file = net(7), tmp_path / "w.safetensors"
    safetensors.torch.save_file({prefix + k: v for k, v in trained.state_dict().items()}, file)
    torch.testing.assert_close(load(net, weights=file, keep_head=True)(IMAGES), trained(IMAGES))
    tuned = load(net, weights=file)
    assert tuned(IMAGES).shape == (4, 3)
    assert torch.equal(tuned.network[0].weight, trained[0].weight)


def test_a_built_in_model_takes_weights(tmp_path):
    trained = build_model("small", 5, 16).eval()
    tensors = {name: value.contiguous() for name, value in trained.state_dict().items()}
    safetensors.torch.save_file(tensors, tmp_path / "model.safetensors")
    loaded = load("small", weights=tmp_path, keep_head=True)
    torch.testing.assert_close(loaded(IMAGES), trained(IMAGES))


def test_one_logit_becomes_two():
    single = net(1)
    logits = load(single, n_classes=2)(IMAGES)
    torch.testing.assert_close(logits.softmax(1)[:, 1], single(IMAGES)[:, 0].sigmoid())


def test_a_model_that_ends_in_a_sigmoid_keeps_its_probabilities():
    single = nn.Sequential(net(1), nn.Sigmoid())
    logits = load(single, n_classes=2)(IMAGES)
    torch.testing.assert_close(logits.softmax(1)[:, 1:], single(IMAGES))


def test_an_inner_layer_is_not_taken_for_the_head():
    with pytest.raises(InputError, match="no last linear layer"):
        load(net(3)[:-1])


def test_bad_weights_are_named(tmp_path):
    (tmp_path / "w.pt").write_bytes(b"PK\x03\x04 a zip, as torch.save writes")
    with pytest.raises(InputError, match=r"w\.pt is damaged"):
        load(net, weights=tmp_path / "w.pt")
    safetensors.torch.save_file({"0.weight": torch.ones(2), "x": torch.ones(1)}, tmp_path / "w")
    with pytest.raises(InputError, match=r"missing.*another shape \(0.weight\).*model \(x\)"):
        load(net, weights=tmp_path / "w")


@pytest.mark.parametrize(
    ("spec", "options", "message"),
    [
        ("resnet19", {}, "Did you mean 'resnet18'"),
        ("small", {"keep_head": True}, "untrained"),
        ("small", {"mean": 0.5}, "normalises its own"),
        (net, {"mean": (124, 116, 104)}, r"pixels in 0\.\.1"),
        (net, {"std": 0}, "positive"),
        (lambda: 3, {}, "returned a int"),
        (lambda a, b: net(a), {}, "factory <lambda> failed"),
        (nn.Linear(5, 3), {}, r"fails on images of shape \(2, 3, 16, 16\)"),
        (nn.Flatten(), {}, "768 outputs for 3 classes"),
    ],
)
def test_bad_specs_are_explained(spec, options, message):
    with pytest.raises(InputError, match=message):
        load(spec, **options)


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "my code").mkdir()
    (tmp_path / "my code/sibling_widths.py").write_text("WIDTH = 768\n")
    source = """
        from dataclasses import dataclass
        from torch import nn
        from sibling_widths import WIDTH

        @dataclass
        class Settings:
            width: "int" = WIDTH

        def make(n):
            return nn.Sequential(nn.Flatten(), nn.Linear(Settings().width, n))
    """
    (tmp_path / "my code/nets.py").write_text(textwrap.dedent(source))
    (tmp_path / "local_module.py").write_text("def answer():\n    return 42\n")
    (tmp_path / "broken_module.py").write_text("import absent_dependency\n")
    (tmp_path / "script.py").write_text("raise SystemExit(2)\n")


def test_factories_come_from_files_and_modules(project):
    assert load("my code/nets.py:make")(IMAGES).shape == (4, 3)
    assert load_callable("local_module:answer")() == 42
    assert load_callable("fractions:Fraction.from_float")(0.5) == 0.5


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("nets.py", "does not name a function"),
        ("nets.py:make", "no file nets.py"),
        ("my code/nets.py:mak", "Did you mean 'make'"),
        ("my code/nets.py:WIDTH", "is a int"),
        ("my code/nets:make", "write file.py:function"),
        ("absent_module.inner:f", "no module 'absent_module.inner'"),
        ("broken_module:f", "failed while it was imported.*absent_dependency"),
        ("script.py:f", "SystemExit"),
    ],
)
def test_bad_callables_are_explained(project, spec, message):
    with pytest.raises(InputError, match=message):
        load_callable(spec)


def test_loading_a_callable_imports_no_torch():
    code = "import sys, featrace.training.callables; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@needs_timm
def test_timm_names_are_checked_and_torchvision_is_not_imitated():
    assert (input_size(RESNET), input_size("small"), input_size(net)) == (224, None, None)
    with pytest.raises(InputError, match="Did you mean 'resnet18'"):
        input_size("timm:resnett18")
    with pytest.raises(InputError, match=r"Did you mean 'resnet18\.a1_in1k'"):
        input_size("timm:resnet18.a1_in1")
    assert "torchvision" not in sys.modules or sys.modules["torchvision"].__file__


@needs_timm
def test_a_timm_transformer_is_given_its_own_size():
    input_size(RESNET)
    with seeded(0):
        transformer = sys.modules["timm"].create_model("vit_tiny_patch16_224", depth=1, img_size=32)
    assert load(transformer)(IMAGES).shape == (4, 3)


def timm_network(name, **options):
    with seeded(0):
        return import_timm().create_model(name, **options)


TINY = {"depth": 1, "img_size": 16, "patch_size": 8}


@needs_timm
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("deit_tiny_distilled_patch16_224", TINY),
        ("deit_tiny_distilled_patch16_224", TINY | {"num_classes": 0}),
        ("vit_tiny_patch16_224", TINY | {"num_classes": 0}),
        ("mobilenetv3_small_050", {"num_classes": 0}),
    ],
)
def test_a_timm_module_with_two_heads_or_none_keeps_its_body(name, options):
    original = timm_network(name, **options)
    model = load(original)
    assert model(IMAGES).shape == model.train()(IMAGES).shape == (4, 3)
    now = dict(model.network.named_parameters())
    for key, value in original.named_parameters():
        assert key.startswith("head") or torch.equal(now[key], value), key
    if "num_classes" in options:
        with pytest.raises(InputError, match="no classifier"):
            load(original, keep_head=True)


@needs_timm
def test_timm_weights_that_have_only_an_address_are_fetched(tmp_path, monkeypatch):
    name = "mobilenetv3_small_050"
    trained = timm_network(name).eval()
    torch.save({"state_dict": trained.state_dict()}, tmp_path / "published.pth")
    config = timm_models.timm_config(name) | {"hf_hub_id": None}
    config["url"] = (tmp_path / "published.pth").as_uri()
    monkeypatch.setattr(timm_models, "timm_config", lambda name: config)
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "cache"))
    model = load(f"timm:{name}", keep_head=True, mean=0, std=1)
    torch.testing.assert_close(model(IMAGES), trained(IMAGES), atol=0, rtol=1e-5)
    assert load(f"timm:{name}")(IMAGES).shape == (4, 3)


@needs_timm
def test_the_published_resnet_knows_ships_from_frogs(cifar):
    import numpy as np
    from PIL import Image

    try:
        model = load_model(RESNET, n_classes=2, size=224, keep_head=True)
    except InputError as error:
        if "could not be fetched" not in str(error):
            raise
        pytest.skip("needs Hugging Face")
    files = [cifar / "test" / name / f"{i:04}.jpg" for name in ("frog", "ship") for i in range(6)]
    pixels = np.stack([Image.open(file).resize((128, 128), Image.BICUBIC) for file in files])
    with torch.no_grad():
        logits = model(torch.tensor(pixels).permute(0, 3, 1, 2) / 255)
    assert logits.shape == (12, 1000)
    frogs, ships = [30, 31, 32], [510, 628, 814]
    says_ship = logits[:, ships].amax(1) > logits[:, frogs].amax(1)
    assert (says_ship == (torch.arange(12) >= 6)).sum() >= 11
    assert model.mean.flatten().tolist() == pytest.approx([0.485, 0.456, 0.406])

    tuned = load_model(RESNET, n_classes=3, size=16)
    assert tuned(IMAGES).shape == (4, 3)
    assert torch.equal(tuned.network.conv1.weight, model.network.conv1.weight)


@needs_timm
def test_a_timm_folder_brings_its_names_and_its_normalisation(tmp_path):
    trained = timm_network("test_resnet", num_classes=2).eval()
    safetensors.torch.save_file(trained.state_dict(), tmp_path / "model.safetensors")
    config = {"architecture": "test_resnet", "num_classes": 2, "label_names": ["dog", "cat"]}
    config["pretrained_cfg"] = {"mean": [0.4] * 3, "std": [0.3] * 3, "input_size": [3, 16, 16]}
    (tmp_path / "config.json").write_text(json.dumps(config))
    for spec, weights in ((tmp_path, None), ("timm:test_resnet", tmp_path)):
        model = load(spec, weights=weights, keep_head=True)
        torch.testing.assert_close(model(IMAGES), trained((IMAGES - 0.4) / 0.3))
        assert class_names(model) == ["dog", "cat"]
    assert input_size(tmp_path) == 16 and load(tmp_path)(IMAGES).shape == (4, 3)
