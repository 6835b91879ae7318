"""What every command has in common: its output flags, and how it ends."""

import errno
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from featrace.errors import InputError

if TYPE_CHECKING:
    from featrace.runs.record import Run

Out = Annotated[
    Path | None,
    typer.Option("--out", metavar="DIR", help="The run folder. Default: a new one under runs/."),
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace the run in --out.")]
Json = Annotated[bool, typer.Option("--json", help="Print summary.json, and nothing else.")]
Seed = Annotated[int, typer.Option("--seed", min=0, max=2**32 - 1, help="Seeds every draw.")]


def execute(job: Callable[[Path], "Run"], name: str, out: Path | None, as_json: bool) -> "Run":
    """Call `job` with its folder, then print the result, or the cause of failure."""
    from featrace.reporting.render import render_text
    from featrace.reporting.terminal import wrapped
    from featrace.runs.folder import next_free_folder
    from featrace.runs.serialise import strict_json

    with reporting_failures(kept="Earlier runs are whole"):
        run = job(out or next_free_folder(Path("runs", name)))
    if as_json:
        typer.echo(strict_json(run.summary))
    else:
        text = render_text(run)
        if run.kind == "audit" and sys.stdout.isatty():
            text = wrapped(text, shutil.get_terminal_size().columns)
        _write(text + (f"\nReport: {run.path / 'report.html'}" if run.path else ""))
    return run


@contextmanager
def reporting_failures(kept: str) -> Iterator[None]:
    """Shows progress, and exits with the cause of a failure. `kept` says that nothing is lost."""
    from featrace.progress import showing_progress

    try:
        # Users' models and libraries print too; stdout is kept for the result.
        with redirect_stdout(sys.stderr), showing_progress():
            yield
    except InputError as error:
        fail(str(error), 2)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            fail(f"The disk is full. {kept}: free some space and run again.", 1)
        place = f"{error.filename}: " if error.filename else ""
        fail(f"{place}{error.strerror or error}. Check the path and its permissions.", 2)
    except MemoryError:
        fail("Out of memory. Use fewer or smaller inputs, or a larger machine.", 1)
    except RuntimeError as error:
        # torch's own is no MemoryError, and importing torch to name it would take seconds.
        if type(error).__name__ != "OutOfMemoryError":
            raise
        fail("The GPU is out of memory. Lower --batch-size or --size, or use --device cpu.", 1)
    except KeyboardInterrupt:
        fail(f"Interrupted. {kept}; run the same command to go on.", 130)


def echo(text: str) -> None:
    """Print a result that may hold the user's own names."""
    _write(_printable(text))


def numbers(text: str, flag: str) -> tuple[float, ...]:
    """The value of a flag such as `--rho 0.9,0.1`."""
    try:
        return tuple(float(part) for part in text.split(","))
    except ValueError:
        raise InputError(f"{flag} takes numbers separated by commas, not {text!r}.") from None


def fail(message: str, status: int) -> NoReturn:
    """Print `message`, without any character that would steer a terminal, and exit."""
    typer.echo(f"featrace: {_printable(message)}", err=True)
    raise typer.Exit(status)


def _printable(text: str) -> str:
    return "".join(
        c if c.isprintable() or c in "\n\t" else "\N{REPLACEMENT CHARACTER}" for c in text
    )


def _write(text: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    typer.echo(text.encode(encoding, errors="replace").decode(encoding))
