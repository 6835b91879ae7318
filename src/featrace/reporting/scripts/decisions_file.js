// The decisions as the CSV file that `featrace fix` reads.

import { asCsv, csvRows, decoded, undefused } from "./csv.js";
import { aboutFinding, aboutSample, decisions, keyOf } from "./decisions.js";
import { data, findings, samples } from "./samples.js";

/** @import { Change, Row } from "./decisions.js" */
/** @import { Sample } from "./samples.js" */

const DECISION_COLUMNS = ["file", "split", "decision", "label", "finding"];
const ABOUT_A_SAMPLE = ["keep", "drop", "relabel"];

export function decisionsCsv() {
  return asCsv([DECISION_COLUMNS, ...decisions.rows]);
}

/**
 * Throws an error that names the row, so that a file is taken whole or not at all.
 * @param {ArrayBuffer} content
 * @returns {Change[]}
 */
export function changesIn(content) {
  const { rows, header, places } = tableIn(decoded(content));
  /** @type {Map<string, Sample[]>} */
  const byFile = new Map();
  for (const sample of samples) {
    const key = looseName(sample.file);
    byFile.set(key, [...byFile.get(key) ?? [], sample]);
  }
  /** @type {Map<string, Row | undefined>} */
  const changes = new Map();
  rows.forEach((cells, index) => {
    if (index <= header || cells.every((cell) => !cell.trim())) return;
    try {
      const given = /** @type {Row} */ (places.map((place) => cells[place] ?? ""));
      for (const [key, row] of changesOf(given, byFile)) {
        if (changes.has(key) && String(changes.get(key)) !== String(row)) {
          throw new Error("an earlier row decides otherwise about the same sample");
        }
        changes.set(key, row);
      }
    } catch (error) {
      throw new Error(`In row ${index + 1}, ${error instanceof Error ? error.message : error}.`);
    }
  });
  return [...changes];
}

/** @param {string} text its header may stand below a title */
function tableIn(text) {
  for (const separator of [",", ";", "\t", "|"]) {
    const rows = csvRows(text, separator);
    for (const [header, cells] of rows.entries()) {
      const names = cells.map((cell) => cell.trim().toLowerCase());
      if (names.includes("file") && names.includes("decision")) {
        return { rows, header, places: DECISION_COLUMNS.map((name) => names.indexOf(name)) };
      }
    }
  }
  throw new Error("It has no header with the columns file and decision.");
}

/** @param {string} name as a spreadsheet, a hand or another system may have changed it */
function looseName(name) {
  return undefused(name.trim()).normalize().replaceAll("\\", "/").trim();
}

/**
 * Those that are written exactly as `name`, or else those that are nearly.
 * @template Thing
 * @param {string} name
 * @param {Thing[]} things
 * @param {(thing: Thing) => string} nameOf
 */
function named(name, things, nameOf) {
  const exact = things.filter((own) => nameOf(own) === undefused(name));
  return exact.length ? exact : things.filter((own) => looseName(nameOf(own)) === looseName(name));
}

/**
 * @param {Row} row
 * @param {Map<string, Sample[]>} byFile
 * @returns {Change[]}
 */
function changesOf([file, splitCell, decisionCell, label, finding], byFile) {
  const [split, decision] = [splitCell, decisionCell].map((cell) => cell.trim().toLowerCase());
  if (!decision) return [];
  if (decision === "intended") {
    const id = finding.trim();
    if (!findings.some((own) => own.id === id)) throw new Error(`there is no finding “${id}”`);
    return [aboutFinding(id, true)];
  }
  if (!ABOUT_A_SAMPLE.includes(decision)) {
    throw new Error(`“${decision}” is not keep, drop, relabel or intended`);
  }
  const [name] = decision === "relabel" ? named(label, data.classes, (own) => own) : [""];
  if (name === undefined) throw new Error(`there is no class “${label}”`);
  const inSplit = (byFile.get(looseName(file)) ?? []).filter((own) =>
    !split || own.given === split
  );
  const found = named(file, inSplit, (own) => own.file);
  if (found.some((own) => own.given !== found[0].given)) {
    throw new Error(`“${file}” is in two splits, so name one in the column split`);
  }
  if (found.length) return [aboutSample(found[0], decision, data.classes.indexOf(name))];
  if (samples.length === data.total || !file.trim()) {
    throw new Error(`there is no sample “${file}”${split && ` in the split ${split}`}`);
  }
  // This page lists only some of the samples, so `featrace fix` has to check this one.
  /** @type {Row} */
  const row = [undefused(file), split, decision, name, ""];
  return [[keyOf(row), row]];
}
