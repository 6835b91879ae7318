// What the page says and draws of the teacher-student model.

import { chart } from "./chart.js";
import { given } from "./data.js";
import { findTurns, solveDescent } from "./descent.js";

const TURN_NAMES = ["first minimum", "peak", "second minimum"];

/**
 * Round ticks from 0, and the top of an axis that reaches `highest`.
 * @param {number} highest
 */
function ticksUpTo(highest) {
  const step = [0.1, 0.2, 0.25, 0.5, 1, 2].find((size) => highest <= 6 * size) ?? 5;
  const count = Math.ceil(highest / step);
  const ticks = Array.from({ length: count + 1 }, (_, i) => +(i * step).toFixed(2));
  return { ticks, range: [0, ticks[count]] };
}

/**
 * @param {number[]} errors
 * @param {number[]} turns
 */
function describeDescent(errors, turns) {
  /** @param {number} place */
  const at = (place) => errors[place] < 0.005 ? "nearly 0" : errors[place].toFixed(2);
  const [first, peak, second] = turns.map(at), last = at(errors.length - 1);
  if (second) {
    return `Double descent: the test error falls to ${first}, rises to ${peak}, ` +
      `and falls again to ${second}.`;
  }
  if (first) return `No second descent: the test error falls to ${first}, then rises to ${last}.`;
  return `One descent: the test error falls from 0.5 to ${last}.`;
}

/** @type {import("./panel.js").Model} */
export const descentModel = {
  words(name, state) {
    return name === "ratio" ? `${state.ratio} to 1` : `${state[name] || "none"}`;
  },

  show(state) {
    const rows = solveDescent(state), errors = rows.map((row) => row.test_error);
    const turns = findTurns(errors), [, , ink, grey] = given.colours;
    /** @param {(row: rows[0]) => number[]} place */
    const marks = (place) =>
      turns.map((at, i) => {
        const text = turns.length > 1 ? TURN_NAMES[i] : "minimum";
        return { at: place(rows[at]), text, colour: "black", dot: true, below: i === 0 };
      });
    const curve = chart({
      title: "The test error",
      x: {
        label: "training time",
        range: [5e-3, 1e12],
        ticks: [0.01, 1, 100, 1e4, 1e6, 1e8, 1e10],
        log: true,
      },
      y: { label: "test error", ...ticksUpTo(Math.max(0.55, 1.08 * Math.max(...errors))) },
      lines: [{ points: rows.map((row) => [row.t, row.test_error]), colour: ink }],
      marks: marks((row) => [row.t, row.test_error]),
    });
    const sizes = ticksUpTo(Math.max(1.2, 1.08 * Math.max(...rows.map((row) => row.Q))));
    const levels = [0, 0.1, 0.2, 0.3, 0.4, 0.5].map((error) => {
      return { points: [0, 1.3].map((R) => [R, 2 * (R + error) - 1]), colour: grey, width: 0.5 };
    });
    const plane = chart({
      title: "The path in the R-Q plane",
      x: { label: "overlap with the teacher, R", range: [0, 1.3], ticks: [0, 0.25, 0.5, 0.75, 1] },
      y: { label: "squared size of the student, Q", ...sizes },
      lines: [...levels, { points: [[0, 0], ...rows.map((row) => [row.R, row.Q])], colour: ink }],
      marks: [
        ...marks((row) => [row.R, row.Q]).slice(0, 2),
        { at: [1, 1], text: "teacher", colour: grey, dot: true },
      ],
    });
    const { alpha, fast_share } = given.settings.descent;
    const command =
      `featrace simulate teacher-student --scales 1,${+(1 / state.ratio).toPrecision(7)} ` +
      `--noise ${state.noise} --weight-decay ${state.penalty} --alpha ${alpha} ` +
      `--shares ${fast_share},${+(1 - fast_share).toFixed(6)}`;
    return { verdict: describeDescent(errors, turns), plots: [curve, plane], command, rows };
  },
};
