"""What an audit says around its findings. The terminal and the page show the same sentences."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from featrace.reporting.text import counted

Summary = Mapping[str, Any]

_MOST_NAMED = 3
# Test accuracy this far under the estimate is no sampling error.
_FAR_BELOW = 0.1
_MEASURES = {
    "worst_group": "in the worst group",
    "without_cues": "without the cue",
    "validation": "in validation",
}
DOUBTS = {
    "subject": "the subject itself could cause it",
    "evidence": "the evidence falls short",
    "model": "only the model's own answers show it",
}


def span(pair: Sequence[float]) -> str:
    return " to ".join(dict.fromkeys(f"{end:.0%}" for end in pair))


def extent(summary: Summary) -> str:
    noun = "image" if summary.get("has_images", True) else "sample"
    text = f"{counted(summary['n_images'], noun)} in {counted(len(summary['classes']), 'class')}"
    return text + (f", and {summary['n_test']:,} for testing" if summary["n_test"] else "")


def headline(summary: Summary) -> str:
    if summary["findings"]:
        counts = Counter(finding["severity"] for finding in summary["findings"])
        if len(counts) == 1:
            return f"{counted(counts.total(), 'finding')} of {next(iter(counts))} severity."
        kinds = ", ".join(f"{count} {severity}" for severity, count in counts.items())
        return f"{counted(counts.total(), 'finding')}: {kinds}."
    if summary.get("n_scanned") == 0:
        return "No findings, but little could be checked."
    return "Nothing was found. That does not make the data clean: only some faults can be seen."


def warnings(summary: Summary) -> Iterator[str]:
    """The parts of the audit that could not be done."""
    if summary["failure"]:
        yield (
            f"Training failed: {summary['failure']}. Nothing can be said about the model; try "
            "another --learning-rate, more --epochs or another --model."
        )
    if summary.get("n_scanned") == 0:
        yield "Nothing was scanned for shortcuts, since fewer than two classes are large enough."


def accuracy_is_void(summary: Summary) -> bool:
    return any(finding["voids_accuracy"] for finding in summary["findings"])


def about_the_model(summary: Summary) -> list[str]:
    if summary["failure"]:
        return []
    if summary["validation_accuracy"] is None:
        return ["No model was measured, so no cost is known and no remedy was tried."]
    if accuracy_is_void(summary):
        return ["No accuracy measured on these data can be trusted, and no remedy is recommended."]
    return [_accuracy(summary), *_groups(summary), *_remedy(summary), *_test(summary)]


def open_questions(summary: Summary) -> list[Summary]:
    """The cues that are neither part of a finding nor a natural difference between classes."""
    taken = {own for finding in summary["findings"] for own in finding["cues"]}
    return [cue for cue in summary["cues"] if cue["id"] not in taken and cue["doubt"]]


def standing(finding: Summary) -> list[str]:
    """What the baseline and the gate make of a finding."""
    words = [finding.get("status")]
    if finding.get("earlier_severity") not in (None, finding["severity"]):
        words.append(f"was {finding['earlier_severity']}")
    if finding.get("accepted"):
        words.append("accepted")
    return [word for word in words if word]


def about_the_gate(summary: Summary) -> Iterator[str]:
    if comparison := summary.get("baseline"):
        counts = [f"{len(comparison[name])} {name}" for name in ("fixed", "new", "persisting")]
        if comparison["unchecked"]:
            counts.append(f"{len(comparison['unchecked'])} not checked this time")
        yield f"Since {comparison['run']}: {', '.join(counts)}."
    if gate := summary.get("gate"):
        level = f"--fail-on {gate['fail_on']}"
        if gate["passed"]:
            yield f"The gate passed ({level})."
        else:
            yield f"The gate failed ({level}). Mend, or --accept: {_some(gate['failed'])}."


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more


def _accuracy(summary: Summary) -> str:
    value, interval = summary["validation_accuracy"], span(summary["validation_interval"])
    if summary["validation_interval"][0] <= summary["chance"]:
        return (
            f"Validation accuracy is {value:.0%} ({interval}), not clearly above chance, so little "
            "can be read from this model. Try more samples, more --epochs or another --model."
        )
    if summary["unavoidable_cues"]:
        return (
            f"Validation reads {value:.0%}. The accuracy without the shortcut is undetermined, "
            "since nearly every image of a class has it."
        )
    if not summary["unwanted_cues"]:
        return f"Validation accuracy is {value:.0%} ({interval})."
    return (
        f"Validation reads {value:.0%}. Once no shortcut that was found goes with the class, "
        f"expect {span(summary['estimated_clean_accuracy'])}."
    )


def _groups(summary: Summary) -> Iterator[str]:
    measured = [group for group in summary["groups"] if group["held_out_interval"]]
    if len(measured) > 1:
        # The top of the interval, so that a group of three unlucky images is not the worst.
        worst = min(measured, key=lambda group: group["held_out_interval"][1])
        yield (
            f"The weakest group is “{worst['name']}”, at {worst['held_out_accuracy']:.0%} "
            f"({span(worst['held_out_interval'])}): {worst['verdict']}."
        )


def _remedy(summary: Summary) -> Iterator[str]:
    remedies, name = {row["name"]: row for row in summary["remedies"]}, summary["recommended"]
    if name is None:
        return
    if len(remedies) == 1:
        yield "No remedy was tried."
    elif name == "none":
        yield "No remedy that was tried did clearly better than none."
    else:
        measure = _MEASURES.get(summary["ranked_by"], "on held-out samples")
        yield (
            f"Train with {name}: {remedies[name]['score']:.0%} {measure}, "
            f"against {remedies['none']['score']:.0%} with no remedy."
        )
    if len(remedies) > 1 and summary["unavoidable_cues"]:
        yield "This ranking cannot see whether a remedy weakens that shortcut."


def _test(summary: Summary) -> Iterator[str]:
    on_test = {row["name"]: row["test_accuracy"] for row in summary["remedies"]}
    plain, name = on_test["none"], summary["recommended"]
    if plain is None:
        return
    text = f"On the test set: {plain:.0%}"
    if name not in (None, "none"):
        text += f" with no remedy, {on_test[name]:.0%} with {name}"
    if plain < summary["estimated_clean_accuracy"][0] - _FAR_BELOW:
        text += ". That is far below the estimate: the test set differs in a way that was not found"
    yield f"{text}."
