// Making decisions with one key, and showing them all over the page.

import { aboutFinding, aboutSample, decisions, keyOf } from "./decisions.js";
import { changesIn, decisionsCsv } from "./decisions_file.js";
import { byId, counted, download, grouped, onClick } from "./dom.js";
import { data } from "./samples.js";
import { stamp } from "./tiles.js";

/** @import { Sample } from "./samples.js" */

/** @type {Record<string, string>} */
const DECISION_KEYS = { k: "keep", d: "drop", x: "" };
const TALLIED = { drop: "to drop", relabel: "to relabel", keep: "to keep", intended: "intended" };

/**
 * The key of a press that is meant for the review, or "". Ctrl+Z is "u".
 * @param {KeyboardEvent} event
 */
export function reviewKey(event) {
  if (event.target instanceof Element && event.target.matches("select, [type=search]")) return "";
  const key = event.key.toLowerCase();
  if (event.ctrlKey || event.metaKey) return key === "z" && !event.shiftKey ? "u" : "";
  return event.altKey ? "" : key;
}

/**
 * A digit relabels to the class of that number. Relabelling to its own class keeps a sample.
 * @param {string} key
 * @param {Sample} sample
 * @param {number} proposal the class for "r", or -1
 * @returns {boolean} whether the key made a decision
 */
export function decideByKey(key, sample, proposal) {
  const label = key === "r" ? proposal : /^[1-9]$/.test(key) ? Number(key) - 1 : -1;
  if (Object.hasOwn(DECISION_KEYS, key)) decisions.make([aboutSample(sample, DECISION_KEYS[key])]);
  else if (label in data.classes) decisions.make([relabelled(sample, label)]);
  else return false;
  return true;
}

/**
 * @param {Sample} sample
 * @param {number} label
 */
export function relabelled(sample, label) {
  return label === sample.label
    ? aboutSample(sample, "keep")
    : aboutSample(sample, "relabel", label);
}

/** @param {string} id */
export function toggleIntended(id) {
  decisions.make([aboutFinding(id, !decisions.isIntended(id))]);
}

export function offerReview() {
  let unsaved = false;
  decisions.addEventListener("change", () => {
    unsaved = true;
    showDecisions();
  });
  onClick("[data-intend]", (button) => toggleIntended(button.dataset.intend ?? ""));
  onClick("#bar [data-undo]", () => decisions.undo());
  onClick("#forget", () => decisions.make(decisions.rows.map((row) => [keyOf(row), undefined])));
  onClick("[data-save]", () => {
    download("decisions.csv", decisionsCsv());
    unsaved = false;
  });
  const input = byId("load-file", HTMLInputElement);
  onClick("#load", () => input.click());
  input.onchange = async () => {
    for (const file of input.files ?? []) loadDecisions(file.name, await file.arrayBuffer());
    input.value = "";
  };
  addEventListener("beforeunload", (event) => {
    if (unsaved && !decisions.kept) event.preventDefault();
  });
  showDecisions();
}

/**
 * @param {string} name
 * @param {ArrayBuffer} content
 */
function loadDecisions(name, content) {
  const result = byId("load-result", HTMLElement);
  try {
    const changes = changesIn(content);
    decisions.make(changes);
    result.textContent = `Loaded ${counted(changes.length, "decision")} from ${name}.`;
    result.className = "";
  } catch (error) {
    const cause = error instanceof Error ? error.message : error;
    result.textContent = `Nothing was loaded from ${name}. ${cause}`;
    result.className = "alert";
  }
  result.hidden = false;
}

function showDecisions() {
  const rows = decisions.rows;
  const counts = Object.entries(TALLIED).flatMap(([decision, words]) => {
    const count = rows.filter((row) => row[2] === decision).length;
    return count ? `${grouped(count)} ${words}` : [];
  });
  const tally = counts.join(", ") || "No decisions yet";
  for (const id of ["tally", "bar-tally"]) byId(id, HTMLElement).textContent = tally;
  byId("bar", HTMLElement).hidden = !rows.length && !decisions.canUndo;
  byId("unkept", HTMLElement).hidden = decisions.kept;
  for (const part of document.querySelectorAll("[data-row], [data-card], button")) {
    if (!(part instanceof HTMLElement)) continue;
    const { row, card, intend, undo } = part.dataset;
    if (row) stamp(part);
    if (card) part.classList.toggle("intended", decisions.isIntended(card));
    if (intend) part.setAttribute("aria-pressed", String(decisions.isIntended(intend)));
    if (undo !== undefined) part.toggleAttribute("disabled", !decisions.canUndo);
    if (part.matches("[data-save], #forget")) part.toggleAttribute("disabled", !rows.length);
  }
}
