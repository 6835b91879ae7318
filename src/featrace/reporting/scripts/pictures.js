// How one sample is shown: as an image in its frame, or as an excerpt.

import { element } from "./dom.js";
import { originalOf } from "./originals.js";

/** @import { Finding, Sample } from "./samples.js" */

// As in runs/excerpts.py.
const MARKS = /[\ue000\ue001]/g;
// Past this share of words that the partner lacks, marking them would say nothing.
const MOST_DIFFERENT = 0.5;

/** @param {Sample} sample */
export function canBeShown(sample) {
  return Boolean(sample.picture?.image ?? sample.picture?.text ?? originalOf(sample));
}

/** @param {Sample} sample */
export function plainText(sample) {
  return sample.picture?.whole ?? sample.picture?.text ?? "";
}

/**
 * A text, or a row of a table.
 * @param {Sample} sample
 * @param {Finding | undefined} finding its words or columns are marked
 * @param {{whole?: boolean, against?: Sample}} options the words that `against` lacks are marked
 */
export function excerptOf(sample, finding, { whole = false, against }) {
  if (sample.picture?.text === undefined) return null;
  const text = finding?.excerpts[sample.row] ?? (whole ? plainText(sample) : sample.picture.text);
  const parts = (against && differences(text.replace(MARKS, ""), sample, against)) ??
    text.split(MARKS).map((part, index) => index % 2 ? element("mark", "", part) : part);
  const excerpt = element("span", "excerpt", ...parts);
  excerpt.dir = "auto";
  return excerpt;
}

/**
 * @param {string} text
 * @param {Sample} sample
 * @param {Sample} other
 */
function differences(text, sample, other) {
  // Where only one of the two is known at length, its end would be marked for no reason.
  if (!sample.picture?.whole !== !other.picture?.whole) return undefined;
  const theirs = new Set(["…", ...plainText(other).split(/\s+/)]);
  const parts = text.split(/(\s+)/).map((word) =>
    !word.trim() || theirs.has(word) ? word : element("mark", "different", word)
  );
  const different = parts.filter((part) => typeof part !== "string").length;
  return different <= MOST_DIFFERENT * (parts.length + 1) / 2 ? parts : undefined;
}

/**
 * The image in its own proportions, with a box on the mark of each of those findings.
 * @param {Sample} sample
 * @param {Finding[]} marked
 */
export function framed(sample, marked) {
  const [copy, original] = [sample.picture?.image, originalOf(sample)];
  if (!copy && !original) return null;
  const [width, height] = [sample.width ?? 1, sample.height ?? 1];
  const image = element("img", "");
  image.src = original ?? copy ?? "";
  image.alt = sample.file;
  // Browsers cannot draw every format, such as TIFF and DICOM.
  if (original && copy) image.addEventListener("error", () => image.src = copy, { once: true });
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
