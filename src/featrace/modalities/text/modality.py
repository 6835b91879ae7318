"""Texts as a modality. They are learned by the probe, on a pretrained encoder's embeddings."""

import re
from collections import Counter
from collections.abc import Sequence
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
from featrace.modalities.text.language import foreign_languages, lacks_the_script
from featrace.modalities.text.masking import INSERTED, MASK, SHUFFLE, Masking
from featrace.models.hub import Unavailable
from featrace.models.text_encoder import DEFAULT_TEXT_ENCODER, TextEncoder
from featrace.progress import announce

if TYPE_CHECKING:
    from featrace.evaluate.learner import Learner
    from featrace.evaluate.study import Study

_HASHED_FEATURES, _TEXTS_PROBED = 1024, 500
# Of English tweets, questions and reviews, under 1% are taken for another language.
_PARTLY_FOREIGN, _MOSTLY_FOREIGN = 0.05, 0.5
_KNOWS_MANY = re.compile(r"(?i)multilingual|xlm|labse")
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

    def encode(self, dataset: Dataset) -> None:
        super().encode(dataset)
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
        if not self._suits(encoder):
            return
        self._encoder, self.embeddings = encoder, Embeddings(features_of(encoder, self.texts))
        self._note_the_cut(encoder)

    def checks(self) -> list[Check]:
        texts, form = self.texts, Form(self.texts, self._fills_the_encoder)
        return [EmptyTexts(texts), form, OneField(texts), WordShift(texts)]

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

    def _suits(self, encoder: TextEncoder) -> bool:
        """Notes the texts that it may not know. Only the default is given up for that."""
        probed = self.texts.iloc[spread(np.arange(len(self.texts)), _TEXTS_PROBED)]
        texts = [" ".join(fields) for fields in probed.to_numpy()]
        found = Counter() if _KNOWS_MANY.search(encoder.name) else foreign_languages(texts)
        share = found.total() / len(texts)
        advice = f"For other languages than English, give --backbone {_MULTILINGUAL}."
        codes = ", ".join(code for code, _ in found.most_common(3))
        seen = f"About {share:.0%} of the texts are not in English ({codes})."
        if share >= _MOSTLY_FOREIGN and not self.settings.backbone:
            self._do_without("The backbone does not know the texts' language.", f"{seen} {advice}")
            return False
        if lacks_the_script(encoder, texts):
            self.notes.append(f"{encoder.name} seems not to know these texts' words. {advice}")
        elif share >= _PARTLY_FOREIGN:
            self.notes.append(f"{seen} {encoder.name} may misread those. {advice}")
        return True

    def _fills_the_encoder(self, text: str) -> bool:
        own = self._encoder
        return bool(own and len(text) > own.length and len(own.tokens([text])[0]) >= own.length)

    def _note_the_cut(self, encoder: TextEncoder) -> None:
        if cut := sum(any(map(self._fills_the_encoder, own)) for own in self.texts.to_numpy()):
            self.notes.append(
                f"The model reads only the first {encoder.length} tokens, which cuts {cut:,} texts "
                "short. The checks of duplicates and of words read all of each."
            )
