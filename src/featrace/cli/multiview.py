"""`featrace simulate multiview`."""

from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from featrace.cli.shared import Json, Out, Overwrite, Seed, execute, numbers
from featrace.errors import InputError

if TYPE_CHECKING:
    from featrace.runs.record import Run


def _flag(name: str, metavar: str | None, text: str, panel: str | None = None) -> Any:
    return typer.Option(name, metavar=metavar, help=text, show_default=False, rich_help_panel=panel)


def _method(name: str, metavar: str | None, text: str) -> Any:
    return _flag(name, metavar, text, "Training beyond the paper")


def _data(name: str, metavar: str | None, text: str) -> Any:
    return _flag(name, metavar, text, "Data beyond the paper")


def _own(name: str, text: str) -> Any:
    return _flag(name, "NAME", text, "Your own method")


def command(
    preset: Annotated[
        str,
        _flag(
            "--preset", "NAME", "tiny (the default; its values are in brackets), small or paper."
        ),
    ] = "tiny",
    d: Annotated[str | None, _flag("--d", "N", "Dimension of a patch; 1e9 is fine. [4096]")] = None,
    n: Annotated[str | None, _flag("--n", "N", "Independent training samples. [100]")] = None,
    rho: Annotated[
        str | None, _flag("--rho", "A,B,..", "The views' frequencies. [0.91,0.03,0.03,0.03]")
    ] = None,
    rare: Annotated[
        float | None,
        _flag("--rare", "X", "In place of --rho: the frequency of each view but the first."),
    ] = None,
    views: Annotated[
        int | None, _flag("--views", "K", "With --rare: the number of views. [4]")
    ] = None,
    sigma_xi: Annotated[
        float | None, _flag("--sigma-xi", "X", "Length of the dominant noise. [3.5]")
    ] = None,
    patches: Annotated[
        str | None, _flag("--patches", "N", "Patches: the view, the noise, and background. [2]")
    ] = None,
    alpha: Annotated[
        float | None, _flag("--alpha", "X", "Feature noise in each background patch. [0]")
    ] = None,
    random_alpha: Annotated[
        bool, _flag("--random-alpha", None, "Draw each patch's feature noise from 0 to --alpha.")
    ] = False,
    sigma_zeta: Annotated[
        float | None, _flag("--sigma-zeta", "X", "Background noise, for each coordinate. [0]")
    ] = None,
    spurious: Annotated[
        str | None,
        _flag("--spurious", "A,B", "Shares of class +1 and -1 that carry a spurious feature."),
    ] = None,
    exact_counts: Annotated[
        bool, _flag("--exact-counts", None, "Give each view n * rho samples, not a random number.")
    ] = False,
    augment: Annotated[
        bool, _flag("--augment", None, "Train on all K permutations of every sample.")
    ] = False,
    copies: Annotated[
        str | None,
        _flag("--copies", "A,B,..", "Augment in part: how many samples to copy into each view."),
    ] = None,
    channels: Annotated[int | None, _flag("--channels", "N", "Filters. [32]")] = None,
    q: Annotated[float | None, _flag("--q", "X", "The activation's degree, from 2. [3]")] = None,
    sigma_0: Annotated[
        float | None, _flag("--sigma-0", "X", "Standard deviation of the initial weights. [0.03]")
    ] = None,
    eta: Annotated[float | None, _flag("--eta", "X", "Step size. [1]")] = None,
    weight_decay: Annotated[float | None, _flag("--weight-decay", "X", "L2 penalty. [0]")] = None,
    margin: Annotated[
        float | None, _flag("--margin", "X", "Stop when every sample has this margin. [1]")
    ] = None,
    steps: Annotated[
        str | None,
        _flag(
            "--steps",
            "N",
            "The most steps to take. [50000; 10000 if a method acts after the margin]",
        ),
    ] = None,
    stop: Annotated[
        bool | None,
        _flag(
            "--stop/--no-stop",
            None,
            "Stop at the margin, or take all of --steps. "
            "By default it stops, unless a method acts after the margin.",
        ),
    ] = None,
    batch_size: Annotated[int | None, _method("--batch-size", "N", "Mini-batch SGD. [all]")] = None,
    momentum: Annotated[float, _method("--momentum", "X", "As in torch's SGD. [0]")] = 0.0,
    permute: Annotated[
        bool, _method("--permute", None, "Show a random permutation of a sample at each step.")
    ] = False,
    mixup: Annotated[
        float, _method("--mixup", "ALPHA", "Mix pairs with a Beta(ALPHA, ALPHA) weight.")
    ] = 0.0,
    cutout: Annotated[
        float, _method("--cutout", "P", "The chance that a sample loses one patch.")
    ] = 0.0,
    cutmix: Annotated[
        float, _method("--cutmix", "P", "The chance that a sample swaps in a partner's patches.")
    ] = 0.0,
    block_mask: Annotated[
        float,
        _method("--block-mask", "P", "The chance that a sample loses a block of coordinates."),
    ] = 0.0,
    smooth: Annotated[
        str | None, _method("--smooth", "A,B,..", "A filter: the gain on each block.")
    ] = None,
    smooth_chance: Annotated[
        float, _method("--smooth-chance", "P", "The chance that a sample is filtered. [1]")
    ] = 1.0,
    inject: Annotated[
        float, _method("--inject", "TAU", "Add fresh noise of this length to every patch.")
    ] = 0.0,
    versus: Annotated[
        str | None,
        _method(
            "--versus",
            "A,B,..",
            "Train these side by side: all, or any of sgd, permute, mixup, cutout, cutmix, "
            "block-mask, smooth and inject. Write cutout=0.3 to choose a strength.",
        ),
    ] = None,
    transform: Annotated[
        str | None,
        _own("--transform", "An augmentation: a name that --versus takes, or FILE.py:FUNCTION."),
    ] = None,
    activation: Annotated[
        str | None,
        _own("--activation", "psi, linear, tanh, relu, gelu, or FILE.py:FUNCTION. [psi]"),
    ] = None,
    optimizer: Annotated[
        str | None, _own("--optimizer", "sgd, adam, adamw, rmsprop, or FILE.py:FUNCTION. [sgd]")
    ] = None,
    random_positions: Annotated[
        bool, _data("--random-positions", None, "Put each sample's patches in a random order.")
    ] = False,
    extra_views: Annotated[
        str | None, _data("--extra-views", "A,B,..", "Further views in each sample, by strength.")
    ] = None,
    noise_patches: Annotated[
        int, _data("--noise-patches", "N", "Dominant noises in each sample. [1]")
    ] = 1,
    noise_spread: Annotated[
        float, _data("--noise-spread", "X", "Standard deviation of the noise's log length. [0]")
    ] = 0.0,
    label_noise: Annotated[
        float, _data("--label-noise", "P", "The chance that a training label is wrong. [0]")
    ] = 0.0,
    classes: Annotated[int, _data("--classes", "M", "Classes, each with K views. [2]")] = 2,
    blocks: Annotated[
        int | None, _data("--blocks", "R", "Equal blocks of coordinates. [1; 4 with --block-mask]")
    ] = None,
    view_energy: Annotated[
        str | None,
        _data("--view-energy", "A,B,..", "The views' share in each block. [all in the first]"),
    ] = None,
    noise_spectrum: Annotated[
        str | None,
        _data("--noise-spectrum", "A,B,..", "The noise's relative variance in each block."),
    ] = None,
    engine: Annotated[str, _flag("--engine", "NAME", "auto, gram or dense. [auto]")] = "auto",
    compare: Annotated[
        bool | None,
        _flag(
            "--compare/--no-compare",
            None,
            "Also train without augmentation, with it, and on K times more samples. "
            "By default, those that take a few seconds at most.",
        ),
    ] = None,
    seed: Seed = 0,
    out: Out = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Which views a network learns, which it memorises, and what augmentation changes.

    Every run is exact. Its cost does not grow with d, unless a method acts on single coordinates,
    as Adam does.
    """

    def job(folder: Path) -> "Run":
        from featrace.jobs.simulate import simulate

        return simulate(
            "multiview",
            preset=preset,
            d=_count(d, "--d"),
            n=_count(n, "--n"),
            rho=_list(rho, "--rho"),
            rare=rare,
            views=views,
            sigma_xi=sigma_xi,
            patches=_count(patches, "--patches"),
            alpha=alpha,
            random_alpha=random_alpha,
            sigma_zeta=sigma_zeta,
            spurious=_list(spurious, "--spurious"),
            exact_counts=exact_counts,
            augment=augment,
            copies=_list(copies, "--copies"),
            channels=channels,
            q=q,
            sigma_0=sigma_0,
            eta=eta,
            weight_decay=weight_decay,
            margin=margin,
            steps=_count(steps, "--steps"),
            stop=stop,
            batch_size=batch_size,
            momentum=momentum,
            permute=permute,
            mixup=mixup,
            cutout=cutout,
            cutmix=cutmix,
            block_mask=block_mask,
            smooth=_list(smooth, "--smooth"),
            smooth_chance=smooth_chance,
            inject=inject,
            versus=versus,
            transform=transform,
            activation=activation,
            optimizer=optimizer,
            random_positions=random_positions,
            extra_views=_list(extra_views, "--extra-views"),
            noise_patches=noise_patches,
            noise_spread=noise_spread,
            label_noise=label_noise,
            classes=classes,
            blocks=blocks,
            view_energy=_list(view_energy, "--view-energy"),
            noise_spectrum=_list(noise_spectrum, "--noise-spectrum"),
            engine=engine,
            compare=compare,
            seed=seed,
            out=folder,
            overwrite=overwrite,
        )

    execute(job, "multiview", out, as_json)


def _list(text: str | None, flag: str) -> tuple[float, ...] | None:
    return None if text is None else numbers(text, flag)


def _count(text: str | None, flag: str) -> float | None:
    """A count written as 1000000 or 1e6, without the rounding of a float."""
    if text is None:
        return None
    try:
        number = Decimal(text)
        return int(number) if number.copy_abs() < 2**63 and number % 1 == 0 else float(number)
    except (InvalidOperation, ValueError):
        raise InputError(f"{flag} takes a whole number such as 500 or 1e9, not {text!r}.") from None
