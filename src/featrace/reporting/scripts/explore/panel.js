// Joins one model to its presets, sliders, plots and command.

import { byId, download } from "../dom.js";
import { given } from "./data.js";

/**
 * @typedef {import("./data.js").State} State
 * @typedef {{verdict: string, plots: string[], command: string, rows: State[]}} Shown
 * @typedef {{show: (state: State) => Shown, words: (name: string, state: State) => string}} Model
 */

/**
 * @param {string} id
 * @param {Model} model
 */
export function connect(id, model) {
  const section = byId(id, HTMLElement), sliders = given.sliders[id], presets = given.presets[id];
  const inputs = [...section.querySelectorAll("input")];
  const buttons = [...section.querySelectorAll(".presets button")];
  /** @type {State[]} */
  let rows = [];

  /**
   * @param {Element | null | undefined} target
   * @param {string} text
   */
  function write(target, text) {
    if (target) target.textContent = text;
  }

  function redraw() {
    const state = Object.fromEntries(
      sliders.map(({ name, values }, i) => [name, values[inputs[i].valueAsNumber]]),
    );
    for (const input of inputs) {
      const words = model.words(input.name, state);
      input.setAttribute("aria-valuetext", words);
      write(input.parentElement?.querySelector("b"), words);
    }
    const chosen = presets.findIndex((preset) =>
      sliders.every(({ name }) => preset.state[name] === state[name])
    );
    buttons.forEach((button, i) => button.setAttribute("aria-pressed", `${i === chosen}`));
    write(section.querySelector(".story"), buttons[chosen]?.getAttribute("data-story") ?? "");
    const shown = model.show(state);
    rows = shown.rows;
    write(section.querySelector(".verdict"), shown.verdict);
    write(section.querySelector("code"), shown.command);
    section.querySelectorAll("img").forEach((image, i) => image.src = shown.plots[i]);
  }

  /** @param {State} state */
  function moveTo(state) {
    sliders.forEach(({ name, values }, i) => inputs[i].valueAsNumber = values.indexOf(state[name]));
    redraw();
  }

  section.addEventListener("input", redraw);
  buttons.forEach((button, i) => button.addEventListener("click", () => moveTo(presets[i].state)));
  section.querySelector("[data-numbers]")?.addEventListener("click", () => {
    const lines = [Object.keys(rows[0]), ...rows.map(Object.values)].map((row) => `${row}\n`);
    download(`${id}.csv`, new Blob(lines, { type: "text/csv" }));
  });
  moveTo(presets[0].state);
}
