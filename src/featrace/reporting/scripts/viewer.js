// One sample, enlarged, with its mark or its subject and the model's answer.

import { byId, element, grouped } from "./dom.js";
import { outlineOf } from "./outline.js";
import { data, excerptOf, findings, framed, isWrong } from "./samples.js";

/** @import { Finding, Sample } from "./samples.js" */

// An image this small is shown pixel by pixel, since smoothing would hide a mark.
const CRISP_UP_TO = 96;

export class Viewer {
  #dialog = byId("viewer", HTMLDialogElement);
  #stage = byId("viewer-stage", HTMLElement);
  #overlay = byId("viewer-overlay", HTMLInputElement);
  /** @type {Sample[]} */
  #samples = [];
  #place = 0;
  /** @type {Finding | undefined} */
  #finding;

  constructor() {
    byId("viewer-back", HTMLElement).onclick = () => this.#step(-1);
    byId("viewer-on", HTMLElement).onclick = () => this.#step(1);
    byId("viewer-close", HTMLElement).onclick = () => this.#dialog.close();
    this.#overlay.onchange = () => this.#stage.classList.toggle("bare", !this.#overlay.checked);
    this.#dialog.onclick = (event) => {
      if (event.target === this.#dialog) this.#dialog.close();
    };
    this.#dialog.onkeydown = (event) => {
      if (event.key === "ArrowLeft") this.#step(-1);
      if (event.key === "ArrowRight") this.#step(1);
    };
  }

  /**
   * @param {Sample[]} samples those that the arrows go through
   * @param {number} place
   * @param {Finding | undefined} finding
   */
  open(samples, place, finding) {
    [this.#samples, this.#place, this.#finding] = [samples, place, finding];
    this.#overlay.checked = finding?.overlaid ?? false;
    this.#stage.classList.toggle("bare", !this.#overlay.checked);
    this.#draw();
    this.#dialog.showModal();
  }

  /** @param {number} by */
  #step(by) {
    this.#place = (this.#place + by + this.#samples.length) % this.#samples.length;
    this.#draw();
  }

  #draw() {
    const sample = this.#samples[this.#place];
    const frame = framed(sample, this.#finding ? [this.#finding] : findings);
    const hasBox = Boolean(frame?.querySelector(".box"));
    const mask = hasBox ? undefined : sample.picture?.mask;
    if (mask) frame?.append(outlineOf(mask));
    frame?.classList.toggle(
      "crisp",
      Math.max(sample.width ?? 0, sample.height ?? 0) <= CRISP_UP_TO,
    );
    this.#stage.replaceChildren(frame ?? excerptOf(sample) ?? "This page cannot show it.");
    byId("viewer-switch", HTMLElement).hidden = !hasBox && !mask;
    byId("viewer-legend", HTMLElement).textContent = hasBox
      ? "Box the mark"
      : "Outline what the audit takes for the subject";
    const place = `${grouped(this.#place + 1)} of ${grouped(this.#samples.length)}`;
    byId("viewer-place", HTMLElement).textContent = place;
    const facts = factsOf(sample).map((
      [name, value],
    ) => [element("dt", "", name), element("dd", "", value)]);
    byId("viewer-facts", HTMLElement).replaceChildren(...facts.flat());
  }
}

/** @param {Sample} sample */
function factsOf(sample) {
  const path = element("bdi", "", sample.file);
  path.dir = "ltr";
  /** @type {[string, Node | string][]} */
  const facts = [["Path", path]];
  if (sample.label >= 0) facts.push(["Label", element("bdi", "", data.classes[sample.label])]);
  if (sample.split) facts.push(["The model's answer", answerTo(sample)], ["Split", sample.split]);
  if (sample.width) {
    const copy = sample.picture && !sample.picture.large ? "; this page has only a small copy" : "";
    facts.push(["Size", `${sample.width} x ${sample.height} px${copy}`]);
  }
  const ids = findings.filter((own) => own.scores.has(sample.row)).map((own) => own.id);
  if (ids.length) facts.push(["Findings", ids.join(", ")]);
  if (sample.picture?.detail) {
    const detail = element("img", "crisp");
    detail.src = sample.picture.detail;
    detail.alt = "A part of the file";
    facts.push(["A part, in the file's own pixels", detail]);
  }
  return facts;
}

/** @param {Sample} sample */
function answerTo(sample) {
  if (sample.predicted < 0) return "None: it was not among the samples that were scored";
  const sure = sample.confidence === null ? "" : `, ${Math.floor(100 * sample.confidence)}% sure`;
  const name = element("bdi", "", data.classes[sample.predicted]);
  return element("span", "", name, ` (${isWrong(sample) ? "wrong" : "right"}${sure})`);
}
