"""A pretrained model of text, as the mean of its last layer over a text's tokens."""

import hashlib
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from featrace.arrays import Array
from featrace.errors import InputError
from featrace.models.cache import Cache
from featrace.models.hub import CONFIG, has_tokenizer, model_folder, read_settings, weight_files
from featrace.models.pretrained import load_network, load_tokenizer, loading
from featrace.progress import stage

DEFAULT_TEXT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
_MOST_TOKENS = 512
_TOKENS_A_BATCH, _TEXTS_A_COMMIT = 2048, 512
# No token is longer than this, so the tokenizer need not read a whole book.
_CHARACTERS_A_TOKEN = 16


class TextEncoder:
    """`length` is the most tokens that it reads of a text. Its weights load only when needed."""

    def __init__(self, name: str, device: str) -> None:
        self.name, self._device = name, device
        self._folder = folder = model_folder(name, text=True, images=False)
        if not has_tokenizer(folder):
            raise InputError(f"{name} has no tokenizer. Give a model of text as --backbone.")
        self._tokenizer = load_tokenizer(folder)
        limits = (
            read_settings(folder / "sentence_bert_config.json").get("max_seq_length"),
            read_settings(folder / CONFIG).get("max_position_embeddings"),
            self._tokenizer.model_max_length,
        )
        self.length = int(min(_MOST_TOKENS, *filter(None, limits)))
        digest = hashlib.sha256(str(self.length).encode())
        for file in (*weight_files(folder), folder / CONFIG, *sorted(folder.glob("*token*.json"))):
            with file.open("rb") as stream:
                digest.update(hashlib.file_digest(stream, "sha256").digest())
        self._identity, self._cache = digest.hexdigest()[:24], Cache()

    @property
    def unknown_token(self) -> int | None:
        return self._tokenizer.unk_token_id  # type: ignore[no-any-return]

    def tokens(self, texts: Sequence[str]) -> list[list[int]]:
        cut = [text[: _CHARACTERS_A_TOKEN * self.length] for text in texts]
        return list(self._tokenizer(cut, truncation=True, max_length=self.length)["input_ids"])

    def embed(self, texts: Sequence[str]) -> Array:
        """(texts, features), at unit length."""
        keys = [f"{self._identity}:{hashlib.sha256(t.encode()).hexdigest()[:32]}" for t in texts]
        known = self._cache.get(list(dict.fromkeys(keys)))
        lacking = {key: text for key, text in zip(keys, texts, strict=True) if key not in known}
        # Texts of like length need little padding.
        order = sorted(lacking, key=lambda key: (len(lacking[key]), key))
        with stage("Embedding texts", len(order)) as advance:
            for start in range(0, len(order), _TEXTS_A_COMMIT):
                own = order[start : start + _TEXTS_A_COMMIT]
                found = dict(zip(own, self._run([lacking[key] for key in own]), strict=True))
                self._cache.put(found)
                known |= found
                advance(len(own))
        return np.stack([known[key] for key in keys])

    @cached_property
    def _network(self) -> Any:
        network = load_network(self._folder)[0]
        encoder = network.get_encoder() if network.config.is_encoder_decoder else network
        return encoder.eval().to(self._device)

    def _run(self, texts: list[str]) -> list[Array]:
        import torch

        tokens, network = self.tokens(texts), self._network
        order = np.argsort([-len(own) for own in tokens], kind="stable").tolist()
        found: dict[int, Array] = {}
        while order:
            width = max(len(tokens[order[0]]), 1)
            batch, order = order[: _TOKENS_A_BATCH // width], order[_TOKENS_A_BATCH // width :]
            ids, mask = np.zeros((2, len(batch), width), np.int64)
            for place, index in enumerate(batch):
                ids[place, : len(tokens[index])], mask[place, : len(tokens[index])] = (
                    tokens[index],
                    1,
                )
            ids_in, mask_in = (torch.as_tensor(own, device=network.device) for own in (ids, mask))
            with torch.inference_mode(), loading(self.name):
                states = network(input_ids=ids_in, attention_mask=mask_in).last_hidden_state
                pooled = torch.nn.functional.normalize((states * mask_in[..., None]).sum(dim=1))
            found.update(zip(batch, pooled.cpu().numpy(), strict=True))
        return [found[index] for index in range(len(texts))]
