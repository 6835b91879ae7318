"""`featrace explore`."""

from pathlib import Path
from typing import Annotated

import typer

from featrace.cli.shared import fail
from featrace.errors import InputError


def command(
    out: Annotated[Path, typer.Option("--out", metavar="FILE", help="The page to write.")] = Path(
        "explore.html"
    ),
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace that file.")] = False,
) -> None:
    """One offline page with sliders for both papers' models."""
    from featrace.jobs.explore import explore

    try:
        explore(out, overwrite=overwrite)
    except InputError as error:
        fail(str(error), 2)
    except OSError as error:
        fail(f"{out}: {error.strerror or error}. Check the path and its permissions.", 2)
    typer.echo(f"Open {out} in a browser.")
