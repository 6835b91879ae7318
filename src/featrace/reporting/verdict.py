"""What an audit says around its findings. The terminal and the page show the same sentences."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from featrace.reporting.text import counted

Summary = Mapping[str, Any]

_MOST_NAMED = 3
_MEASURES = {
    "worst_group": "in the worst group",
    "without_cues": "where the shortcuts do not hold",
    "validation": "in validation",
}
_COUNTER_EXAMPLES = re.compile(r"(^|: )exceptions( to cue(?=[ \dand]+$)|$)")
_GROUP_VERDICTS = {"memorised": " The model only memorised it."}
CERTAINTIES = {
    "confirmed": "Confirmed in the data.",
    "likely": "Likely. Check the examples.",
    "undetermined": "Undetermined. It may be as it should be, which only you can tell.",
}
DOUBTS = {
    "subject": "the subject itself could cause it",
    "evidence": "the evidence falls short",
    "model": "only the model's own answers show it",
}


def span(pair: Sequence[float]) -> str:
    return " to ".join(dict.fromkeys(f"{end:.0%}" for end in pair))


def noun(summary: Summary) -> str:
    return {"images": "image", "text": "text", "table": "row"}.get(summary["modality"], "sample")


def extent(summary: Summary) -> str:
    samples = counted(summary["n_images"], noun(summary))
    text = f"{samples} in {counted(len(summary['classes']), 'class')}"
    return text + (f", and {summary['n_test']:,} for testing" if summary["n_test"] else "")


def headline(summary: Summary) -> str:
    if summary["findings"]:
        counts = Counter(finding["severity"] for finding in summary["findings"])
        if len(counts) == 1:
            return f"{counted(counts.total(), 'finding')} of {next(iter(counts))} severity."
        kinds = ", ".join(f"{count} {severity}" for severity, count in counts.items())
        return f"{counted(counts.total(), 'finding')}: {kinds}."
    if summary["incomplete"]:
        return "No findings, but not everything could be checked."
    return "Nothing was found. That does not make the data clean: only some faults can be seen."


def warnings(summary: Summary) -> Iterator[str]:
    """What the audit should have looked at and could not. Checks with one reason share a line."""
    by_reason: dict[str, list[str]] = {}
    for gap in summary["incomplete"]:
        by_reason.setdefault(gap["reason"], []).append(gap["name"])
    if summary["failure"]:
        yield f"Training failed: {summary['failure']}, so nothing can be said about the model."
    for reason, names in list(by_reason.items())[:_MOST_NAMED]:
        yield f"Incomplete ({_some(names)}): {reason}"
    if len(by_reason) > _MOST_NAMED:
        yield f"Incomplete: the report lists {len(by_reason) - _MOST_NAMED} more."


def about_the_checks(summary: Summary) -> str:
    """Every check, by how it ended. One that was skipped has its reason."""
    checks, said = summary["checks"], []
    for status in ("ran", "failed"):
        if names := [check["name"] for check in checks if check["status"] == status]:
            said.append(f"{status.capitalize()}: {', '.join(names)}.")
    skipped: dict[str, list[str]] = {}
    for check in checks:
        if check["status"] == "skipped":
            skipped.setdefault(check["reason"].rstrip("."), []).append(check["name"])
    each = [f"{', '.join(own)} ({why[:1].lower()}{why[1:]})" for why, own in skipped.items()]
    return " ".join([*said, *[f"Skipped: {'; '.join(each)}."] * bool(each)])


def accuracy_is_void(summary: Summary) -> bool:
    return any(finding["voids_accuracy"] for finding in summary["findings"])


def about_the_model(summary: Summary) -> list[str]:
    if summary["failure"]:
        return []
    if summary["validation_accuracy"] is None:
        return ["No model was measured, so no cost is known and no mitigation was tried."]
    if accuracy_is_void(summary):
        return [
            "No accuracy measured on these data can be trusted, and no mitigation is recommended."
        ]
    return [_accuracy(summary), *_groups(summary), *_remedy(summary), *_test(summary)]


def group_in_words(name: str, summary: Summary) -> str:
    """The audit's own groups keep the names by which programs select them in the tables."""
    if summary["settings"].get("groups") is not None:
        return name
    return _COUNTER_EXAMPLES.sub(
        lambda found: f"{found[1]}counter-examples{' to shortcut' * bool(found[2])}", name
    )


