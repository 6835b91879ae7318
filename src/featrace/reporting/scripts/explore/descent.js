// Gradient flow in the teacher-student model with two blocks, in the limit of large d.
// The twins in Python are talbot.py, resolvent.py and turns.py of theory/descent.

import { Complex } from "./complex.js";
import { given } from "./data.js";

/** @typedef {{share: number, variance: number}} Block */

const NODES = 18;
const TIMES = 200;
const RELATIVE_TURN = 0.01, SMALLEST_TURN = 1e-6;

/** Talbot's nodes above the real axis for t = 1, and their weights. */
const CONTOUR = Array.from({ length: NODES / 2 }, (_, index) => {
  const angle = (index + 0.5) * 2 * Math.PI / NODES, bend = 0.6407 * angle;
  const node = new Complex(-0.6122 + 0.5017 * angle / Math.tan(bend), 0.2645 * angle).times(NODES);
  const slope = new Complex(0.5017 * (1 / Math.tan(bend) - bend / Math.sin(bend) ** 2), 0.2645);
  const weight = Complex.polar(Math.exp(node.re), node.im).times(slope);
  return { node, weight: weight.over(node.times(new Complex(0, 1))) };
});

/**
 * The k that solves penalty = k (alpha - 1 + sum of share k / (variance + k)).
 * @param {Complex} penalty
 * @param {Block[]} blocks
 */
function effectivePenalty(penalty, blocks) {
  const { alpha } = given.settings.descent;
  const radius = Math.hypot(penalty.re, penalty.im), angle = Math.atan2(penalty.im, penalty.re);
  // With more samples than features, this lies above the root on the real axis.
  let k = new Complex(radius / (alpha - 1));
  /**
   * @param {Complex} target
   * @param {number} steps
   */
  function newton(target, steps) {
    for (let step = 0; step < steps; step++) {
      let level = new Complex(alpha - 1), bend = new Complex(0);
      for (const { share, variance } of blocks) {
        const left = k.over(k.plus(variance));
        level = level.plus(left.times(share));
        bend = bend.plus(left.times(left.times(-share).plus(share)));
      }
      k = target.plus(k.times(bend)).over(level.plus(bend));
    }
  }
  newton(new Complex(radius), 5);
  // Newton's method finds the right root only from nearby, so the penalty is turned into place.
  for (let gap = 0.7; Math.PI * (1 - gap) < angle; gap *= 0.7) {
    newton(Complex.polar(radius, Math.PI * (1 - gap)), 2);
  }
  newton(penalty, 5);
  return k;
}

/**
 * @param {number} t
 * @param {Block[]} blocks
 * @param {import("./data.js").State} state
 */
function atTime(t, blocks, { noise, penalty }) {
  const fits = CONTOUR.map(({ node, weight }) => {
    const k = effectivePenalty(node.times(1 / t).plus(penalty), blocks);
    const left = blocks.map(({ variance }) => k.over(k.plus(variance)));
    const kept = blocks.map(({ variance }) => new Complex(variance).over(k.plus(variance)));
    return { left, kept, terms: kept.map((part) => part.times(weight)) };
  });
  const both = fits.flatMap(({ left, terms }) => [
    { left, terms },
    { left: left.map((z) => z.conjugate()), terms: terms.map((z) => z.conjugate()) },
  ]);
  let scatter = 0;
  for (const one of fits) {
    for (const other of both) {
      let spare = new Complex(given.settings.descent.alpha - 1);
      let covariance = new Complex(noise ** 2), weights = new Complex(0);
      blocks.forEach(({ share }, i) => {
        spare = spare.plus(one.kept[i].times(other.left[i]).plus(one.left[i]).times(share));
        covariance = covariance.plus(one.left[i].times(other.left[i]).times(share));
        weights = weights.plus(one.terms[i].times(other.terms[i]).times(share));
      });
      scatter += 2 * weights.times(covariance.over(spare)).re;
    }
  }
  let R = 0, Q = Math.max(scatter, 0);
  blocks.forEach(({ share }, i) => {
    const learned = fits.reduce((sum, fit) => sum + 2 * fit.terms[i].re, 0);
    R += share * learned;
    Q += share * learned ** 2;
  });
  return { t, R, Q, test_error: Math.max((1 + Q - 2 * R) / 2, 0) };
}

/**
 * The curve at the times that `featrace simulate teacher-student` takes by default.
 * @param {import("./data.js").State} state
 */
export function solveDescent(state) {
  const { alpha, fast_share } = given.settings.descent;
  const slow = 1 / state.ratio ** 2;
  const blocks = [{ share: fast_share, variance: 1 }, { share: 1 - fast_share, variance: slow }];
  const first = 0.02 / (1 + alpha + state.penalty),
    last = 1e3 / (alpha * slow + 30 * state.penalty);
  const times = Array.from(
    { length: TIMES },
    (_, i) => first * (last / first) ** (i / (TIMES - 1)),
  );
  return times.map((t) => atTime(t, blocks, state));
}

/**
 * The places of the first minimum, the peak and the second minimum, as far as there are any.
 * @param {number[]} errors
 */
export function findTurns(errors) {
  /** @type {(from: number, to?: number) => number} */
  const lowest = (from, to) => errors.indexOf(Math.min(...errors.slice(from, to)), from);
  const rises = errors.map((error, i) => error - errors[lowest(0, i + 1)]);
  const bumps = errors.map((error, i) => Math.min(rises[i], error - errors[lowest(i)]));
  /** @param {number[]} sizes */
  const counted = (sizes) =>
    sizes.map((size, i) => size > Math.max(RELATIVE_TURN * errors[i], SMALLEST_TURN) ? size : 0);
  const largest = Math.max(...counted(bumps));
  if (!largest) return Math.max(...counted(rises)) ? [lowest(0)] : [];
  const top = bumps.indexOf(largest), first = lowest(0, top), second = lowest(top);
  return [first, errors.indexOf(Math.max(...errors.slice(first, second)), first), second];
}
