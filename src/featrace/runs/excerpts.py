"""Marks in the excerpts of samples that a run keeps. They are two characters of private use."""

# The section of the table `excerpts` that has texts at length.
WHOLE = "whole"
_OPEN, _CLOSE = "\ue000", "\ue001"


def unmarked(text: str) -> str:
    return text.replace(_OPEN, "").replace(_CLOSE, "")


def marked(text: str) -> str:
    return f"{_OPEN}{text}{_CLOSE}"


def segments(excerpt: str) -> list[str]:
    """Every second one is marked."""
    return excerpt.replace(_CLOSE, _OPEN).split(_OPEN)
