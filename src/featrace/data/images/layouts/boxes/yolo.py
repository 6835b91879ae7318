"""YOLO: a text file for each image, with a class number and shares of its sides on each line."""

from contextlib import suppress

import yaml

from featrace.data.images.content import Region, read_content
from featrace.data.images.layouts.boxes.box import Box, Boxes
from featrace.data.images.layouts.matching import Matcher
from featrace.data.images.trees.tree import Tree, base_of
from featrace.data.imageset import Skipped

_NAME_LISTS = ("classes.txt", ".names", ".labels")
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
    labels, has_keypoints = _settings(tree, boxes)
    for image, name in paired.items():
        rows = [line.split() for line in _lines(read_content(tree.others[name]))]
        try:
            found = [
                Box(labels.get(int(number), number), _region(values, has_keypoints))
                for number, *values in rows
            ]
        except ValueError:
            boxes.skipped.append(Skipped(name, "not valid YOLO annotations"))
            continue
        boxes.files.add(name)
        if found:
            boxes.by_image[image] = found
    return boxes


def _settings(tree: Tree, boxes: Boxes) -> tuple[dict[int, str], bool]:
    """The names of the classes, and whether keypoints follow each box."""
    for name, content in tree.others.items():
        if name.lower().endswith((".yaml", ".yml")):
            with suppress(yaml.YAMLError, TypeError, KeyError, ValueError):
                settings = yaml.safe_load(read_content(content))
                names = settings["names"]
                pairs = names.items() if isinstance(names, dict) else enumerate(names)
                boxes.files.add(name)
                return {int(k): str(label) for k, label in pairs}, "kpt_shape" in settings
    for name, content in tree.others.items():
        if base_of(name).lower().endswith(_NAME_LISTS):
            boxes.files.add(name)
            return dict(enumerate(_lines(read_content(content)))), False
    return {}, False


def _lines(data: bytes) -> list[str]:
    return [
        line.strip() for line in data.decode("utf-8-sig", "replace").splitlines() if line.strip()
    ]


def _region(words: list[str], has_keypoints: bool) -> Region:
    values = [float(word) for word in words]
    if has_keypoints or len(values) in _BOX_LENGTHS:
        x, y, width, height = values[:4]
        xs, ys = [x - width / 2, x + width / 2], [y - height / 2, y + height / 2]
    elif len(values) >= _LEAST_POLYGON and len(values) % 2 == 0:
        xs, ys = values[::2], values[1::2]
    else:
        raise ValueError("neither a box nor a polygon")
    if not max(xs + ys) <= _LARGEST_SHARE:
        raise ValueError("not shares of the image's sides")
    return Region(min(xs), min(ys), max(xs), max(ys), relative=True)
