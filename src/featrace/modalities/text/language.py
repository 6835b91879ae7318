"""Whether an encoder is likely to know the language of some texts."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cache

from py3langid.langid import MODEL_FILE, LanguageIdentifier

from featrace.models.text_encoder import TextEncoder

# Slang and names fit many languages a little. English must be this much less likely.
_ODDS = 0.1
_CHARACTERS, _WORDS = 400, 50
_UNKNOWN_SHARE = 0.03
# Links, tags, handles and markup are in no language.
_NO_WORD = re.compile(r"\S*[#@/&<]\S*")


def foreign_languages(texts: Sequence[str]) -> Counter[str]:
    """How many of the texts are clearly in each language other than English, by its ISO code."""
    found: Counter[str] = Counter()
    for text in texts:
        ranked = _identifier().rank(_NO_WORD.sub("", text[:_CHARACTERS]).lower().strip())
        if dict(ranked)["en"] < _ODDS * ranked[0][1]:
            found[ranked[0][0]] += 1
    return found


def lacks_the_script(encoder: TextEncoder, texts: Sequence[str]) -> bool:
    """Whether its vocabulary has no pieces for many of the words."""
    words = [word for text in texts for word in re.findall(r"[^\W\d_]+", text)[:_WORDS]]
    if not words:
        return False
    tokens = [token for own in encoder.tokens(words) for token in own]
    count = len(tokens) - len(encoder.tokens([""])[0]) * len(words)
    return sum(token == encoder.unknown_token for token in tokens) > _UNKNOWN_SHARE * count


@cache
def _identifier() -> LanguageIdentifier:
    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
