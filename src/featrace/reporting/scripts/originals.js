// The dataset's own files, from a folder that the reader chooses. They never leave the browser.

import { samples } from "./samples.js";

/** @import { Sample } from "./samples.js" */

/** @type {Map<number, File | string>} */
const originals = new Map();

/**
 * The folder may lie above or below the one that was audited, so paths are matched by their ends.
 * Where two files match equally, as `a/1.jpg` and `b/1.jpg` do for `1.jpg`, neither is shown.
 * @param {File[]} files
 * @returns {number} how many samples now have their file
 */
export function useOriginals(files) {
  /** @type {Map<string, File | null>} */
  const byEnd = new Map();
  /** @type {Map<string, File>} */
  const byPath = new Map();
  for (const file of files) {
    const ends = endsOf(file.webkitRelativePath);
    byPath.set(ends[0], file);
    for (const end of ends) byEnd.set(end, byEnd.has(end) ? null : file);
  }
  /** @type {Map<File, Sample[]>} */
  const claims = new Map();
  for (const sample of samples) {
    const ends = endsOf(sample.file);
    const file = byEnd.get(ends[0]) ?? byPath.get(ends.find((end) => byPath.has(end)) ?? "");
    if (file) claims.set(file, [...claims.get(file) ?? [], sample]);
  }
  for (const [file, [sample, rival]] of claims) if (!rival) originals.set(sample.row, file);
  return originals.size;
}

/** @param {string} path */
function endsOf(path) {
  const parts = path.normalize().split(/[\\/]/);
  return parts.map((_, index) => parts.slice(index).join("/"));
}

/** @param {Sample} sample */
export function originalOf(sample) {
  const file = originals.get(sample.row);
  if (!(file instanceof File)) return file;
  const address = URL.createObjectURL(file);
  originals.set(sample.row, address);
  return address;
}
