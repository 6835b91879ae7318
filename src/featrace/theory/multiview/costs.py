"""What a run will cost, known before anything is drawn."""

import os
from typing import NamedTuple

from featrace.errors import InputError, nearest_names
from featrace.theory.multiview import cyclic, recipe
from featrace.theory.multiview.settings import Settings

ENGINES = ("auto", "gram", "dense")
# For methods of one's own: autograd in the Gram engine's few coordinates, or in all d.
REDUCED_AUTOGRAD, AUTOGRAD = "reduced-autograd", "autograd"

# A nominal core. Choices rest on these and never on a clock, so that they repeat.
_FLOPS_PER_SECOND = 4e10
_SECONDS_PER_ACTIVATION = 4e-9
_SECONDS_PER_NORMAL = 1.5e-8
_SECONDS_PER_STEP = 3e-5
_SECONDS_PER_GENERAL_STEP = 6e-5
_SECONDS_PER_AUTOGRAD_STEP = 5e-4
_AUTOGRAD_COPIES = 6  # of the training set or of a batch, as it is gathered, altered and fed
CHOICES_AT_ONCE = 32  # steps
_STEP_ARRAYS = 8  # of the alignments' size
_CHECKPOINTS = 130  # each holds about a dozen numbers a sample, with its rows of the race table


class Shape(NamedTuple):
    """The basis before augmentation: `rows` vectors, of which `feature_rows` are not noise."""

    order: int
    feature_rows: int
    rows: int
    coordinates: int


def shape(settings: Settings, explicit: bool) -> Shape:
    order = settings.views if settings.permuted else 1
    banks = recipe.banks(settings)
    feature_rows = banks * settings.views // order + bool(settings.spurious)
    rows = feature_rows + settings.n * (settings.noise_patches + settings.minor_patches)
    spanned = settings.blocks * order * (rows + banks * settings.channels)
    coordinates = settings.dimension if explicit else min(settings.dimension, spanned)
    return Shape(order, feature_rows, rows, coordinates)


def choose_engine(settings: Settings, engine: str = "auto") -> str:
    """The engine's name. "auto" takes the one with the cheaper step, of those that fit."""
    if engine not in ENGINES:
        raise InputError(f"There is no engine {engine!r}. {nearest_names(str(engine), ENGINES)}")
    if engine != "auto":
        return engine
    memory = machine_memory()
    return min(
        ("gram", "dense"),
        key=lambda name: (max(run_bytes(settings, name), memory), step_seconds(settings, name)),
    )


def is_explicit(engine: str) -> bool:
    """Whether the engine's draw has all d coordinates."""
    return engine in ("dense", AUTOGRAD)


def step_seconds(settings: Settings, engine: str) -> float:
    if engine in (REDUCED_AUTOGRAD, AUTOGRAD):
        products = 8 * settings.channels * recipe.banks(settings) * _written_out(settings, engine)
        return _SECONDS_PER_AUTOGRAD_STEP + products / _FLOPS_PER_SECOND
    if not recipe.is_papers(settings):
        return _general_step_seconds(settings, engine)
    order, _, rows, coordinates = _trained_shape(settings, engine)
    if engine == "dense":
        products = 2 * order * rows * coordinates
    else:
        products = cyclic.gram_block_count(order) * rows * (rows + 2 * order)
    listed = settings.training_size * settings.listed_patches
    per_channel = 2 * (products + 2 * listed * settings.views) / _FLOPS_PER_SECOND
    per_channel += (order * rows + listed) * _SECONDS_PER_ACTIVATION
    return _SECONDS_PER_STEP + settings.channels * per_channel


def setup_seconds(settings: Settings, engine: str) -> float:
    _, _, rows, coordinates = _trained_shape(settings, engine)
    gram = 2 * rows**2 * coordinates / _FLOPS_PER_SECOND if engine == "gram" else 0.0
    return rows * coordinates * _SECONDS_PER_NORMAL + gram


def draw_bytes(settings: Settings, explicit: bool) -> int:
    _, _, rows, coordinates = _trained_shape(settings, "dense" if explicit else "gram")
    copies = 3 if settings.permuted else 1
    vectors = copies * (rows + settings.channels * recipe.banks(settings)) * coordinates
    background = (
        3 * settings.views * bool(settings.background_patches) + 6 * settings.listed_patches
    )
    positions = 2 * recipe.patch_count(settings) * bool(recipe.patchwise(settings))
    return 8 * (vectors + settings.training_size * (8 + background + positions))


