"""The scan of a dataset's pixels, from its rows to its artefacts."""

from dataclasses import replace

import numpy as np

from featrace.arrays import Array
from featrace.data.split import Split
from featrace.issues.feature import WHOLE_CLASS
from featrace.modalities.images.images import Images
from featrace.modalities.images.pixels.viewer import Viewer
from featrace.modalities.images.scan.artefact import Artefact
from featrace.modalities.images.scan.candidate import Candidate
from featrace.modalities.images.scan.confirm.survey import Survey
from featrace.modalities.images.scan.describe.describer import Describer
from featrace.modalities.images.scan.describe.marks import describe_hidden_mark
from featrace.modalities.images.scan.describe.moving import finds_its_marks, outlasts_shrinking
from featrace.modalities.images.scan.describe.unflagged import unflagged_cues
from featrace.modalities.images.scan.families import (
    CAST,
    COLOUR,
    COMPRESSION,
    FREQUENCY,
    LEVELS,
    MARK,
    PATTERN,
    TONE,
    Family,
)
from featrace.modalities.images.scan.merge.candidates import Match, merge
from featrace.modalities.images.scan.merge.twins import join_twins
from featrace.modalities.images.shrinking import leaves_a_trace
from featrace.progress import stage
from featrace.stats.association import agreement

_ALIKE = 0.6
_TRIED = 12


def scan(
    images: Images, labels: Array, split: Split, seed: int, shrunk: bool
) -> tuple[list[Artefact], list[Candidate]]:
    """The artefacts, the flagged ones first, and every candidate that was weighed.

    They are sought on the split's two halves, and every image is then scored.
    `shrunk` if the learner is given the shrunken images, and not the files.
    """
    generator, viewer = np.random.default_rng([seed, 4]), Viewer(images, split.searched)
    with stage("Scanning for artefacts", len(split.searched)) as advance:
        looks = viewer.look(split.searched, advance)
        survey = Survey(viewer, looks, labels, (split.selection, split.confirmation), generator)
    describer = Describer(survey, generator)
    cues = _cues_among(survey.candidates, describer, shrunk)
    if cues and not any(cue.flagged for cue in cues):
        # What parts whole classes explains everything else away, and may only be their subject.
        partial = [own for own in survey.candidates if own.evidence.share <= WHOLE_CLASS]
        cues = [*_cues_among(partial, describer, shrunk), *cues]
    cues = join_twins(cues, survey.rows)
    cues += [_with_boxes(cue, images.size) for cue in unflagged_cues(describer, cues)]
    names = [cue.name for cue in cues]
    return [
        _in_the_files(cue, images, names[:end].count(cue.name))
        for end, cue in enumerate(cues, start=1)
    ], survey.candidates


def _cues_among(candidates: list[Candidate], describer: Describer, shrunk: bool) -> list[Artefact]:
    survey, cues = describer.survey, []
    for match in merge(candidates, describer.labels, describer.locate):
        cue = _with_boxes(_portrait(match, describer), survey.pixels.shape[2])
        if cue.gauge is None and not survey.reads_the_files(match.seen_by):
            cue = replace(cue, gauge=match.seen_by.scorer)
        if shrunk and (cue.family is MARK or survey.reads_the_files(match.seen_by)):
            cue = _once_shrunk(cue, survey)
        probability = max(match.seen_by.probability, match.marker.probability)
        if _may_be_the_subject(cue, match.marker):
            cue = replace(cue, looks="undetermined", doubt="subject")
        cues.append(replace(cue, probability=probability))
    return cues


def _in_the_files(cue: Artefact, images: Images, ordinal: int) -> Artefact:
    """With each box, which was in shares of the sides, in the file's own pixels."""
    side = images.size if images.resized and cue.boxes is not None else 0
    boxes = None if cue.boxes is None else np.rint(cue.boxes * np.tile(images.sizes(), 2))
    description = replace(cue.description, side=side, ordinal=ordinal)
    return replace(cue, description=description, boxes=boxes)


def _with_boxes(cue: Artefact, side: int) -> Artefact:
    """A mark at a fixed place has the same box, in shares of the sides, on every carrier."""
    if cue.boxes is not None:
        return replace(cue, boxes=np.where(cue.carriers[:, None], cue.boxes, np.nan))
    for place in cue.description.places:
        if place.rows and place.columns:
            (top, bottom), (left, right) = place.rows, place.columns
            box = np.array([left, top, right + 1, bottom + 1]) / side
            return replace(cue, boxes=np.where(cue.carriers[:, None], box, np.nan))
    return cue


def _portrait(match: Match, describer: Describer) -> Artefact:
    marker, cue = match.marker, match.located
    if cue is not None and cue.description.kind == "overlay":
        # A wave in a fixed phase is a pattern too.
        cue = _located_by(FREQUENCY, marker, describer) or cue
    if cue is not None:
        # Merging may have found a candidate that tells its carriers better.
        return cue if cue.evidence is marker.evidence else describer.marked_by(cue, marker)
    # A statistic may be surer of a wave or a mark than the search for it is.
    for family in (FREQUENCY, PATTERN, MARK):
        cue = cue or _located_by(family, marker, describer)
    if cue is None and describer.survey.is_aligned:
        cue = describe_hidden_mark(describer.contrast(marker))
    return cue or describer.as_presence(marker, *(other.marker for other in match.apart_from))


def _may_be_the_subject(cue: Artefact, marker: Candidate) -> bool:
    """Night against day, or ripe against green: light and colour may be what defines a class."""
    of_light, traced = cue.family in (TONE, COLOUR, CAST), marker.family in (COMPRESSION, LEVELS)
    return of_light and not traced and marker.evidence.share > WHOLE_CLASS


def _located_by(family: Family, marker: Candidate, describer: Describer) -> Artefact | None:
    """The marker's cue as seen by a candidate of `family` with like carriers, flagged or not."""
    own = [found for found in describer.survey.candidates if found.family is family]
    closeness = {found: agreement(found.carriers, marker.carriers) for found in own}
    closest = max(own, key=closeness.__getitem__, default=None)
    # A wave's portrait is a test of its own. A mark's is not, so it needs a gap.
    if closest and closeness[closest] > _ALIKE and (closest.has_gap or family is FREQUENCY):
        return describer.locate(closest, marker)
    return None


def _once_shrunk(cue: Artefact, survey: Survey) -> Artefact:
    """Whether one that was found in the files shows, and can be edited, in the small images."""
    images, carriers = survey.viewer.images, np.flatnonzero(cue.carriers)[:_TRIED]
    if cue.family is not MARK:
        own = survey.rows[survey.labels[survey.rows] == cue.target]
        return replace(cue, survives=leaves_a_trace(own, cue.carriers, images))
    survives = outlasts_shrinking(cue, [survey.copy_of(row) for row in carriers], images.size)
    editable = finds_its_marks(cue, images.at(carriers, images.size))
    return replace(cue, survives=survives, editors=cue.editors if editable else ())
