// The subject's mask, drawn as a line around it so that the background stays in view.

import { element } from "./dom.js";

const SIDE = 320;
// The share of the mask's range from which a pixel is part of the subject.
const SUBJECT_FROM = 0.35;
const LINE_WIDTH = 2;
const LINE = [255, 212, 0, 255];

/** @param {string} mask a square of bytes, in base 64 */
export function outlineOf(mask) {
  const canvas = element("canvas", "");
  canvas.width = canvas.height = SIDE;
  const context = canvas.getContext("2d", { willReadFrequently: true });
  if (!context) return canvas;
  context.drawImage(asAlpha(atob(mask)), 0, 0, SIDE, SIDE);
  const smooth = context.getImageData(0, 0, SIDE, SIDE).data;
  const inside = (/** @type {number} */ x, /** @type {number} */ y) =>
    smooth[4 * (SIDE * Math.min(y, SIDE - 1) + Math.min(x, SIDE - 1)) + 3] > 255 * SUBJECT_FROM;
  const line = new ImageData(SIDE, SIDE);
  for (let y = 0; y < SIDE; y++) {
    for (let x = 0; x < SIDE; x++) {
      const here = inside(x, y);
      if (here !== inside(x + LINE_WIDTH, y) || here !== inside(x, y + LINE_WIDTH)) {
        line.data.set(LINE, 4 * (SIDE * y + x));
      }
    }
  }
  context.putImageData(line, 0, 0);
  return canvas;
}

/** @param {string} bytes */
function asAlpha(bytes) {
  const canvas = element("canvas", "");
  canvas.width = canvas.height = Math.sqrt(bytes.length);
  const cells = new ImageData(canvas.width, canvas.height);
  for (let cell = 0; cell < bytes.length; cell++) cells.data[4 * cell + 3] = bytes.charCodeAt(cell);
  canvas.getContext("2d")?.putImageData(cells, 0, 0);
  return canvas;
}