def run_bytes(settings: Settings, engine: str, explicit: bool | None = None) -> int:
    """The peak memory of a run. The dense engine's draw is explicit unless stated."""
    explicit = is_explicit(engine) if explicit is None else explicit
    if engine in (REDUCED_AUTOGRAD, AUTOGRAD):
        held = _AUTOGRAD_COPIES * _written_out(settings, engine)
        activations = settings.training_size * recipe.patch_count(settings) * settings.channels
        held += 2 * _STEP_ARRAYS * activations * recipe.banks(settings)
        held += _STEP_ARRAYS * settings.channels * shape(settings, explicit).coordinates
        return draw_bytes(settings, explicit) + 8 * held
    if not recipe.is_papers(settings):
        return draw_bytes(settings, explicit) + 8 * _general_numbers(settings, engine, explicit)
    order, _, rows, coordinates = _trained_shape(settings, "dense" if explicit else "gram")
    if engine == "dense":
        held = ((order > 1) * order * rows + 2 * settings.channels) * coordinates
    else:
        held = cyclic.gram_block_count(order) * (rows**2 + 4 * order)
    listed = settings.training_size * settings.listed_patches
    working = _STEP_ARRAYS * settings.channels * (order * rows + listed + settings.channels)
    recorded = 12 * _CHECKPOINTS * settings.training_size
    numbers = held + working + listed * settings.views + recorded
    return draw_bytes(settings, explicit) + 8 * numbers


def machine_memory() -> int:
    try:
        return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    except (AttributeError, ValueError, OSError):
        return 16 * 2**30  # Windows has no sysconf


def check_memory(
    needed: int, settings: Settings, explicit: bool, limit: int | None = None, cause: str = ""
) -> None:
    """Refuse a size that is past `limit`, by default the machine's memory.

    `cause` says why the run needs autograd, if it does.
    """
    limit = limit or machine_memory()
    if needed <= limit:
        return
    ways = ["Lower --n or --channels."]
    if cause:
        fewer = "--d, --n" if explicit else "--n"
        ways = [cause, f"Autograd writes out every patch, so lower {fewer} or --patches."]
    elif explicit and run_bytes(settings, "gram") <= limit:
        ways = ["Lower --d, or use the Gram engine, whose memory does not grow with d."]
    if settings.listed_patches > 1:
        ways.append(
            "--sigma-zeta and --random-alpha store every patch: lower --patches, or drop them."
        )
    elif recipe.patchwise(settings) and settings.background_patches:
        ways.append("This training method stores every patch: lower --patches.")
    raise InputError(
        f"{settings.training_size:,} samples at d = {settings.d:,} need about "
        f"{needed / 2**30:,.1f} GiB, and this machine has {limit / 2**30:,.1f} GiB. "
        + " ".join(ways)
    )


def _trained_shape(settings: Settings, engine: str) -> Shape:
    """The shape that an engine sees: a partial augmentation is written out copy by copy."""
    drawn = shape(settings, is_explicit(engine))
    if not any(settings.copies or ()):
        return drawn
    features = drawn.order * drawn.feature_rows
    rows = features + settings.training_size * (settings.noise_patches + settings.minor_patches)
    return Shape(1, features, rows, drawn.coordinates)


def _written_out(settings: Settings, engine: str) -> int:
    """The numbers in the training set, with every patch written out."""
    coordinates = shape(settings, is_explicit(engine)).coordinates
    return settings.training_size * recipe.patch_count(settings) * coordinates


def step_numbers(settings: Settings) -> int:
    """About how many activations one step of the general loop computes."""
    order, _, rows, _ = _trained_shape(settings, "gram")
    patches = settings.training_size * _slots(settings) // 2
    return settings.channels * recipe.banks(settings) * max(order * rows, patches)


def _general_step_seconds(settings: Settings, engine: str) -> float:
    order, _, rows, coordinates = _trained_shape(settings, engine)
    basis, shown = order * rows, recipe.batch_size(settings) * _slots(settings)
    if engine == "dense" or settings.inject:
        products = 2 * (basis + shown * bool(settings.inject)) * coordinates
    else:
        products = settings.blocks * basis * min(basis, 2 * shown)
    activations = basis
    if settings.mixup or settings.inject or settings.blocks > 1 or settings.background_patches:
        activations = 2 * settings.blocks * (basis + shown)
    per_channel = 2 * products / _FLOPS_PER_SECOND + activations * _SECONDS_PER_ACTIVATION
    injected = shown * coordinates * _SECONDS_PER_NORMAL * bool(settings.inject)
    channels = settings.channels * recipe.banks(settings)
    return _SECONDS_PER_GENERAL_STEP + channels * per_channel + injected


def _general_numbers(settings: Settings, engine: str, explicit: bool) -> int:
    """What the general loop holds. It writes out the basis, with every permuted copy."""
    order, _, rows, coordinates = _trained_shape(settings, "dense" if explicit else "gram")
    basis, patches = order * rows, settings.training_size * _slots(settings)
    channels = settings.channels * recipe.banks(settings)
    held = 2 * (basis + 2 * channels) * coordinates
    if settings.inject:
        held += 2 * recipe.batch_size(settings) * _slots(settings) * coordinates
    elif engine == "gram":
        held += settings.blocks * basis**2
    working = _STEP_ARRAYS * channels * settings.blocks * (basis + patches + channels)
    choices = _STEP_ARRAYS * CHOICES_AT_ONCE * settings.blocks * patches
    return held + working + choices + 12 * _CHECKPOINTS * settings.training_size


def _slots(settings: Settings) -> int:
    """The patches of a sample that the general loop tells apart."""
    patches = recipe.patch_count(settings)
    if recipe.patchwise(settings) or settings.listed_patches:
        return patches
    return patches - (settings.patches - 2) + settings.views * bool(settings.background_patches)
