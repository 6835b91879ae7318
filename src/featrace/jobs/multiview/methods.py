"""The training methods by name: which ones a run uses, and the settings that add or remove them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from featrace.errors import InputError, nearest_names
from featrace.theory.multiview import recipe
from featrace.theory.multiview.settings import MASKED_BLOCKS, Settings

if TYPE_CHECKING:
    from featrace.jobs.multiview.own import OwnMethod

_TITLES = {
    "augmented": "Augmentation",
    "copies": "Partial augmentation",
    "permute": "Permutation on the fly",
    "mixup": "Mixup",
    "cutout": "Cutout",
    "cutmix": "CutMix",
    "block-mask": "Block masks",
    "smooth": "Smoothing",
    "inject": "Noise injection",
}
_AUGMENTATIONS = (
    *("augment", "copies", "permute", "mixup", "cutout", "cutmix"),
    *("block_mask", "smooth", "smooth_chance", "inject"),
)
VERSUS = ("sgd", "permute", "mixup", "cutout", "cutmix", "block-mask", "smooth", "inject")
_BATCHES_AN_EPOCH = 10
_SMOOTHED_GAIN = 0.25
_INJECTED_OVER_NOISE = 3


def in_use(settings: Settings) -> list[str]:
    """The augmentations that `settings` turn on."""
    stored = {"augmented": settings.augment, "copies": any(settings.copies or ())}
    return [name for name in _TITLES if stored.get(name, getattr(settings, _field(name), False))]


def title(settings: Settings, own: "OwnMethod") -> str:
    """The methods in words, each with its strength."""
    parts = []
    for name in in_use(settings):
        strength = getattr(settings, _field(name), None)
        if isinstance(strength, float):
            parts.append(f"{_TITLES[name]} {strength:g}")
        else:
            parts.append(_TITLES[name])
    if own.transform:
        parts.append(own.transform.name)
    words = [" + ".join(parts) or "No augmentation"]
    words += [part.name for part in (own.activation, own.optimizer) if part]
    if settings.batch_size:
        words.append(f"batches of {settings.batch_size}")
    return ", ".join(words)


def without_augmentation(settings: Settings) -> Settings:
    """The same data, optimiser and steps."""
    removed = {name: getattr(Settings, name) for name in _AUGMENTATIONS}
    batch_size = settings.batch_size and min(settings.batch_size, settings.n)
    return replace(settings, **removed, batch_size=batch_size)


def read_versus(versus: str | Sequence[str] | None) -> tuple[str, ...]:
    """The names in "mixup,cutout=0.3", in a list of such, or in "all"; each once."""
    if versus is None:
        return ()
    items = versus.split(",") if isinstance(versus, str) else versus
    if not isinstance(items, Iterable) or not all(isinstance(item, str) for item in items):
        raise InputError(f"versus takes a list of the methods' names, not {versus!r}.")
    names: list[str] = []
    for item in items:
        written = "".join(item.split()).lower().replace("_", "-")
        name = written.partition("=")[0]
        if name not in VERSUS and written != "all":
            raise InputError(
                f"--versus has no method {item!r}. {nearest_names(name, (*VERSUS, 'all'))}"
            )
        names += VERSUS if written == "all" else [written]
    return tuple(dict.fromkeys(names))


def with_method(plain: Settings, written: str) -> Settings:
    """`plain` with one method of `read_versus`."""
    changes = changes_for(plain, written, "--versus")
    try:
        return replace(plain, **changes)
    except InputError as error:
        raise InputError(f"--versus {written}: {error}") from None


def changes_for(plain: Settings, written: str, flag: str) -> dict[str, Any]:
    """The settings that turn a method on, at the strength written or else the usual one."""
    name, has_strength, text = written.partition("=")
    strength: Any = {
        "sgd": max(1, recipe.epoch_size(plain) // _BATCHES_AN_EPOCH),
        "mixup": 1.0,
        "cutout": 0.5,
        "cutmix": 1.0,
        "block-mask": 0.5,
        "smooth": _SMOOTHED_GAIN,
        "inject": _INJECTED_OVER_NOISE * plain.sigma_xi,
        "permute": True,
    }[name]
    if has_strength:
        if name == "permute":
            raise InputError(f"{flag} {written}: permute has no strength. Write permute alone.")
        try:
            strength = float(text)
        except ValueError:
            raise InputError(
                f"{flag} {written}: give a number, as in {name}={strength:g}."
            ) from None
    changes = {"batch_size" if name == "sgd" else _field(name): strength}
    if name in ("block-mask", "smooth"):
        changes["blocks"] = blocks = MASKED_BLOCKS if plain.blocks == 1 else plain.blocks
        if name == "smooth":
            changes["smooth"] = (1.0, *[strength] * (blocks - 1))
    return changes


def _field(name: str) -> str:
    return name.replace("-", "_")