def standing(finding: Summary) -> list[str]:
    """What the baseline and the gate make of a finding."""
    words = [finding["status"]]
    if finding["earlier_severity"] not in (None, finding["severity"]):
        words.append(f"was {finding['earlier_severity']}")
    if finding["accepted"]:
        words.append("accepted")
    if finding["lapsed"]:
        words.append(f"no longer accepted, since {finding['lapsed']}")
    return [word for word in words if word]


def about_the_gate(summary: Summary) -> Iterator[str]:
    if comparison := summary["baseline"]:
        counts = [f"{len(comparison[name])} {name}" for name in ("fixed", "new", "persisting")]
        if comparison["unchecked"]:
            counts.append(f"{len(comparison['unchecked'])} not checked this time")
        yield f"Since {comparison['run']}: {', '.join(counts)}."
    if gate := summary["gate"]:
        level = f"--fail-on {gate['fail_on']}"
        said = [f"The gate {'passed' if gate['passed'] else 'failed'} ({level})."]
        if gate["failed"]:
            said.append(f"Fix, or --accept: {_some(gate['failed'])}.")
        if gate["incomplete"] and gate["allow_incomplete"]:
            said.append("The audit is incomplete, which --allow-incomplete lets pass.")
        elif gate["incomplete"]:
            said.append("The audit is incomplete: fix that, or give --allow-incomplete.")
        yield " ".join(said)


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more


def _accuracy(summary: Summary) -> str:
    value, interval = summary["validation_accuracy"], span(summary["validation_interval"])
    if summary["validation_interval"][0] <= summary["chance"]:
        return (
            f"Balanced validation accuracy is {value:.0%} ({interval}), not clearly above chance, "
            "so little can be read from this model. Try more samples, more --epochs or another "
            "--model."
        )
    text, grouped = f"Balanced validation accuracy is {value:.0%} ({interval}).", ""
    if summary["unavoidable_cues"]:
        return (
            f"{text} Where the shortcut does not hold it is undetermined, since too few held-out "
            f"{noun(summary)}s lack it."
        )
    if not summary["unwanted_cues"]:
        if summary["grouped_accuracy"] and span(summary["grouped_accuracy"]) != interval:
            grouped = f" On new groups and scenes, expect {span(summary['grouped_accuracy'])}."
        return text + grouped
    expected = span(summary["estimated_clean_accuracy"])
    return f"{text} Where the shortcuts that were found do not hold, expect {expected}."


def _groups(summary: Summary) -> Iterator[str]:
    measured = [group for group in summary["groups"] if group["held_out_interval"]]
    if len(measured) > 1:
        # The top of the interval, so that a group of three unlucky images is not the worst.
        worst = min(measured, key=lambda group: group["held_out_interval"][1])
        yield (
            f"The weakest group is “{group_in_words(worst['name'], summary)}”, at "
            f"{worst['held_out_accuracy']:.0%} ({span(worst['held_out_interval'])})."
            + _GROUP_VERDICTS.get(worst["verdict"], "")
        )


def _remedy(summary: Summary) -> Iterator[str]:
    remedies, name = {row["name"]: row for row in summary["remedies"]}, summary["recommended"]
    if name is None:
        return
    if len(remedies) == 1:
        yield "No mitigation was tried."
    elif name == "none":
        yield "No mitigation that was tried did clearly better than none."
    else:
        measure = _MEASURES.get(summary["ranked_by"], "on held-out samples")
        yield (
            f"Train with {name}: {summary['recommended_score']:.0%} {measure}, "
            f"against {remedies['none']['score']:.0%} with no mitigation."
        )
        if summary["recommended_score"] <= remedies["none"]["score"]:
            yield "That is a precaution: there are too few counter-examples to show a gain."
    if len(remedies) > 1 and summary["unavoidable_cues"]:
        yield "Too few held-out samples lack the shortcut to compare mitigations on it."


def _test(summary: Summary) -> Iterator[str]:
    on_test = {row["name"]: row["test_accuracy"] for row in summary["remedies"]}
    plain, name = on_test["none"], summary["recommended"]
    if plain is None:
        return
    text = f"On the test set: {plain:.0%}"
    if name not in (None, "none"):
        text += f" with no mitigation, {on_test[name]:.0%} with {name}"
    yield f"{text}."
