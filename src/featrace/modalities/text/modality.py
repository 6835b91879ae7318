"""Texts as a modality. They are learned by the probe, on a pretrained encoder's embeddings."""

import re
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import HashingVectorizer

from featrace.arrays import Array
from featrace.checks.base import Check, CheckResult, PartialInput
from featrace.data.dataset import Dataset
from featrace.data.duplicates import NearDuplicates
from featrace.data.embeddings import Embeddings
from featrace.data.split import Split
from featrace.evaluate.model import Mitigation
from featrace.issues.issue import Issue, spread
from featrace.modalities.base import Encoder, Facts, Modality, Offer
from featrace.modalities.settings import NO_BACKBONE, Settings
from featrace.modalities.text.checks.empty import EmptyTexts
from featrace.modalities.text.checks.form import Form
from featrace.modalities.text.checks.one_field import OneField
from featrace.modalities.text.checks.word_shift import WordShift
from featrace.modalities.text.duplicates import near_texts
from featrace.modalities.text.editor import TextEditor, features_of
from featrace.modalities.text.excerpts import excerpt
from featrace.modalities.text.masking import INSERTED, MASK, SHUFFLE, Masking
from featrace.models.hub import Unavailable
from featrace.models.text_encoder import DEFAULT_TEXT_ENCODER, TextEncoder
from featrace.progress import announce

if TYPE_CHECKING:
    from featrace.evaluate.learner import Learner
    from featrace.evaluate.study import Study

_HASHED_FEATURES, _TEXTS_PROBED = 1024, 500
# The default encoder takes little more than one token for an English word.
_TOKENS_A_WORD, _UNKNOWN_SHARE = 1.6, 0.03
_MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# Effects are measured on as many texts as this share of the set, within these counts.
_MEASURED_SHARE, _MEASURED = 0.08, (200, 2000)


class TextModality(Modality):
    """`texts` has a column for each field."""

    name = "text"
    has_samples = has_excerpts = True

    def __init__(self, texts: pd.DataFrame, settings: Settings) -> None:
        super().__init__(settings, None)
        self.texts = texts
        self._encoder: TextEncoder | None = None

    def near_duplicates(self, dataset: Dataset, rows: Array) -> NearDuplicates:
        return near_texts(self.texts, rows)

    def encode(self, dataset: Dataset, stack: ExitStack) -> None:
        super().encode(dataset, stack)
        settings = self.settings
        if settings.backbone == NO_BACKBONE or (settings.scan_only and settings.backbone is None):
            flag = "--scan-only" if settings.scan_only else "--backbone none"
            self.without_embeddings = CheckResult.skipped(f"{flag} computes no embeddings.")
            return
        from featrace.training.batches import choose_device

        device = str(choose_device(settings.device))
        try:
            encoder = TextEncoder(settings.backbone or DEFAULT_TEXT_ENCODER, device)
        except Unavailable as error:
            if settings.backbone:
                raise
            self._do_without("The backbone could not be loaded.", str(error))
            return
        if self._is_foreign(encoder):
            advice = f"For other languages than English, give --backbone {_MULTILINGUAL}."
            if not settings.backbone:
                self._do_without("The backbone does not know the texts' language.", advice)
                return
            self.notes.append(f"{encoder.name} seems not to know these texts' words. {advice}")
        self._encoder, self.embeddings = encoder, Embeddings(features_of(encoder, self.texts))
        self._note_the_cut(encoder)

    def checks(self) -> list[Check]:
        return [kind(self.texts) for kind in (EmptyTexts, Form, OneField, WordShift)]

    def read(self, row: int) -> str | tuple[str, ...]:
        fields = tuple(self.texts.iloc[int(row)])
        return fields if fields[1:] else fields[0]

    def partial_inputs(self, rows: Array) -> list[PartialInput]:
        lengths = np.log1p(self.texts.iloc[rows].map(len).to_numpy(float))
        sees = "the number of characters"
        return [PartialInput(name="length", words="their length", sees=sees, features=lengths)]

    def editor(self) -> TextEditor | None:
        return TextEditor(self.texts, self.sketch(), self._encoder) if self._encoder else None

    def learner(self, dataset: Dataset, split: Split, issues: list[Issue]) -> "Learner":
        from featrace.evaluate.probe_learner import ProbeLearner

        seed = self.settings.seed
        learner = ProbeLearner(dataset, split, issues, self.sketch(), self.editor(), seed)
        # Rare words change few of the texts, and only those cost anything.
        changed = np.any([own.affected for own in issues if own.intervention], axis=0).mean()
        measured = np.clip(_MEASURED_SHARE * len(dataset) / max(changed, 0.01), *_MEASURED)
        learner.budget = replace(learner.budget, measured=int(measured))
        return learner

    def offer(self, study: "Study", weighing: dict[str, Mitigation]) -> Offer:
        offered = dict(weighing)
        if words := tuple(edit.shuffle for edit in study.evaluator.edited.values()):
            offered[MASK] = Mitigation(MASK, augmentation=Masking(words))
            offered[SHUFFLE] = Mitigation(SHUFFLE, augmentation=Masking(words, INSERTED))
        return Offer(offered, list(offered))

    def sketch(self) -> Array:
        return self._hashed if self.embeddings is None else self.embeddings.matrix

    def excerpt(self, row: int, marks: Sequence[str]) -> str:
        return excerpt(self.texts.iloc[row], marks)

    def facts(self) -> Facts:
        own = self._encoder
        return Facts(backbone=Encoder(own.name, own.length) if own else None)

    @cached_property
    def _hashed(self) -> Array:
        """A bag of words, or of letters in a script that has no spaces."""
        pattern = r"[\u0e00-\u0e7f\u3040-\u9fff]|[#@]?\w+"
        bag = HashingVectorizer(
            n_features=_HASHED_FEATURES, token_pattern=pattern, binary=True, dtype=np.float32
        )
        return np.hstack([bag.transform(self.texts[name]).toarray() for name in self.texts])

    def _do_without(self, reason: str, advice: str) -> None:
        self.without_embeddings = CheckResult.failed(reason)
        self.notes.append(f"{reason} The audit went on with a bag of words. {advice}")
        announce(self.notes[-1])

    def _is_foreign(self, encoder: TextEncoder) -> bool:
        """A vocabulary breaks the words of a language that it does not know into many pieces."""
        texts = self.texts.iloc[spread(np.arange(len(self.texts)), _TEXTS_PROBED)].to_numpy()
        plain = r"(?<![#@/.\w])[^\W\d_]+(?![/\w])"
        words = [word for text in texts.ravel() for word in re.findall(plain, text)[:50]]
        if not words:
            return False
        extra = len(encoder.tokens([""])[0])
        tokens = [token for own in encoder.tokens(words) for token in own]
        count = len(tokens) - extra * len(words)
        unknown = tokens.count(encoder.unknown_token)  # type: ignore[arg-type]
        finely = encoder.name == DEFAULT_TEXT_ENCODER and count > _TOKENS_A_WORD * len(words)
        return finely or unknown > _UNKNOWN_SHARE * count

    def _note_the_cut(self, encoder: TextEncoder) -> None:
        long = [text for text in self.texts.to_numpy().ravel() if len(text) > encoder.length]
        if cut := sum(len(encoder.tokens([text])[0]) >= encoder.length for text in long):
            self.notes.append(
                f"The model reads only the first {encoder.length} tokens, which cuts {cut:,} texts "
                "short. The checks of duplicates and of words read all of each."
            )
