"""YOLO: a text file for each image, with a class number and shares of its sides on each line."""

import posixpath
import re
from typing import Any

import yaml

from featrace.data.file_names import match_files
from featrace.data.images.content import Content, Region, read_content
from featrace.data.images.layouts.boxes.box import Box, Boxes
from featrace.data.images.layouts.matching import Matcher
from featrace.data.images.trees.tree import Tree, base_of, folder_of
from featrace.data.imageset import Skipped
from featrace.errors import InputError

SETTINGS_SUFFIXES = (".yaml", ".yml")
_NAME_LISTS = ("classes.txt", ".names", ".labels")
# An image that serves two splits is trained on, so the training set comes last.
_SPLIT_KEYS = {"test": "test", "val": "validation", "valid": "validation", "train": "train"}
# Centre, width and height, and perhaps a confidence. More numbers are a polygon's corners.
_BOX_LENGTHS = (4, 5)
_LEAST_POLYGON = 6
# Exports round a little past the edge. Anything beyond this is in pixels, and so is not YOLO.
_LARGEST_SHARE = 1.5


def read_yolo(tree: Tree, matcher: Matcher) -> Boxes:
    boxes = Boxes("YOLO")
    paired = matcher.pair(name for name in tree.others if name.lower().endswith(".txt"))
    if not paired:
        return boxes
    found = {n: s for n, c in tree.others.items() if (s := read_settings(n, c)) and "names" in s}
    if len({repr(settings["names"]) for settings in found.values()}) > 1:
        raise InputError(f"{' and '.join(found)} name different classes. Audit one of the files.")
    origin, settings = next(iter(found.items()), ("", {}))
    labels = _names(tree, settings.get("names"), boxes)
    for image, name in paired.items():
        rows = [line.split() for line in _lines(tree.others[name])]
        try:
            own = [_box(list(map(float, row)), labels, "kpt_shape" in settings) for row in rows]
        except ValueError as error:
            boxes.skipped.append(Skipped(name, f"not valid YOLO annotations: {error}"))
            continue
        boxes.files.add(name)
        if own:
            boxes.by_image[image] = own
    if origin:
        boxes.files.add(origin)
        _add_splits(tree, matcher, origin, settings, boxes)
    return boxes


def read_settings(name: str, content: Content) -> dict[str, Any]:
    """What a data.yaml holds. Empty for any other file."""
    if not name.lower().endswith(SETTINGS_SUFFIXES):
        return {}
    try:
        settings = yaml.safe_load(read_content(content))
    except (yaml.YAMLError, ValueError):
        return {}
    return settings if isinstance(settings, dict) else {}


def _names(tree: Tree, names: Any, boxes: Boxes) -> dict[int, str]:
    """`names` is a list, a mapping from numbers, the path of a file of names, or None."""
    if isinstance(names, dict):
        return {int(k): str(label) for k, label in names.items() if str(k).isdecimal()}
    if isinstance(names, list):
        return dict(enumerate(map(str, names)))
    endings = _NAME_LISTS if names is None else (base_of(str(names)).lower(),)
    for name, content in tree.others.items():
        if base_of(name).lower().endswith(endings):
            boxes.files.add(name)
            return dict(enumerate(_lines(content)))
    if names is not None:
        raise InputError(f"The classes' names are said to be in {names}, which is not there.")
    return {}


def _add_splits(
    tree: Tree, matcher: Matcher, origin: str, settings: dict[str, Any], boxes: Boxes
) -> None:
    """Each split is given as folders of images, or as lists of them."""
    places = sorted({*tree.folders, *(name for name in tree.others if name.endswith(".txt"))})
    for key, split in _SPLIT_KEYS.items():
        given = settings.get(key) or []
        for entry in given if isinstance(given, list) else [given]:
            # Exports write ../train/images for a folder that lies beside the file.
            path = posixpath.normpath(re.sub(r"^(\.\.?/)+", "", str(entry)))
            near = posixpath.join(folder_of(origin), path)
            (at,) = match_files([near if near in places else path], places)
            if at is None:
                boxes.skipped.append(Skipped(str(entry), f"{origin} names it, but it is not there"))
            elif places[at] in tree.others:
                boxes.files.add(places[at])
                images = matcher.match(_lines(tree.others[places[at]]), places[at])
                boxes.splits |= dict.fromkeys(filter(None, images), split)
            else:
                boxes.splits |= dict.fromkeys(matcher.below(places[at]), split)
    boxes.splits_from = origin


def _lines(content: Content) -> list[str]:
    lines = read_content(content).decode("utf-8-sig", "replace").splitlines()
    return [line.strip() for line in lines if line.strip()]


def _box(row: list[float], labels: dict[int, str], has_keypoints: bool) -> Box:
    number, *values = row
    if not number.is_integer() or (labels and number not in labels):
        raise ValueError(f"there is no class {number:g}")
    if has_keypoints or len(values) in _BOX_LENGTHS:
        x, y, width, height = values[:4]
        xs, ys = [x - width / 2, x + width / 2], [y - height / 2, y + height / 2]
    elif len(values) >= _LEAST_POLYGON and len(values) % 2 == 0:
        xs, ys = values[::2], values[1::2]
    else:
        raise ValueError("neither a box nor a polygon")
    if not max(xs + ys) <= _LARGEST_SHARE:
        raise ValueError("not shares of the image's sides")
    region = Region(min(xs), min(ys), max(xs), max(ys), relative=True)
    return Box(labels.get(int(number), str(int(number))), region)
