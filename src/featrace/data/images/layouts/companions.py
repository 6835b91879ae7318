"""Files that go with a photograph and are none themselves: masks, depth maps, thumbnails."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from featrace.data.images.content import Content, Picture
from featrace.data.images.decode import commonest_colours_share
from featrace.data.images.splits import plain_split
from featrace.data.images.trees.tree import base_of, extension_of, folder_of, stem_of
from featrace.data.wording import counted

IMAGES_FOLDER = re.compile(
    r"(?i)((train|training|val|valid|test|all|raw|jpe?g|png)[_\- ]?)?(images?|imgs?)"
)
_WORDS = (
    r"masks?|seg|segs|segmentations?|segmentation(class|object)\w*|trimaps?|gt|ground[_\- ]?truth"
    r"|labels?|annotations?|depths?|thumbs?|thumbnails?|superpixels|overlays?"
)
_FOLDER = re.compile(rf"(?i)(?!with|no)(.*[_\- ])?({_WORDS})")
_AFFIX = re.compile(rf"(?i)[_\-. ]({_WORDS})([_\-]?\d+)?$|^({_WORDS})[_\-. ]")
_MOST = 0.5
_LEAST_PAIRS = 2
_SAMPLED_PAIRS = 12
# A mask is a few flat colours, but for the pixels on its edges.
_MASK_COLOURS = 8
_FLAT = 0.9


def find_companions(images: Mapping[str, Content]) -> tuple[set[str], list[str]]:
    """The companions among `images`, and notes. Each has a photograph that it belongs to."""
    by_folder: dict[str, list[str]] = defaultdict(list)
    for name in images:
        by_folder[folder_of(name)].append(name)
    found = _in_folders_of_their_own(by_folder)
    twins: dict[tuple[str, str], list[tuple[str, str]]] = defaultdict(list)
    for names in by_folder.values():
        stems: dict[str, list[str]] = defaultdict(list)
        for name in names:
            if name not in found:
                stems[stem_of(name)].append(name)
        for stem, namesakes in stems.items():
            if (plain := _AFFIX.sub("", stem)) != stem and plain in stems:
                found.update(namesakes)
            elif len(namesakes) == 2:
                first, second = sorted(namesakes)
                twins[extension_of(first), extension_of(second)].append((first, second))

    notes = []
    for kinds, pairs in twins.items():
        if len(pairs) < _LEAST_PAIRS:
            continue
        first_flat, second_flat = (
            _flatness([images[pair[side]] for pair in pairs]) for side in (0, 1)
        )
        if max(first_flat, second_flat) >= _FLAT > min(first_flat, second_flat):
            found.update(pair[second_flat > first_flat] for pair in pairs)
        else:
            notes.append(
                f"{counted(len(pairs), 'name')} stand on both a {kinds[0]} and a {kinds[1]} file, "
                f"and both were read. If one is a copy or a mask, use --exclude '*{kinds[1]}'."
            )
    return found, notes


def _in_folders_of_their_own(by_folder: Mapping[str, list[str]]) -> set[str]:
    """Such as masks/ beside images/. Beside no_mask/, mask/ is a class."""
    below: dict[str, list[str]] = defaultdict(list)
    for folder in by_folder:
        ancestor = folder
        while ancestor:
            below[ancestor].append(folder)
            ancestor = folder_of(ancestor)
    holding_photographs: dict[str, list[str]] = defaultdict(list)
    for folder in below:
        if IMAGES_FOLDER.fullmatch(base_of(folder)) or plain_split(base_of(folder)):
            holding_photographs[folder_of(folder)] += below[folder]

    found: set[str] = set()
    for folder in below:
        if not _FOLDER.fullmatch(base_of(folder)):
            continue
        parent = folder_of(folder)
        beside = [parent, *holding_photographs[parent]]
        stems = {stem_of(name) for other in beside for name in by_folder.get(other, ())}
        names = [name for inner in below[folder] for name in by_folder[inner]]
        paired = sum(_AFFIX.sub("", stem_of(n)) in stems or stem_of(n) in stems for n in names)
        if paired > _MOST * len(names):
            found.update(names)
    return found


def _flatness(contents: Sequence[Content]) -> float:
    sample = contents[:: max(1, len(contents) // _SAMPLED_PAIRS)]
    shares = [commonest_colours_share(Picture(content), _MASK_COLOURS) for content in sample]
    return float(np.median(shares))
