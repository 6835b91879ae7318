"""A backbone's features, against those of its library's own pipeline with the crop turned off."""

import json

import numpy as np
import pytest
import tokenizers
import torch
import transformers
from image_files import noise, save
from PIL import Image

from featrace import InputError
from featrace.data.images import read_images
from featrace.modalities.images.encoding import embedder
from featrace.modalities.images.encoding.captions import Captioner
from featrace.models.backbone import find_backbone
from featrace.models.cache import Cache
from featrace.models.timm_import import import_timm
from featrace.training.models import seeded

LAYERS = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
VISION = LAYERS | {"intermediate_size": 16, "image_size": 32, "patch_size": 8}
TEXT = LAYERS | {"intermediate_size": 16, "vocab_size": 6, "max_position_embeddings": 5}
TOWERS = {"vision_config": VISION, "text_config": TEXT}
SQUARE = {"size": {"height": 32, "width": 32}}
CROPPED = {"size": {"shortest_edge": 40}, "crop_size": SQUARE["size"]}
# The model's class and configuration, and its processor's.
KINDS = {
    "DINOv2": ("Dinov2Model", VISION, "BitImageProcessor", CROPPED),
    "ViT": ("ViTModel", VISION, "ViTImageProcessor", SQUARE | {"image_mean": 0.3}),
    "MAE": ("ViTMAEModel", VISION, "ViTImageProcessor", SQUARE),
    "CLIP": ("CLIPModel", TOWERS, "CLIPImageProcessor", CROPPED),
    "SigLIP": ("SiglipModel", TOWERS, "SiglipImageProcessor", SQUARE),
    "tuned SigLIP": ("SiglipForImageClassification", TOWERS, "SiglipImageProcessor", SQUARE),
    "BGR": ("ViTModel", VISION, "MobileViTImageProcessor", CROPPED),
}


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    root = tmp_path_factory.mktemp("photos")
    for index, shape in enumerate([(300, 200), (20, 50), (32, 32), (90, 400)]):
        image = Image.fromarray(noise(index, 24)).resize(shape, Image.NEAREST)
        save(root / "ab"[index // 2] / f"{index}.jpg", image)
    return root


def pictures(photos):
    return [Image.open(file) for file in sorted(photos.rglob("*.jpg"))]


def saved(folder, kind):
    name, settings, processor_name, preprocessing = KINDS[kind]
    maker = getattr(transformers, name)
    with seeded(0):
        model = maker(maker.config_class(**settings)).eval()
    model.save_pretrained(folder)
    processor = getattr(transformers, processor_name)(**preprocessing)
    processor.save_pretrained(folder)
    return model, processor


@pytest.fixture
def ours(photos, tmp_path, monkeypatch):
    monkeypatch.setattr(embedder, "halving_pays", lambda device: False)

    def embed(size=None):
        own = embedder.Embedder(find_backbone(str(tmp_path), size), "cpu", Cache(tmp_path / "kept"))
        return own.represent(read_images(photos, size=16).train.reader, 4).matrix

    return embed


@pytest.mark.parametrize("size", [None, 48])
@pytest.mark.parametrize("kind", KINDS)
def test_transformers_own_features(ours, photos, tmp_path, kind, size):
    model, processor = saved(tmp_path, kind)
    model.config.mask_ratio = 0.0
    side = dict.fromkeys(("height", "width"), size or 32)
    inputs = processor(pictures(photos), size=side, do_center_crop=False, return_tensors="pt")
    options = {} if kind == "DINOv2" else {"interpolate_pos_encoding": True}
    with torch.no_grad(), seeded(0):
        hidden = getattr(model, "vision_model", model)(**inputs, **options).last_hidden_state
    pooled = [hidden.mean(1)] if "SigLIP" in kind else [hidden[:, 0], hidden[:, 1:].mean(1)]
    np.testing.assert_allclose(ours(size), torch.hstack(pooled), atol=1e-4)


@pytest.mark.parametrize(("name", "size"), [("test_resnet", 48), ("test_vit", 160)])
def test_timms_own_features(ours, photos, tmp_path, name, size):
    try:
        timm = import_timm()
    except InputError:
        pytest.skip("needs timm")
    with seeded(0):
        model = timm.create_model(name).eval()
    timm.models._hub.save_for_hf(model, tmp_path, safe_serialization=True)
    settings = timm.data.resolve_model_data_config(model)
    resample = Image.Resampling[settings["interpolation"].upper()]
    pixels = np.stack([image.resize((size, size), resample) for image in pictures(photos)])
    values = torch.tensor((pixels / 255 - settings["mean"]) / settings["std"]).float()
    hidden = model.forward_features(values.permute(0, 3, 1, 2)).detach()
    pooled = [hidden.mean((2, 3))] if hidden.ndim == 4 else [hidden[:, 0], hidden[:, 1:].mean(1)]
    np.testing.assert_allclose(ours(size), torch.hstack(pooled), atol=1e-4)
    assert ours(64).shape == ours(size).shape


def test_a_processor_that_was_saved_with_its_tokenizer(ours, tmp_path):
    saved(tmp_path, "CLIP")
    alone, file = ours(), tmp_path / "preprocessor_config.json"
    joint = {"processor_class": "CLIPProcessor", "image_processor": json.loads(file.read_text())}
    (tmp_path / "processor_config.json").write_text(json.dumps(joint))
    file.unlink()
    (tmp_path / "kept").unlink()
    np.testing.assert_array_equal(ours(), alone)
    (tmp_path / "processor_config.json").unlink()
    with pytest.warns(UserWarning, match="no image processor"):
        assert not np.allclose(ours(), alone, atol=1e-3)


def test_a_processor_that_cuts_images_up_is_refused(tmp_path):
    saved(tmp_path, "SigLIP")
    transformers.Siglip2ImageProcessor().save_pretrained(tmp_path)
    with pytest.raises(InputError, match="cannot be"):
        find_backbone(str(tmp_path))


def test_phrases_are_padded_as_the_tokenizer_says(photos, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "featrace.modalities.images.encoding.captions.halving_pays", lambda _: False
    )
    model, processor = saved(tmp_path, "SigLIP")
    words = {"<pad>": 0, "<eos>": 1, "<unk>": 2, "a": 3, "cat": 4}
    inner = tokenizers.Tokenizer(tokenizers.models.WordLevel(words, "<unk>"))
    inner.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    inner.post_processor = tokenizers.processors.TemplateProcessing(
        single="$A <eos>", special_tokens=[("<eos>", 1)]
    )
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=inner, pad_token="<pad>")
    tokenizer.save_pretrained(tmp_path)
    inputs = processor(pictures(photos), return_tensors="pt")
    with torch.no_grad():
        output = model(input_ids=torch.tensor([[3, 4, 1, 0, 0]]), **inputs)
    captioner = Captioner(find_backbone(str(tmp_path)), "cpu", Cache(tmp_path / "kept"))
    found = captioner.likeness(read_images(photos).train.reader, np.arange(4), ["a cat"])
    np.testing.assert_allclose(found, output.image_embeds @ output.text_embeds.T, atol=1e-5)
