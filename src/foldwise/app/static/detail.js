// One sample at full size, with all that the run knows of it and its nearest neighbours.

import { decider, revealed } from "./deciding.js";
import { dialog, el, facts, fill, keyed, onKeys } from "./dom.js";
import { Gate } from "./gate.js";
import { get } from "./server.js";
import { record, saveNotes, sayDecision, sayLabel, sayName, tableColumns, work } from "./session.js";
import { Stage } from "./stage.js";
import { chance, t } from "./words.js";

export const chanceBars = (chances) =>
  el(
    "div.bars",
    chances.map(([name, it]) => [
      el("span", sayName(name)),
      el("meter", { value: it, "aria-label": name }),
      el("span", chance(it)),
    ]),
  );

export const sayHidden = (count) =>
  t("Hidden until your blind review of them, or of their copies: {count}.", { count });

export function neighbours(found, open) {
  const tile = ({ row, id, label }) =>
    el(
      "button.tile",
      { title: id, "data-row": row, onclick: () => open(row) },
      el("img", { src: `api/thumbnail/${row}`, alt: "" }),
      el("span", sayLabel(label)),
    );
  const shown = found.filter((it) => !work.veiled.has(it.row));
  return [
    el("div.near", shown.map(tile)),
    shown.length < found.length && el("p.quiet", sayHidden(found.length - shown.length)),
  ];
}

/** The arrow keys step through `among`. Resolves with the one of those that was shown last. */
export async function openDetail(first, among = [first]) {
  const [stage, side] = [new Stage(), el("aside.side")];
  const [current, made, card, near, cells] = [el("div"), el("div.decision"), el("div"), el("div.stack"), el("div")];
  const gate = new Gate(side);
  const path = [first]; // one of `among`, and then each neighbour that was opened from it
  let controls;

  async function show() {
    const row = path.at(-1);
    const [about] = await Promise.all([get(`about/${row}`), stage.show([row])]);
    const decision = work.decided[row];
    controls = decider({ rows: [row], known: about, gate, stage, saved: show });
    fill(current, controls.element);
    fill(
      made,
      decision
        ? [el(`p.made.${decision.action}`, sayDecision(decision)), keyed("Z", t("Undo"), undo)]
        : el("p.quiet", t("You have not decided on this one.")),
    );
    fill(
      card,
      el(
        "div.card",
        revealed(about, [t("Fold"), about.fold]),
        about.chances.length > 0 && chanceBars(about.chances),
        about.reason && el("p.reason", about.reason),
      ),
    );
    showMore(row);
  }

  async function showMore(row) {
    fill(near, el("p.quiet", t("Working…")));
    fill(cells);
    const found = await get(`near/${row}`).catch((error) => error);
    if (row !== path.at(-1)) return;
    fill(
      near,
      found instanceof Error ? el("p.quiet", found.message) : neighbours(found, (it) => move(() => path.push(it))),
    );
    const columns = (await tableColumns()).map((it) => [it.name, it.cells[row]]);
    if (row === path.at(-1) && columns.length)
      fill(cells, el("details", el("summary", t("From your table")), facts(columns)));
  }

  const move = (change) =>
    gate.change(() => {
      change();
      side.scrollTop = 0;
      return show();
    });
  const step = (by) => path.splice(0, path.length, among[among.indexOf(path[0]) + by] ?? path[0]);
  const [back, next] = [() => move(() => (path.length > 1 ? path.pop() : step(-1))), () => move(() => step(1))];

  function undo() {
    return gate.decide(async () => {
      if (!work.decided[path.at(-1)]) throw new Error(t("There is nothing to undo."));
      await record("undo", path.slice(-1));
      await show();
    });
  }

  await dialog(".detail", t("The sample"), (close, node) => {
    const keys = { ArrowLeft: back, ArrowRight: next, z: undo, Z: undo };
    onKeys(node, (event) => stage.action(event) ?? keys[event.key] ?? controls?.action(event));
    const moves = el(
      "div.others",
      keyed("←", t("Back"), back, ".again"),
      keyed("→", t("Next"), next, ".again"),
      keyed("Esc", t("Close"), () => close()),
    );
    // What is clicked comes first, so that it never moves.
    fill(side, moves, current, made, card, el("h3", t("Nearest neighbours")), near, cells);
    gate.change(show);
    return [Object.assign(stage.element, { tabIndex: -1, autofocus: true }), side];
  });
  await saveNotes();
  return path[0];
}
