// Buttons that save each plot.

import { download, element } from "./dom.js";

const SVG_PREFIX = "data:image/svg+xml;base64,";
const PNG_SCALE = 3;

export function offerFigures() {
  const plots = [...document.images].filter((image) => image.src.startsWith(SVG_PREFIX));
  plots.forEach((plot, index) => {
    const [svg, png] = ["SVG", "PNG"].map((kind) => element("button", "", `Save ${kind}`));
    svg.onclick = () => saveSvg(plot, `figure-${index + 1}.svg`);
    png.onclick = () => savePng(plot, `figure-${index + 1}.png`);
    plot.nextElementSibling?.append(svg, png);
  });
}

/**
 * @param {HTMLImageElement} plot
 * @param {string} name
 */
function saveSvg(plot, name) {
  const bytes = Uint8Array.from(atob(plot.src.slice(SVG_PREFIX.length)), (c) => c.charCodeAt(0));
  download(name, new Blob([bytes], { type: "image/svg+xml" }));
}

/**
 * @param {HTMLImageElement} plot
 * @param {string} name
 */
function savePng(plot, name) {
  const canvas = element("canvas", "");
  canvas.width = PNG_SCALE * plot.naturalWidth;
  canvas.height = PNG_SCALE * plot.naturalHeight;
  canvas.getContext("2d")?.drawImage(plot, 0, 0, canvas.width, canvas.height);
  canvas.toBlob((content) => content && download(name, content));
}
