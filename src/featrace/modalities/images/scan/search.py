"""The scan of a dataset's pixels, from its rows to its artefacts."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import cv2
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
from featrace.modalities.images.scan.describe.unflagged import unflagged_artefacts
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


@contextmanager
def _without_opencvs_threads() -> Iterator[None]:
    """On images this small they save no time, and spin for a fifteenth of the scan's."""
    count = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        yield
    finally:
        cv2.setNumThreads(count)


@_without_opencvs_threads()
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
    artefacts = _artefacts_among(survey.candidates, describer, shrunk)
    if artefacts and not any(artefact.flagged for artefact in artefacts):
        # What parts whole classes explains everything else away, and may only be their subject.
        partial = [own for own in survey.candidates if own.evidence.share <= WHOLE_CLASS]
        artefacts = [*_artefacts_among(partial, describer, shrunk), *artefacts]
    artefacts = join_twins(artefacts, survey.rows)
    artefacts += [
        _with_boxes(artefact, images.size) for artefact in unflagged_artefacts(describer, artefacts)
    ]
    names = [artefact.name for artefact in artefacts]
    return [
        _in_the_files(artefact, images, names[:end].count(artefact.name))
        for end, artefact in enumerate(artefacts, start=1)
    ], survey.candidates


def _artefacts_among(
    candidates: list[Candidate], describer: Describer, shrunk: bool
) -> list[Artefact]:
    survey, artefacts = describer.survey, []
    for match in merge(candidates, describer.labels, describer.locate):
        if not describer.holds_on_both_halves(match.marker):
            continue
        artefact = _with_boxes(_portrait(match, describer), survey.pixels.shape[2])
        if artefact.gauge is None and not survey.reads_the_files(match.seen_by):
            artefact = replace(artefact, gauge=match.seen_by.scorer)
        if shrunk and (artefact.family is MARK or survey.reads_the_files(match.seen_by)):
            artefact = _once_shrunk(artefact, survey)
        probability = max(match.seen_by.probability, match.marker.probability)
        if _may_be_the_subject(artefact, match.marker):
            artefact = replace(artefact, looks="undetermined", doubt="subject")
        artefacts.append(replace(artefact, probability=probability))
    return artefacts


def _in_the_files(artefact: Artefact, images: Images, ordinal: int) -> Artefact:
    """With each box, which was in shares of the sides, in the file's own pixels."""
    side = images.size if images.resized and artefact.boxes is not None else 0
    boxes = None if artefact.boxes is None else np.rint(artefact.boxes * np.tile(images.sizes(), 2))
    description = replace(artefact.description, side=side, ordinal=ordinal)
    return replace(artefact, description=description, boxes=boxes)


def _with_boxes(artefact: Artefact, side: int) -> Artefact:
    """A mark at a fixed place has the same box, in shares of the sides, on every affected image."""
    if artefact.boxes is not None:
        return replace(artefact, boxes=np.where(artefact.affected[:, None], artefact.boxes, np.nan))
    for place in artefact.description.places:
        if place.rows and place.columns:
            (top, bottom), (left, right) = place.rows, place.columns
            box = np.array([left, top, right + 1, bottom + 1]) / side
            return replace(artefact, boxes=np.where(artefact.affected[:, None], box, np.nan))
    return artefact


def _portrait(match: Match, describer: Describer) -> Artefact:
    marker, artefact = match.marker, match.located
    if artefact is not None and artefact.description.kind == "overlay":
        # A wave in a fixed phase is a pattern too.
        artefact = _located_by(FREQUENCY, marker, describer) or artefact
    if artefact is not None:
        # Merging may have found a candidate that tells its affected images better.
        return (
            artefact
            if artefact.evidence is marker.evidence
            else describer.marked_by(artefact, marker)
        )
    # A statistic may be surer of a wave or a mark than the search for it is.
    for family in (FREQUENCY, PATTERN, MARK):
        artefact = artefact or _located_by(family, marker, describer)
    if artefact is None and describer.survey.is_aligned:
        artefact = describe_hidden_mark(describer.contrast(marker))
    return artefact or describer.as_presence(marker, *(other.marker for other in match.apart_from))


def _may_be_the_subject(artefact: Artefact, marker: Candidate) -> bool:
    """Night against day, or ripe against green: light and colour may be what defines a class."""
    of_light, traced = (
        artefact.family in (TONE, COLOUR, CAST),
        marker.family in (COMPRESSION, LEVELS),
    )
    return of_light and not traced and marker.evidence.share > WHOLE_CLASS


def _located_by(family: Family, marker: Candidate, describer: Describer) -> Artefact | None:
    """The marker's artefact as seen by a candidate of `family` on like images, flagged or not."""
    own = [found for found in describer.survey.candidates if found.family is family]
    closeness = {found: agreement(found.affected, marker.affected) for found in own}
    closest = max(own, key=closeness.__getitem__, default=None)
    # A wave's portrait is a test of its own. A mark's is not, so it needs a gap.
    if closest and closeness[closest] > _ALIKE and (closest.has_gap or family is FREQUENCY):
        return describer.locate(closest, marker)
    return None


def _once_shrunk(artefact: Artefact, survey: Survey) -> Artefact:
    """Whether one that was found in the files shows, and can be edited, in the small images."""
    images, affected = survey.viewer.images, np.flatnonzero(artefact.affected)[:_TRIED]
    if artefact.family is not MARK:
        own = survey.rows[survey.labels[survey.rows] == artefact.target]
        return replace(artefact, survives=leaves_a_trace(own, artefact.affected, images))
    survives = outlasts_shrinking(artefact, [survey.copy_of(row) for row in affected], images.size)
    editable = finds_its_marks(artefact, images.at(affected, images.size))
    return replace(artefact, survives=survives, editors=artefact.editors if editable else ())
