"""How long the page of `featrace explore` takes to answer a slider, in headless Chromium.

    python benchmarks/explore_redraw.py

A redraw runs from the slider's event until the model is trained and both plots are decoded.
"""

import shutil
import tempfile
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

import featrace

STATES = 100
REDRAW = """async ([model, places]) => {
  const inputs = [...document.querySelectorAll(`#${model} input`)];
  inputs.forEach((input, i) => input.value = places[i]);
  const start = performance.now();
  inputs[0].dispatchEvent(new Event("input", { bubbles: true }));
  await Promise.all([...document.querySelectorAll(`#${model} img`)].map((plot) => plot.decode()));
  return performance.now() - start;
}"""


def main():
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        path = Path(folder, "explore.html")
        run = featrace.explore(path)
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(path.as_uri())
        print(f"The page has {path.stat().st_size / 1000:.0f} kB. Milliseconds a redraw:")
        for model, sliders in run["sliders"].items():
            sizes = np.array([len(slider["values"]) for slider in sliders])
            states = [*rng.integers(sizes, size=(STATES, len(sizes))), *[sizes - 1] * 5]
            times = [page.evaluate(REDRAW, [model, state.tolist()]) for state in states]
            median, high = np.percentile(times[:STATES], [50, 95])
            print(
                f"{model}: median {median:.0f}, 95th percentile {high:.0f} over {STATES} random "
                f"states; {np.median(times[STATES:]):.0f} with every slider at its top"
            )


if __name__ == "__main__":
    main()
