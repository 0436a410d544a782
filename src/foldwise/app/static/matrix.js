// The confusion matrix, whose cells choose samples.

import { el, field, refill, select } from "./dom.js";
import { run } from "./session.js";
import { t } from "./words.js";

/** `truth` and `answer` give a row's place among `names`, or null. `chosen` is the [truth, answer] that is pressed. */
export function countTable({ names, truth, answer }, rows, chosen, choose) {
  const counts = names.map(() => names.map(() => 0));
  for (const row of rows) if (truth[row] !== null && answer[row] !== null) counts[truth[row]][answer[row]]++;
  const cell = (down, across) => {
    const [count, pressed] = [counts[down][across], String(chosen) === String([down, across])];
    const share =
      count /
      Math.max(
        1,
        counts[down].reduce((a, b) => a + b),
      );
    const background = count
      ? `rgb(${down === across ? "0 114 178" : "213 94 0"} / ${0.15 + 0.85 * Math.sqrt(share)})`
      : "";
    const told = t("Label {label}, answer {answer}: {count}", { label: names[down], answer: names[across], count });
    const onclick = () => choose(pressed ? null : [down, across]);
    return el(
      "td",
      el(
        "button",
        {
          onclick,
          disabled: !count && !pressed,
          style: { background },
          title: told,
          "aria-label": told,
          "aria-pressed": pressed,
          "data-cell": [down, across],
        },
        count,
      ),
    );
  };
  const head = el(
    "tr",
    el("td"),
    names.map((it) => el("th", { scope: "col", title: it }, it)),
  );
  return el(
    "table.matrix",
    head,
    names.map((it, down) =>
      el(
        "tr",
        el("th", { scope: "row", title: it }, it),
        names.map((_, across) => cell(down, across)),
      ),
    ),
  );
}

/** Replaces the holder's table, and leaves the focus on the same cell. */
export function redraw(holder, table) {
  const focused = holder.contains(document.activeElement) && document.activeElement.dataset.cell;
  refill(holder, table);
  if (focused) holder.querySelector(`[data-cell="${focused}"]`).focus();
}

export function matrixPanel(table, view) {
  const holder = el("div.scroll");
  let bands, chosen;

  function choose(cell) {
    chosen = cell;
    view.set("matrix", cell, cell && ((row) => bands.truth[row] === cell[0] && bands.answer[row] === cell[1]));
  }

  function start(name, cell = null) {
    const has = (label) => (label === null ? null : Number(label.split("|").includes(name)));
    bands = table.bands ?? { names: [t("No"), t("Yes")], truth: table.labels.map(has), answer: table.answers.map(has) };
    view.keep("finding", name);
    choose(cell);
  }

  start(view.get("finding") ?? run.names[0], view.get("matrix"));
  const finding =
    !table.bands &&
    field(
      t("Finding"),
      select(
        "finding",
        run.names.map((it) => [it, it]),
        start,
        view.get("finding"),
      ),
    );
  return {
    name: "matrix",
    element: el(
      "section.panel",
      el("h3", t("Confusion matrix")),
      finding,
      holder,
      el("p.quiet", t("Rows are labels, and columns the model's answers.")),
    ),
    show: (rows) => redraw(holder, countTable(bands, rows, chosen, choose)),
  };
}
