"""A page's one script, from the modules in scripts/, and the hash that lets it run."""

import base64
import hashlib
import re
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from markupsafe import Markup

_IMPORT = re.compile(r"^import [^;]+;\n", re.MULTILINE)


@dataclass(frozen=True)
class Script:
    code: Markup
    digest: str


@cache
def bundle(*modules: str) -> Script:
    """Without their imports, the modules are one module. List each after those that it imports."""
    folder = files("featrace.reporting") / "scripts"
    sources = [(folder / f"{name}.js").read_text(encoding="utf-8") for name in modules]
    code = _IMPORT.sub("", "\n".join(sources))
    digest = base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()
    return Script(Markup(code), f"sha256-{digest}")


def save_buttons() -> Script:
    """The `script` of a page that extends plots.html and needs no other."""
    return bundle("dom", "figures", "plots")
