"""How well phrases describe images, by a vision-language model such as SigLIP or CLIP."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch

from featrace.arrays import Array, Pixels
from featrace.data.imageset import ImageReader
from featrace.errors import InputError
from featrace.modalities.images.encoding.encoder import halving_pays, quiet_transformers
from featrace.modalities.images.encoding.streaming import Pass, run_pass
from featrace.models.backbone import Backbone, read_settings
from featrace.models.cache import Cache
from featrace.models.hub import model_folder
from featrace.progress import stage
from featrace.training.batches import choose_device
from featrace.training.models import seeded

_BATCH = 8


class Captioner:
    """Images and phrases are cached, and the model is loaded only for those that are new."""

    def __init__(self, model: Backbone, device: str = "auto", cache: Cache | None = None) -> None:
        self._about, self._cache = model, cache or Cache()
        self._device, self._halved = choose_device(device), halving_pays(device)
        self._folder = model_folder(model.repository)
        config = read_settings(self._folder / "config.json")
        if "text_config" not in config or not (self._folder / "tokenizer.json").is_file():
            raise InputError(
                f"{model.name} does not match images with text, so it cannot name cues. "
                "Give --namer a SigLIP or CLIP model, or none."
            )

    def likeness(self, reader: ImageReader, rows: Array, phrases: Sequence[str]) -> Array:
        """(rows, phrases): cosines."""
        work = Pass(f"{self._about.identity}/joint", self._about.size, self._see, _BATCH)
        images = run_pass(work, reader, rows, self._cache, "Looking for the cue's name")
        return np.asarray(images @ self._read(phrases).T)

    def _read(self, phrases: Sequence[str]) -> Array:
        keys = {phrase: f"{self._about.identity}/phrase:{phrase!a}" for phrase in phrases}
        known = self._cache.get(list(keys.values()))
        if new := [phrase for phrase, key in keys.items() if key not in known]:
            with stage("Reading the vocabulary, once", len(new)) as advance:
                for start in range(0, len(new), _BATCH):
                    batch = new[start : start + _BATCH]
                    vectors = self._unit("get_text_features", input_ids=self._tokens(batch))
                    entries = dict(zip(map(keys.__getitem__, batch), vectors, strict=True))
                    self._cache.put(entries)
                    known |= entries
                    advance(len(batch))
        return np.stack([known[keys[phrase]] for phrase in phrases])

    def _see(self, batches: Iterator[Pixels]) -> Iterator[Array]:
        mean, std = np.array([self._about.mean, self._about.std], np.float32)
        for images in batches:
            values = torch.tensor((images / np.float32(255) - mean) / std).permute(0, 3, 1, 2)
            yield self._unit("get_image_features", pixel_values=values)

    def _unit(self, method: str, **inputs: torch.Tensor) -> Array:
        halved = torch.autocast("cpu", torch.bfloat16, enabled=self._halved)
        with torch.inference_mode(), halved:
            moved = {name: value.to(self._device) for name, value in inputs.items()}
            output = getattr(self._model, method)(**moved)
            vectors = getattr(output, "pooler_output", output).float()
            return np.asarray(torch.nn.functional.normalize(vectors).cpu())

    def _tokens(self, phrases: list[str]) -> torch.Tensor:
        from tokenizers import Tokenizer

        # SigLIP reads its last position, so every phrase is padded to the length it was trained on.
        length = self._model.config.text_config.max_position_embeddings
        tokenizer = Tokenizer.from_file(str(self._folder / "tokenizer.json"))
        tokenizer.no_padding()
        tokenizer.enable_truncation(length)
        encoded = [encoding.ids for encoding in tokenizer.encode_batch(phrases)]
        return torch.tensor([ids + ids[-1:] * (length - len(ids)) for ids in encoded])

    @cached_property
    def _model(self) -> Any:
        from transformers import AutoModel

        try:
            with quiet_transformers(), seeded(0):
                model = AutoModel.from_pretrained(
                    self._folder, dtype=torch.float32, use_safetensors=True, trust_remote_code=False
                )
        except Exception as error:  # Damaged files fail in many ways.
            cause = str(error).strip().partition("\n")[0]
            raise InputError(
                f"{self._about.name} cannot be loaded ({cause}). Delete {self._folder} and fetch "
                "it again, or give --namer none."
            ) from error
        return model.to(self._device).eval()
