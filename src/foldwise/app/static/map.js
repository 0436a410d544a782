// The samples along their two main directions. A box chooses some.

import { brush, COLOURS, clamp, el, fill, onDrag } from "./dom.js";
import { get } from "./server.js";
import { NO_FINDING, run } from "./session.js";
import { t } from "./words.js";

const STEP = 0.05;

export function mapPanel(table, view) {
  const advice = t("Drag a box, or move one with the arrow keys and resize it with Shift.");
  const canvas = el("canvas.map", { tabIndex: 0, role: "application", "aria-label": advice, onkeydown: steer });
  const [names, codes] = table.bands
    ? [table.bands.names, table.bands.truth]
    : run.entry === "none"
      ? [[t("Empty mask"), t("Outlined")], table.labels.map((it) => Number(/[1-9]/.test(it)))]
      : [[t("No finding"), t("Any finding")], table.labels.map((it) => Number(it !== NO_FINDING))];
  const status = el("p.quiet", t("Working…"));
  let [xs, ys, rows, box] = [null, null, [], view.get("map") ?? null]; // all from 0 to 1; the box is [left, top, right, bottom]

  function apply() {
    const [left, top, right, bottom] = box ?? [];
    view.set("map", box, box && ((row) => xs[row] >= left && xs[row] <= right && ys[row] >= top && ys[row] <= bottom));
  }

  function steer(event) {
    const [dx, dy] =
      { ArrowLeft: [-STEP, 0], ArrowRight: [STEP, 0], ArrowUp: [0, -STEP], ArrowDown: [0, STEP] }[event.key] ?? [];
    if (!xs || (dx === undefined && event.key !== "Escape")) return;
    event.preventDefault();
    const moves = event.shiftKey ? [-dx, dy, dx, -dy] : [dx, dy, dx, dy];
    const moved = box?.map((it, at) => it + moves[at]) ?? [0.35, 0.35, 0.65, 0.65];
    box = dx === undefined ? null : moved[0] < moved[2] && moved[1] < moved[3] ? moved : box;
    apply();
  }

  const at = (event) => [
    clamp(event.offsetX / canvas.clientWidth, 0, 1),
    clamp(event.offsetY / canvas.clientHeight, 0, 1),
  ];
  let corner;
  onDrag(canvas, {
    start(event) {
      corner = at(event);
    },
    move(event) {
      const ends = at(event);
      box = [Math.min, Math.max].flatMap((pick) => ends.map((it, axis) => pick(it, corner[axis])));
      show(rows);
    },
    end(_, moved) {
      box = moved ? box : null;
      if (xs) apply();
    },
  });

  function show(among) {
    rows = among;
    const { context, width, height } = brush(canvas);
    if (!xs) return;
    const size = rows.length > 2000 ? 2 : 4;
    const byCode = new Map(names.map((_, code) => [code, []]));
    for (const row of rows) byCode.get(codes[row]).push(row);
    context.fillStyle = "#323e4c";
    if (rows.length < xs.length)
      for (const [row, x] of xs.entries()) context.fillRect(x * width - 1, ys[row] * height - 1, 2, 2);
    context.globalAlpha = 0.8;
    for (const [code, own] of [...byCode].sort((a, b) => b[1].length - a[1].length)) {
      context.fillStyle = COLOURS[code % COLOURS.length];
      for (const row of own) context.fillRect(xs[row] * width - size / 2, ys[row] * height - size / 2, size, size);
    }
    Object.assign(context, { globalAlpha: 1, strokeStyle: "#fff" });
    if (box) context.strokeRect(box[0] * width, box[1] * height, (box[2] - box[0]) * width, (box[3] - box[1]) * height);
  }

  function spread(values) {
    const [low, high] = [Math.min, Math.max].map((pick) => values.reduce((a, b) => pick(a, b)));
    return values.map((it) => 0.03 + (0.94 * (it - low)) / (high - low || 1));
  }

  get("places").then(
    (places) => {
      [xs, ys] = places.map(spread);
      fill(status, advice);
      if (view.has(canvas)) apply();
    },
    (error) => fill(status, error.message),
  );
  const legend = el(
    "div.chips",
    names
      .slice(0, COLOURS.length)
      .map((it, code) => el("span.key", el("i", { style: { background: COLOURS[code] } }), it)),
  );
  return { name: "map", element: el("section.panel", el("h3", t("Map")), canvas, legend, status), show };
}
