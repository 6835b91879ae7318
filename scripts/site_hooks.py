"""MkDocs hooks: the parts of the manual that come from the code or from outside docs/."""

import re
import sys
from html import escape
from pathlib import Path

from mkdocs.exceptions import PluginError
from mkdocs.structure.files import File
from typer.main import get_command

import featrace
from featrace.cli import app

ROOT = Path(__file__).parents[1]
ROOT_PAGES = ("README.md", "CHANGELOG.md")
CODE = re.compile(r"`[^`]+`")


def on_files(files, config):
    for name in ROOT_PAGES:
        text = (ROOT / name).read_text("utf-8").replace("](docs/", "](")
        files.append(File.generated(config, name, content=text))
    return files


def on_page_markdown(markdown, **_):
    for name in ROOT_PAGES:
        markdown = markdown.replace(f"../{name}", name)
    # GitHub needs a bar escaped in a table's code, and Python-Markdown would show the backslash.
    markdown = re.sub(r"(?m)^\|.*", lambda row: CODE.sub(_unescape_bars, row[0]), markdown)
    for marker, write in (("<!-- commands -->", commands), ("<!-- public names -->", public_names)):
        if marker in markdown:
            markdown = markdown.replace(marker, write())
    return markdown


def on_post_build(**_):
    if "torch" in sys.modules:
        raise PluginError("Building the manual imported torch, which makes it slow.")


def public_names():
    """A mkdocstrings directive for each function and class that `featrace` exports."""
    names = sorted(featrace._HOMES, key=lambda name: (name[0].isupper(), name))
    return "\n\n".join(f"::: featrace.{name}" for name in names)


def commands(command=None, path="featrace"):
    """A section for each command, with the text of its `--help`."""
    command = command or get_command(app)
    if inner := getattr(command, "commands", None):
        return "\n\n".join(commands(inner[name], f"{path} {name}") for name in inner)
    # Click prints a paragraph that starts with \b unwrapped, so it is code.
    about = re.sub(r"\x08\n(.*?)(?=\n\n|\Z)", r"```\n\1\n```", command.help, flags=re.DOTALL)
    rows = ["| Argument or flag | Meaning | Default |", "|---|---|---|"]
    return "\n".join([f"## {path}\n\n{about}\n", *rows, *map(_row, command.params)])


def _unescape_bars(code):
    return code[0].replace("\\|", "|")


def _row(parameter):
    if parameter.param_type_name == "argument":
        name = parameter.metavar or parameter.name.upper()
    else:
        name = " / ".join([*parameter.opts, *parameter.secondary_opts])
        name += f" {parameter.metavar}" if parameter.metavar else ""
    default = parameter.default
    if isinstance(default, bool):
        default = parameter.opts[0] if default else None
    shown = parameter.show_default and default is not None
    meaning = re.sub(r"([|*_\[\]])", r"\\\1", escape(parameter.help or "", quote=False))
    return f"| `{name}` | {meaning} | {f'`{default}`' if shown else ''} |"
