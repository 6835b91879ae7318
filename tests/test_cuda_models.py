"""Users' models and the Trainer's callback on a GPU. Skipped without an NVIDIA one."""

import json

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from torch import nn

from featrace import Tracker, with_ids
from featrace.training.batches import predict
from featrace.training.devices import has_bfloat16
from featrace.training.loop import Recipe, fit
from featrace.training.models import seeded
from featrace.training.user_models import load_model

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")

GPU = "cuda"
PIXELS = np.random.default_rng(0).integers(256, size=(32, 3, 16, 16), dtype=np.uint8)
LABELS = np.arange(32) % 2


def net(num_classes=2):
    with seeded(0):
        return nn.Sequential(nn.Flatten(), nn.Linear(768, num_classes))


def test_a_checkpoint_from_the_gpu_is_read_onto_the_cpu(tmp_path):
    trained = net(5).to(GPU)
    torch.save({"model": trained.state_dict()}, tmp_path / "w.pt")
    model = load_model(net, n_classes=2, size=16, weights=tmp_path / "w.pt", keep_head=True)
    np.testing.assert_allclose(predict(model, PIXELS), predict(trained, PIXELS), atol=1e-4)


def test_a_hugging_face_model_predicts_alike_and_trains(tmp_path):
    config = transformers.ResNetConfig(embedding_size=4, hidden_sizes=[8], depths=[1])
    transformers.ResNetForImageClassification(config).save_pretrained(tmp_path)
    settings = {"image_processor_type": "ConvNextImageProcessor", "size": {"shortest_edge": 14}}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(settings))
    model = load_model(tmp_path, n_classes=2, size=16)
    expected = predict(model, PIXELS)
    np.testing.assert_allclose(predict(model.to(GPU), PIXELS), expected, atol=1e-2)
    assert fit(model, PIXELS, LABELS, Recipe(epochs=1, mixed_precision=True), seed=0)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_an_onnx_model_may_be_moved_to_the_gpu(tmp_path):
    pytest.importorskip("onnxruntime")
    torch.onnx.export(net(), (torch.ones(1, 3, 16, 16),), tmp_path / "m.onnx", dynamo=False)
    model = load_model(tmp_path / "m.onnx", n_classes=2, size=16, keep_head=True).to(GPU)
    np.testing.assert_allclose(predict(model, PIXELS), predict(net(), PIXELS), atol=1e-4)
    assert model(torch.ones(2, 3, 16, 16, device=GPU)).device.type == GPU


def test_bfloat16_is_used_from_ampere_on():
    assert has_bfloat16(torch.device(GPU)) == (torch.cuda.get_device_capability()[0] >= 8)


class Named(nn.Sequential):
    def forward(self, pixel_values):
        return super().forward(pixel_values)


@pytest.mark.filterwarnings("ignore:The single output")
@pytest.mark.parametrize(("width", "last"), [(1, nn.Sigmoid()), (3, nn.Softmax(dim=1))])
def test_probabilities_and_a_probe_of_dicts_give_the_cpus_record(width, last):
    curves = []
    for device in ("cpu", GPU):
        model = Named(net(width), last).to(device)
        tracker = Tracker(model=model, probe=({"pixel_values": PIXELS}, LABELS))
        outputs = model(torch.tensor(PIXELS, device=device) / 255)
        tracker.log(torch.arange(32), outputs, torch.tensor(LABELS, device=device))
        tracker.end_epoch()
        curves.append(tracker.run().tables["curve"])
    pd.testing.assert_frame_equal(*curves, atol=1e-3)


@pytest.mark.parametrize("precision", [{}, {"fp16": True}])
def test_the_trainers_callback_pairs_ids_with_their_logits(tmp_path, precision):
    pytest.importorskip("accelerate")
    from featrace.huggingface import TrackerCallback

    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 1}
    still = {"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0, "initializer_range": 0.3}
    config = transformers.BertConfig(vocab_size=40, num_hidden_layers=1, **sizes, **still)
    items = [{"input_ids": [1, 2 + i], "label": i % 2} for i in range(32)]
    callback = TrackerCallback(probe=items)
    trainer = transformers.Trainer(
        transformers.BertForSequenceClassification(config),
        transformers.TrainingArguments(
            str(tmp_path), learning_rate=0, num_train_epochs=1, report_to=[], **precision
        ),
        train_dataset=with_ids(items, [f"item {i:02}" for i in range(32)]),
        callbacks=[callback],
    )
    trainer.train()
    assert trainer.model.device.type == GPU
    margin = np.diff(trainer.predict(items).predictions)[:, 0] * (2 * LABELS - 1)
    np.testing.assert_allclose(callback.tracker.samples()["margin"], margin, atol=0.02)
    assert callback.tracker.run()["R"] == pytest.approx(margin.mean(), abs=0.02)
