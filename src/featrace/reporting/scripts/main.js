// Joins the parts to the page, which reads without any of them.

import { Browser } from "./browser.js";
import { onClick } from "./dom.js";
import { offerFigures } from "./figures.js";
import { findings, sampleAt } from "./samples.js";
import { Viewer } from "./viewer.js";

const viewer = new Viewer();
// A run of the first release knows only the samples in its galleries.
const browser = document.getElementById("filters") && new Browser();

/** @param {Element} tile */
function sampleOf(tile) {
  return sampleAt.get(Number(tile.getAttribute("data-row"))) ?? [];
}

onClick(".tile", (tile) => {
  if (browser && tile.closest("#listed")) {
    const place = browser.shown.findIndex((sample) => sample === sampleOf(tile));
    viewer.open(browser.shown, place, browser.finding);
    return;
  }
  const section = tile.closest(".evidence") ?? tile.closest(".galleries");
  const tiles = [...section?.querySelectorAll(".tile") ?? [tile]];
  const finding = findings.find((own) => own.id === section?.getAttribute("data-finding"));
  viewer.open(tiles.flatMap(sampleOf), tiles.indexOf(tile), finding);
});

onClick("[data-browse]", (button) => {
  browser?.filter(JSON.parse(button.dataset.browse ?? "{}"));
  document.getElementById("samples")?.scrollIntoView();
  document.querySelector("select")?.focus({ preventScroll: true });
});

// In a notebook's frame, a link to a section would load the notebook's own address.
onClick("a[href^='#']", (link, event) => {
  if (location.protocol !== "about:") return;
  event.preventDefault();
  document.getElementById(link.getAttribute("href")?.slice(1) ?? "")?.scrollIntoView();
});

offerFigures();
for (const part of document.querySelectorAll(".scripted")) part.removeAttribute("hidden");
