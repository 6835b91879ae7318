"""Cues in a representation with named columns."""

from itertools import islice

from featrace.arrays import Array
from featrace.cues.candidate import RISK, Candidate
from featrace.cues.cue import Cue
from featrace.cues.merge.candidates import merge
from featrace.cues.propose.columns import propose
from featrace.data.split import Split
from featrace.represent.representation import Representation

_MOST_CANDIDATES = 400


def column_cues(
    representation: Representation, labels: Array, split: Split
) -> tuple[list[Cue], list[Candidate]]:
    """The flagged cues, and every candidate that was weighed."""
    proposed = list(islice(propose(representation, labels, split.discover), _MOST_CANDIDATES))
    risk, rows = RISK / max(len(proposed), 1), split.confirm
    scores = {candidate.weighed(own[rows], labels[rows], risk): own for candidate, own in proposed}
    markers = [match.marker for match in merge(list(scores), labels[rows], risk)]
    cues = [
        Cue(
            description=marker.description,
            family=marker.family,
            looks="artificial",
            target=marker.target,
            scores=scores[marker] - marker.evidence.threshold,
            evidence=marker.evidence,
            source=representation.source,
        )
        for marker in markers
    ]
    return cues, list(scores)
