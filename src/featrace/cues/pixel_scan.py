"""Cues in pixels: at the size that is held, and in views of the full-size images."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from featrace.arrays import Array
from featrace.cues.candidate import Candidate
from featrace.cues.confirm.survey import Survey
from featrace.cues.cue import Cue
from featrace.cues.describe.marks import portray_hidden_mark
from featrace.cues.describe.portrayer import Portrayer
from featrace.cues.description import Description
from featrace.cues.families import FREQUENCY, Family
from featrace.cues.merge.candidates import merge
from featrace.cues.merge.twins import join_twins
from featrace.data.dataset import Dataset, Images
from featrace.data.split import Split, halve
from featrace.progress import stage
from featrace.represent.pixels.views import VIEWS, View, native_views

_MOST_AT_FULL_SIZE = 1600
# All but this share of the images are at least as large as the views.
_SMALLER_SHARE = 0.02


def flagged_cues(portrayer: Portrayer) -> list[Cue]:
    """One cue for each thing that set off some of a survey's flagged candidates."""
    survey, cues = portrayer.survey, []
    for match in merge(survey.candidates, portrayer.labels, survey.risk, portrayer.locate):
        cue = match.located
        if cue is None and match.marker.splits:
            cue = portray_hidden_mark(portrayer.contrast(match.marker))
        if cue is None:
            cue = portrayer.as_presence(match.marker, *(m.marker for m in match.apart_from))
        elif cue.evidence is not match.marker.evidence:
            # Merging found a candidate that tells its carriers better.
            cue = portrayer.marked_by(cue, match.marker)
        cues.append(replace(cue, gauge=cue.gauge or match.seen_by.scorer))
    return join_twins(cues, survey.rows)


def full_size_cues(
    dataset: Dataset, images: Images, split: Split, generator: np.random.Generator
) -> Iterator[tuple[View, list[Cue], list[Candidate]]]:
    """For each view, its flagged cues and every candidate that was weighed."""
    shortest = int(np.quantile(images.shorter_sides(split.searched), _SMALLER_SHARE))
    if not images.resized or shortest <= images.size / 2:
        return
    halves = halve(dataset.labels, split.searched, generator, _MOST_AT_FULL_SIZE)
    # Some scoring rows are read too, so that such a cue can be priced.
    scored = generator.permutation(split.score)[: _MOST_AT_FULL_SIZE // 2]
    rows = np.sort(np.concatenate([*halves, scored]))
    discover, confirm = (np.searchsorted(rows, half) for half in halves)
    views = native_views(images.reader.read, rows, shortest)
    with stage("Scanning at full size", len(views) * (len(discover) + len(confirm))) as advance:
        for view, pixels in zip(VIEWS, views, strict=True):
            survey = Survey(pixels, dataset.labels[rows], discover, confirm, advance)
            found = flagged_cues(Portrayer(survey, generator))
            cues = [
                _outside_the_input(cue, view, rows, len(dataset))
                for cue in found
                if _shows(view, cue.family)
            ]
            yield view, cues, survey.candidates


def _shows(view: View, family: Family) -> bool:
    if view.keeps_texture:
        return not family.of_frames
    return family.located and family is not FREQUENCY


def _outside_the_input(cue: Cue, view: View, rows: Array, count: int) -> Cue:
    """A view's places and editors mean nothing in the image as the model gets it."""
    scores = np.full(count, np.nan)
    scores[rows] = cue.scores
    description = cue.description
    if description.places and cue.family is not FREQUENCY:
        description = Description("named", "mark")
    description = replace(description, places=(), view=view.name)
    return replace(cue, description=description, scores=scores, scorer=None, gauge=None, editors=())
