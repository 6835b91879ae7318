// Joins the parts to the page, which reads without any of them.

import { Browser } from "./browser.js";
import { decisions } from "./decisions.js";
import { byId, counted, onClick } from "./dom.js";
import { offerFigures } from "./figures.js";
import { SampleMap } from "./map.js";
import { useOriginals } from "./originals.js";
import { cardsIn, findingAround, galleries, IN_A_FRAME, Place } from "./place.js";
import { decideByKey, offerReview, reviewKey, toggleIntended } from "./review.js";
import { proposalFor, sampleAt, sidesOf } from "./samples.js";
import { Viewer } from "./viewer.js";

for (const part of document.querySelectorAll(".scripted")) part.removeAttribute("hidden");

const viewer = new Viewer();
// A run of the first release knows only the samples in its galleries.
const browser = document.getElementById("filters") ? new Browser() : undefined;
const reader = new Place(browser, viewer);

if (browser && document.getElementById("map")) {
  const map = new SampleMap({
    select: (region) => reader.list({ ...browser.listing, region, page: 0 }),
    filter: (filters) => reader.list({ filters, region: browser.listing.region, page: 0 }),
    open: (sample) => reader.view({ row: sample.row }, 0),
  });
  browser.addEventListener("select", () => {
    const { matching, total, inPairs } = browser.selection;
    const all = matching.length === total && !inPairs;
    map.show(all ? undefined : new Set(matching.flatMap(sidesOf)), browser.listing.region);
  });
}
reader.start();

/** @param {Element} tile */
function openTile(tile) {
  const gallery = galleries.findIndex((own) => own.contains(tile));
  const cards = cardsIn(galleries[gallery] ?? byId("listed", HTMLElement));
  const place = cards.findIndex((card) => card.contains(tile));
  if (gallery >= 0) reader.view({ gallery }, place);
  else reader.view({}, (browser?.start ?? 0) + place);
}

/** @param {KeyboardEvent} event on the page, where a tile may have the focus */
function decideOnThePage(event) {
  if (!(event.target instanceof HTMLElement) || event.target.closest("dialog")) return;
  const key = reviewKey(event), tile = event.target.closest(".tile");
  if (key === "u") return void decisions.undo();
  const section = event.target.closest(".evidence"), finding = section && findingAround(section);
  if (key === "i" && finding) return toggleIntended(finding.id);
  if (!tile) return;
  const [sample, other] = [tile, tile.closest(".pair")?.querySelector(".tile:not(:focus)")].map((
    own,
  ) => sampleAt.get(Number(own?.getAttribute("data-row") ?? -1)));
  if (sample && decideByKey(key, sample, proposalFor(sample, other))) {
    const next = key === "x" || other ? null : tile.nextElementSibling;
    if (next instanceof HTMLElement) next.focus();
  } else if (key === "r") openTile(tile);
}

onClick(".tile", openTile);

onClick("[data-browse]", (button) => {
  reader.list({ filters: JSON.parse(button.dataset.browse ?? "{}"), region: [], page: 0 });
  document.getElementById("samples")?.scrollIntoView();
  // On a phone the filters and the map would fill the screen.
  const list = byId("list", HTMLElement);
  if (list.getBoundingClientRect().top > innerHeight / 2) list.scrollIntoView();
  document.querySelector("select")?.focus({ preventScroll: true });
});

// A review goes on from the first sample that has no decision.
onClick("[data-review]", (button) => {
  const source = { finding: Number(button.dataset.review) };
  const next = reader.itemsOf(source).items.findIndex((item) =>
    sidesOf(item).every((own) => !decisions.of(own).decision)
  );
  reader.view(source, Math.max(next, 0));
});

onClick("[data-originals]", () => {
  document.getElementById("originals")?.click();
});
document.getElementById("originals")?.addEventListener("change", ({ target }) => {
  const count = useOriginals([.../** @type {HTMLInputElement} */ (target).files ?? []]);
  const words = count
    ? `Showing the files of ${counted(count, "sample")}.`
    : "That folder has none of these files. Choose the one that was audited.";
  for (const id of ["originals-result", "viewer-said"]) byId(id, HTMLElement).textContent = words;
  browser?.show(browser.listing);
  viewer.redraw();
});

onClick("[data-copy]", async (button) => {
  const code = button.previousElementSibling;
  if (!code) return;
  try {
    await navigator.clipboard.writeText(code.textContent ?? "");
    button.textContent = "Copied";
  } catch {
    // A notebook's frame, or a page that is served without TLS, has no clipboard.
    getSelection()?.selectAllChildren(code);
    button.textContent = document.execCommand("copy") ? "Copied" : "Press Ctrl+C";
  }
  setTimeout(() => button.textContent = "Copy", 2000);
});

// In a notebook's frame, a link to a section would load the notebook's own address.
onClick("a[href^='#']", (link, event) => {
  if (!IN_A_FRAME) return;
  event.preventDefault();
  document.getElementById(link.getAttribute("href")?.slice(1) ?? "")?.scrollIntoView();
});

if (browser) {
  offerReview();
  document.addEventListener("keydown", decideOnThePage);
}
offerFigures();
