// One sample at full size, with all that the run knows of it and its nearest neighbours.

import { decider, revealed } from "./deciding.js";
import { dialog, el, facts, fill, isTyping, keyed } from "./dom.js";
import { get } from "./server.js";
import { record, sayDecision, sayLabel, sayName, tableColumns, veiled, work } from "./session.js";
import { Stage } from "./stage.js";
import { percent, t } from "./words.js";

export const chanceBars = (chances) =>
  el("div.bars", chances.map(([name, it]) => [el("span", sayName(name)), el("meter", { value: it, "aria-label": name }), el("span", percent(it))]));

export function neighbours(found, open) {
  const hidden = veiled();
  const tile = ({ row, id, label }) => el("button.tile", { title: id, onclick: () => open(row) }, el("img", { src: `api/thumbnail/${row}`, alt: "" }), el("span", sayLabel(label)));
  const shown = found.filter((it) => !hidden.has(it.row));
  const count = found.length - shown.length;
  return [el("div.near", shown.map(tile)), count > 0 && el("p.quiet", t("Hidden, because they wait for your blind review: {count}.", { count }))];
}

/** The arrow keys step through `among`. Resolves with the row that was shown last. */
export function openDetail(row, among = [row]) {
  const [stage, side, near, cells] = [new Stage(), el("aside.side"), el("div.stack"), el("div")];
  let controls;

  async function show(wanted, close) {
    row = wanted;
    controls = null;
    const [about] = await Promise.all([get(`about/${wanted}`), stage.show([wanted])]);
    if (row !== wanted) return;
    const made = work.decided[row];
    controls = decider([row], about, (action, said) => record(action, [wanted], said).then(() => show(row, close)));
    fill(
      side,
      el("div.others", keyed("←", t("Back"), () => step(-1, close)), keyed("→", t("Next"), () => step(1, close)), keyed("Esc", t("Close"), () => close())),
      el("div.card", revealed(about, [t("Fold"), about.fold]), about.chances.length > 0 && chanceBars(about.chances)),
      el("h3", t("Nearest neighbours")),
      fill(near, el("p.quiet", t("Working…"))),
      fill(cells),
      made && el("p.made", sayDecision(made)),
      controls.element,
    );
    tableColumns().then((all) => row === wanted && all.length && fill(cells, el("details", el("summary", t("From your table")), facts(all.map(([name, it]) => [name, it[row]])))));
    const found = await get(`near/${wanted}`).catch((error) => error);
    if (row === wanted) fill(near, found instanceof Error ? el("p.quiet", found.message) : neighbours(found, (it) => show(it, close)));
  }

  const step = (by, close) => show(among[among.indexOf(row) + by] ?? row, close);

  return dialog(".detail", t("The sample"), (close, node) => {
    const onKey = (event) => {
      if (isTyping(event) || [...document.querySelectorAll("dialog[open]")].at(-1) !== node) return;
      const own = { ArrowLeft: () => step(-1, close), ArrowRight: () => step(1, close) };
      const act = stage.action(event) ?? own[event.key] ?? (!event.repeat && controls?.action(event));
      if (act) event.preventDefault(), act();
    };
    document.addEventListener("keydown", onKey);
    node.addEventListener("close", () => document.removeEventListener("keydown", onKey));
    show(row, close);
    return [stage.element, side];
  }).then(() => row);
}
