// Draws many points quickly, by writing pixels in place of paths.

/** @typedef {{left: number, top: number, side: number}} View the square of the map that is shown */

/**
 * @param {CanvasRenderingContext2D} context
 * @param {string} colour any that CSS knows
 * @returns {number} as one pixel of an image
 */
function pixelOf(context, colour) {
  context.fillStyle = colour;
  const channels = (context.fillStyle.match(/\w\w/g) ?? []).map((own) => parseInt(own, 16));
  return new Uint32Array(Uint8Array.of(...channels, 255).buffer)[0];
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {View} view
 * @param {{x: number, y: number, shade: number}[]} points later ones cover earlier ones
 * @param {string[]} colours one for each shade
 */
export function drawPoints(canvas, view, points, colours) {
  const side = canvas.width = canvas.height = Math.round(canvas.clientWidth * devicePixelRatio);
  const context = canvas.getContext("2d");
  if (!context || !side) return;
  const image = new ImageData(side, side), pixels = new Uint32Array(image.data.buffer);
  const values = colours.map((colour) => pixelOf(context, colour));
  const scale = side / view.side;
  const visible = points.filter(({ x, y }) =>
    x >= view.left && y >= view.top && x <= view.left + view.side && y <= view.top + view.side
  );
  const radius = devicePixelRatio * Math.min(Math.max(100 / Math.sqrt(visible.length), 1), 3.6);
  const reach = Math.floor(radius), disc = [];
  for (let down = -reach; down <= reach; down++) {
    for (let across = -reach; across <= reach; across++) {
      if (Math.hypot(down, across) <= radius) disc.push(side * down + across);
    }
  }
  for (const { x, y, shade } of visible) {
    const column = Math.min(Math.max(Math.round(scale * (x - view.left)), reach), side - reach - 1);
    const centre = side * Math.round(scale * (y - view.top)) + column;
    for (const offset of disc) pixels[centre + offset] = values[shade];
  }
  context.putImageData(image, 0, 0);
}
