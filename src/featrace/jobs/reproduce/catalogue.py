"""Every claim, by name."""

from collections.abc import Sequence

from featrace.errors import InputError, nearest_names
from featrace.jobs.reproduce.claim import Claim
from featrace.jobs.reproduce.claims import augmentation, double_descent, networks
from featrace.jobs.reproduce.published import PublishedClaim
from featrace.jobs.reproduce.trained import TrainedClaim

AnyClaim = Claim | TrainedClaim | PublishedClaim

_ALL: tuple[AnyClaim, ...] = (*augmentation.CLAIMS, *double_descent.CLAIMS, *networks.CLAIMS)
CLAIMS = {claim.name: claim for claim in _ALL}
_GROUPS: dict[str, Sequence[AnyClaim]] = {
    "theory": (*augmentation.CLAIMS, *double_descent.CLAIMS),
    "networks": networks.CLAIMS,
}


def select(names: Sequence[str]) -> list[AnyClaim]:
    """The named claims and groups, each claim once; all of them for no names."""
    choices = {name: [claim] for name, claim in CLAIMS.items()} | _GROUPS
    chosen: dict[str, AnyClaim] = {}
    for written in names or CLAIMS:
        name = written.casefold().replace("_", "-").replace(" ", "-")
        if name not in choices:
            raise InputError(f"There is no claim {written!r}. {nearest_names(name, choices)}")
        chosen |= {claim.name: claim for claim in choices[name]}
    return list(chosen.values())
