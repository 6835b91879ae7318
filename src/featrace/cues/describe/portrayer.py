"""From a weighed candidate to a cue that can score, show and shuffle itself."""

from dataclasses import dataclass, replace

import numpy as np

from featrace.arrays import Array
from featrace.cues.candidate import Candidate
from featrace.cues.confirm.survey import Survey
from featrace.cues.cue import WHOLE_CLASS, Cue
from featrace.cues.describe.contrast import Contrast, contrast
from featrace.cues.describe.marks import portray_pattern, portray_region
from featrace.cues.describe.statistics import portray_statistic
from featrace.cues.describe.waves import portray_wave
from featrace.cues.families import FREQUENCY, PATTERN, REGION, RESAMPLING
from featrace.cues.propose.statistics import ALL_FAMILIES, Blend
from featrace.represent.pixels.maps import COMPACT
from featrace.represent.pixels.planes import Planes, Scorer
from featrace.stats.association import agreement

_SAME_MARK = 0.5


@dataclass(frozen=True)
class _Above:
    scorer: Scorer
    threshold: float

    def __call__(self, planes: Planes) -> Array:
        return self.scorer(planes) - self.threshold


class Portrayer:
    """`rows` are the survey's, in random order. `labels` are those of its confirming half."""

    def __init__(self, survey: Survey, generator: np.random.Generator) -> None:
        self.survey = survey
        self.rows = generator.permutation(survey.rows)
        self.labels = survey.labels[survey.confirm]
        self._cues: dict[Candidate, Cue] = {}

    def contrast(self, marker: Candidate, *without: Candidate) -> Contrast:
        """The marker's carriers and the rest, among the rows that carry none of `without`."""
        rows = self.rows
        for other in without:
            rows = rows[~self._bare_cue(other).carriers[rows]]
        return contrast(self._bare_cue(marker), self.survey.pixels, self.survey.labels, rows)

    def describe(
        self, marker: Candidate, *without: Candidate, among: tuple[str, ...] = ALL_FAMILIES
    ) -> Cue:
        """Named by the statistic `among` those families that tells its carriers best."""
        sample = self.contrast(marker, *without)
        cue = portray_statistic(sample, self.survey.table, among=among)
        if cue.family is RESAMPLING:
            return portray_wave(sample) or cue
        return cue

    def as_presence(
        self, marker: Candidate, *without: Candidate, among: tuple[str, ...] = ALL_FAMILIES
    ) -> Cue:
        """Of two classes that differ wholly, the one with the blur or the noise has the cue."""
        cue = self.describe(marker, *without, among=among)
        whole = self.survey.n_classes == 2 and marker.evidence.share > WHOLE_CLASS
        if whole and not cue.description.high and isinstance(marker.scorer, Blend):
            mirrored = replace(
                marker,
                target=1 - marker.target,
                reference=1 - marker.reference,
                scorer=Blend(-marker.scorer.weights),
            ).weighed(-marker.scores, self.labels, self.survey.risk)
            if mirrored.evidence.share > WHOLE_CLASS:
                return self.describe(mirrored, among=among)
        return cue

    def locate(self, seen_by: Candidate, marker: Candidate) -> Cue | None:
        """The wave or the mark that `seen_by` saw, if it proves to be one."""
        family, support = seen_by.family, seen_by.support
        if family is FREQUENCY:
            return self._wave(marker)
        if family is PATTERN and support is not None:
            support = self._with_other_parts(support, marker)
            return portray_pattern(self.contrast(marker), support, seen_by.aligned)
        if family is REGION and support is not None and support.mean() < COMPACT:
            return portray_region(self.contrast(marker), support)
        return None

    def marked_by(self, cue: Cue, marker: Candidate) -> Cue:
        """`cue`, with the carriers that `marker` tells."""
        bare = self._bare_cue(marker)
        return replace(
            cue, target=bare.target, scores=bare.scores, scorer=bare.scorer, evidence=bare.evidence
        )

    def _bare_cue(self, marker: Candidate) -> Cue:
        if marker not in self._cues:
            assert marker.scorer is not None
            threshold = marker.evidence.threshold
            self._cues[marker] = Cue(
                description=marker.description,
                family=marker.family,
                looks="artificial",
                target=marker.target,
                scores=self.survey.scores(marker.scorer) - threshold,
                evidence=marker.evidence,
                scorer=_Above(marker.scorer, threshold),
            )
        return self._cues[marker]

    def _wave(self, marker: Candidate) -> Cue | None:
        if marker.has_gap:
            return portray_wave(self.contrast(marker))
        # Images picked for their power at a frequency would show a peak there by that alone.
        labels = self.survey.labels
        whole_class = replace(self._bare_cue(marker), scores=labels == marker.target)
        rows = self.rows[np.isin(labels[self.rows], [marker.target, *marker.reference])]
        wave = portray_wave(contrast(whole_class, self.survey.pixels, labels, rows))
        return wave and self.marked_by(wave, marker)

    def _with_other_parts(self, support: Array, marker: Candidate) -> Array:
        """Parts of one mark may lie apart; they share their carriers."""
        for other in self.survey.candidates:
            if other.family is not PATTERN or other.support is None:
                continue
            same = agreement(other.scores, marker.carriers) > _SAME_MARK
            trusted = other.flagged or not other.aligned
            if same and trusted and (not other.support.all() or support.all()):
                support = support | other.support
        return support
