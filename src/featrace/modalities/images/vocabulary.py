"""The words that can name a feature: ours, and the user's."""

import tomllib
from collections.abc import Sequence
from importlib.resources import files

from featrace.checks.base import OWN

# For each facet, the prompt of each of its words.
Vocabulary = dict[str, dict[str, str]]


def vocabulary(own: Sequence[str] = ()) -> Vocabulary:
    """The user's words are a facet of their own, beside one for whatever they do not cover."""
    facets: Vocabulary = {}
    for name, facet in tomllib.loads((files(__package__) / "vocabulary.toml").read_text()).items():
        spellings = [word.split(" = ") for word in facet["words"]]
        facets[name] = {shown[-1]: facet["prompt"].format(shown[0]) for shown in spellings}
    if own:
        facets[OWN] = {word: f"a photo of {word}" for word in own} | {"anything else": "a photo"}
    return facets
