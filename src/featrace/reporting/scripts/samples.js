// The samples that the page knows, and how one is pictured.

import { byId, element } from "./dom.js";

/**
 * A finding is `overlaid` if its images open with a box or an outline.
 * A gallery's picture has no `image`, since the page holds it. `mask` is a square of bytes.
 * @typedef {{large?: boolean, image?: string, detail?: string, mask?: string,
 *   text?: string}} Picture
 * @typedef {{id: string, rows: number[], scores: (number | null)[],
 *   boxes: Record<number, number[]>, overlaid: boolean}} Members
 */

/**
 * Columns, as pages/audit/browser.py writes them. Classes and splits are indices; -1 is none.
 * @typedef {object} Data
 * @property {number} total
 * @property {string[]} classes
 * @property {string[]} splits
 * @property {number[]} row
 * @property {string[]} file
 * @property {number[]} label
 * @property {number[]} predicted
 * @property {number[]} split
 * @property {(number | null)[]} confidence
 * @property {(number | null)[]} suspicion
 * @property {(number | null)[]} width
 * @property {(number | null)[]} height
 * @property {Members[]} findings
 * @property {Record<number, Picture>} pictures
 */

/** @type {Data} */
export const data = JSON.parse(byId("data", HTMLScriptElement).text);

export const samples = data.row.map((row, index) => ({
  row,
  file: data.file[index],
  label: data.label[index],
  predicted: data.predicted[index],
  split: data.splits[data.split[index]],
  confidence: data.confidence[index],
  suspicion: data.suspicion[index],
  width: data.width[index],
  height: data.height[index],
  picture: /** @type {Picture | undefined} */ (data.pictures[row]),
}));

/** @typedef {(typeof samples)[number]} Sample */

export const sampleAt = new Map(samples.map((sample) => [sample.row, sample]));

export const findings = data.findings.map(({ id, rows, scores, boxes, overlaid }) => ({
  id,
  overlaid,
  boxes,
  scores: new Map(rows.map((row, index) => [row, scores[index]])),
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

/** @param {Sample} sample a text, or a row of a table */
export function excerptOf(sample) {
  if (!sample.picture?.text) return null;
  const excerpt = element("span", "excerpt", sample.picture.text);
  excerpt.dir = "auto";
  return excerpt;
}

/**
 * The image in its own proportions, with a box on the mark of each of those findings.
 * @param {Sample} sample
 * @param {Finding[]} marked
 */
export function framed(sample, marked) {
  if (!sample.picture?.image) return null;
  const [width, height] = [sample.width ?? 1, sample.height ?? 1];
  const image = element("img", "");
  image.src = sample.picture.image;
  image.alt = sample.file;
  const frame = element("span", "frame", image);
  frame.style.setProperty("--ratio", String(width / height));
  for (const finding of marked) {
    if (!(sample.row in finding.boxes)) continue;
    const [left, top, right, bottom] = finding.boxes[sample.row];
    const box = frame.appendChild(element("span", "box"));
    box.style.left = `${100 * left / width}%`;
    box.style.top = `${100 * top / height}%`;
    box.style.width = `${100 * (right - left) / width}%`;
    box.style.height = `${100 * (bottom - top) / height}%`;
  }
  return frame;
}
