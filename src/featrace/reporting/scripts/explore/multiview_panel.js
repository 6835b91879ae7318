// What the page says and draws of the multi-view model.

import { grouped } from "../dom.js";
import { chart } from "./chart.js";
import { given } from "./data.js";
import { MOST_STEPS, trainMultiview } from "./multiview.js";

/** @param {number} share */
function percent(share) {
  return `${Math.round(100 * share)}%`;
}

/** @param {import("./data.js").State} state */
function multiviewCommand({ n, rare, noise, augmentation, steps }) {
  const { d, channels, sigma_0, eta } = given.settings.multiview;
  const copies = augmentation === 1 ? "--augment" : `--copies 0,${Math.round(augmentation * n)}`;
  return [
    `featrace simulate multiview --rare ${rare} --sigma-xi ${noise} --n ${n}`,
    ...augmentation ? [copies] : [],
    steps ? `--no-stop --steps ${steps}` : `--steps ${MOST_STEPS}`,
    `--views 2 --exact-counts --d 1e${Math.log10(d)} --channels ${channels} --sigma-0 ${sigma_0}`,
    `--eta ${eta} --seed ${given.seed} --no-compare`,
  ].join(" ");
}

/** @type {import("./panel.js").Model} */
export const multiviewModel = {
  words(name, state) {
    const value = state[name];
    if (name === "rare") return percent(value);
    if (name === "steps") {
      return value ? `for ${grouped(value)} steps` : "until every sample is fitted";
    }
    if (name !== "augmentation") return `${value}`;
    if (value === 1) return "a copy of every sample";
    return value ? `${Math.round(value * state.n)} copied into the rare view` : "none";
  },

  show(state) {
    const { rows, learnedAt, rareCount } = trainMultiview(state);
    const [blue, orange, , grey] = given.colours, last = rows[rows.length - 1];
    /** @param {keyof last} column */
    const points = (column) => rows.slice(1).map((row) => [row.step, row[column]]);
    /** @param {"strength" | "error"} what */
    const viewLines = (what) => [
      { name: "common view", points: points(`common_${what}`), colour: blue, width: 4 },
      { name: "rare view", points: points(`rare_${what}`), colour: orange },
    ];
    const x = {
      label: "training step",
      range: [1, MOST_STEPS],
      ticks: [1, 10, 100, 1e3],
      log: true,
    };
    const race = chart({
      title: "The race",
      x,
      y: { label: "strength", range: [0.02, 20], ticks: [0.1, 1, 10], log: true },
      lines: [
        { points: [[1, 1], [MOST_STEPS, 1]], colour: "black", width: 0.8 },
        ...viewLines("strength"),
        {
          name: "noise in rare samples",
          points: points("noise_strength"),
          colour: grey,
          dash: "6 4",
        },
      ],
      marks: [{ at: [1, 1], text: "learned", colour: "black" }],
    });
    const errors = chart({
      title: "Each view's test error",
      x,
      y: { label: "test error", range: [0, 0.8], ticks: [0, 0.25, 0.5, 0.75] },
      lines: viewLines("error"),
    });
    const [common, rare] = learnedAt.map((step) =>
      step === null ? "is not learned" : `is learned at step ${grouped(step)}`
    );
    const verdict = `The rare view ${rare}, from ${rareCount} sample${rareCount > 1 ? "s" : ""}, ` +
      `and its test error ends at ${percent(last.rare_error)}. The common view ${common}.`;
    return { verdict, plots: [race, errors], command: multiviewCommand(state), rows };
  },
};
