// The ways to colour the map.

import { data, findings, isWrong, samples } from "./samples.js";

/** @import { Sample } from "./samples.js" */
/**
 * An entry of the legend. Its `filters` list its samples. Grey ones are drawn under the others.
 * @typedef {{name: string, colour: string, filters?: Record<string, string>}} Shade
 * @typedef {{shades: Shade[], of: (sample: Sample) => number}} Colouring
 */

// As in figures.py, for readers with colour blindness.
const PALETTE = "#0072b2 #d55e00 #009e73 #cc79a7 #e69f00 #56b4e9 #7a5195 #8c6d31".split(" ");
export const NEUTRAL = "#b8bfc9";
const GOLDEN_ANGLE = 137.5;

/** @param {number} index */
function colourAt(index) {
  return PALETTE[index] ?? `hsl(${(GOLDEN_ANGLE * index) % 360} 65% ${32 + 13 * (index % 3)}%)`;
}

/**
 * @param {string} by
 * @returns {Colouring}
 */
export function colouring(by) {
  if (by === "split") return bySplit();
  if (by === "finding") return byFinding();
  if (by === "error") {
    const shades = [
      { name: "right", colour: PALETTE[5], filters: { answer: "right" } },
      { name: "wrong", colour: PALETTE[1], filters: { answer: "wrong" } },
      { name: "not scored", colour: NEUTRAL },
    ];
    return { shades, of: (own) => own.predicted < 0 ? 2 : Number(isWrong(own)) };
  }
  const shades = data.classes.map((name, label) => (
    { name, colour: colourAt(label), filters: { label: String(label) } }
  ));
  return { shades, of: (own) => own.label };
}

/** @returns {Colouring} by the user's splits, or by the audit's own if they gave only one */
function bySplit() {
  const key = samples.some((own) => own.given !== samples[0].given) ? "given" : "split";
  const shades = data.splits.map((name, index) => (
    { name, colour: colourAt(index), filters: { split: name } }
  ));
  return { shades, of: (own) => data.splits.indexOf(own[key]) };
}

/** @returns {Colouring} a sample in several findings takes the smallest, which else would not show */
function byFinding() {
  const shades = findings.map((own, index) => (
    { name: own.title, colour: colourAt(index), filters: { finding: String(index) } }
  ));
  const order = [...findings.keys()].sort((a, b) =>
    findings[a].scores.size - findings[b].scores.size
  );
  return {
    shades: [...shades, { name: "in no finding", colour: NEUTRAL }],
    of: (own) => order.find((index) => findings[index].scores.has(own.row)) ?? findings.length,
  };
}
