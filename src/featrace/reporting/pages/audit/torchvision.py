"""The nearest of torchvision's `transforms.v2` to each remedy, and how it differs."""

TORCHVISION: dict[str, tuple[str, str]] = {
    "crop": ('v2.RandomCrop(size, padding=size // 8, padding_mode="reflect")', ""),
    "flip": ("v2.RandomHorizontalFlip()", ""),
    "vertical_flip": ("v2.RandomVerticalFlip()", ""),
    "quarter_turns": (
        "v2.RandomChoice([v2.RandomRotation((turn, turn)) for turn in (0, 90, 180, 270)])",
        "It is for square images.",
    ),
    "rotation": (
        "v2.RandomRotation(20, v2.InterpolationMode.BILINEAR)",
        "It leaves the corners black, where featrace mirrors the image into them.",
    ),
    "blur": ("v2.RandomApply([v2.GaussianBlur(9, sigma=(0.05, 1.25))], p=0.8)", ""),
    "noise": (
        "v2.GaussianNoise(sigma=0.075)",
        "It adds the same amount to every image, where featrace draws from 0 to twice that.",
    ),
    "colour_jitter": (
        "v2.ColorJitter(brightness=0.3, contrast=0.3, saturation=0.4)",
        "It does not shift each channel, as featrace does, so it leaves more of a colour cast.",
    ),
    "cutout": (
        "v2.RandomErasing(p=1, scale=(0.14, 0.14), ratio=(1, 1), value=0.5)",
        "Its box stays inside the image, so it covers the edges less often.",
    ),
    "mixup": ("v2.MixUp(alpha=1, num_classes=n_classes)", "It draws once for a whole batch."),
    "cutmix": ("v2.CutMix(alpha=1, num_classes=n_classes)", "It draws once for a whole batch."),
}
