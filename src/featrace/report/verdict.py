"""The audit's verdict in words, from its summary. The terminal and the page show the same."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

Summary = Mapping[str, Any]

_CLASSES_NAMED, _GROUPS_NAMED = 3, 5
# Test accuracy this far under the estimate is no sampling error.
_FAR_BELOW = 0.1
_MEASURES = {
    "worst_group": "in the worst group",
    "without_cues": "without the cue",
    "validation": "in validation",
}
_DOUBTS = {
    "subject": "Undetermined, since the subject itself could cause it",
    "evidence": "Undetermined, with too few images to confirm it",
    "model": "Undetermined, since only the model's own answers show it",
}


def verdict(summary: Summary) -> list[str]:
    """One paragraph for each thing that there is to say, the most important first."""
    paragraphs = [_headline(summary)]
    paragraphs += [_cue(cue) for cue in summary["cues"] if cue["looks"] != "natural"]
    if summary["validation_accuracy"] is not None:
        paragraphs += [_accuracy(summary), *_leanings(summary), *_groups(summary["groups"])]
        paragraphs += [*_remedy(summary), *_test(summary)]
    return paragraphs


def span(pair: Sequence[float]) -> str:
    return " to ".join(dict.fromkeys(f"{end:.0%}" for end in pair))


def _points(fraction: float) -> str:
    count = round(100 * fraction)
    return "1 point" if count == 1 else f"{count} points"


def _flagged(summary: Summary, used: str | None = None) -> list[Summary]:
    return [cue for cue in summary["cues"] if cue["flagged"] and used in (None, cue["used"])]


def _headline(summary: Summary) -> str:
    flagged, used = _flagged(summary), _flagged(summary, "yes")
    if summary["failure"]:
        return (
            f"Training failed: {summary['failure']}. Nothing can be said about the model; try "
            "another --learning-rate, more --epochs or another --model."
        )
    if used:
        cues = "a cue that looks" if len(used) == 1 else f"{len(used)} cues that look"
        return f"The model is taking a shortcut: it relies on {cues} artificial."
    if not flagged:
        return "No cue was flagged. That does not make the data clean: only some kinds can be seen."
    found = "A cue that looks artificial goes with the class."
    if len(flagged) > 1:
        found = f"{len(flagged)} cues that look artificial go with the class."
    if summary["validation_accuracy"] is None:
        return found
    if flagged == _flagged(summary, "no"):
        return f"{found} This model does not rely on that, but another might."
    return f"{found} Whether this model relies on that is undetermined."


def _cue(cue: Summary) -> str:
    lead = "Flagged" if cue["flagged"] else _DOUBTS.get(cue["doubt"], "Your cue")
    text = f"{lead}: {cue['name']}"
    if cue["share"]:
        ranked = sorted(cue["share"].items(), key=lambda item: -item[1])[:_CLASSES_NAMED]
        common = [f"{share:.0%} of {name}" for name, share in ranked if share >= ranked[0][1] / 3]
        text += f", on {', '.join(common)}"
    text += " (in the files)." if cue["source"] == "file" else "."
    if cue["used"] == "yes":
        cause = "Shuffling it" if cue["can_shuffle"] else "Its absence"
        text += f" {cause} costs the model {_points(cue['reliance'])}."
    elif cue["survives"] is False:
        text += " No trace of it reaches this model's input."
    if cue["flagged"] and cue["may_be_signal"]:
        text += " It may be real signal: you decide."
    return text


def _at_chance(summary: Summary) -> bool:
    return bool(summary["validation_interval"][0] <= summary["chance"])


def _accuracy(summary: Summary) -> str:
    value, interval = summary["validation_accuracy"], span(summary["validation_interval"])
    if _at_chance(summary):
        return (
            f"Validation accuracy is {value:.0%} ({interval}), not clearly above chance, so little "
            "can be read from this model. Try more samples, more --epochs or another --model."
        )
    if summary["unavoidable_cues"]:
        return (
            f"Validation reads {value:.0%}. The accuracy without the cue is undetermined, since it "
            "cannot be edited out and nearly every image of a class has it. Add images of that "
            "class without it."
        )
    if not summary["unwanted_cues"]:
        return f"Validation accuracy is {value:.0%} ({interval})."
    link = "but" if _flagged(summary, "yes") else "and"
    cues = "that cue" if len(summary["unwanted_cues"]) == 1 else "those cues"
    return (
        f"Validation reads {value:.0%}, {link} on images without {cues} expect about "
        f"{span(summary['estimated_clean_accuracy'])} (an estimate)."
    )


def _leanings(summary: Summary) -> Iterator[str]:
    if _flagged(summary, "yes") or _at_chance(summary):
        return
    natural = [c for c in summary["cues"] if c["looks"] == "natural" and c["used"] == "yes"]
    if natural:
        natural.sort(key=lambda cue: -cue["reliance"])
        named = ", ".join(f"{cue['name']} ({_points(cue['reliance'])})" for cue in natural)
        yield f"The model relies on {named}, which may be real signal: you decide."
    if (surround := summary["surround"]) and surround["verdict"] == "surround":
        yield (
            "It leans on the outer half of the image, which in photographs is mostly background: "
            f"with the centre hidden, it is right {surround['alone']:.0%} of the time "
            f"(chance is {summary['chance']:.0%})."
        )


def _groups(groups: Sequence[Summary]) -> Iterator[str]:
    for group in groups:
        if group["verdict"] == "memorised":
            yield (
                f"The group {group['name']} is memorised: {group['train_accuracy']:.0%} in "
                f"training, {group['held_out_accuracy']:.0%} held out."
            )
    if names := [group["name"] for group in groups if group["verdict"] == "undetermined"]:
        more = " and more" if len(names) > _GROUPS_NAMED else ""
        yield f"Undetermined groups: {', '.join(names[:_GROUPS_NAMED])}{more}."


def _remedy(summary: Summary) -> Iterator[str]:
    remedies, name = {row["name"]: row for row in summary["remedies"]}, summary["recommended"]
    if name is None:
        return
    if len(remedies) == 1:
        yield "No remedy was tried."
    elif name == "none":
        yield "No remedy that was tried did clearly better than none."
    else:
        yield (
            f"Use {name}: {remedies[name]['score']:.0%} {_MEASURES[summary['ranked_by']]}, "
            f"against {remedies['none']['score']:.0%} with no remedy."
        )
    if len(remedies) > 1 and summary["unavoidable_cues"]:
        cues = " or ".join(summary["unavoidable_cues"])
        yield f"This ranking cannot see whether a remedy weakens {cues}."


def _test(summary: Summary) -> Iterator[str]:
    on_test = {row["name"]: row["test_accuracy"] for row in summary["remedies"]}
    plain, name = on_test["none"], summary["recommended"]
    if plain is None:
        return
    text = f"On the test set, which chose nothing: {plain:.0%}"
    if name not in (None, "none"):
        text += f" with no remedy, {on_test[name]:.0%} with {name}"
    if plain < summary["estimated_clean_accuracy"][0] - _FAR_BELOW:
        text += ". That is far below the estimate: the test set differs in a way that was not found"
    yield f"{text}."
