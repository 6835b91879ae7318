"""A spurious feature's figures, in the words and the rounding of its finding."""

from typing import Any

from featrace.issues.words import joined, percent, points, points_within, quoted
from featrace.reporting.figures import png
from featrace.runs.record import Run

_MOST_CLASSES = 8
_ERRORS_IN_HALF_AN_INTERVAL = 1.96


def described_features(run: Run) -> list[dict[str, Any]]:
    """The summary's `cues`, each with its `key` in the run's arrays and its figures in words."""
    described = []
    for index, cue in enumerate(run["cues"]):
        picture = run.arrays.get(f"cue{index}.picture")
        added = {
            "key": f"cue{index}",
            "picture": None if picture is None else png(picture),
            "where": _where(cue, run),
            "effect": _effect(cue),
        }
        described.append(cue | added)
    return described


def _where(cue: dict[str, Any], run: Run) -> str:
    if cue["source"] == "content" and "exceptions" in run.tables:
        # Its shares are of one side of an axis, and its finding counts counter-examples.
        against = run.tables["exceptions"]
        counts = against["label"][against["cue"] == cue["name"]].value_counts()
        named = [f"{count:,} of {quoted(name)}" for name, count in counts.items()]
        return f"counter-examples: {joined(named, _MOST_CLASSES) or 'none'}"
    ranked = sorted(cue["share"].items(), key=lambda pair: -pair[1])
    if len({own["class"] for own in cue.get("places", ()) if own.get("class")}) > 1:
        placed = [quoted(own["class"]) for own in cue["places"]]
        return f"a different place in each of {joined(list(dict.fromkeys(placed)), _MOST_CLASSES)}"
    named = [f"{percent(share)} of {quoted(name)}" for name, share in ranked[:_MOST_CLASSES]]
    return ", ".join(named + ["and no more of any other class"] * (len(ranked) > _MOST_CLASSES))


def _effect(cue: dict[str, Any]) -> str:
    if (loss := cue["reliance"]) is None:
        return "not measured"
    if interval := cue.get("reliance_interval"):
        return points_within(loss, interval)
    if cue["reliance_error"] is None:
        return points(loss)
    half = _ERRORS_IN_HALF_AN_INTERVAL * cue["reliance_error"]
    return points_within(loss, (loss - half, loss + half))
