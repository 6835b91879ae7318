"""The race's text says what its lines show."""

import pandas as pd
import pytest

import featrace
from featrace.modalities.inputs import mitigation_names
from featrace.reporting.pages.audit.mitigations import EXPLAINED
from featrace.reporting.pages.audit.race_story import story

STEPS = [0, 2, 4, 8, 16, 32]
FLAT = [0, 0.01, -0.01, 0.02, 0, 0.01]
EARLY, LATE = [0, 0.3, 0.4, 0.4, 0.4, 0.4], [0, 0, 0, 0.1, 0.4, 0.5]


def told(signal, mark, removed=True, used="undetermined", mitigated=None):
    arms = {"none": (signal, mark)} | ({"crop": mitigated} if mitigated else {})
    rows = [
        (arm, kind, name, step, value, 0.02)
        for arm, lines in arms.items()
        for (kind, name), line in zip([("signal", "rest"), ("cue", "m")], lines, strict=True)
        for step, value in zip(STEPS, line, strict=True)
    ]
    columns = ["arm", "kind", "feature", "step", "strength", "standard_error"]
    summary = {
        "cues": [{"name": "m", "in_words": "a mark", "flagged": True, "used": used}],
        "unwanted_cues": ["m"],
        "unavoidable_cues": [] if removed else ["m"],
        "recommended": list(arms)[-1],
    }
    return " ".join(story(featrace.Run(summary, {"race": pd.DataFrame(rows, columns=columns)})))


def test_a_task_that_was_learned_and_then_lost_is_told_so():
    text = told([0, 0.03, 0.21, 0.27, 0.1, 0.02], LATE, mitigated=(EARLY, FLAT))
    assert text == (
        "The model had begun to learn the task itself by step 4. It came to rely on a mark by step "
        "16, after the task. It then lost what it had learned: after a peak of 27 points at step "
        "8, the blue line ends at 2 points. With crop, the blue line ends at 40 points, and the "
        "model does not clearly rely on a mark."
    )


@pytest.mark.parametrize(
    ("options", "said", "unsaid"),
    [
        ((LATE, EARLY), "a mark by step 2, before the task", "lost"),
        ((EARLY, EARLY), "neither is clearly first", "before"),
        ((FLAT, EARLY), "never clearly learned the task itself", "before"),
        ((EARLY, FLAT), "no clear reliance on a mark", "came to rely"),
        ((EARLY, FLAT, True, "yes"), "too slight", "no clear reliance"),
        ((EARLY, [0, 0.3, 0.3, 0.1, 0, 0]), "much less by the end", "lost"),
        ((EARLY, FLAT, False), "learned to tell the classes apart", "task itself"),
        ((FLAT, EARLY, True, "yes", (FLAT, LATE)), "still relies on a mark", "does not"),
    ],
)
def test_each_shape_has_its_own_words(options, said, unsaid):
    assert said in told(*options) and unsaid not in told(*options)


def test_every_mitigation_is_explained():
    assert EXPLAINED.keys() == set(mitigation_names())
