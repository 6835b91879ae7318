// The samples, the pairs and the findings that the page knows.

import { byId } from "./dom.js";

/**
 * A gallery's picture has no `image`, since the page holds it. `mask` is a square of bytes.
 * `text` is an excerpt, and `whole` has more of it.
 * @typedef {{image?: string, detail?: string, mask?: string, text?: string,
 *   whole?: string}} Picture
 *
 * A column of one value has that value for every entry.
 * @typedef {(number | null)[]} Column
 * @typedef {{rows: number[], partners: number[], exact: Column, similarity: Column}} Pairs
 *
 * A finding is `overlaid` if its images open with a box or an outline. Its `excerpts` have marks.
 * @typedef {{id: string, title: string, rows: number[], scores: Column,
 *   boxes: Record<number, number[]>, excerpts: Record<number, string>, overlaid: boolean,
 *   pairs: Pairs}} Members
 */

/**
 * As pages/audit/browser.py writes it. Classes, splits and folders are indices; -1 is none.
 * @typedef {object} Data
 * @property {string} key the same for every drawing of this run
 * @property {number} total
 * @property {string[]} classes
 * @property {string[]} splits
 * @property {string[]} folders
 * @property {number[] | null} rows null if all are listed
 * @property {string[]} names
 * @property {Record<string, Column>} columns
 * @property {Pairs} pairs
 * @property {Members[]} findings
 * @property {Record<number, Picture>} pictures
 */

/** @type {Data} */
export const data = JSON.parse(byId("data", HTMLScriptElement).text);

/**
 * @param {Column} column
 * @param {number} index
 */
function entry(column, index) {
  return column[column.length === 1 ? 0 : index];
}

export const samples = data.names.map((name, index) => {
  const value = (/** @type {string} */ key) => entry(data.columns[key], index);
  const code = (/** @type {string} */ key) => value(key) ?? -1;
  const row = data.rows?.[index] ?? index;
  return {
    row,
    file: data.folders[code("folder")] + name,
    label: code("label"),
    predicted: code("predicted"),
    suggested: code("suggested"),
    /** As in predictions.csv. */
    split: data.splits[code("split")],
    /** As the user gave it. */
    given: data.splits[code("given")],
    /** Whether `featrace fix` drops it unasked. */
    dropped: value("dropped") === 1,
    confidence: value("confidence"),
    suspicion: value("suspicion"),
    width: value("width"),
    height: value("height"),
    x: value("x"),
    y: value("y"),
    picture: /** @type {Picture | undefined} */ (data.pictures[row]),
  };
});

/**
 * What is listed and reviewed: one sample, or one with its `partner`.
 * @typedef {(typeof samples)[number]} Sample
 * @typedef {{sample: Sample, partner?: Sample, exact?: boolean, similarity?: number | null}} Item
 */

export const sampleAt = new Map(samples.map((sample) => [sample.row, sample]));

/**
 * @param {Pairs} pairs
 * @returns {Item[]}
 */
function pairItems({ rows, partners, exact, similarity }) {
  return rows.flatMap((row, index) => {
    const [sample, partner] = [sampleAt.get(row), sampleAt.get(partners[index])];
    const match = { exact: entry(exact, index) === 1, similarity: entry(similarity, index) };
    return sample && partner ? { sample, partner, ...match } : [];
  });
}

export const duplicatePairs = pairItems(data.pairs);

/** For each row that has a duplicate, the closest. A leaked row's is in an earlier split. */
export const partnerOf = new Map([
  ...duplicatePairs.map((own) => /** @type {const} */ ([own.partner?.row, own.sample])),
  ...duplicatePairs.map((own) => /** @type {const} */ ([own.sample.row, own.partner])),
]);

export const findings = data.findings.map(({ rows, scores, pairs, ...others }) => ({
  ...others,
  pairs: pairItems(pairs),
  scores: new Map(rows.map((row, index) => [row, entry(scores, index)])),
}));

/** @typedef {(typeof findings)[number]} Finding */

for (const image of document.querySelectorAll(".tile img")) {
  const picture = data.pictures[Number(image.closest(".tile")?.getAttribute("data-row"))];
  if (picture) picture.image ??= image.getAttribute("src") ?? undefined;
}

/** @param {Sample} sample */
export function isWrong(sample) {
  return sample.predicted >= 0 && sample.predicted !== sample.label;
}

/** @param {Sample} sample */
export function findingsOf(sample) {
  return findings.filter((own) => own.scores.has(sample.row));
}

/** @param {Item} item */
export function sidesOf({ sample, partner }) {
  return partner ? [sample, partner] : [sample];
}

const SPLIT_ORDER = ["train", "validation", "test"];

/**
 * The side that a decision is about at first. Across splits it is the earlier one, so that
 * dropping it leaves the test split as it is. Within one it is the side that `fix` would drop.
 * @param {Item} item
 */
export function targetOf({ sample, partner }) {
  if (!partner) return sample;
  const later = SPLIT_ORDER.indexOf(sample.given) - SPLIT_ORDER.indexOf(partner.given);
  return (later ? later > 0 : partner.dropped && !sample.dropped) ? partner : sample;
}

/**
 * The class that a sample would most likely be relabelled to, or -1.
 * @param {Sample} sample
 * @param {Sample} [other] its partner
 */
export function proposalFor(sample, other) {
  const onlyOther = data.classes.length === 2 ? 1 - sample.label : -1;
  const candidates = [other?.label ?? -1, sample.suggested, sample.predicted, onlyOther];
  return candidates.find((label) => label >= 0 && label !== sample.label) ?? -1;
}
