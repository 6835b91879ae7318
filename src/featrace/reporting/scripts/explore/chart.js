// Line charts as SVG files, so that the page's buttons can save them like any other figure.

/**
 * @typedef {{label: string, range: number[], ticks: number[], log?: boolean}} Axis
 * @typedef {{points: number[][], colour: string, name?: string, width?: number, dash?: string}} Line
 * @typedef {{at: number[], text: string, colour: string, dot?: boolean, below?: boolean}} Mark
 */

const WIDTH = 500, HEIGHT = 340;
const LEFT = 58, RIGHT = WIDTH - 18, TOP = 30, BOTTOM = HEIGHT - 68;

/**
 * @param {Axis} axis
 * @param {number} from
 * @param {number} to
 * @returns {(value: number) => number}
 */
function scale({ range, log }, from, to) {
  /** @param {number} value */
  const place = (value) => log ? Math.log(Math.max(value, range[0] / 10)) : value;
  const [low, high] = range.map(place);
  return (value) => +(from + (to - from) * (place(value) - low) / (high - low)).toFixed(2);
}

/** @param {number} value */
function tickLabel(value) {
  return value < 1e4 ? `${value}` : `1e${Math.round(Math.log10(value))}`;
}

/** @param {Line} line */
function stroke({ colour, width = 2.2, dash = "none" }) {
  return `fill="none" stroke="${colour}" stroke-width="${width}" stroke-dasharray="${dash}"`;
}

/** @param {Line[]} lines */
function legend(lines) {
  let across = LEFT;
  return lines.filter((line) => line.name).map((line) => {
    const start = across;
    across += 44 + 7 * (line.name ?? "").length;
    return `<path d="M${start} ${HEIGHT - 14}h24" ${stroke(line)}/>
      <text x="${start + 30}" y="${HEIGHT - 10}">${line.name}</text>`;
  });
}

/**
 * A data URI. All text is the page's own, and is ASCII.
 * @param {{title: string, x: Axis, y: Axis, lines: Line[], marks?: Mark[]}} plot
 */
export function chart({ title, x, y, lines, marks = [] }) {
  const across = scale(x, LEFT, RIGHT), up = scale(y, BOTTOM, TOP);
  const paths = lines.map((line) => {
    const points = line.points.map(([u, v]) => `${across(u)},${up(v)}`).join(" ");
    return `<polyline points="${points}" ${stroke(line)}/>`;
  });
  const parts = [
    `<rect width="100%" height="100%" fill="white"/>`,
    `<text x="${LEFT}" y="16" font-size="14" font-weight="bold">${title}</text>`,
    ...x.ticks.map((tick) =>
      `<path d="M${across(tick)} ${TOP}V${BOTTOM}" stroke="#e5e7eb"/>
      <text x="${across(tick)}" y="${BOTTOM + 16}" text-anchor="middle">${tickLabel(tick)}</text>`
    ),
    ...y.ticks.map((tick) =>
      `<path d="M${LEFT} ${up(tick)}H${RIGHT}" stroke="#e5e7eb"/>
      <text x="${LEFT - 6}" y="${up(tick) + 4}" text-anchor="end">${tickLabel(tick)}</text>`
    ),
    `<path d="M${LEFT} ${TOP}V${BOTTOM}H${RIGHT}" fill="none" stroke="black"/>`,
    `<g text-anchor="middle"><text x="${(LEFT + RIGHT) / 2}" y="${BOTTOM + 34}">${x.label}</text>
    <text transform="translate(14 ${(TOP + BOTTOM) / 2}) rotate(-90)">${y.label}</text></g>`,
    `<clipPath id="area"><path d="M${LEFT} ${TOP}H${RIGHT}V${BOTTOM + 2}H${LEFT}"/></clipPath>`,
    `<g clip-path="url(#area)">${paths.join("")}</g>`,
    ...marks.map(({ at: [u, v], text, colour, dot, below }) =>
      `<circle cx="${across(u)}" cy="${up(v)}" r="${dot ? 4 : 0}" fill="${colour}"/>
      <text x="${across(u) + 6}" y="${up(v) + (below ? 16 : -6)}" fill="${colour}">${text}</text>`
    ),
    ...legend(lines),
  ];
  const svg = `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${HEIGHT}"
    viewBox="0 0 ${WIDTH} ${HEIGHT}" font-family="sans-serif" font-size="12">${
    parts.join("")
  }</svg>`;
  return `data:image/svg+xml;base64,${btoa(svg)}`;
}
