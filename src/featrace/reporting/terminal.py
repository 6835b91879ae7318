"""An audit on one screen of a terminal. What does not fit is left to the report."""

import textwrap

from featrace.reporting import verdict
from featrace.reporting.text import counted, isolated_text
from featrace.reporting.verdict import Summary

COLUMNS = 100
# One of a terminal's 24 lines goes to the report's path.
LINES = 23
_INDENT = " " * 8
_MOST_FIXED = 3


def audit_text(summary: Summary) -> str:
    """Notes give way first, then the details of the mildest findings, then those findings."""
    count, notes = len(summary["findings"]), len(summary["notes"])
    layouts = [(count, count, shown) for shown in range(notes, -1, -1)]
    layouts += [(full, count, 0) for full in range(count - 1, 0, -1)]
    layouts += [(1, named, 0) for named in range(count - 1, 0, -1)]
    for layout in layouts:
        text = "\n".join(_lines(summary, *layout))
        if len(wrapped(text, COLUMNS).splitlines()) <= LINES:
            break
    return isolated_text(text)


def wrapped(text: str, columns: int) -> str:
    """A finding's lines keep their indentation."""
    lines = []
    for line in text.splitlines():
        indent = _INDENT if line.startswith((_INDENT, "HIGH", "MEDIUM", "LOW", "FIXED")) else ""
        lines.append(textwrap.fill(line, columns, subsequent_indent=indent, break_on_hyphens=False))
    return "\n".join(lines)


def _lines(summary: Summary, n_in_full: int, n_named: int, n_notes: int) -> list[str]:
    findings, notes = summary["findings"], summary["notes"]
    name = f"{summary['name']}: " if summary["name"] else ""
    lines = [*verdict.warnings(summary), f"{name}{verdict.extent(summary)}."]
    lines[-1] += f" {verdict.headline(summary)}"
    listed = []
    for index, finding in enumerate(findings[:n_named]):
        listed += _finding(finding, in_full=index < n_in_full)
    if n_named < len(findings):
        listed.append(f"{_INDENT}The report has {len(findings) - n_named} more.")
    fixed = summary["baseline"]["fixed"] if summary["baseline"] else []
    listed += [f"FIXED   {own['title']} [{own['id']}]" for own in fixed[:_MOST_FIXED]]
    lines += ["", *listed, ""] if listed else []
    lines += filter(None, [" ".join(verdict.about_the_model(summary))])
    lines += filter(None, [verdict.about_the_checks(summary)])
    lines += [f"Note: {note}" for note in notes[:n_notes]]
    if n_notes < len(notes):
        more = counted(len(notes) - n_notes, "more note" if n_notes else "note")
        lines.append(f"The report has {more} on what was read and checked.")
    return [*lines, *verdict.about_the_gate(summary)]


def _finding(finding: Summary, in_full: bool) -> list[str]:
    about = ", ".join([finding["id"], finding["certainty"], *verdict.standing(finding)])
    title = f"{finding['severity'].upper():<8}{finding['title']} [{about}]"
    if not in_full:
        return [title]
    return [title, f"{_INDENT}{finding['cost']}", f"{_INDENT}Do: {finding['action']}"]
