"""What each mitigation does, in a sentence."""

from featrace.runs.record import Run

_SHUFFLE = "Gives each image the artefact of a random one, so that it no longer predicts the class"
EXPLAINED = {
    "none": "Plain training, for comparison.",
    "crop": "Shifts each image by up to an eighth of its side, so that no mark keeps its place.",
    "flip": "Mirrors half of the images from left to right.",
    "vertical_flip": "Mirrors half of the images from top to bottom.",
    "quarter_turns": "Turns each image by a random multiple of 90 degrees.",
    "rotation": "Turns each image by up to 20 degrees.",
    "blur": "Blurs each image by a random amount, which hides fine grain and sharpness.",
    "noise": "Adds a random amount of Gaussian noise, which hides faint patterns.",
    "colour_jitter": "Varies brightness, contrast, saturation and colour cast.",
    "cutout": "Covers a random part of each image with a grey box.",
    "mixup": "Blends pairs of images, and their labels alike.",
    "cutmix": "Pastes a part of one image into another, and mixes their labels by area.",
    "cue_shuffle": f"{_SHUFFLE}.",
    "cue_shuffle_crop": f"{_SHUFFLE}, and then shifts the image a little.",
    "background_swap": "Puts each subject on the background of a random image.",
    "skip_carriers": "Trains only on the samples that lack the spurious feature.",
    "rebalance": "Group reweighting: a class's counter-examples weigh as much as the rest of it.",
    "refit": (
        "Last-layer retraining (DFR): only the last layer is trained again, with a class's "
        "counter-examples weighing as much as its typical samples."
    ),
    "group_balanced": "Draws each of your groups equally often.",
    "mask_words": "Removes the words that give the class away from every training text.",
    "shuffle_words": "Moves the words that give the class away into random texts of every class.",
    "drop_columns": "Trains without the columns that give the label away.",
}


def explanations(run: Run) -> dict[str, str]:
    names = [own["name"] for own in run["remedies"]]
    return dict.fromkeys(names, "Your own augmentation.") | EXPLAINED


def dropped_columns(run: Run) -> list[str]:
    """Those that `drop_columns` leaves out."""
    causes = [cause for finding in run["findings"] for cause in finding["causes"]]
    return [name for kind, *names in filter(None, causes) if kind == "columns" for name in names]
