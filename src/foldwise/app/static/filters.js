// The controls that narrow the grid. Each calls `set(name, test)`, with no test to let every row pass.

import { el, field, fill, select } from "./dom.js";
import { NO_FINDING, sayFlag, sayLabel, study, tableColumns } from "./session.js";
import { t } from "./words.js";

const MOST_CHOICES = 40;
const asNumber = (cell) => (cell === null || cell.trim() === "" ? NaN : Number(cell));

function choices(name, title, cells, set, values, say = (it) => it) {
  const has = study.entry === "some" && say === sayLabel ? (cell, it) => cell?.split("|").includes(it) : (cell, it) => cell === it;
  const listed = [["", t("All")], ...values.map((it, at) => [at, it === "" ? t("(empty)") : say(it)])];
  return field(title, Object.assign(select(listed, (at) => set(name, at !== "" && ((row) => has(cells[row], values[at])))), { name }));
}

function range(name, title, cells, set) {
  const numbers = cells.map(asNumber);
  const end = (placeholder) => el("input", { type: "number", step: "any", placeholder, "aria-label": `${title}: ${placeholder}`, oninput: changed });
  const [low, high] = [end(t("from")), end(t("to"))];
  function changed() {
    const [least, most] = [low.value ? Number(low.value) : -Infinity, high.value ? Number(high.value) : Infinity];
    set(name, (low.value || high.value) && ((row) => numbers[row] >= least && numbers[row] <= most));
  }
  return field(title, el("div.ends", low, high));
}

function search(name, title, cells, set) {
  const oninput = ({ target }) => {
    const wanted = target.value.trim().toLowerCase();
    set(name, wanted && ((row) => cells[row].toLowerCase().includes(wanted)));
  };
  return field(title, el("input", { type: "search", name, oninput, autocomplete: "off" }));
}

function byContent(name, title, cells, set) {
  const values = [...new Set(cells)];
  const given = values.filter((it) => it !== "");
  if (given.length > 10 && given.filter((it) => !isNaN(asNumber(it))).length > 0.9 * given.length) return range(name, title, cells, set);
  if (values.length > MOST_CHOICES) return search(name, title, cells, set);
  return choices(name, title, cells, set, values.sort(new Intl.Collator(undefined, { numeric: true }).compare));
}

/** A button adds the column's filter, since on a keyboard a list changes with every arrow key. */
function columnChooser(columns, added, set) {
  const more = Object.assign(select(columns.map(([title], at) => [at, title]), () => {}), { name: "column" });
  const made = new Map();
  function add() {
    if (!made.has(more.value)) made.set(more.value, added.appendChild(byContent(`column ${more.value}`, ...columns[more.value], set)));
    made.get(more.value).control.focus();
  }
  return el("div.ends.adder", field(t("Filter by a column"), more), el("button", { onclick: add }, t("Add")));
}

export function filters(table, set) {
  const names = study.entry === "some" ? [...study.names, NO_FINDING] : study.names;
  const byLabel = (name, title, cells) => (study.entry === "number" ? range(name, title, cells, set) : choices(name, title, cells, set, names, sayLabel));
  const flags = Object.entries(table.flags).filter(([, rows]) => rows.length);
  const byFlag = (at) => {
    const rows = new Set(flags[at]?.[1]);
    set("flag", at !== "" && ((row) => rows.has(row)));
  };
  const [added, adder] = [el("div.stack"), el("div.stack")];
  tableColumns().then((columns) => columns.length && fill(adder, columnChooser(columns, added, set)));
  return fill(
    el("div.stack"),
    byLabel("label", t("Label"), table.labels),
    table.answers.some((it) => it !== null) && byLabel("answer", t("Model's answer"), table.answers),
    field(t("Flag"), Object.assign(select([["", t("All")], ...flags.map(([name, rows], at) => [at, `${sayFlag(name)} (${rows.length})`])], byFlag), { name: "flag" })),
    table.folds.some(Boolean) && byContent("fold", t("Fold"), table.folds, set),
    search("id", t("Name contains"), table.ids, set),
    added,
    adder,
  );
}
