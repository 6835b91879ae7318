"""How well phrases describe images, by a vision-language model such as SigLIP or CLIP."""

import hashlib
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch

from featrace.arrays import Array, Pixels
from featrace.data.imageset import ImageReader
from featrace.errors import InputError
from featrace.modalities.images.encoding.encoder import halving_pays
from featrace.modalities.images.encoding.streaming import Pass, run_pass
from featrace.models.backbone import Backbone
from featrace.models.cache import Cache
from featrace.models.hub import CONFIG, has_tokenizer, model_folder, read_settings
from featrace.models.pretrained import load_network, load_tokenizer
from featrace.progress import stage
from featrace.training.batches import choose_device
from featrace.training.models import seeded

_BATCH = 8
_TOKENIZER_FILES = ("*token*.json", "vocab.*", "merges.txt", "*.model")


class Captioner:
    """Images and phrases are cached, and the model is loaded only for those that are new."""

    def __init__(self, model: Backbone, device: str = "auto", cache: Cache | None = None) -> None:
        self._about, self._cache = model, cache or Cache()
        self._device, self._halved = choose_device(device), halving_pays(device)
        has_text = "text_config" in read_settings(model_folder(model.repository) / CONFIG)
        self._folder = model_folder(model.repository, text=has_text)
        if not has_text or not has_tokenizer(self._folder):
            raise InputError(
                f"{model.name} does not match images with text, so it cannot score attributes. "
                "Give --namer a SigLIP or CLIP model, or none."
            )

    def likeness(self, reader: ImageReader, rows: Array, phrases: Sequence[str]) -> Array:
        """(rows, phrases): cosines."""
        work = Pass(f"{self._about.identity}/joint", self._about.size, self._see, _BATCH)
        reader = self._about.resizing(reader)
        images = run_pass(work, reader, rows, self._cache, "Scoring named attributes")
        return np.asarray(images @ self._read(phrases).T)

    def _read(self, phrases: Sequence[str]) -> Array:
        keys = {phrase: f"{self._text_identity}:{phrase!a}" for phrase in phrases}
        known = self._cache.get(list(keys.values()))
        if new := [phrase for phrase, key in keys.items() if key not in known]:
            with stage("Encoding the attributes' phrases, once", len(new)) as advance:
                for start in range(0, len(new), _BATCH):
                    batch = new[start : start + _BATCH]
                    vectors = self._unit("get_text_features", input_ids=self._tokens(batch))
                    entries = dict(zip(map(keys.__getitem__, batch), vectors, strict=True))
                    self._cache.put(entries)
                    known |= entries
                    advance(len(batch))
        return np.stack([known[keys[phrase]] for phrase in phrases])

    def _see(self, batches: Iterator[Pixels]) -> Iterator[Array]:
        for images in batches:
            values = torch.from_numpy(self._about.pixel_values(images))
            yield self._unit("get_image_features", pixel_values=values)

    def _unit(self, method: str, **inputs: torch.Tensor) -> Array:
        halved = torch.autocast("cpu", torch.bfloat16, enabled=self._halved)
        with torch.inference_mode(), halved:
            moved = {name: value.to(self._device) for name, value in inputs.items()}
            output = getattr(self._model, method)(**moved)
            vectors = getattr(output, "pooler_output", output).float()
            return np.asarray(torch.nn.functional.normalize(vectors).cpu())

    def _tokens(self, phrases: list[str]) -> torch.Tensor:
        # SigLIP reads its last position, so every phrase is padded to the length it was trained on.
        length = self._model.config.text_config.max_position_embeddings
        options = {"padding": "max_length", "max_length": length, "truncation": True}
        return torch.tensor(self._tokenizer(phrases, **options)["input_ids"])

    @cached_property
    def _text_identity(self) -> str:
        digest = hashlib.sha256(self._about.digest.encode())
        for pattern in _TOKENIZER_FILES:
            for file in sorted(self._folder.glob(pattern)):
                digest.update(file.read_bytes())
        return f"{digest.hexdigest()[:24]}/phrase"

    @cached_property
    def _tokenizer(self) -> Any:
        tokenizer = load_tokenizer(self._folder)
        if tokenizer.pad_token is None:
            raise InputError(
                f"The tokenizer of {self._about.name} has no padding token. Save it there again "
                "with tokenizer.save_pretrained, or give --namer none."
            )
        return tokenizer

    @cached_property
    def _model(self) -> Any:
        with seeded(0):
            model, missing = load_network(self._folder)
        if missing:
            raise InputError(
                f"{self._about.name} lacks {missing[0]}, so it cannot match images with text. Give "
                "--namer a whole SigLIP or CLIP model, or none."
            )
        return model.to(self._device).eval()
