// The sample browser's tiles. templates/audit/parts.html builds the same for the galleries.

import { decisions } from "./decisions.js";
import { element } from "./dom.js";
import { excerptOf, framed } from "./pictures.js";
import { data, isWrong, partnerOf, sampleAt, sidesOf, targetOf } from "./samples.js";

/** @import { Finding, Item, Sample } from "./samples.js" */

/**
 * @param {Item} item
 * @param {Finding | undefined} finding
 */
export function cardOf(item, finding) {
  if (!item.partner) return tileOf(item.sample, finding);
  const tiles = sidesOf(item).map((sample, side, both) => {
    const tile = tileOf(sample, finding, both[1 - side]);
    tile.classList.toggle("target", sample === targetOf(item));
    return tile;
  });
  return element("div", "pair", ...tiles, element("span", "caption match", matchInWords(item)));
}

/** @param {Item} pair */
export function matchInWords({ exact, similarity }) {
  if (exact) return "Exact duplicates";
  return typeof similarity === "number" ? `Similarity ${similarity.toFixed(2)}` : "";
}

/** @param {Sample} sample */
export function pathOf(sample) {
  const path = element("bdi", "", sample.file);
  path.dir = "ltr";
  return path;
}

/** @param {number} label */
export function classNamed(label) {
  return element("bdi", "", data.classes[label] ?? "");
}

/**
 * @param {Sample} sample
 * @param {Finding | undefined} finding
 * @param {Sample} [beside] the other side of its pair
 */
export function tileOf(sample, finding, beside) {
  const tile = element("button", "tile");
  tile.type = "button";
  tile.title = sample.file;
  tile.dataset.row = String(sample.row);
  const frame = framed(sample, finding ? [finding] : []);
  const split = beside ? ` · ${sample.given}` : "";
  tile.append(
    frame ? element("span", "mat", frame) : excerptOf(sample, finding, { against: beside }) ?? "",
    element("span", "caption", classNamed(sample.label), split),
  );
  if (isWrong(sample)) {
    tile.append(element("span", "caption wrong", "predicted ", classNamed(sample.predicted)));
  } else if (sample.suggested >= 0) {
    tile.append(element("span", "caption wrong", "may be ", classNamed(sample.suggested)));
  }
  if (beside || !frame) tile.append(element("span", "caption path", pathOf(sample)));
  const partner = beside ? undefined : partnerOf.get(sample.row);
  if (partner) tile.append(element("span", "caption path", "duplicate of ", pathOf(partner)));
  stamp(tile);
  return tile;
}

/** @param {HTMLElement} shown anything that has a sample's `data-row`: its decision is put on it */
export function stamp(shown) {
  const sample = sampleAt.get(Number(shown.dataset.row));
  if (!sample) return;
  const { decision, label } = decisions.of(sample);
  shown.dataset.decision = decision || (sample.dropped ? "default" : "");
  shown.dataset.stamp = label
    ? `→ ${label}`
    : decision || (sample.dropped ? "dropped by default" : "");
}
