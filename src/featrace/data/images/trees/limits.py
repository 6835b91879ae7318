"""What an archive may hold. Each limit is checked on headers, before the bytes are unpacked."""

import re
from dataclasses import dataclass
from pathlib import Path

from featrace.errors import InputError

MAX_MEMBERS = 500_000
MAX_MEMBER_BYTES = 512 * 2**20
# Images hardly shrink when packed, so an archive that swells this much is not a set of them.
MAX_SWELLING = 100
ALWAYS_ALLOWED_BYTES = 2**30
_ROOTED = re.compile(r"/|[A-Za-z]:/")
_WAY_OUT = "If you trust it, unpack it yourself and give the folder."


@dataclass
class Allowance:
    """Keeps count of one archive's members, and refuses it at the first that breaks a limit."""

    archive: Path
    members: int = 0
    unpacked: int = 0

    def __post_init__(self) -> None:
        self._most_bytes = max(ALWAYS_ALLOWED_BYTES, MAX_SWELLING * self.archive.stat().st_size)

    def check_members(self, count: int) -> None:
        if count > MAX_MEMBERS:
            raise InputError(
                f"{self.archive} is past the limit of {MAX_MEMBERS:,} members. {_WAY_OUT}"
            )

    def admit(self, name: str, size: int) -> str:
        """Count a member, and return its name as a plain relative path."""
        self.members += 1
        self.unpacked += size
        self.check_members(self.members)
        if size > MAX_MEMBER_BYTES:
            raise InputError(
                f"{self.archive}: {name!r} is past the limit of {MAX_MEMBER_BYTES >> 20} MiB for "
                f"one member. {_WAY_OUT}"
            )
        if self.unpacked > self._most_bytes:
            raise InputError(
                f"{self.archive} unpacks past the limit of {MAX_SWELLING} times its own size. "
                f"{_WAY_OUT}"
            )
        return self.inside(name)

    def inside(self, name: str) -> str:
        path = name.replace("\\", "/")
        parts = path.split("/")
        if ".." in parts or _ROOTED.match(path):
            raise InputError(
                f"{self.archive} holds the path {name!r}, which leads outside the archive. "
                "Pack it again with relative paths."
            )
        return "/".join([part for part in parts if part not in ("", ".")])
