// The sample browser: filters, sorting, pages and the export.

import { asCsv } from "./csv.js";
import { byId, download, element, grouped } from "./dom.js";
import { data, excerptOf, findings, framed, isWrong, samples } from "./samples.js";

/** @import { Finding, Sample } from "./samples.js" */
/** @typedef {Record<string, string>} Filters */

const ON_A_PAGE = 24;
const CSV_COLUMNS = ["file", "label", "split", "predicted", "confidence", "findings", "score"];

export class Browser {
  #form = byId("filters", HTMLFormElement);
  /** @type {Sample[]} */
  #selected = [];
  #page = 0;
  /**
   * The selection as it is shown: those with a picture first.
   * @type {Sample[]}
   */
  shown = [];
  /** @type {Finding | undefined} */
  finding;

  constructor() {
    this.#form.querySelector("[name=split]")?.append(...data.splits.map((own) => new Option(own)));
    this.#form.oninput = () => this.#select();
    this.#form.onsubmit = (event) => event.preventDefault();
    byId("reset", HTMLElement).onclick = () => this.filter({});
    byId("export", HTMLElement).onclick = () => this.#export();
    byId("page-back", HTMLElement).onclick = () => this.#turnTo(this.#page - 1);
    byId("page-on", HTMLElement).onclick = () => this.#turnTo(this.#page + 1);
    this.#select();
  }

  /** @param {Filters} filters the others are cleared */
  filter(filters) {
    this.#form.reset();
    for (const select of this.#form.querySelectorAll("select")) {
      if (select.name in filters) select.value = filters[select.name];
    }
    this.#select();
  }

  #select() {
    const filters = /** @type {Filters} */ (Object.fromEntries(new FormData(this.#form)));
    this.finding = filters.finding ? findings[Number(filters.finding)] : undefined;
    const matching = samples.filter(matcher(filters, this.finding));
    this.#selected = sorted(matching, filters.sort, this.finding);
    const pictured = this.#selected.filter((sample) => sample.picture);
    this.shown = pictured.concat(this.#selected.filter((sample) => !sample.picture));
    byId("status", HTMLElement).textContent = statusOf(matching.length, pictured.length);
    byId("export", HTMLButtonElement).disabled = !matching.length;
    this.#turnTo(0);
  }

  /** @param {number} page */
  #turnTo(page) {
    this.#page = page;
    const pages = Math.max(1, Math.ceil(this.shown.length / ON_A_PAGE));
    const onPage = this.shown.slice(page * ON_A_PAGE, (page + 1) * ON_A_PAGE);
    byId("listed", HTMLElement).replaceChildren(...onPage.map((own) => tileOf(own, this.finding)));
    byId("page", HTMLElement).textContent = `Page ${grouped(page + 1)} of ${grouped(pages)}`;
    byId("page-back", HTMLButtonElement).disabled = page === 0;
    byId("page-on", HTMLButtonElement).disabled = page + 1 === pages;
  }

  #export() {
    const rows = this.#selected.map((sample) => [
      sample.file,
      data.classes[sample.label],
      sample.split,
      data.classes[sample.predicted] ?? "",
      sample.confidence,
      findings.filter((own) => own.scores.has(sample.row)).map((own) => own.id).join(" "),
      scoreOf(sample, this.finding),
    ]);
    download("selection.csv", asCsv([CSV_COLUMNS, ...rows]));
  }
}

/**
 * @param {Filters} filters
 * @param {Finding | undefined} finding
 * @returns {(sample: Sample) => boolean}
 */
function matcher({ label, predicted, split, answer, text }, finding) {
  /** @type {((sample: Sample) => boolean)[]} */
  const tests = [];
  const sought = text.toLowerCase();
  if (label) tests.push((own) => own.label === Number(label));
  if (predicted) tests.push((own) => own.predicted === Number(predicted));
  if (split === "scored") tests.push((own) => own.predicted >= 0 && own.split !== "test");
  else if (split) tests.push((own) => own.split === split);
  if (answer) tests.push((own) => own.predicted >= 0 && isWrong(own) === (answer === "wrong"));
  if (finding) tests.push((own) => finding.scores.has(own.row));
  if (sought) {
    tests.push((own) => `${own.file}\n${own.picture?.text ?? ""}`.toLowerCase().includes(sought));
  }
  return (sample) => tests.every((test) => test(sample));
}

/**
 * @param {Sample} sample
 * @param {Finding | undefined} finding
 */
function scoreOf(sample, finding) {
  if (finding) return finding.scores.get(sample.row) ?? null;
  if (sample.confidence === null) return null;
  return isWrong(sample) ? sample.confidence : -sample.confidence;
}

/**
 * Samples without the value come last, in either direction.
 * @param {Sample[]} chosen
 * @param {string} by
 * @param {Finding | undefined} finding
 */
function sorted(chosen, by, finding) {
  if (by === "file") return chosen.sort((a, b) => a.file < b.file ? -1 : Number(a.file > b.file));
  const sign = by === "-score" ? 1 : -1;
  const keyed = chosen.map((sample) => {
    const value = by === "suspicion" ? sample.suspicion : scoreOf(sample, finding);
    return { sample, key: value === null ? Number.MAX_VALUE : sign * value };
  });
  return keyed.sort((a, b) => a.key - b.key).map(({ sample }) => sample);
}

/**
 * @param {number} matching
 * @param {number} pictured
 */
function statusOf(matching, pictured) {
  let text = `${grouped(matching)} of ${grouped(samples.length)} match.`;
  if (samples.length < data.total) {
    text += ` This page lists only a sample of the ${grouped(data.total)}; manifest.csv has all.`;
  }
  if (pictured < matching && samples.some((sample) => sample.picture)) {
    text += ` Only a sample of ${grouped(pictured)} can be shown here, and they come first.`;
  }
  return text;
}

/**
 * @param {Sample} sample
 * @param {Finding | undefined} finding
 */
function tileOf(sample, finding) {
  const tile = element("button", "tile");
  tile.type = "button";
  tile.title = sample.file;
  tile.dataset.row = String(sample.row);
  const frame = framed(sample, finding ? [finding] : []);
  if (frame) tile.append(element("span", "mat", frame));
  tile.append(excerptOf(sample) ?? "", element("bdi", "caption", data.classes[sample.label]));
  if (isWrong(sample)) {
    const answer = element("bdi", "", data.classes[sample.predicted]);
    tile.append(element("span", "caption wrong", "taken for ", answer));
  }
  if (!frame) tile.appendChild(element("bdi", "caption path", sample.file)).dir = "ltr";
  return tile;
}
