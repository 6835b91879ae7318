"""The images that `fix` wrote. Their folders give the split and the class: nothing is guessed."""

from featrace.data.fixed_layout import DESCRIPTION, PHOTOGRAPH, SAMPLES, parse_description
from featrace.data.images.classes import class_name
from featrace.data.images.content import Picture, read_content
from featrace.data.images.layouts.catalogue import Catalogue, Entry
from featrace.data.images.layouts.frames import load_frame
from featrace.data.images.splits import SPLITS
from featrace.data.images.trees.tree import Tree, extension_of
from featrace.data.imageset import Skipped


def catalogue_of_fixed(tree: Tree) -> Catalogue:
    """An image that was added, moved or deleted since is read where it is now."""
    content = read_content(tree.others[DESCRIPTION])
    description = parse_description(content, tree.source / DESCRIPTION)
    photographs = {}
    if description.has_crops and SAMPLES in tree.others:
        table = load_frame(SAMPLES, tree.others[SAMPLES], tree.spool).text
        photographs = dict(zip(table.get("file", ()), table.get(PHOTOGRAPH, ()), strict=False))
    found = Catalogue(tree.source, [], "the class folders", "the top folders")
    found.skipped += tree.skipped
    for file, image in tree.images.items():
        split, *below = file.split("/")
        if split in SPLITS and len(below) > 1:
            label = description.folders.get(class_name(below[0]), below[0])
            # An image that was added since is a photograph of its own.
            together = photographs.get(file, file) if photographs else ""
            picture = Picture(image, extension_of(file))
            found.entries.append(Entry(file, picture, label, split, together))
        else:
            found.skipped.append(Skipped(file, "it is in no class folder of a split"))
    found.folders = sorted({entry.label for entry in found.entries})
    return found
