"""From a weighed candidate to an artefact that can show and shuffle itself."""

from dataclasses import replace

import numpy as np

from featrace.arrays import Array
from featrace.issues.feature import WHOLE_CLASS
from featrace.modalities.images.pixels.maps import COMPACT
from featrace.modalities.images.scan.artefact import Artefact
from featrace.modalities.images.scan.candidate import Candidate
from featrace.modalities.images.scan.confirm.survey import Survey
from featrace.modalities.images.scan.describe.contrast import Contrast, contrast
from featrace.modalities.images.scan.describe.marks import describe_pattern, describe_region
from featrace.modalities.images.scan.describe.moving import describe_moving_mark
from featrace.modalities.images.scan.describe.naming import closest_edit
from featrace.modalities.images.scan.describe.processing import UNNAMED, describe_processing
from featrace.modalities.images.scan.describe.waves import describe_wave
from featrace.modalities.images.scan.detectors import Detector
from featrace.modalities.images.scan.families import FREQUENCY, PATTERN, REGION, RESAMPLING
from featrace.modalities.images.scan.flag.traits import is_commoner
from featrace.modalities.images.scan.propose.maps import Template
from featrace.modalities.images.scan.propose.statistics import Blend
from featrace.stats.association import agreement

_SAME_MARK = 0.5


class Describer:
    """`rows` are the survey's, in random order. `labels` are those of its confirming half."""

    def __init__(self, survey: Survey, generator: np.random.Generator) -> None:
        self.survey = survey
        self.rows = generator.permutation(survey.rows)
        self.labels = survey.labels[survey.confirm]
        self._artefacts: dict[Candidate, Artefact] = {}

    def contrast(self, marker: Candidate, *without: Candidate) -> Contrast:
        """Images with and without the marker, among the rows that have none of `without`."""
        rows = self.rows
        for other in without:
            rows = rows[~self._bare_artefact(other).affected[rows]]
        return contrast(self._bare_artefact(marker), self.survey.pixels, self.survey.labels, rows)

    def describe(self, marker: Candidate, *without: Candidate) -> Artefact:
        """As a processing of the whole image."""
        sample = self.contrast(marker, *without)
        artefact = describe_processing(sample, self.survey)
        if artefact.family is RESAMPLING or artefact.description.subject == UNNAMED:
            return describe_wave(sample) or artefact
        return artefact

    def as_presence(self, marker: Candidate, *without: Candidate) -> Artefact:
        """Of two classes that differ wholly, it is the blurred or noisy one that is affected."""
        artefact, scorer = self.describe(marker, *without), marker.scorer
        whole = self.survey.n_classes == 2 and marker.evidence.share > WHOLE_CLASS
        if not whole or not isinstance(scorer, Blend):
            return artefact
        opposite = replace(
            marker, target=1 - marker.target, scorer=replace(scorer, weights=-scorer.weights)
        )
        opposite = self.survey.weigh(opposite, -marker.scores)
        if opposite.evidence.share <= WHOLE_CLASS:
            return artefact
        fits = {own: closest_edit(self.contrast(own), self.survey)[1] for own in (marker, opposite)}
        return artefact if fits[marker] >= fits[opposite] else self.describe(opposite)

    def locate(self, seen_by: Candidate, marker: Candidate) -> Artefact | None:
        """The wave or the mark that `seen_by` saw, if it proves to be one."""
        family, support, scorer = seen_by.family, seen_by.support, seen_by.scorer
        if isinstance(scorer, Detector):
            threshold = seen_by.evidence.threshold
            return describe_moving_mark(self.contrast(marker), scorer, threshold, self.survey)
        if isinstance(scorer, Template) and scorer.in_centre:
            return self._in_the_centre(seen_by, marker)
        if family is FREQUENCY:
            wave = describe_wave(self._for_a_wave(marker))
            return wave and self.marked_by(wave, marker)
        if family is PATTERN and support is not None:
            support = self._with_other_parts(support, marker)
            return describe_pattern(self.contrast(marker), support, self.survey.is_aligned)
        if family is REGION and support is not None and support.mean() < COMPACT:
            return describe_region(self.contrast(marker), support)
        return None

    def holds_on_both_halves(self, marker: Candidate) -> bool:
        """Of hundreds of candidates, some are commoner in their class on one half by chance."""
        survey = self.survey
        affected, labels = self._bare_artefact(marker).affected, survey.labels[survey.rows]
        own, others = labels == marker.target, np.isin(labels, marker.reference)
        return is_commoner(affected[survey.rows[own]], affected[survey.rows[others]])

    def marked_by(self, artefact: Artefact, marker: Candidate) -> Artefact:
        """`artefact`, with the affected images that `marker` tells."""
        bare = self._bare_artefact(marker)
        return replace(artefact, target=bare.target, scores=bare.scores, evidence=bare.evidence)

    def _bare_artefact(self, marker: Candidate) -> Artefact:
        if marker not in self._artefacts:
            threshold = marker.evidence.threshold
            self._artefacts[marker] = Artefact(
                description=marker.description,
                family=marker.family,
                looks="artificial",
                target=marker.target,
                scores=self.survey.scores(marker) - threshold,
                evidence=marker.evidence,
                probability=marker.probability,
            )
        return self._artefacts[marker]

    def _for_a_wave(self, marker: Candidate) -> Contrast:
        if marker.has_gap:
            return self.contrast(marker)
        # Images picked for their power at a frequency would show a peak there by that alone.
        labels = self.survey.labels
        whole_class = replace(self._bare_artefact(marker), scores=labels == marker.target)
        rows = self.rows[np.isin(labels[self.rows], [marker.target, *marker.reference])]
        return contrast(whole_class, self.survey.pixels, labels, rows)

    def _in_the_centre(self, seen_by: Candidate, marker: Candidate) -> Artefact | None:
        """A wave or a pattern in the grain. Its places and editors mean nothing once resized."""
        survey, wave = self.survey, seen_by.family is FREQUENCY
        assert survey.looks.centres is not None and seen_by.support is not None
        sample = self._for_a_wave(marker) if wave else self.contrast(marker)
        sample = sample.seen_in(survey.looks.centres, survey.rows)
        if wave:
            artefact = describe_wave(sample)
        else:
            artefact = describe_pattern(sample, seen_by.support, survey.is_aligned)
        # A mark that happens to lie there is better found, and boxed, as one that may lie anywhere.
        if artefact is None or not (wave or artefact.description.kind == "overlay"):
            return None
        description = replace(artefact.description, places=(), view="centre")
        return replace(
            self.marked_by(artefact, marker), description=description, editors=(), template=None
        )

    def _with_other_parts(self, support: Array, marker: Candidate) -> Array:
        """Parts of one mark may lie apart; they share their affected images."""
        for other in self.survey.candidates:
            if (
                other.family is not PATTERN
                or other.support is None
                or self.survey.reads_the_files(other)
            ):
                continue
            same = agreement(other.scores, marker.affected) > _SAME_MARK
            trusted = other.flagged or not self.survey.is_aligned
            if same and trusted and (not other.support.all() or support.all()):
                support = support | other.support
        return support
