"""Released calls give the numbers that they gave, for the same seed.

The pinned values were written by release 0.1.0, running this file as a script.
"""

import json
from pathlib import Path

import pytest

import featrace

PINNED = Path(__file__).parents[1] / "fixtures" / "multiview-0.1.0.json"
SMALL = {"n": 24, "rho": (0.6, 0.25, 0.15), "sigma_xi": 2.5, "channels": 12, "compare": False}
CALLS = {
    "tiny": {"seed": 1, "compare": False},
    "small": {"preset": "small", "compare": False},
    "three arms": SMALL | {"compare": True, "d": 1e9},
    "dense": SMALL | {"engine": "dense", "d": 300, "weight_decay": 0.01, "steps": 90},
    "background": SMALL | {"patches": 5, "alpha": 0.2, "random_alpha": True, "sigma_zeta": 0.01},
    "counted": SMALL | {"patches": 1e6, "alpha": 1e-3, "augment": True, "q": 4, "steps": 200},
    "copies": SMALL | {"copies": (0, 3, 5), "spurious": (0.8, 0.1), "exact_counts": True},
    "past the margin": SMALL | {"stop": False, "steps": 150, "eta": 2, "seed": 5},
    "more views than samples": SMALL | {"n": 2, "seed": 2},
}
# That release's closed form ignored the last step and the decay, which matter in these calls.
FORECAST_WAS_WRONG = ("dense", "counted", "past the margin")
KEYS = ("view_error", "steps", "least_margin", "views", "spurious", "forecast", "baselines")


def numbers(name):
    run = featrace.simulate("multiview", **CALLS[name])
    found = {key: run[key] for key in KEYS}
    found["arms"] = [[arm["arm"], arm["steps"], arm["test_error"]] for arm in run["arms"]]
    found["tables"] = [run.race["strength"].sum(), run.tables["curve"]["loss"].sum()]
    return found


def assert_holds(now, then, path):
    if isinstance(then, dict):
        for key in then:
            assert_holds(now[key], then[key], f"{path}.{key}")
    elif isinstance(then, list):
        for place, (new, old) in enumerate(zip(now, then, strict=True)):
            assert_holds(new, old, f"{path}.{place}")
    elif isinstance(then, float):
        assert now == pytest.approx(then, rel=1e-7), path
    else:
        assert now == then, path


@pytest.mark.parametrize("name", CALLS)
def test_a_released_call_gives_the_same_numbers(name):
    then = json.loads(PINNED.read_text())[name]
    if name in FORECAST_WAS_WRONG:
        then["forecast"] = {key: then["forecast"][key] for key in ("from_draw", "stop_at")}
    assert_holds(numbers(name), then, name)


if __name__ == "__main__":
    lines = [f"{json.dumps(name)}: {json.dumps(numbers(name))}" for name in CALLS]
    PINNED.write_text("{" + ",\n".join(lines) + "}\n")
