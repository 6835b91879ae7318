// The map of the samples: its colours, its zoom, and selecting a region of it.

import { byId, element, grouped } from "./dom.js";
import { drawPoints } from "./map_canvas.js";
import { colouring, NEUTRAL } from "./map_colours.js";
import { samples } from "./samples.js";
import { tileOf } from "./tiles.js";

/** @import { Sample } from "./samples.js" */
/** @import { Filters, Region } from "./selection.js" */

// Coordinates run from 0 to 10,000.
const MAP_MARGIN = 1.06, LEAST_VIEW = 50;
const FADED = "#dde1e7";
// In pixels: how near the pointer must be to a point, and how far it must move to select.
const POINTER_REACH = 10, DRAG_FROM = 5;
const MOST_IN_LEGEND = 30;

/** @param {Region} corners */
function viewAround(corners) {
  const [across, down] = [0, 1].map((axis) => {
    const low = corners.reduce((least, own) => Math.min(least, own[axis]), Infinity);
    const high = corners.reduce((most, own) => Math.max(most, own[axis]), -Infinity);
    return { middle: (low + high) / 2, length: high - low };
  });
  const side = MAP_MARGIN * Math.max(across.length, down.length, LEAST_VIEW);
  return { left: across.middle - side / 2, top: down.middle - side / 2, side };
}

export class SampleMap {
  #canvas = byId("map-points", HTMLCanvasElement);
  #colour = byId("map-colour", HTMLSelectElement);
  #zoom = byId("map-zoom", HTMLButtonElement);
  #tip = byId("map-tip", HTMLElement);
  // Mixed, so that no class lies on top merely because its rows come last.
  #points = samples
    .flatMap((sample) => {
      const { x, y } = sample;
      return x === null || y === null ? [] : { sample, x, y, colour: 0, shade: 0 };
    })
    .sort((a, b) => Math.imul(a.sample.row, 0x9e3779b1) - Math.imul(b.sample.row, 0x9e3779b1));
  #whole = viewAround(this.#points.map(({ x, y }) => [x, y]));
  #view = this.#whole;
  /** @type {string[]} */
  #colours = [];
  /** @type {Set<Sample> | undefined} */
  #lit;
  /** @type {Region} */
  #region = [];
  /** @type {Region} */
  #trail = [];

