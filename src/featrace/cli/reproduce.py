"""`featrace reproduce`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from featrace.cli.shared import Json, Out, Overwrite, Seed, execute
from featrace.cli.sweep import Fresh, Scheduler, Workers


def _list_claims(asked: bool) -> None:
    if asked:
        from featrace.jobs.reproduce.catalogue import CLAIMS

        width = max(map(len, CLAIMS))
        typer.echo("\n".join(f"{name:{width}}  {claim.source}" for name, claim in CLAIMS.items()))
        raise typer.Exit


def command(
    claims: Annotated[
        list[str] | None,
        typer.Argument(metavar="[CLAIM]...", help="Claims, or theory, or networks. Default: all."),
    ] = None,
    scale: Annotated[
        str,
        typer.Option(
            metavar="smoke|laptop|paper",
            help="smoke proves that the code runs; paper has the published settings.",
        ),
    ] = "laptop",
    data: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="CIFAR-10: an image folder or the binary archive."),
    ] = None,
    curves: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The ResNet18 curves that Pezeshki et al. published."),
    ] = None,
    download: Annotated[
        bool, typer.Option("--download", help="Without --data, fetch CIFAR-10 (170 MB) once.")
    ] = False,
    estimate: Annotated[
        bool, typer.Option("--estimate", help="Give the paper scale's cost, and run nothing.")
    ] = False,
    device: Annotated[
        str, typer.Option(metavar="D", help="auto, cpu, cuda, cuda:N or mps.")
    ] = "auto",
    workers: Workers = None,
    scheduler: Scheduler = None,
    seed: Seed = 0,
    fresh: Fresh = False,
    out: Out = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
    _: Annotated[
        bool, typer.Option("--list", callback=_list_claims, help="List the claims.")
    ] = False,
) -> None:
    """Test each claim of the two papers, and say whether it holds."""
    from featrace.jobs.reproduce import reproduce

    # The job checks the scale, and offers the nearest name.
    options: dict[str, Any] = {"scale": scale, "data": data, "download": download, "seed": seed}
    options |= {"estimate": estimate, "device": device, "workers": workers, "scheduler": scheduler}
    run = execute(
        lambda folder: reproduce(
            claims or (), **options, curves=curves, fresh=fresh, out=folder, overwrite=overwrite
        ),
        "reproduce",
        out,
        as_json,
    )
    if run["failed"]:
        raise typer.Exit(1)
