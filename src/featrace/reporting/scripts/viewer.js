// One sample or one pair, enlarged, with the keys that decide about it.

import { aboutSample, decisions } from "./decisions.js";
import { byId, element, grouped, onClick } from "./dom.js";
import { factsOf } from "./facts.js";
import { outlineOf } from "./outline.js";
import { excerptOf, framed } from "./pictures.js";
import { decideByKey, reviewKey, toggleIntended } from "./review.js";
import { findings, proposalFor, sidesOf, targetOf } from "./samples.js";
import { matchInWords, stamp } from "./tiles.js";

/** @import { Finding, Item, Sample } from "./samples.js" */

// An image this small is shown pixel by pixel, since smoothing would hide a mark.
const CRISP_UP_TO = 96;
// A copy is enlarged no more than this, since more would show only blur.
const MOST_ZOOM = 2.5;

/** It sends "move" when it shows another item, and "dismiss" when the reader wants it closed. */
export class Viewer extends EventTarget {
  #dialog = byId("viewer", HTMLDialogElement);
  #sides = byId("viewer-sides", HTMLElement);
  #overlay = byId("viewer-overlay", HTMLInputElement);
  #label = byId("viewer-label", HTMLSelectElement);
  #said = byId("viewer-said", HTMLElement);
  #decides = !byId("viewer-decide", HTMLElement).hidden;
  /** @type {Item[]} */
  #items = [];
  /** @type {Finding | undefined} */
  #finding;
  #side = 0;
  place = 0;