  /**
   * @param {{select: (region: Region) => void, filter: (filters: Filters) => void,
   *   open: (sample: Sample) => void}} actions
   */
  constructor(actions) {
    this.actions = actions;
    this.#colour.onchange = () => this.#recolour();
    this.#zoom.onclick = () => {
      this.#view = this.#canZoomIn ? viewAround(this.#region) : this.#whole;
      this.#draw();
    };
    this.#canvas.onpointerdown = (event) => {
      if (event.button) return;
      this.#canvas.setPointerCapture(event.pointerId);
      this.#trail = [this.#at(event)];
      this.#tip.hidden = true;
    };
    this.#canvas.onpointermove = (event) => {
      if (!this.#trail.length) return this.#preview(event);
      const [x, y] = this.#at(event), [lastX, lastY] = this.#trail[this.#trail.length - 1];
      if (Math.hypot(x - lastX, y - lastY) < DRAG_FROM * this.#pixel) return;
      this.#trail.push([x, y]);
      this.#outline(this.#dragged());
    };
    this.#canvas.onpointerup = (event) => this.#release(event);
    this.#canvas.onpointercancel = () => {
      this.#trail = [];
      this.#outline(this.#region);
    };
    this.#canvas.onpointerleave = () => this.#tip.hidden = true;
    this.#recolour();
    new ResizeObserver(() => this.#draw()).observe(this.#canvas);
  }

  /**
   * @param {Set<Sample> | undefined} lit the others are faded. By default all are lit.
   * @param {Region} region
   */
  show(lit, region) {
    [this.#lit, this.#region] = [lit, region];
    if (!region.length) this.#view = this.#whole;
    this.#draw();
  }

  /** The width of a pixel, on the map. */
  get #pixel() {
    return this.#view.side / this.#canvas.clientWidth;
  }

  get #canZoomIn() {
    return this.#region.length > 0 && viewAround(this.#region).side !== this.#view.side;
  }

  /**
   * @param {PointerEvent} event
   * @returns {[number, number]}
   */
  #at({ clientX, clientY }) {
    const { left, top } = this.#canvas.getBoundingClientRect();
    const view = this.#view;
    return [view.left + this.#pixel * (clientX - left), view.top + this.#pixel * (clientY - top)];
  }

  /** @returns {Region} */
  #dragged() {
    if (byId("map-tool", HTMLSelectElement).value === "lasso") return this.#trail;
    const [left, top] = this.#trail[0], [right, bottom] = this.#trail[this.#trail.length - 1];
    return [[left, top], [right, top], [right, bottom], [left, bottom]];
  }

  /** @param {PointerEvent} event */
  #release(event) {
    if (!this.#trail.length) return;
    const moved = this.#trail.length > 1;
    this.#trail.push(this.#at(event));
    const region = moved ? this.#dragged() : [], sample = moved ? undefined : this.#nearest(event);
    this.#trail = [];
    if (sample) this.actions.open(sample);
    else if (moved || this.#region.length) this.actions.select(region);
  }

  /** @param {PointerEvent} event */
  #nearest(event) {
    const [x, y] = this.#at(event);
    let least = (POINTER_REACH * this.#pixel) ** 2, nearest;
    for (const point of this.#points) {
      const distance = (point.x - x) ** 2 + (point.y - y) ** 2;
      if (distance < least) [least, nearest] = [distance, point.sample];
    }
    return nearest;
  }

  /** @param {PointerEvent} event */
  #preview(event) {
    const sample = this.#nearest(event);
    this.#tip.hidden = !sample;
    if (!sample) return;
    this.#tip.replaceChildren(tileOf(sample, undefined));
    this.#tip.classList.toggle("right", event.offsetX < this.#canvas.clientWidth / 2);
  }

  #recolour() {
    const { shades, of } = colouring(this.#colour.value);
    this.#colours = [...shades.map((own) => own.colour), FADED];
    const counts = shades.map(() => 0);
    for (const point of this.#points) counts[point.colour = of(point.sample)]++;
    const entries = shades.flatMap(({ name, colour, filters }, index) => {
      if (!counts[index]) return [];
      const button = element("button", "", element("bdi", "", name));
      button.style.setProperty("--colour", colour);
      button.disabled = !filters;
      button.onclick = () => filters && this.actions.filter(filters);
      return element("li", "", button);
    });
    const more = entries.length - MOST_IN_LEGEND;
    const rest = more > 0 ? [element("li", "muted", `and ${grouped(more)} more`)] : [];
    byId("map-legend", HTMLElement).replaceChildren(...entries.slice(0, MOST_IN_LEGEND), ...rest);
    this.#draw();
  }

  #draw() {
    const faded = this.#colours.length - 1;
    /** @type {{x: number, y: number, shade: number}[][]} */
    const layers = [[], [], []];
    for (const point of this.#points) {
      point.shade = !this.#lit || this.#lit.has(point.sample) ? point.colour : faded;
      layers[point.shade === faded ? 0 : this.#colours[point.shade] === NEUTRAL ? 1 : 2].push(
        point,
      );
    }
    drawPoints(this.#canvas, this.#view, layers[0].concat(layers[1], layers[2]), this.#colours);
    this.#outline(this.#region);
    this.#zoom.textContent = this.#canZoomIn || !this.#region.length ? "Zoom in" : "Zoom out";
    this.#zoom.disabled = !this.#region.length;
  }

  /** @param {Region} region */
  #outline(region) {
    const { left, top, side } = this.#view;
    const corners = region.map(([x, y]) => `${(x - left) / side},${(y - top) / side}`);
    document.getElementById("map-region")?.setAttribute("points", corners.join(" "));
  }
}
