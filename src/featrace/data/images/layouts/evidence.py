"""Whether the files beside the images bear out a proposal, or speak against it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import pandas as pd

from featrace.data.images.content import read_content, size_of
from featrace.data.images.layouts.propose import Candidate
from featrace.data.images.layouts.sheets import Sheet
from featrace.data.images.layouts.survey import Survey
from featrace.data.images.trees.tree import base_of, folder_of
from featrace.data.tables.table import loose

Pairs = Counter[tuple[str, str]]

_NAME_LIST = re.compile(
    r"(?i).*(class|categor|label|synset|wnid|names).*\.(txt|[ct]sv|json|pbtxt)"
    r"|.*\.(names|labels|ya?ml)"
)
_MOST_NAME_BYTES = 2**22
# Two sets of labels are the same classes if this share of the images bears it out.
_AGREEMENT = 0.9


def witnesses(survey: Survey, candidates: Sequence[Candidate]) -> dict[Candidate, list[str]]:
    """The candidates whose classes some file lists or gives to the images, with those files."""
    about_images = {sheet.name for sheet in survey.sheets if not sheet.of_folders}
    lists = {
        name: _names_in(read_content(content))
        for name, content in survey.tree.others.items()
        if _NAME_LIST.fullmatch(base_of(name))
        and name not in about_images
        and not survey.matcher.has_namesake(name)
        and size_of(content) < _MOST_NAME_BYTES
    }
    found: dict[tuple[int, ...], tuple[Candidate, list[str]]] = {}
    for candidate in candidates:
        least = max(2, _AGREEMENT * len(candidate.classes))
        classes = set(map(loose, candidate.classes))
        files = [name for name, names in lists.items() if len(classes & names) >= least]
        # Any list counts its lines, so numbers in it name no folder.
        files = [] if "".join(classes).isdecimal() else files
        files += [sheet.name for sheet in survey.sheets if confirms(sheet, candidate)]
        if files:
            # Candidates that only spell the classes differently are one.
            codes = pd.factorize(pd.Series(candidate.by_folder))[0]
            found.setdefault(tuple(codes), (candidate, list(dict.fromkeys(files))))
    return dict(found.values())


def confirms(sheet: Sheet, candidate: Candidate) -> bool:
    for values in sheet.label_columns:
        pairs = pairs_of(candidate, zip(sheet.images, values, strict=True))
        if 1 < len(pairs) < pairs.total() and agree(pairs):
            return True
    return False


def contradicts(sheet: Sheet, candidate: Candidate) -> bool:
    columns = [pairs_of(candidate, zip(sheet.images, v, strict=True)) for v in sheet.label_columns]
    varied = [pairs for pairs in columns if len({label for _, label in pairs}) > 1]
    return bool(varied) and not any(map(agree, varied))


def pairs_of(candidate: Candidate, labels: Iterable[tuple[str | None, str]]) -> Pairs:
    """How many images have each pair of a folder's class and a written label."""
    pairs = ((candidate.by_folder.get(folder_of(image or "")), label) for image, label in labels)
    return Counter((name, label) for name, label in pairs if name and label)


def agree(pairs: Pairs) -> bool:
    """True if the labels are the folders' classes one for one."""
    usual = _usual(pairs)
    agreeing = sum(pairs[pair] for pair in usual.items())
    return len(set(usual.values())) == len(usual) and agreeing >= _AGREEMENT * pairs.total()


def exceptions(sheet: Sheet, candidate: Candidate) -> int:
    """How many images a table of labels puts in another class than most of their folder."""
    values = sheet.label_columns[0] if sheet.is_certain else ()
    pairs = pairs_of(candidate, zip(sheet.images, values, strict=False))
    return pairs.total() - sum(pairs[pair] for pair in _usual(pairs).items())


def cut_across(pairs: Pairs) -> bool:
    """True if the folders are mere batches: each a mix of labels, and none named for one."""
    mixes = defaultdict(set)
    for name, label in pairs:
        mixes[loose(name)].add(loose(label))
    return all(len(mix) > 1 and name not in mix for name, mix in mixes.items())


def _usual(pairs: Pairs) -> dict[str, str]:
    return dict(pair for pair, _ in reversed(pairs.most_common()))


def _names_in(data: bytes) -> set[str]:
    """Whatever could be a class in a list of names, be it text, CSV, JSON or YAML."""
    names = set()
    for cell in re.split(r"[\r\n,;:\t\"\[\]{}]", data.decode("utf-8-sig", "replace")):
        cell = cell.strip(" -'/")
        for part in (cell, *cell.partition(" "), *cell.rpartition(" ")):
            # A class may be listed under its initial, as /a/abbey.
            names |= {loose(part), loose(re.sub(r"^/?\w/", "", part))}
    return names
