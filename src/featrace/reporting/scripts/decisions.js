// The reader's decisions. They can be undone, and the browser keeps them for this run.

import { data } from "./samples.js";

/** @import { Sample } from "./samples.js" */

/**
 * A row of the decisions file. A change to `undefined` clears the decision under its key.
 * @typedef {[file: string, split: string, decision: string, label: string, finding: string]} Row
 * @typedef {[key: string, row: Row | undefined]} Change
 */

const STORED_AS = `featrace decisions ${data.key}`;

/** @param {Row} row */
export function keyOf([file, split, , , finding]) {
  return `${finding}\n${split}\n${file}`;
}

/**
 * @param {Sample} sample
 * @param {string} decision keep, drop, relabel, or "" to clear it
 * @param {number} [label] the new class
 * @returns {Change}
 */
export function aboutSample(sample, decision, label = -1) {
  /** @type {Row} */
  const row = [sample.file, sample.given, decision, data.classes[label] ?? "", ""];
  return [keyOf(row), decision ? row : undefined];
}

/**
 * @param {string} id
 * @param {boolean} intended
 * @returns {Change}
 */
export function aboutFinding(id, intended) {
  /** @type {Row} */
  const row = ["", "", "intended", "", id];
  return [keyOf(row), intended ? row : undefined];
}

/** It sends "change" after every change. */
class Decisions extends EventTarget {
  /** @type {Map<string, Row>} */
  #rows = new Map();
  /** @type {Change[][]} */
  #undoing = [];
  /** False if the browser refused to store the last change. */
  kept = true;

  constructor() {
    super();
    this.#restore();
    // The same report in another tab would otherwise overwrite these.
    addEventListener("storage", (event) => {
      if (event.key !== STORED_AS) return;
      this.#restore();
      this.dispatchEvent(new Event("change"));
    });
  }

  get rows() {
    return [...this.#rows.values()];
  }

  get canUndo() {
    return this.#undoing.length > 0;
  }

  /** @param {Sample} sample */
  of(sample) {
    const row = this.#rows.get(keyOf([sample.file, sample.given, "", "", ""]));
    return { decision: row?.[2] ?? "", label: row?.[3] ?? "" };
  }

  /** @param {string} id */
  isIntended(id) {
    return this.#rows.has(aboutFinding(id, true)[0]);
  }

  /** @param {Change[]} changes one step for `undo` */
  make(changes) {
    const differs = (/** @type {Change} */ [key, row]) =>
      JSON.stringify(this.#rows.get(key)) !== JSON.stringify(row);
    const real = [...new Map(changes)].filter(differs);
    if (!real.length) return;
    this.#undoing.push(real.map(([key]) => [key, this.#rows.get(key)]));
    this.#apply(real);
  }

  /** @returns {string[]} the keys that it changed */
  undo() {
    const changes = this.#undoing.pop() ?? [];
    this.#apply(changes);
    return changes.map(([key]) => key);
  }

  /** @param {Change[]} changes */
  #apply(changes) {
    for (const [key, row] of changes) {
      if (row) this.#rows.set(key, row);
      else this.#rows.delete(key);
    }
    try {
      localStorage.setItem(STORED_AS, JSON.stringify(this.rows));
      this.kept = true;
    } catch {
      // The storage is full, or the page is in a notebook's frame.
      this.kept = false;
    }
    this.dispatchEvent(new Event("change"));
  }

  #restore() {
    try {
      /** @type {Row[]} */
      const rows = JSON.parse(localStorage.getItem(STORED_AS) ?? "[]");
      this.#rows = new Map(rows.map((row) => [keyOf(row), row]));
    } catch {
      this.#rows = new Map();
    }
  }
}

export const decisions = new Decisions();
