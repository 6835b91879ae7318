// The sample browser: filters, pages, decisions about all that match, and the export.

import { asCsv } from "./csv.js";
import { aboutSample, decisions } from "./decisions.js";
import { byId, counted, download, grouped } from "./dom.js";
import { relabelled } from "./review.js";
import { data, findingsOf, partnerOf, samples } from "./samples.js";
import { scoreOf, selectionOf, targetsOf } from "./selection.js";
import { cardOf } from "./tiles.js";

/** @import { Filters, Region } from "./selection.js" */
/** @typedef {{filters: Filters, region: Region, page: number}} Listing */

const SAMPLES_ON_A_PAGE = 24, PAIRS_ON_A_PAGE = 12;
const CSV_COLUMNS = [
  ...["file", "label", "split", "predicted", "confidence", "findings", "score"],
  ...["given_split", "partner", "partner_split", "decision"],
];

/** It sends "select" when other samples match, and "move" after any change of its `listing`. */
export class Browser extends EventTarget {
  #form = byId("filters", HTMLFormElement);
  /** @type {Region} */
  #region = [];
  #page = 0;
  selection = selectionOf({}, []);

  constructor() {
    super();
    this.#form.querySelector("[name=split]")?.append(...data.splits.map((own) => new Option(own)));
    this.#form.oninput = () => this.#select(0);
    this.#form.onsubmit = (event) => event.preventDefault();
    byId("reset", HTMLElement).onclick = () => this.show({ filters: {}, region: [], page: 0 });
    byId("export", HTMLElement).onclick = () => this.#export();
    byId("page-back", HTMLElement).onclick = () => this.#turnBy(-1);
    byId("page-on", HTMLElement).onclick = () => this.#turnBy(1);
    for (const [id, decision] of [["keep", "keep"], ["drop", "drop"], ["clear", ""]]) {
      byId(`bulk-${id}`, HTMLElement).onclick = () =>
        decisions.make(targetsOf(this.selection.matching).map((own) => aboutSample(own, decision)));
    }
    byId("bulk-relabel", HTMLElement).onclick = () => this.#relabelAll();
  }

  /** @returns {Listing} */
  get listing() {
    const filters = /** @type {Filters} */ (Object.fromEntries(new FormData(this.#form)));
    return { filters, region: this.#region, page: this.#page };
  }

  /** The place in the selection of the first item on this page. */
  get start() {
    return this.#page * this.#onAPage;
  }

  get #onAPage() {
    return this.selection.inPairs ? PAIRS_ON_A_PAGE : SAMPLES_ON_A_PAGE;
  }

  /** @param {Listing} listing the filters that it leaves out are cleared */
  show({ filters, region, page }) {
    this.#form.reset();
    for (const field of this.#form.querySelectorAll("select, input")) {
      const own = /** @type {HTMLInputElement} */ (field);
      if (own.name in filters) own.value = filters[own.name];
    }
    this.#region = region;
    this.#select(page);
  }

  /** @param {number} page */
  #select(page) {
    this.selection = selectionOf(this.listing.filters, this.#region);
    const { matching, inPairs } = this.selection, count = targetsOf(matching).length;
    byId("status", HTMLElement).textContent = this.#status();
    byId("export", HTMLButtonElement).disabled = !count;
    byId("bulk", HTMLElement).hidden = !count;
    byId("bulk-count", HTMLElement).textContent = inPairs
      ? `The outlined side of every pair (${counted(count, "sample")}):`
      : `All ${grouped(count)}:`;
    const suggested = byId("bulk-label", HTMLSelectElement).options[1];
    suggested.disabled = !matching.some((own) => own.sample.suggested >= 0);
    this.#turnTo(page);
    this.dispatchEvent(new Event("select"));
  }

  /** @param {number} pages */
  #turnBy(pages) {
    this.#turnTo(this.#page + pages);
    const list = byId("list", HTMLElement);
    if (list.getBoundingClientRect().top < 0) list.scrollIntoView();
  }

  /** @param {number} wanted */
  #turnTo(wanted) {
    const { shown, finding, inPairs } = this.selection, listed = byId("listed", HTMLElement);
    const pages = Math.max(1, Math.ceil(shown.length / this.#onAPage));
    const page = this.#page = Math.min(wanted, pages - 1);
    const onPage = shown.slice(this.start, this.start + this.#onAPage);
    listed.className = inPairs ? "pairs" : "tiles";
    listed.replaceChildren(...onPage.map((item) => cardOf(item, finding)));
    byId("page", HTMLElement).textContent = `Page ${grouped(page + 1)} of ${grouped(pages)}`;
    byId("page-back", HTMLButtonElement).disabled = page === 0;
    byId("page-on", HTMLButtonElement).disabled = page + 1 === pages;
    this.dispatchEvent(new Event("move"));
  }

  #status() {
    const { matching, total, inPairs, nPictured } = this.selection;
    let text = `${grouped(matching.length)} of ${grouped(total)}${inPairs ? " pairs" : ""} match`;
    text += this.#region.length ? " in the map's region." : ".";
    if (samples.length < data.total) {
      text += ` This page lists only a sample of the ${grouped(data.total)}; manifest.csv has all.`;
    }
    if (nPictured < matching.length && samples.some((sample) => sample.picture)) {
      text += ` Only ${grouped(nPictured)} can be shown here, and they come first.`;
    }
    return text;
  }

  #relabelAll() {
    const choice = byId("bulk-label", HTMLSelectElement);
    if (!choice.value) return choice.focus();
    decisions.make(
      targetsOf(this.selection.matching).flatMap((sample) => {
        const label = choice.value === "suggested" ? sample.suggested : Number(choice.value);
        return label < 0 || label === sample.label ? [] : [relabelled(sample, label)];
      }),
    );
  }

  #export() {
    const { matching, finding } = this.selection;
    const rows = matching.map(({ sample, partner = partnerOf.get(sample.row) }) => [
      sample.file,
      data.classes[sample.label],
      sample.split,
      data.classes[sample.predicted] ?? "",
      sample.confidence,
      findingsOf(sample).map((own) => own.id).join(" "),
      scoreOf(sample, finding),
      sample.given,
      partner?.file ?? "",
      partner?.given ?? "",
      decisions.of(sample).decision,
    ]);
    download("selection.csv", asCsv([CSV_COLUMNS, ...rows]));
  }
}
