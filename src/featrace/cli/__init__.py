"""Flags in, terminal out. Commands import their jobs when called, so `--help` is quick."""

from importlib import import_module
from typing import Annotated

import typer

from featrace.cli.paths import checking_paths

app = typer.Typer(
    help="Which features a model learns first, and what changes the outcome.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
simulate = typer.Typer(help="Run one of the two papers' models.", no_args_is_help=True)
app.add_typer(simulate, name="simulate")

for _group, _names in (
    (app, ("demo", "audit", "fix", "forecast", "curve", "explore", "reproduce", "sweep", "report")),
    (simulate, ("multiview", "teacher_student")),
):
    for _name in _names:
        _command = import_module(f"featrace.cli.{_name}").command
        _group.command(_name.replace("_", "-"))(checking_paths(_command))


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"featrace {version('featrace')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """The flags that come before a command."""


def main() -> None:
    app(prog_name="featrace")
