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
