// CSV that a spreadsheet will not execute, by the same rules as the run's own files.

const FORMULA_START = /^[=+\-@\t\r]/;
const BEYOND_ASCII = /[\u0080-\uffff]/;

/** @param {string | number | null} value */
function csvCell(value) {
  if (typeof value !== "string") return value === null ? "" : String(value);
  const text = FORMULA_START.test(value) ? `'${value}` : value;
  return /[",\n\r]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

/** @param {(string | number | null)[][]} rows */
export function asCsv(rows) {
  const text = rows.map((row) => `${row.map(csvCell).join(",")}\n`).join("");
  // Excel reads UTF-8 only after a byte-order mark.
  return new Blob([BEYOND_ASCII.test(text) ? "\ufeff" : "", text], { type: "text/csv" });
}

/** @param {string} cell as it was before `asCsv` made it safe */
export function undefused(cell) {
  return cell.startsWith("'") && FORMULA_START.test(cell.slice(1)) ? cell.slice(1) : cell;
}

/** @param {ArrayBuffer} content as an editor or a spreadsheet may have saved it */
export function decoded(content) {
  const [first, second] = new Uint8Array(content);
  const wide = first === 0xff && second === 0xfe ? "utf-16le" : first === 0xfe ? "utf-16be" : "";
  try {
    return new TextDecoder(wide || "utf-8", { fatal: true }).decode(content);
  } catch {
    return new TextDecoder("windows-1252").decode(content);
  }
}

/**
 * @param {string} text
 * @param {string} separator one character
 * @returns {string[][]}
 */
export function csvRows(text, separator) {
  const cell = `(?: *"((?:[^"]|"")*)" *|([^${separator}\\r\\n]*))(${separator}|\\r\\n?|\\n|$)`;
  /** @type {string[][]} */
  const rows = [[]];
  for (const [, quoted, bare, end] of text.matchAll(new RegExp(cell, "gy"))) {
    rows[rows.length - 1].push(quoted?.replaceAll('""', '"') ?? bare);
    if (!end) break;
    if (end !== separator) rows.push([]);
  }
  return rows;
}