  constructor() {
    super();
    const dismiss = () => this.dispatchEvent(new Event("dismiss"));
    byId("viewer-back", HTMLElement).onclick = () => this.#press("arrowleft");
    byId("viewer-on", HTMLElement).onclick = () => this.#press("arrowright");
    byId("viewer-close", HTMLElement).onclick = dismiss;
    this.#dialog.oncancel = (event) => {
      event.preventDefault();
      dismiss();
    };
    // A press, and not a click: selecting text may end outside the dialog.
    this.#dialog.onpointerdown = ({ target, clientX: x, clientY: y }) => {
      const { left, right, top, bottom } = this.#dialog.getBoundingClientRect();
      if (target === this.#dialog && (x < left || x > right || y < top || y > bottom)) dismiss();
    };
    this.#overlay.onchange = () => this.#sides.classList.toggle("bare", !this.#overlay.checked);
    this.#dialog.onkeydown = (event) => {
      const chosen = event.target === this.#label && event.key === "Enter";
      if (this.#press(chosen ? "r" : reviewKey(event))) event.preventDefault();
    };
    onClick("#viewer [data-key]", (button) => this.#press(button.dataset.key ?? ""));
    onClick("#viewer .side", (side) => this.#choose([...this.#sides.children].indexOf(side)));
  }

  get isOpen() {
    return this.#dialog.open;
  }

  /**
   * @param {Item[]} items those that the arrows go through
   * @param {number} place
   * @param {Finding | undefined} finding
   */
  open(items, place, finding) {
    [this.#items, this.#finding] = [items, finding];
    this.#overlay.checked = finding?.overlaid ?? false;
    this.#sides.classList.toggle("bare", !this.#overlay.checked);
    this.#said.textContent = "";
    this.#moveTo(place);
    if (!this.isOpen) this.#dialog.showModal();
    this.#dialog.focus();
  }

  close() {
    this.#dialog.close();
  }

  redraw() {
    if (this.isOpen) this.#moveTo(this.place);
  }

  /**
   * @param {string} key
   * @returns {boolean} whether it did anything
   */
  #press(key) {
    const last = this.#items.length - 1;
    this.#said.textContent = "";
    if (key === "arrowleft") this.#moveTo(this.place ? this.place - 1 : last);
    else if (key === "arrowright") this.#moveTo(this.place < last ? this.place + 1 : 0);
    else if (!this.#decides) return false;
    else if (key === "s") this.#choose(1 - this.#side);
    else if (key === "u") this.#undo();
    else if (key === "i" && this.#finding) toggleIntended(this.#finding.id);
    else if (key === "r" && !this.#label.value) {
      this.#said.textContent = "Choose the new label, and press Enter.";
      this.#label.focus();
      return true;
    } else {
      const sample = sidesOf(this.#items[this.place])[this.#side];
      if (!decideByKey(key, sample, Number(this.#label.value))) return false;
      const { decision, label } = decisions.of(sample);
      const done = `${sample.file}: ${label ? `relabel as ${label}` : decision || "no decision"}.`;
      this.#said.textContent = this.place === last ? `${done} That was the last.` : done;
      if (decision && this.place < last) this.#moveTo(this.place + 1);
    }
    this.#showIntended();
    // A button that has the focus may be disabled next, and the keys would then go nowhere.
    if (!key.startsWith("arrow")) this.#dialog.focus({ preventScroll: true });
    return true;
  }

  /** Goes back to the sample that it was about. */
  #undo() {
    const keys = decisions.undo();
    const isIt = (/** @type {Sample} */ sample) => aboutSample(sample, "")[0] === keys[0];
    const has = (/** @type {Item} */ item) => sidesOf(item).some(isIt);
    // A sample can be in several pairs, and the one before is the likeliest.
    const before = this.#items[this.place - 1];
    const place = before && has(before) ? this.place - 1 : this.#items.findIndex(has);
    if (keys.length === 1 && place >= 0) this.#moveTo(place);
    this.#said.textContent = keys.length ? "Undone." : "There is nothing to undo.";
  }

  /** @param {number} place */
  #moveTo(place) {
    this.place = place;
    const item = this.#items[place], sides = sidesOf(item);
    this.#sides.replaceChildren(...sides.map((own, side) => this.#draw(own, sides[1 - side])));
    this.#sides.classList.toggle("paired", sides.length > 1);
    const [box, outline] = [".box", "canvas"].map((part) => this.#sides.querySelector(part));
    byId("viewer-switch", HTMLElement).hidden = !box && !outline;
    byId("viewer-swap", HTMLElement).hidden = sides.length === 1;
    const words = {
      "viewer-legend": box ? "Box the mark" : "Outline what the audit takes for the subject",
      "viewer-place": `${grouped(place + 1)} of ${grouped(this.#items.length)}`,
      "viewer-about": [matchInWords(item), this.#finding?.title].filter(Boolean).join(" · "),
    };
    for (const [id, text] of Object.entries(words)) byId(id, HTMLElement).textContent = text;
    this.#choose(sides.indexOf(targetOf(item)));
    this.#showIntended();
    this.dispatchEvent(new Event("move"));
  }

  /** @param {number} side */
  #choose(side) {
    const sides = sidesOf(this.#items[this.place]);
    if (!sides[side] || this.#sides.children[side].classList.contains("target")) return;
    this.#side = side;
    [...this.#sides.children].forEach((own, index) =>
      own.classList.toggle("target", index === side)
    );
    const proposal = proposalFor(sides[side], sides[1 - side]);
    this.#label.value = proposal < 0 ? "" : String(proposal);
  }

  #showIntended() {
    const button = byId("viewer-intend", HTMLElement);
    button.hidden = !this.#finding;
    button.setAttribute("aria-pressed", String(decisions.isIntended(this.#finding?.id ?? "")));
  }

  /**
   * @param {Sample} sample
   * @param {Sample | undefined} other
   */
  #draw(sample, other) {
    const frame = framed(sample, this.#finding ? [this.#finding] : findings);
    const side = Math.max(sample.width ?? 0, sample.height ?? 0);
    if (sample.picture?.mask && !frame?.querySelector(".box")) {
      frame?.append(outlineOf(sample.picture.mask));
    }
    frame?.classList.toggle("crisp", side <= CRISP_UP_TO);
    const excerpt = excerptOf(sample, this.#finding, { whole: true, against: other });
    const stage = element("div", "stage", frame ?? excerpt ?? "This page has no copy of it.");
    const image = frame?.querySelector("img");
    image?.addEventListener("load", () => {
      const held = Math.max(image.naturalWidth, image.naturalHeight);
      if (held < side) frame?.style.setProperty("--most", `${MOST_ZOOM * held}px`);
    });
    const shown = element("div", "side", stage, factsOf(sample, Boolean(other)));
    shown.dataset.row = String(sample.row);
    stamp(shown);
    return shown;
  }
}
