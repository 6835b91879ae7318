"""A layout as one line, such as {split}/{site}/images/{label}/*, and the table that it gives."""

import re
from collections.abc import Iterable

import pandas as pd

from featrace.errors import InputError

_CHOICE = r"\[!?\]?[^\]]*\]"
_TOKEN = re.compile(rf"\{{(?:{_CHOICE}|[^{{}}])*\}}|{_CHOICE}|\*\*/|\*\*|.", re.DOTALL)
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def fields_of(pattern: str, files: Iterable[str]) -> pd.DataFrame:
    """A row for each of `files` that fits, indexed by file, and a column for each field.

    >>> fields_of("{site}/{label}_[0-9]*", ["north/sea_lion_7.jpg", "notes.jpg"]).to_dict("index")
    {'north/sea_lion_7.jpg': {'site': 'north', 'label': 'sea_lion'}}
    """
    choices = [_compiled(pattern, choice) for choice in choices_of(pattern)]
    rows = {}
    for file in files:
        for choice in choices:
            if match := choice.fullmatch(file):
                rows[file] = match.groupdict()
                break
    names = list(dict.fromkeys(name for choice in choices for name in choice.groupindex))
    return pd.DataFrame(list(rows.values()), list(rows), names, dtype=object).fillna("")


def choices_of(pattern: str) -> list[str]:
    """The patterns that semicolons part. A file goes by the first that it fits."""
    parts = _split(_TOKEN.findall(pattern.replace("\\", "/")), ";")
    return ["".join(part).strip().removeprefix("./").lstrip("/") for part in parts if part]


def literal(name: str) -> str:
    """`name` as a pattern that fits nothing else."""
    return re.sub(r"[*?\[{};|!]|^ ", lambda mark: "?" if mark[0] == "!" else f"[{mark[0]}]", name)


def _compiled(pattern: str, choice: str) -> re.Pattern[str]:
    # A pattern that ends in a folder, or in a lone *, takes all that lies below.
    choice = re.sub(r"(^|/)\*?$", r"\1**", choice)
    try:
        return re.compile(_expression(_TOKEN.findall(choice)), re.DOTALL)
    except re.error:
        raise InputError(
            f"--pattern {pattern!r} cannot be read. Write each field once, as a word in braces, "
            "as in '{split}/{site}/images/{label}/*'."
        ) from None


def _expression(tokens: list[str]) -> str:
    return "".join(map(_piece, tokens))


def _piece(token: str) -> str:
    if token in ("{", "}"):
        raise re.error("a brace has no partner")
    if token.startswith("{"):
        name, _, condition = token[1:-1].partition(":")
        globs = _split(_TOKEN.findall(condition.removeprefix("!")), "|")
        fitting = "|".join(map(_expression, globs))
        if condition.startswith("!"):
            fitting = f"(?!(?:{fitting})/)[^/]+?"
        known = name.strip().lower() in ("label", "split")
        return f"(?P<{name.strip().lower() if known else name.strip()}>{fitting or '[^/]+?'})"
    if token.startswith("[") and len(token) > 2:
        members = re.sub(r"([\[\]^&~|])", r"\\\1", token[1:-1])
        return f"[{re.sub('^!', '^/', members)}]"
    return _WILDCARDS.get(token, re.escape(token))


def _split(tokens: list[str], mark: str) -> list[list[str]]:
    parts: list[list[str]] = [[]]
    for token in tokens:
        if token == mark:
            parts.append([])
        else:
            parts[-1].append(token)
    return parts
