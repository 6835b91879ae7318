// Gradient descent in the multi-view model, with two views and q = 3.
// At large d the views and noises are orthogonal, so each filter's alignment with each of them
// follows its own recursion. The twin in Python is theory/multiview/descent.py.

import { arrays, given } from "./data.js";

/** @typedef {import("./data.js").State} State */

export const MOST_STEPS = 3000;
const VIEWS = 2;
const CHECKPOINT_GROWTH = 1.08;

/**
 * The first alignments (views, then noises, by channels), and each sample's view.
 * @param {State} state
 */
function trainingSet({ n, rare, noise, augmentation }) {
  const isRare = new Set(given.rareSamples[`${n} ${rare}`]);
  const samples = Array.from({ length: n }, (_, sample) => sample);
  const copied = augmentation === 1
    ? samples
    : samples.filter((sample) => !isRare.has(sample)).slice(0, Math.round(augmentation * n));
  const stride = augmentation ? VIEWS : 1;
  const rows = [
    ...samples.map((sample) => VIEWS + stride * sample),
    ...copied.map((sample) => VIEWS + stride * sample + 1),
  ];
  const { channels } = given.settings.multiview;
  const first = arrays[`${augmentation ? "copied" : "plain"}_${n}`];
  const alignments = Float64Array.from([0, 1, ...rows].flatMap((row) => {
    const own = Array.from(first.subarray(row * channels, (row + 1) * channels));
    return own.map((z) => row < VIEWS ? z : z * noise);
  }));
  const views = [...samples.map((i) => +isRare.has(i)), ...copied.map((i) => +!isRare.has(i))];
  return { alignments, views };
}

/**
 * Adds `pull` times psi' to one row's alignments, and returns the sum of psi over them.
 * @param {Float64Array} alignments
 * @param {number} row
 * @param {number} channels
 * @param {number} pull
 */
function advance(alignments, row, channels, pull) {
  let output = 0;
  for (let at = row * channels, end = at + channels; at < end; at++) {
    const before = alignments[at] * alignments[at];
    const z = alignments[at] += before < 1 ? pull * before : pull;
    const after = z * z;
    output += after < 1 ? after * z * (1 / 3) : z - Math.sign(z) * (2 / 3);
  }
  return output;
}

/**
 * The chance that a fresh noise outweighs what a view adds to the margin.
 * @param {number} output
 * @param {number} noise
 */
function testError(output, noise) {
  const needed = -output / (noise * given.settings.multiview.sigma_0) ** 3;
  return arrays.test_noise.filter((added) => added <= needed).length / arrays.test_noise.length;
}

/** @param {number[]} values */
function median(values) {
  const sorted = Float64Array.from(values).sort(), middle = (values.length - 1) / 2;
  return (sorted[Math.floor(middle)] + sorted[Math.ceil(middle)]) / 2;
}

/** @param {State} state */
export function trainMultiview(state) {
  const { channels, eta } = given.settings.multiview;
  const { alignments, views } = trainingSet(state);
  const outputs = new Float64Array(VIEWS + views.length), pulls = new Float64Array(outputs.length);
  const rareRows = views.flatMap((view, sample) => view ? [VIEWS + sample] : []);
  const rate = eta / views.length, squaredLength = state.noise ** 2;
  /** @param {number} row */
  const strength = (row) => Math.max(...alignments.subarray(row * channels, (row + 1) * channels));
  const rows = [];
  /** @type {(number | null)[]} */
  const learnedAt = [null, null];
  for (let step = 0, checkpoint = 0;; step++) {
    for (let row = 0; row < outputs.length; row++) {
      outputs[row] = advance(alignments, row, channels, pulls[row]);
    }
    let least = Infinity;
    pulls[0] = pulls[1] = 0;
    for (let sample = 0; sample < views.length; sample++) {
      const margin = outputs[views[sample]] + outputs[VIEWS + sample];
      const pull = rate / (1 + Math.exp(margin));
      pulls[views[sample]] += pull;
      pulls[VIEWS + sample] = pull * squaredLength;
      least = Math.min(least, margin);
    }
    for (const view of [0, 1]) learnedAt[view] ??= strength(view) >= 1 ? step : null;
    const last = step === (state.steps || MOST_STEPS) || (!state.steps && least >= 1);
    if (last || step === checkpoint) {
      rows.push({
        step,
        common_strength: strength(0),
        rare_strength: strength(1),
        noise_strength: median(rareRows.map(strength)),
        common_error: testError(outputs[0], state.noise),
        rare_error: testError(outputs[1], state.noise),
      });
      checkpoint = Math.max(step + 1, Math.ceil(step * CHECKPOINT_GROWTH));
    }
    if (last) return { rows, learnedAt, rareCount: rareRows.length };
  }
}
