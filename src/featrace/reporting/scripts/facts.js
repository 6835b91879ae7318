// What the viewer says of one sample.

import { element } from "./dom.js";
import { findingsOf, isWrong, partnerOf } from "./samples.js";
import { classNamed, pathOf } from "./tiles.js";

/** @import { Sample } from "./samples.js" */

/**
 * @param {Sample} sample
 * @param {boolean} paired whether its partner stands beside it
 */
export function factsOf(sample, paired) {
  /** @type {[string, ...(Node | string)[]][]} */
  const facts = [[/^#\d+$/.test(sample.file) ? "Row" : "Path", pathOf(sample)]];
  if (sample.label >= 0) facts.push(["Label", classNamed(sample.label)]);
  if (sample.suggested >= 0) facts.push(["May be", classNamed(sample.suggested)]);
  if (sample.split) {
    facts.push(["Split", sample.given, sample.split === sample.given ? "" : ` (${sample.split})`]);
  }
  if (sample.predicted >= 0) facts.push(["Predicted", ...predictionOf(sample)]);
  if (sample.width) facts.push(["Size", `${sample.width} × ${sample.height} px`]);
  const partner = paired ? undefined : partnerOf.get(sample.row);
  if (partner) facts.push(["Duplicate of", pathOf(partner), ` (${partner.given})`]);
  const titles = paired ? [] : findingsOf(sample).map((own) => element("div", "", own.title));
  if (titles.length) facts.push(["Findings", ...titles]);
  if (sample.picture?.detail) {
    const detail = element("img", "crisp");
    detail.src = sample.picture.detail;
    detail.alt = "A part of the file";
    facts.push(["A part at full size", detail]);
  }
  const terms = facts.flatMap((
    [name, ...values],
  ) => [element("dt", "", name), element("dd", "", ...values)]);
  return element("dl", "facts", ...terms);
}

/** @param {Sample} sample */
function predictionOf(sample) {
  const sure = sample.confidence === null ? "" : `, ${Math.floor(100 * sample.confidence)}% sure`;
  return [classNamed(sample.predicted), ` (${isWrong(sample) ? "wrong" : "right"}${sure})`];
}
