"""Hugging Face image classifiers, against transformers' own processor and model."""

import json

import numpy as np
import pytest
import torch
import transformers
from PIL import Image

from featrace import InputError
from featrace.training.batches import predict
from featrace.training.class_names import class_names, outputs_by_name
from featrace.training.loop import Recipe, fit
from featrace.training.models import seeded
from featrace.training.user_models import input_size, load_model
from featrace.training.whole_images import predict_whole, resizes_itself

PIXELS = np.random.default_rng(0).integers(256, size=(6, 3, 40, 40), dtype=np.uint8)
NAMES = ["tabby, tabby cat", "Golden Retriever", "ship"]
_VIT = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
KINDS = {
    "vit": (_VIT | {"image_size": 32, "patch_size": 8}, {"size": {"height": 32, "width": 32}}),
    "resnet": (
        {"embedding_size": 4, "hidden_sizes": [8], "depths": [1]},
        {"size": {"shortest_edge": 24}, "crop_pct": 0.75, "image_mean": [0.4, 0.5, 0.6]},
    ),
}


def save(folder, kind, maker=transformers.AutoModelForImageClassification):
    architecture, preprocessing = KINDS[kind]
    config = transformers.AutoConfig.for_model(
        kind, id2label=dict(enumerate(NAMES)), **architecture
    )
    with seeded(0):
        maker.from_config(config).save_pretrained(folder)
    processor = {"vit": "ViTImageProcessor", "resnet": "ConvNextImageProcessor"}[kind]
    settings = preprocessing | {"image_processor_type": processor}
    (folder / "preprocessor_config.json").write_text(json.dumps(settings))
    return folder


@pytest.fixture(scope="module", params=KINDS)
def folder(request, tmp_path_factory):
    return save(tmp_path_factory.mktemp(request.param), request.param)


def own_logits(folder, images=PIXELS):
    pictures = [Image.fromarray(image.transpose(1, 2, 0)) for image in images]
    inputs = transformers.AutoImageProcessor.from_pretrained(folder)(pictures, return_tensors="pt")
    with torch.no_grad():
        return own_model(folder)(**inputs).logits.numpy()


def own_model(folder):
    return transformers.AutoModelForImageClassification.from_pretrained(folder)


def measured(spec, **options):
    return load_model(spec, n_classes=2, size=40, keep_head=True, **options)


def test_predictions_equal_transformers_own(folder):
    expected = own_logits(folder)
    for spec in (folder, f"hf:{folder}", own_model(folder)):
        np.testing.assert_allclose(predict(measured(spec), PIXELS), expected, atol=1e-6)
    assert input_size(str(folder)) == 32
    assert not np.allclose(predict(measured(folder, mean=0, std=1), PIXELS), expected, atol=1e-6)


def test_whole_images_of_any_shape_give_transformers_own_predictions(folder):
    images, model = [PIXELS[0, :, :21], PIXELS[1, :, :, :9], PIXELS[2]], measured(folder)
    assert resizes_itself(torch.nn.Sequential(model)) and not resizes_itself(model.network)
    logits = predict_whole(model, lambda row: images[row].transpose(1, 2, 0), np.arange(3))
    np.testing.assert_allclose(logits, own_logits(folder, images), atol=1e-6)


def test_weights_load_under_their_saved_names_and_their_own(folder, tmp_path):
    tuned = own_model(folder)
    with torch.no_grad():
        for weight in tuned.parameters():
            weight.mul_(1.5)
    tuned.save_pretrained(tmp_path)
    torch.save({"state_dict": tuned.state_dict()}, tmp_path / "tuned.ckpt")
    for weights in (tmp_path, tmp_path / "tuned.ckpt"):
        loaded = measured(folder, weights=weights).network
        torch.testing.assert_close(loaded.state_dict(), tuned.state_dict())


def test_it_trains_with_a_new_head(folder):
    model = load_model(folder, n_classes=2, size=40)
    before = predict(model, PIXELS)
    assert fit(model, PIXELS, np.arange(6) % 2, Recipe(epochs=1), seed=0)
    assert before.shape == (6, 2) and not np.allclose(before, predict(model, PIXELS))


def test_classes_are_matched_by_name(folder):
    model = measured(folder)
    assert class_names(model) == NAMES
    assert outputs_by_name(model, ["golden_retriever", "Ship", "tabby-cat"], 3) == [1, 2, 0]
    assert outputs_by_name(model, ["ship", "tabby"], 3) == [2, 0]
    assert outputs_by_name(model, ["0", "1", "ship"], 3) is None
    with pytest.raises(InputError, match=r"'ships' matches no.*Did you mean 'ship'.*--outputs"):
        outputs_by_name(model, ["ships", "tabby", "golden retriever"], 3)


def test_a_backbone_can_be_trained_but_not_measured(tmp_path):
    save(tmp_path, "resnet", transformers.AutoModel)
    with pytest.raises(InputError, match="no trained classifier"):
        measured(tmp_path)
    assert predict(load_model(tmp_path, n_classes=4, size=40), PIXELS).shape == (6, 4)


def test_what_is_no_classifier_is_explained(tmp_path):
    checkpoint = save(tmp_path / "checkpoint-5", "resnet")
    with pytest.raises(InputError, match="folders in it: checkpoint-5"):
        measured(tmp_path)
    with pytest.raises(InputError, match="no folder"):
        measured(tmp_path / "absent")
    (checkpoint / "preprocessor_config.json").unlink()
    with pytest.warns(UserWarning, match="no preprocessor_config.json"):
        measured(checkpoint)
    whole = own_model(checkpoint)
    (checkpoint / "model.safetensors").unlink()
    torch.save(whole, checkpoint / "pytorch_model.bin")
    with pytest.raises(InputError, match=r"pickle.*save_pretrained"):
        measured(checkpoint)
    for config, message in [
        ({"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}, "code of its own"),
        ({"model_type": "bert"}, "another kind.*image classifier"),
    ]:
        (checkpoint / "config.json").write_text(json.dumps(config))
        with pytest.raises(InputError, match=message):
            measured(checkpoint)
