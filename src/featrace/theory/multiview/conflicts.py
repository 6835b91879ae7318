"""Settings that contradict each other, or that could not be simulated exactly."""

from typing import TYPE_CHECKING

from featrace.errors import InputError
from featrace.theory.multiview import recipe
from featrace.theory.multiview.values import flag

if TYPE_CHECKING:
    from featrace.theory.multiview.settings import Settings

_MOST_WRITTEN_PATCHES = 10_000


def check_together(settings: "Settings") -> None:
    for check in (_check_blocks, _check_room, _check_optimiser, _check_copies, _check_patches):
        check(settings)


def _check_blocks(settings: "Settings") -> None:
    for name in recipe.BLOCK_LISTS:
        listed = getattr(settings, name)
        if listed is not None and len(listed) != settings.blocks:
            raise InputError(
                f"{flag(name)} has {len(listed)} numbers, but there are {settings.blocks} blocks. "
                "--smooth, --view-energy and --noise-spectrum each take one for each of --blocks."
            )
    if settings.block_mask and settings.blocks == 1:
        raise InputError(
            "--block-mask would erase whole samples, as there is one block. Raise --blocks to 2 "
            "or more."
        )
    if settings.smooth is None and settings.smooth_chance != 1:
        raise InputError("--smooth-chance needs a filter to apply. Add one: --smooth 1,0.3.")


def _check_room(settings: "Settings") -> None:
    views = settings.views * recipe.banks(settings)
    needed = (views + (settings.spurious is not None)) * settings.blocks
    if needed > settings.d:
        extra = " and a spurious feature" if settings.spurious else ""
        if settings.blocks > 1:
            extra += f", with a part in each of {settings.blocks} blocks,"
        raise InputError(
            f"{views} orthogonal views{extra} do not fit in d = {settings.d} dimensions. "
            f"Raise --d to {needed} or more, or give --rho fewer views."
        )


def _check_optimiser(settings: "Settings") -> None:
    if settings.eta * settings.weight_decay >= 1:
        raise InputError(
            "--eta times --weight-decay is 1 or more, so each step would erase the weights, flip "
            "them or make them diverge. Lower either one."
        )
    if (settings.batch_size or 0) > (size := recipe.epoch_size(settings)):
        raise InputError(
            f"--batch-size {settings.batch_size} is more than the {size} training samples. "
            "Lower it, or leave it out for full-batch descent."
        )
    if (settings.mixup or settings.cutmix) and recipe.batch_size(settings) == 1:
        raise InputError(
            "--mixup and --cutmix find a sample's partner in its batch, and this batch holds one "
            "sample. Raise --batch-size or --n."
        )


def _check_copies(settings: "Settings") -> None:
    if settings.permute and (settings.augment or settings.copies is not None):
        raise InputError(
            "--permute draws one copy of each sample at each step, while --augment and --copies "
            "store the copies. Give only one of them."
        )
    if settings.copies is not None:
        if settings.augment:
            raise InputError("--augment already adds every copy. Give it or --copies, not both.")
        if len(settings.copies) != settings.views:
            raise InputError(
                f"--copies has {len(settings.copies)} counts, but --rho has {settings.views} "
                "views. Give one count for each view, with 0 where nothing is added."
            )


def _check_patches(settings: "Settings") -> None:
    if settings.spurious and recipe.banks(settings) > 1:
        raise InputError(
            "--spurious gives the shares of classes +1 and -1, so it needs two classes. Drop it, "
            "or drop --classes."
        )
    patches = recipe.patch_count(settings)
    if (writers := recipe.patchwise(settings)) and patches > _MOST_WRITTEN_PATCHES:
        raise InputError(
            f"{flag(writers[0])} treats each patch on its own, so it cannot be exact when the "
            f"{patches:,} patches are only counted. Lower --patches until a sample has at most "
            f"{_MOST_WRITTEN_PATCHES:,}; --patches 2 has no background."
        )
