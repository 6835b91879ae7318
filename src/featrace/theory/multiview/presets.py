"""Named settings."""

from collections.abc import Callable
from math import log
from typing import Any

from featrace.errors import InputError, nearest_names
from featrace.theory.multiview.settings import Settings
from featrace.theory.multiview.values import number, whole_number

_MOST_VIEWS = 10**6


def _small(d: int | None) -> dict[str, Any]:
    return {"n": 200, "rho": (0.94, 0.02, 0.02, 0.02), "sigma_xi": 4.0, "sigma_0": 0.02}


def _paper(d: int | None) -> dict[str, Any]:
    """The example that follows Assumption 2, in which every setting is a power of d."""
    # The default is the multiple of K = 3 nearest to 1e9.
    d = 999_999_999 if d is None else whole_number(d, "d", 2)
    views = max(2, round(d**0.06))
    return {
        "d": d,
        "n": round(d**0.33),
        "rho": (0.5, *[0.5 / (views - 1)] * (views - 1)),
        "sigma_xi": d**0.1,
        "sigma_0": d**-0.15,
        "alpha": d**-0.95,
        "patches": d,
        "channels": round(log(d)),
        "eta": 0.5,
    }


_PRESETS: dict[str, Callable[[int | None], dict[str, Any]]] = {
    "tiny": lambda d: {},
    "small": _small,
    "paper": _paper,
}


def preset(name: str, **changes: Any) -> Settings:
    """The settings "tiny", "small" or "paper", with `changes`. "paper" scales with `d`.

    In place of `rho`, `changes` may hold `rare`, the frequency of every view but the first, and
    `views`, their number with the first.
    """
    if name not in _PRESETS:
        raise InputError(f"There is no preset {name!r}. {nearest_names(str(name), _PRESETS)}")
    defaults = _PRESETS[name](changes.get("d"))
    rare, views = changes.pop("rare", None), changes.pop("views", None)
    if rare is not None or views is not None:
        if "rho" in changes:
            raise InputError("--rare and --views are another way to write --rho. Give only one.")
        changes["rho"] = _with_rare_views(defaults.get("rho", Settings.rho), rare, views)
    return Settings(**(defaults | changes))


def _with_rare_views(rho: tuple[float, ...], rare: Any, views: Any) -> tuple[float, ...]:
    views = len(rho) if views is None else whole_number(views, "views", 2)
    rare = rho[-1] if rare is None else number(rare, "rare", 0.0, 1.0)
    if views > _MOST_VIEWS:
        raise InputError(f"--views takes at most {_MOST_VIEWS:,}, not {views:,}. Lower it.")
    if rare > 1 / views:
        raise InputError(
            f"With {views} views, a frequency of {rare:g} is not rare: the first view would be "
            f"the rarest. Lower --rare to 1/{views} or less, or give --rho."
        )
    return (1 - (views - 1) * rare, *[rare] * (views - 1))
