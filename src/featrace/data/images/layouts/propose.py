"""The patterns by which folders could give the classes, and the doubts about the first."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from featrace.data.images.layouts.companions import IMAGES_FOLDER
from featrace.data.images.layouts.pattern import fields_of, literal
from featrace.data.images.layouts.places import Place, is_unlabelled, pattern_of
from featrace.data.images.splits import plain_split
from featrace.data.wording import listed

_DOWNLOAD_PART = re.compile(
    r"(?i)(.*[_\- ])?(part|batch|shard|chunk|fold|images?|imgs?|dataset|set|download|archive)"
    r"[_\- ]?\d+"
)
# Dates, and numbered people or takes.
_SERIAL = re.compile(
    r"(?i)(19|20)\d\d([_\-.]?\d\d){0,2}"
    r"|(patient|subject|case|session|video|clip|seq|day|cam|camera|run|sub|folder)[_\- ]?\d+"
)
_FOLD = re.compile(r"(?i)(fold|split|cv)[_\- ]?\d+")
_CONTAINER = re.compile(r"(?i)data|datasets?|annotations?")
_HELD_OUT = re.compile(r"(?i)test|\bval|_val")
# A deeper level rivals the first if this share of the folders has a name that recurs there.
_RECURRING = 0.25
_DEEPEST = 5


@dataclass(frozen=True, eq=False)
class Candidate:
    """One way to take the classes from folders. `alias` is a flag that means the same."""

    pattern: str
    by_folder: dict[str, str]
    classes: list[str]
    alias: str = ""


class Proposal:
    """`candidates` go from the top level down. `shards` are folders that stand for archives."""

    def __init__(self, places: Sequence[Place], shards: Collection[str]) -> None:
        self._places, self._shards = places, shards
        splits = {place.split for place in places}
        self._trained = [p for p in places if p.split == "train" or "train" not in splits]
        self._inner: dict[str, set[str]] = defaultdict(set)
        for place in self._trained:
            if place.names:
                self._inner[place.names[0]].update(place.names[1:2])
        self.without_labels = pattern_of(places, {})

    def at(self, level: int) -> Candidate:
        """The folders of the first or of the second level that varies, whatever their names."""
        varied = [at for at in range(1, _DEEPEST) if len(self._names(at)) > 1] or [1]
        if level:
            return self._candidate({0: "{folder}", varied[0]: "{label}"})
        second = {varied[0]: "{folder}"} if self._recurs(self.at(1)) else {}
        return self._candidate({0: "{label}", **second})

    @cached_property
    def candidates(self) -> list[Candidate]:
        strays = "|".join(map(literal, self._strays))
        first = (
            self._candidate({0: f"{{label:!{strays}}}"})
            if strays
            else self._candidate({0: "{label}"}, "folders")
        )
        deeper = [{0: "{folder}", at: "{label}"} for at in range(1, _DEEPEST) if self._names(at)]
        if deeper and all(min(p.levels, default=9) > (p.split_at or -1) for p in self._places):
            deeper += [{0: "**/{label}"}, {0: "*", 1: "{label:**}"}]
        found = {tuple(first.by_folder.values()): first}
        for fields in deeper:
            other = self._candidate(fields, "subfolders" if fields.get(1) == "{label}" else "")
            if len(other.classes) > 1 and 2 * len(other.by_folder) > len(first.by_folder):
                found.setdefault(tuple(other.by_folder.values()), other)
        return list(found.values())

    @cached_property
    def verdict(self) -> tuple[list[Candidate], str]:
        """The candidates that the folders' names allow, and the doubt if that settles nothing."""
        first, *deeper = self.candidates
        names = first.classes
        if len(names) < 2:
            # A training set of one site may lie beside the test set of another.
            above = any(p.levels and p.levels[0] < (p.split_at or 0) for p in self._trained)
            return (deeper[:1] if above else []) or [first], ""
        rivals = [other for other in deeper if self._recurs(other) and _are_words(other.classes)]
        if rivals and all(map(_FOLD.fullmatch, names)) and self._places[0].split:
            one = replace(
                rivals[0], pattern=rivals[0].pattern.replace("{folder}", names[0]), alias=""
            )
            return [one], f"{listed(names, 3)} look like folds, which share their images"
        if all(_DOWNLOAD_PART.fullmatch(name) or name in self._shards for name in names):
            doubt = f"the folders {listed(names, 3)} look like parts of a download"
            return rivals, "" if len(rivals) == 1 else doubt
        if rivals:
            return [first, *rivals], (
                f"{listed(rivals[0].classes, 4)} recur within {listed(names, 4)}, and either "
                "could be the classes"
            )
        shared = [c for c in deeper if self._spans_splits(c) and _are_words(c.classes)]
        if shared and not self._spans_splits(first):
            return [first, *shared], f"none of {listed(names, 3)} recurs in another split"
        if deeper and all(self._is_initial(name) for name in names):
            return self.candidates, f"{listed(names, 3)} look like the initials of the classes"
        if splits := [name for name in names if plain_split(name) and _HELD_OUT.search(name)]:
            return [first], (
                f"among the folders {listed(names)}, {listed(splits)} looks like a split. If it "
                f"is one, leave it out with --exclude {splits[0]}, and give it as --test"
            )
        for name in names:
            holds_more = self._inner[name] or len(names) == 2
            if IMAGES_FOLDER.fullmatch(name) or (_CONTAINER.fullmatch(name) and holds_more):
                return self.candidates, (
                    f"among the folders {listed(names)}, {name!r} does not look like a class. "
                    "Give the folder that holds the classes, or leave the others out with --exclude"
                )
        return [first], ""

    def has_subjects(self) -> bool:
        """True if no top folder recurs across the splits, as with patients."""
        held_out = any(place.names for place in self._places if place.split != "train")
        named = {p.names[0].casefold() for p in self._places if p.names and p.split != "train"}
        divided = any(place.split == "train" for place in self._places)
        return divided and held_out and named.isdisjoint(map(str.casefold, self._inner))

    def is_nested(self) -> bool:
        """True if every image lies deeper than its top folder, and not all in one folder."""
        deep = all(len(place.names) > 1 for place in self._trained)
        return deep and len(self._trained) > len(self._inner) and _are_words(self._names(1))

    def _candidate(self, fields: dict[int, str], alias: str = "") -> Candidate:
        level = next(at for at, field in fields.items() if "label" in field)
        fields = {at: literal(min(self._names(at))) for at in self._constant(level)} | fields
        places = [p for p in self._places if p.split or len(p.levels) > level]
        pattern = pattern_of(places, fields)
        labels = fields_of(pattern, [f"{p.folder}/_" for p in places]).get("label", {})
        by_folder = {file[:-2]: label for file, label in labels.items() if label}
        classes = {by_folder.get(place.folder, "") for place in self._trained} - {""}
        # A split's only folder, such as test/unknown/, labels nothing unless it is a class.
        known = set(map(str.casefold, classes))
        for split in {place.split for place in places} - {""}:
            own = {p.folder for p in places if p.split == split} & by_folder.keys()
            names = {by_folder[folder].casefold() for folder in own}
            if len(names) == 1 and not names <= known:
                places = [
                    p._replace(levels=p.levels[:level]) if p.folder in own else p for p in places
                ]
                pattern = pattern_of(places, fields)
                by_folder = {f: label for f, label in by_folder.items() if f not in own}
        return Candidate(pattern, by_folder, sorted(classes), alias and f"--labels-from {alias}")

    def _names(self, level: int) -> set[str]:
        return {name for place in self._trained for name in place.names[level : level + 1]}

    def _constant(self, before: int) -> list[int]:
        """Levels such as images/, which have one name throughout."""
        names = [{p.names[at : at + 1] for p in self._places} for at in range(before)]
        return [at for at in range(1, before) if len(names[at]) == 1 and self._names(at)]

    @cached_property
    def _strays(self) -> list[str]:
        """Folders with no labels, or with the same classes once more."""
        inner = self._inner
        return [
            name
            for name, own in inner.items()
            if (is_unlabelled(name) and len(inner) > 2)
            or (len(own) > 1 and name not in own and own <= inner.keys() and not plain_split(name))
        ]

    def _recurs(self, other: Candidate) -> bool:
        strays = self._strays
        pairs = [
            (place.names[0], other.by_folder.get(place.folder, "").casefold())
            for place in self._trained
            if len(place.names) > 1 and place.names[0] not in strays
        ]
        tops = Counter(name for _, name in set(pairs) if name)
        recurring = sum(tops[name] > 1 for _, name in pairs)
        return len(tops) > 1 and recurring >= _RECURRING * len(self._trained)

    def _spans_splits(self, other: Candidate) -> bool:
        """True if some held-out folder has a class of the training set, or none is held out."""
        held_out = [place for place in self._places if place.split not in ("train", "")]
        labels = {other.by_folder.get(p.folder, "").casefold() for p in held_out} - {""}
        return not labels or not labels.isdisjoint(map(str.casefold, other.classes))

    def _is_initial(self, name: str) -> bool:
        own = self._inner[name]
        return len(name) == 1 and bool(own) and all(n.lower()[0] == name.lower() for n in own)


def _are_words(names: Collection[str]) -> bool:
    """False if most are numbered parts, people or dates, which are hardly ever classes."""
    patterns = (_DOWNLOAD_PART, _SERIAL, IMAGES_FOLDER)
    return 2 * sum(any(p.fullmatch(name) for p in patterns) for name in names) < len(names)
