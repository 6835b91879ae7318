"""Pascal VOC: an XML file for each image."""

from xml.etree import ElementTree

from featrace.data.images.content import Region, read_content
from featrace.data.images.layouts.boxes.box import Box, Boxes
from featrace.data.images.layouts.matching import Matcher
from featrace.data.images.trees.tree import Tree
from featrace.data.imageset import Skipped

_EDGES = ("xmin", "ymin", "xmax", "ymax")
_SIDES = ("width", "height")


def read_voc(tree: Tree, matcher: Matcher) -> Boxes:
    boxes = Boxes("VOC")
    names = [name for name in tree.others if name.lower().endswith(".xml")]
    for image, name in matcher.pair(names).items():
        try:
            root = ElementTree.fromstring(read_content(tree.others[name]))
            width, height = (float(root.findtext(f"size/{side}") or 0) for side in _SIDES)
            found = [_box(item, (width, height)) for item in root.iterfind("object[bndbox]")]
        except (ElementTree.ParseError, ValueError, LookupError) as error:
            boxes.skipped.append(Skipped(name, f"not valid VOC annotations: {error}"))
            continue
        boxes.files.add(name)
        if found:
            boxes.by_image[image] = found
    return boxes


def _box(item: ElementTree.Element, frame: tuple[float, float]) -> Box:
    # VOC itself counts pixels from 1 and most labelling tools from 0. A crop can bear the pixel.
    left, top, right, bottom = (float(item.findtext(f"bndbox/{edge}", "")) for edge in _EDGES)
    return Box(item.findtext("name", "").strip(), Region(left, top, right, bottom, frame=frame))
