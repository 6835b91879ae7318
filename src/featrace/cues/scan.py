"""The scan: every cue in a set of images, found without training."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from featrace.arrays import Array, Pixels
from featrace.cues.candidate import agreement
from featrace.cues.contrast import auroc, contrast
from featrace.cues.cue import Cue
from featrace.cues.detect import Halves, Survey, halve
from featrace.cues.file_cues import file_cues
from featrace.cues.flagged import flagged_cues
from featrace.cues.native import VIEWS, native_views
from featrace.cues.portrayer import Portrayer
from featrace.cues.unflagged import unflagged_cues
from featrace.data.images import read_images
from featrace.data.imageset import ImageSet
from featrace.progress import stage

_MOST_AT_FULL_SIZE = 1600
_SAME = 0.7
_RELATED = 0.2


def scan(images: ImageSet, seed: int = 0, rows: Array | None = None) -> list[Cue]:
    """Cues at the model's size, at full size and in the files; the flagged ones first.

    They are looked for in `rows`, and every image is then scored.
    """
    rows = np.arange(len(images)) if rows is None else rows
    generator = np.random.default_rng(seed)
    # Copies of one image would count as independent evidence.
    distinct = np.sort(rows[np.unique(images.fingerprints[rows], return_index=True)[1]])
    halves = halve(images.labels, generator, distinct)
    if not halves.usable:
        return []
    with stage("Scanning for cues", len(halves.rows)) as advance:
        survey = Survey(images.pixels, images.labels, len(images.classes), halves, advance)
        portrayer = Portrayer(survey, images.classes, generator)
        cues = flagged_cues(portrayer)
    others = list(_full_size_cues(images, halves, generator))
    if images.headers is not None:
        others += file_cues(images.headers, images.labels, images.classes, halves)
    for cue in others:
        _add(cues, cue, survey, generator)
    visible = [cue for cue in cues if cue.survives and not np.isnan(cue.scores).any()]
    return _with_distinct_names([*cues, *unflagged_cues(portrayer, visible)])


def scan_pixels(
    pixels: Pixels, labels: Array, classes: tuple[str, ...], seed: int = 0
) -> list[Cue]:
    """The scan of bare (N, 3, H, W) images, all taken to be different."""
    return scan(read_images((pixels, labels), size=pixels.shape[2], classes=classes).train, seed)


def _full_size_cues(
    images: ImageSet, halves: Halves, generator: np.random.Generator
) -> Iterator[Cue]:
    if not images.resized:
        return
    fewer = halve(images.labels, generator, halves.rows, _MOST_AT_FULL_SIZE)
    rows, labels = fewer.rows, images.labels[fewer.rows]
    if images.headers is None:
        shortest = min(images.reader.read(0).shape[:2])
    else:
        shortest = int(images.headers[["width", "height"]].min(axis=1).quantile(0.02))
    if shortest <= images.pixels.shape[2] / 2:
        return
    views = native_views(images.reader.read, rows, shortest)
    within = Halves(np.searchsorted(rows, fewer.select), np.searchsorted(rows, fewer.confirm))
    with stage("Scanning at full size", len(views) * len(rows)) as advance:
        for view, pixels in zip(VIEWS, views, strict=True):
            survey = Survey(pixels, labels, len(images.classes), within, advance)
            for cue in flagged_cues(Portrayer(survey, images.classes, generator)):
                if view.sees(cue.family):
                    scores = np.full(len(images), np.nan)
                    scores[rows] = cue.scores
                    what = "mark" if cue.places and cue.family != "frequency" else cue.name
                    name = f"{what} {view.words}, at full size"
                    yield replace(
                        cue,
                        name=name,
                        scores=scores,
                        scorer=None,
                        gauge=None,
                        editors=(),
                        places=[],
                    )


def _add(cues: list[Cue], new: Cue, survey: Survey, generator: np.random.Generator) -> None:
    """Add a cue from outside the model's input, or join it to the one that has its carriers."""
    for index, old in enumerate(cues):
        if not _same_carriers(old, new, survey.labels):
            continue
        if new.source == "pixels" or old.source == "file":
            cues[index] = replace(old, also=(new.name, *old.also))
        elif old.family in ("pattern", "region", "frequency"):
            # A mark is a cue of its own, whatever else is true of the files that have it.
            cues.append(replace(new, survives=None, also=(old.name,)))
        else:
            # The header names the cause; the pixels showed its effect.
            also = (old.name, *old.also)
            cues[index] = replace(new, editors=old.editors, survives=old.survives, also=also)
        return
    cues.append(replace(new, survives=_leaves_a_trace(new, survey, generator)))


def _same_carriers(old: Cue, new: Cue, labels: Array) -> bool:
    both = ~np.isnan(old.scores + new.scores)
    if abs(agreement(old.carriers[both], new.carriers[both])) > _SAME:
        return True
    # A mark that shrinking has made faint shows on only some of its carriers.
    own = both & (labels == np.argmax(list(new.share.values())))
    least = max(_RELATED, 4 / np.sqrt(max(own.sum(), 1)))
    return new.source == "pixels" and agreement(old.carriers[own], new.carriers[own]) > least


def _leaves_a_trace(cue: Cue, survey: Survey, generator: np.random.Generator) -> bool | None:
    """Whether any statistic at the model's size tells carriers from the rest of their class."""
    rows = generator.permutation(survey.halves.rows)
    rows = rows[~np.isnan(cue.scores[rows])]
    target = int(np.argmax(list(cue.share.values())))
    sample = contrast(survey.pixels, survey.labels, cue.carriers, target, rows)
    if not sample.controlled or not len(sample.marked):
        return None
    separation = np.abs(auroc(survey.table[sample.marked], survey.table[sample.alike]) - 0.5).max()
    error = np.sqrt((1 / len(sample.marked) + 1 / len(sample.alike)) / 12)
    return bool(separation > max(4 * error, 0.1))


def _with_distinct_names(cues: list[Cue]) -> list[Cue]:
    names = [cue.name for cue in cues]
    return [
        replace(cue, name=f"{cue.name} ({earlier + 1})")
        if (earlier := names[:index].count(cue.name))
        else cue
        for index, cue in enumerate(cues)
    ]
