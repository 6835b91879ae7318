"""`--help`, the reference page and the code say the same."""

import re
from pathlib import Path

from typer.main import get_command

from featrace.cli import app
from featrace.modalities.images.networks.network import _default_epochs
from featrace.modalities.settings import DEFAULT_BATCH_SIZE
from featrace.models.backbone import DEFAULT_BACKBONE

REFERENCE = (Path(__file__).parents[1] / "docs/reference.md").read_text()
HELP = {
    flag: parameter.help
    for parameter in get_command(app).commands["audit"].params
    for flag in parameter.opts
    if flag.startswith("--")
}


def numbers(flag):
    return {int(number) for number in re.findall(r"\d+", HELP[flag])}


def test_the_reference_has_every_flag_and_no_other():
    assert set(re.findall(r"`(--[a-z-]+)`", REFERENCE)) == HELP.keys()


def test_the_help_gives_the_codes_defaults():
    assert numbers("--epochs") == {_default_epochs(steps) for steps in (1, 45, 10_000)}
    assert numbers("--batch-size") == {DEFAULT_BATCH_SIZE}
    assert DEFAULT_BACKBONE in HELP["--backbone"]
