"""Users' names within sentences, so that one written from right to left disturbs no other word."""

import re

from markupsafe import Markup, escape

_LETTER = "\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\U00010800-\U00010fff\U0001e800-\U0001efff"
_CONTROL = "\u200f\u202a-\u202e\u2066-\u2069"
# A quoted name, or else a run of right-to-left words.
_NAME = re.compile(
    f"(?<=“)([^“”]*[{_LETTER}{_CONTROL}][^“”]*)(?=”)|([{_LETTER}]+(?:[ _-]+[{_LETTER}]+)*)"
)
_FIRST_STRONG_ISOLATE, _POP_ISOLATE = "\u2068", "\u2069"


def isolated_html(text: object) -> Markup:
    parts, start, text = [], 0, str(text)
    for match in _NAME.finditer(text):
        parts += [escape(text[start : match.start()]), Markup("<bdi>{}</bdi>").format(match[0])]
        start = match.end()
    return Markup().join([*parts, escape(text[start:])])


def isolated_text(text: str) -> str:
    return _NAME.sub(lambda match: f"{_FIRST_STRONG_ISOLATE}{match[0]}{_POP_ISOLATE}", text)


def counted(count: int, noun: str) -> str:
    plural = "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{'' if count == 1 else plural}"
