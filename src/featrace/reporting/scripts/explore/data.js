// What Python wrote into the page.

import { byId } from "../dom.js";

/** @typedef {Record<string, number>} State The value of each slider. */

/**
 * @type {{
 *   settings: {
 *     multiview: {d: number, channels: number, sigma_0: number, eta: number},
 *     descent: {alpha: number, fast_share: number},
 *   },
 *   seed: number,
 *   sliders: Record<string, {name: string, values: number[]}[]>,
 *   presets: Record<string, {name: string, state: State}[]>,
 *   colours: string[],
 *   rareSamples: Record<string, number[]>,
 *   arrays: Record<string, string>,
 * }}
 */
export const given = JSON.parse(byId("data", HTMLScriptElement).text);

export const arrays = Object.fromEntries(
  Object.entries(given.arrays).map(([name, text]) => {
    const bytes = Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
    return [name, new Float32Array(bytes.buffer)];
  }),
);
