"""One mark that stands in a different place in each class is one artefact."""

from dataclasses import replace

import numpy as np
from scipy import signal

from featrace.arrays import Array
from featrace.modalities.images.pixels.batch import as_picture
from featrace.modalities.images.scan.artefact import Artefact
from featrace.stats.association import agreement

_ALIKE = 0.45


def join_twins(artefacts: list[Artefact], rows: Array) -> list[Artefact]:
    """Twins are judged on `rows`."""
    joined: list[Artefact] = []
    for artefact in artefacts:
        for index, earlier in enumerate(joined):
            if _likeness(earlier, artefact, rows) > _ALIKE:
                joined[index] = _both(earlier, artefact)
                break
        else:
            joined.append(artefact)
    return joined


def _likeness(earlier: Artefact, later: Artefact, rows: Array) -> float:
    """The best match of the later mark at any shift within the earlier, if on other images."""
    first, second, places = earlier.template, later.template, earlier.description.places
    if first is None or second is None or not (places and later.description.places):
        return 0.0
    if agreement(earlier.affected[rows], later.affected[rows]) > 0:
        return 0.0
    match = signal.fftconvolve(first, second[:, ::-1, ::-1], axes=(1, 2)).sum(axis=0).max()
    one_place = np.linalg.norm(first) / np.sqrt(len(places))
    return float(match / (one_place * np.linalg.norm(second) + 1e-9))


def _both(earlier: Artefact, later: Artefact) -> Artefact:
    assert earlier.boxes is not None and later.boxes is not None
    assert earlier.template is not None and later.template is not None
    places = earlier.description.places + later.description.places
    template = earlier.template + later.template
    return replace(
        earlier,
        description=replace(earlier.description, places=places),
        scores=np.maximum(earlier.scores, later.scores),
        boxes=np.where((later.scores > earlier.scores)[:, None], later.boxes, earlier.boxes),
        editors=earlier.editors + later.editors,
        picture=as_picture(template, signed=True),
        template=template,
    )
