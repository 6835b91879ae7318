"""ONNX files, against the torch models that they were exported from."""

import json

import numpy as np
import pytest
import torch
from scipy.special import softmax
from torch import nn

from featrace import InputError
from featrace.training.batches import predict
from featrace.training.class_names import class_names
from featrace.training.models import seeded
from featrace.training.user_models import input_size, load_model

onnx = pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

PIXELS = np.random.default_rng(0).integers(256, size=(5, 3, 16, 16), dtype=np.uint8)
IMAGES = torch.tensor(PIXELS) / 255


class FromBytesLast(nn.Module):
    def forward(self, images):
        return images.permute(0, 3, 1, 2).float() / 255


def net(outputs=3):
    with seeded(0):
        return nn.Sequential(nn.Conv2d(3, 2, 3, 2), nn.Flatten(), nn.Linear(98, outputs))


def export(model, example, file, **options):
    torch.onnx.export(model, (example,), file, input_names=["x"], dynamo=False, **options)
    return file


def measured(file, **options):
    return load_model(file, n_classes=3, size=16, keep_head=True, **options)


@pytest.mark.parametrize("batch", [1, 3, None])
def test_any_batch_size_gives_the_same_logits(tmp_path, batch):
    axes = {} if batch else {"dynamic_axes": {"x": [0]}}
    file = export(net(), IMAGES[:batch], tmp_path / "m.onnx", **axes)
    expected = net()((IMAGES - 0.5) / 0.25).detach()
    np.testing.assert_allclose(
        predict(measured(file, mean=0.5, std=0.25), PIXELS), expected, atol=1e-5
    )
    assert input_size(file) == 16
    assert predict(measured(file), PIXELS[..., :9, :9]).shape == (5, 3)


def test_bytes_with_the_channels_last(tmp_path):
    example = torch.tensor(PIXELS[:1]).permute(0, 2, 3, 1)
    file = export(nn.Sequential(FromBytesLast(), net()), example, tmp_path / "m.onnx")
    np.testing.assert_allclose(predict(measured(file), PIXELS), net()(IMAGES).detach(), atol=1e-5)


def test_one_probability_becomes_two_classes(tmp_path):
    model = nn.Sequential(net(1), nn.Sigmoid())
    logits = predict(measured(export(model, IMAGES[:1], tmp_path / "m.onnx")), PIXELS)
    np.testing.assert_allclose(softmax(logits, axis=1)[:, 1:], model(IMAGES).detach(), atol=1e-5)


def test_names_and_preprocessing_come_from_the_file_or_from_beside_it(tmp_path):
    (tmp_path / "onnx").mkdir()
    file = export(net(), IMAGES[:1], tmp_path / "onnx/model.onnx")
    assert class_names(measured(file)) is None
    (tmp_path / "config.json").write_text(json.dumps({"id2label": {1: "b", 0: "a", 2: "c"}}))
    settings = {"image_processor_type": "ViTImageProcessor", "size": 16, "image_std": [0.2] * 3}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(settings))
    model = measured(file)
    assert class_names(model) == ["a", "b", "c"]
    expected = net()((IMAGES - 0.5) / 0.2).detach()
    np.testing.assert_allclose(predict(model, PIXELS), expected, atol=1e-5)
    content = onnx.load(file)
    content.metadata_props.add(key="names", value="{0: 'x', 1: 'y', 2: 'z'}")
    onnx.save(content, file)
    assert class_names(measured(file)) == ["x", "y", "z"]


def test_what_cannot_be_measured_is_explained(tmp_path):
    with pytest.raises(InputError, match="--measure-only"):
        load_model(tmp_path / "m.onnx", n_classes=3, size=16)
    with pytest.raises(InputError, match="no file"):
        measured(tmp_path / "m.onnx")
    (tmp_path / "m.onnx").write_text("not a model")
    with pytest.raises(InputError, match="cannot be loaded as an ONNX model"):
        measured(tmp_path / "m.onnx")
    with pytest.raises(InputError, match="one input of RGB images"):
        measured(export(nn.Linear(4, 3), torch.ones(1, 4), tmp_path / "m.onnx"))


def test_a_last_softmax_is_not_applied_twice(tmp_path):
    model = nn.Sequential(net(), nn.Softmax(dim=1))
    for spec in (export(model, IMAGES[:1], tmp_path / "m.onnx"), model):
        logits = predict(measured(spec), PIXELS)
        np.testing.assert_allclose(softmax(logits, axis=1), model(IMAGES).detach(), atol=1e-5)
