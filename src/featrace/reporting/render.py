"""A run as one self-contained page, and as a few lines for the terminal.

A run of kind `some-kind` is drawn by `pages/some_kind.py`, whose `context(run)` gives the figures
and values for `templates/some_kind.html`. `templates/some_kind.txt` sees the summary alone;
an audit, which must fit one screen, has `terminal.py` in its place.
"""

import re
from functools import cache
from importlib import import_module

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from featrace.errors import InputError
from featrace.reporting.figures import house_style
from featrace.reporting.terminal import audit_text
from featrace.reporting.text import counted, isolated_html
from featrace.reporting.verdict import span
from featrace.runs.record import Run

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def render_html(run: Run) -> str:
    return _templates().get_template(f"{_page_name(run)}.html").render(page_context(run))


def page_context(run: Run) -> dict[str, object]:
    page = import_module(f"featrace.reporting.pages.{_page_name(run)}")
    with house_style():
        return {"summary": run.summary, **page.context(run)}


def render_text(run: Run) -> str:
    if run.kind == "audit":
        return printable(audit_text(run.summary))
    text = _templates().get_template(f"{_page_name(run)}.txt").render(summary=run.summary)
    lines = [text.strip(), *(f"Note: {note}" for note in run.summary["notes"])]
    return printable("\n".join(lines))


def printable(text: str) -> str:
    """`text` without the characters that would steer a terminal."""
    return _CONTROL_CHARACTERS.sub("\N{REPLACEMENT CHARACTER}", text)


def _page_name(run: Run) -> str:
    page = run.kind.replace("-", "_")
    if page != "audit" and f"{page}.txt" not in _templates().list_templates():
        raise InputError(f"This featrace cannot draw a run of kind {run.kind!r}. Upgrade it.")
    return page


def _percent(fraction: float | None, digits: int = 0) -> str:
    return "n/a" if fraction is None else f"{100 * fraction:.{digits}f}%"


def _number(value: float | None, digits: int = 3) -> str:
    if value is None or value != value:
        return "n/a"
    whole = abs(value) >= 10 ** (digits - 1) or value == int(value)
    return f"{value:,.0f}" if whole and abs(value) < 1e7 else f"{value:.{digits}g}"


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("featrace.reporting"),
        autoescape=select_autoescape(["html"]),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(percent=_percent, number=_number, isolated=isolated_html)
    environment.globals.update(span=span, counted=counted)
    return environment
