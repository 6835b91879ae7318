"""From a survey's flagged candidates to cues, with boxes in the files' own pixels."""

from dataclasses import replace
from typing import Literal

import numpy as np

from featrace.arrays import Array
from featrace.cues.candidate import Candidate
from featrace.cues.confirm.survey import Survey
from featrace.cues.cue import WHOLE_CLASS, Cue
from featrace.cues.describe.marks import portray_hidden_mark
from featrace.cues.describe.moving import finds_its_marks, outlasts_shrinking
from featrace.cues.describe.portrayer import Portrayer
from featrace.cues.families import (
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
from featrace.cues.merge.candidates import Match, merge
from featrace.cues.merge.sources import leaves_a_trace
from featrace.cues.merge.twins import join_twins
from featrace.data.dataset import Images
from featrace.stats.association import agreement

# What the audit's learner is given: the shrunken images, the files, or nothing, if there is none.
Sight = Literal["small", "files", "nothing"]

_ALIKE = 0.6
_TRIED = 12


def flagged_cues(portrayer: Portrayer, sight: Sight) -> list[Cue]:
    """One cue for each thing that set off some of a survey's flagged candidates."""
    survey = portrayer.survey
    cues = _cues_among(survey.candidates, portrayer, sight)
    if cues and not any(cue.flagged for cue in cues):
        # What parts whole classes explains everything else away, and may only be their subject.
        partial = [own for own in survey.candidates if own.evidence.share <= WHOLE_CLASS]
        cues = [*_cues_among(partial, portrayer, sight), *cues]
    return [in_the_files(cue, survey.viewer.images) for cue in join_twins(cues, survey.rows)]


def _cues_among(candidates: list[Candidate], portrayer: Portrayer, sight: Sight) -> list[Cue]:
    survey, cues = portrayer.survey, []
    for match in merge(candidates, portrayer.labels, locate=portrayer.locate):
        cue = with_boxes(_portrait(match, portrayer), survey.pixels.shape[2])
        if cue.gauge is None and not survey.reads_the_files(match.seen_by):
            cue = replace(cue, gauge=match.seen_by.scorer)
        if cue.family is MARK or survey.reads_the_files(match.seen_by):
            cue = _beyond_the_small_image(cue, survey, sight)
        probability = max(match.seen_by.probability or 0, match.marker.probability or 0)
        if _may_be_the_subject(cue, match.marker):
            cue = replace(cue, looks="undetermined", doubt="subject")
        cues.append(replace(cue, probability=probability))
    return cues


def in_the_files(cue: Cue, images: Images) -> Cue:
    """With each carrier's box, which was in shares of the sides, in the file's own pixels."""
    if cue.boxes is None:
        return cue
    description = replace(cue.description, side=images.size if images.resized else 0)
    boxes = np.rint(cue.boxes * np.tile(_sizes(images), 2))
    return replace(cue, description=description, boxes=boxes)


def with_boxes(cue: Cue, side: int) -> Cue:
    """A mark at a fixed place has the same box, in shares of the sides, on every carrier."""
    if cue.boxes is not None:
        return replace(cue, boxes=np.where(cue.carriers[:, None], cue.boxes, np.nan))
    for place in cue.description.places:
        if place.rows and place.columns:
            (top, bottom), (left, right) = place.rows, place.columns
            box = np.array([left, top, right + 1, bottom + 1]) / side
            return replace(cue, boxes=np.where(cue.carriers[:, None], box, np.nan))
    return cue


def _portrait(match: Match, portrayer: Portrayer) -> Cue:
    marker, cue = match.marker, match.located
    if cue is not None and cue.description.kind == "overlay":
        # A wave in a fixed phase is a pattern too.
        cue = _located_by(FREQUENCY, marker, portrayer) or cue
    if cue is not None:
        # Merging may have found a candidate that tells its carriers better.
        return cue if cue.evidence is marker.evidence else portrayer.marked_by(cue, marker)
    # A statistic may be surer of a wave or a mark than the search for it is.
    for family in (FREQUENCY, PATTERN, MARK):
        cue = cue or _located_by(family, marker, portrayer)
    if cue is None and portrayer.survey.is_aligned:
        cue = portray_hidden_mark(portrayer.contrast(marker))
    return cue or portrayer.as_presence(marker, *(other.marker for other in match.apart_from))


def _may_be_the_subject(cue: Cue, marker: Candidate) -> bool:
    """Night against day, or ripe against green: light and colour may be what defines a class."""
    of_light, traced = cue.family in (TONE, COLOUR, CAST), marker.family in (COMPRESSION, LEVELS)
    return of_light and not traced and marker.evidence.share > WHOLE_CLASS


def _located_by(family: Family, marker: Candidate, portrayer: Portrayer) -> Cue | None:
    """The marker's cue as seen by a candidate of `family` with like carriers, flagged or not."""
    own = [found for found in portrayer.survey.candidates if found.family is family]
    closeness = {found: agreement(found.carriers, marker.carriers) for found in own}
    closest = max(own, key=closeness.__getitem__, default=None)
    # A wave's portrait is a test of its own. A mark's is not, so it needs a gap.
    if closest and closeness[closest] > _ALIKE and (closest.has_gap or family is FREQUENCY):
        return portrayer.locate(closest, marker)
    return None


def _beyond_the_small_image(cue: Cue, survey: Survey, sight: Sight) -> Cue:
    """Whether the learner sees a cue that was found in the files, and whether it can be edited."""
    if sight == "files":
        return cue
    images, carriers = survey.viewer.images, np.flatnonzero(cue.carriers)[:_TRIED]
    if cue.family is MARK:
        copies = [survey.copy_of(row) for row in carriers]
        survives: bool | None = outlasts_shrinking(cue, copies, images.size)
        if sight == "small" and not finds_its_marks(cue, images.at(carriers, images.size)):
            cue = replace(cue, editors=())
    else:
        survives = leaves_a_trace(cue, survey.labels, survey.rows, survey.seen_when_small())
    return replace(cue, survives=survives if sight == "small" else survives or None)


def _sizes(images: Images) -> Array:
    """Widths and heights. Images from one array all have the same."""
    if images.headers is None:
        return np.array([images.reader.read(0).shape[1::-1]])
    return np.asarray(images.headers[["width", "height"]], float)
