// What the page shows, kept in the browser's history, so that Back and a reload restore it.

import { findings, sampleAt } from "./samples.js";
import { selectionOf } from "./selection.js";

/** @import { Browser, Listing } from "./browser.js" */
/** @import { Finding, Item } from "./samples.js" */
/** @import { Viewer } from "./viewer.js" */
/**
 * What the viewer goes through: a part of the page, all of a finding, or one sample.
 * With none of these it is the sample browser's selection.
 * @typedef {{gallery?: number, finding?: number, row?: number}} Source
 * @typedef {{listing?: Listing, viewing?: {source: Source, place: number}}} State
 */

export const galleries = [...document.querySelectorAll(".evidence, .galleries:not(.evidence *)")];
// A notebook's frame shares its history with the notebook.
export const IN_A_FRAME = location.protocol === "about:";

/** @param {Element} gallery its pairs and its single tiles */
export function cardsIn(gallery) {
  return [...gallery.querySelectorAll(".pair, .tile:not(.pair *)")];
}

/** @param {Element} gallery */
export function findingAround(gallery) {
  return findings.find((own) => own.id === gallery.getAttribute("data-finding"));
}

/**
 * @param {Element} card
 * @param {Finding | undefined} finding
 * @returns {Item}
 */
function itemOf(card, finding) {
  const tiles = card.matches(".pair") ? [...card.querySelectorAll(".tile")] : [card];
  const [sample, partner] = tiles.flatMap((tile) =>
    sampleAt.get(Number(tile.getAttribute("data-row"))) ?? []
  );
  const known = finding?.pairs.find((own) => own.sample === sample && own.partner === partner);
  return known ?? { sample, partner };
}

export class Place {
  /** @type {Source | undefined} */
  #source;
  #restoring = false;
  // Whether the viewer has an entry of its own in the history, which closing it must leave.
  #pushed = false;
  // Leaving that entry takes a moment. Whatever the reader does meanwhile waits for it.
  /** @type {(() => void)[] | undefined} */
  #waiting;

  /**
   * @param {Browser | undefined} browser
   * @param {Viewer} viewer
   */
  constructor(browser, viewer) {
    this.browser = browser;
    this.viewer = viewer;
    for (const part of [browser, viewer]) part?.addEventListener("move", () => this.#record(false));
    viewer.addEventListener("dismiss", () => {
      this.#close();
      if (!this.#pushed) return this.#record(false);
      [this.#pushed, this.#waiting] = [false, []];
      history.back();
    });
    addEventListener("popstate", ({ state }) => {
      const waiting = this.#waiting;
      this.#waiting = undefined;
      // A link to a section has no state, and changes nothing.
      if (state && !waiting) this.#restore(state);
      else this.#record(false);
      for (const step of waiting ?? []) step();
    });
  }

  start() {
    this.#restore(history.state ?? { listing: { filters: {}, region: [], page: 0 } }, true);
  }

  /** @param {Listing} listing Back undoes it */
  list(listing) {
    this.#step(() => this.browser?.show(listing));
  }

  /**
   * @param {Source} source
   * @param {number} place
   */
  view(source, place) {
    this.#step(() => this.#open(source, place));
  }

  /**
   * @param {Source} source
   * @returns {{items: Item[], finding: Finding | undefined}}
   */
  itemsOf({ gallery, finding, row }) {
    if (gallery !== undefined) {
      const own = findingAround(galleries[gallery]);
      return { items: cardsIn(galleries[gallery]).map((card) => itemOf(card, own)), finding: own };
    }
    const sample = sampleAt.get(row ?? -1);
    if (sample) return { items: [{ sample }], finding: undefined };
    const selection = finding === undefined
      ? this.browser?.selection
      : selectionOf({ finding: String(finding) }, []);
    return { items: selection?.shown ?? [], finding: selection?.finding };
  }

  /** @param {() => void} change it gets an entry of its own in the history */
  #step(change) {
    if (this.#waiting) return void this.#waiting.push(() => this.#step(change));
    const recorded = this.#record(true);
    change();
    this.#pushed = recorded && this.viewer.isOpen;
    this.#record(false);
  }

  /**
   * @param {Source} source
   * @param {number} place
   */
  #open(source, place) {
    const { items, finding } = this.itemsOf(source);
    if (!items[place]) return;
    this.#source = source;
    this.viewer.open(items, place, finding);
  }

  #close() {
    this.#source = undefined;
    this.viewer.close();
  }

  /**
   * @param {State} state
   * @param {boolean} [anyway] by default the same listing is left as it is, with its focus
   */
  #restore({ listing, viewing }, anyway = false) {
    this.#restoring = true;
    const same = JSON.stringify(listing) === JSON.stringify(this.browser?.listing);
    if (listing && (anyway || !same)) this.browser?.show(listing);
    if (viewing) this.#open(viewing.source, viewing.place);
    else this.#close();
    this.#pushed = Boolean(viewing);
    this.#restoring = false;
    this.#record(false);
  }

  /**
   * @param {boolean} asNew
   * @returns {boolean} whether the history took it
   */
  #record(asNew) {
    if (IN_A_FRAME || this.#restoring || this.#waiting) return false;
    const viewing = this.#source && { source: this.#source, place: this.viewer.place };
    try {
      history[asNew ? "pushState" : "replaceState"](
        { listing: this.browser?.listing, viewing },
        "",
      );
      return true;
    } catch {
      // Safari refuses more than a hundred in a few seconds, as a held key makes.
      return false;
    }
  }
}
