"""The page's one script, from the modules in scripts/, and the hash that lets it run."""

import base64
import hashlib
import re
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from markupsafe import Markup

# Each comes after those that it imports.
_MODULES = ("dom", "samples", "csv", "outline", "viewer", "browser", "figures", "main")
_IMPORT = re.compile(r"^import [^;]+;\n", re.MULTILINE)


@dataclass(frozen=True)
class Script:
    code: Markup
    digest: str


@cache
def script() -> Script:
    """Without their imports, the modules are one module. So there is nothing to build."""
    folder = files("featrace.reporting") / "scripts"
    sources = [(folder / f"{name}.js").read_text(encoding="utf-8") for name in _MODULES]
    code = _IMPORT.sub("", "\n".join(sources))
    digest = base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()
    return Script(Markup(code), f"sha256-{digest}")
