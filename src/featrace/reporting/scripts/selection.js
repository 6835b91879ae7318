// What the filters select, and in which order.

import { decisions } from "./decisions.js";
import { canBeShown, plainText } from "./pictures.js";
import { duplicatePairs, findings, isWrong, samples, sidesOf, targetOf } from "./samples.js";

/** @import { Finding, Item, Sample } from "./samples.js" */
/**
 * @typedef {Record<string, string>} Filters
 * @typedef {[x: number, y: number][]} Region a polygon on the map. With no corners it is all of it.
 */

const singles = samples.map((sample) => ({ sample }));

/**
 * `matching` is in the order asked for. `shown` has first those that the page has a picture of.
 * @param {Filters} filters
 * @param {Region} region
 */
export function selectionOf(filters, region) {
  /** @type {Finding | undefined} */
  const finding = findings[parseInt(filters.finding)];
  const pairs = filters.finding === "pairs" ? duplicatePairs : finding?.pairs ?? [];
  /** @type {Item[]} */
  const pool = pairs.length ? pairs : singles;
  const fits = matcher(filters, pairs.length ? undefined : finding, region);
  const decided = (/** @type {Item} */ item) => {
    const made = sidesOf(item).map((own) => decisions.of(own).decision).filter(Boolean);
    return filters.decision === "none" ? !made.length : made.includes(filters.decision);
  };
  let matching = pool.filter((item) => fits(item.sample) || (item.partner && fits(item.partner)));
  if (filters.decision) matching = matching.filter(decided);
  matching = sorted(matching, filters.sort ?? "score", finding);
  const visible = (/** @type {Item} */ item) => sidesOf(item).every(canBeShown);
  const pictured = matching.filter(visible);
  const shown = pictured.concat(matching.filter((item) => !visible(item)));
  const inPairs = pairs.length > 0;
  return { finding, inPairs, total: pool.length, matching, shown, nPictured: pictured.length };
}

/** @param {Item[]} items */
export function targetsOf(items) {
  return [...new Set(items.map(targetOf))];
}

/**
 * @param {Filters} filters
 * @param {Finding | undefined} finding
 * @param {Region} region
 * @returns {(sample: Sample) => boolean}
 */
function matcher({ label, predicted, split, answer, text }, finding, region) {
  /** @type {((sample: Sample) => boolean)[]} */
  const tests = [];
  const sought = (text ?? "").trim().normalize().toLowerCase();
  if (label) tests.push((own) => own.label === Number(label));
  if (predicted) tests.push((own) => own.predicted === Number(predicted));
  if (split) tests.push((own) => own.split === split || own.given === split);
  if (answer) tests.push((own) => own.predicted >= 0 && isWrong(own) === (answer === "wrong"));
  if (finding) tests.push((own) => finding.scores.has(own.row));
  if (region.length) tests.push(({ x, y }) => x !== null && y !== null && inside(x, y, region));
  if (sought) {
    tests.push((own) =>
      `${own.file}\n${plainText(own)}`.normalize().toLowerCase().includes(sought)
    );
  }
  return (sample) => tests.every((test) => test(sample));
}

/**
 * A ray from a point inside a polygon crosses its outline an odd number of times.
 * @param {number} x
 * @param {number} y
 * @param {Region} region
 */
function inside(x, y, region) {
  let odd = false;
  for (let at = 0, before = region.length - 1; at < region.length; before = at++) {
    const a = region[at], b = region[before];
    if (a[1] > y !== b[1] > y && x < a[0] + (b[0] - a[0]) * (y - a[1]) / (b[1] - a[1])) odd = !odd;
  }
  return odd;
}

/**
 * The finding's score. Without one, the model's confidence, with wrong predictions above right.
 * @param {Sample} sample
 * @param {Finding | undefined} finding
 */
export function scoreOf(sample, finding) {
  if (finding) return finding.scores.get(sample.row) ?? null;
  if (sample.confidence === null) return null;
  return isWrong(sample) ? sample.confidence : -sample.confidence;
}

/**
 * Samples without the value come last, in either direction. Pairs come with the least alike first.
 * @param {Item[]} items
 * @param {string} by
 * @param {Finding | undefined} finding
 */
function sorted(items, by, finding) {
  if (by === "file") {
    return items.sort(({ sample: a }, { sample: b }) =>
      a.file < b.file ? -1 : Number(a.file > b.file)
    );
  }
  if (items[0]?.partner && by !== "suspicion") return by === "-score" ? items.reverse() : items;
  const sign = by === "-score" ? 1 : -1;
  const keyed = items.map((item) => {
    const value = by === "suspicion" ? item.sample.suspicion : scoreOf(item.sample, finding);
    return { item, key: value === null ? Number.MAX_VALUE : sign * value };
  });
  return keyed.sort((a, b) => a.key - b.key).map(({ item }) => item);
}
