// The controls that narrow the grid. Each starts from `view.get`, and gives `view.set` no test to let every row pass.

import { button, el, field, fill, select } from "./dom.js";
import { NO_FINDING, run, sayFlag, sayLabel, tableColumns, work } from "./session.js";
import { t } from "./words.js";

const MOST_CHOICES = 40;

/** `options` are [text, test]. */
function choices(view, name, title, options) {
  const apply = (at) => view.set(name, at, options[at]?.[1]);
  const list = select(name, [["", t("All")], ...options.map(([text], at) => [at, text])], apply, view.get(name));
  apply(list.value);
  return field(title, list);
}

function range(view, name, title, numbers) {
  const end = (placeholder, at) =>
    el("input", {
      type: "number",
      step: "any",
      name: `${name} ${at}`,
      value: view.get(name)?.[at] ?? "",
      placeholder,
      "aria-label": `${title}: ${placeholder}`,
      oninput: apply,
    });
  const ends = [t("from"), t("to")].map(end);
  function apply() {
    const [low, high] = ends.map((it) => it.value);
    const test = (row) =>
      numbers[row] !== null && numbers[row] >= Number(low || -Infinity) && numbers[row] <= Number(high || Infinity);
    view.set(name, [low, high], (low || high) && test);
  }
  apply();
  return field(title, el("div.ends", ends));
}

function search(view, name, title, cells) {
  const input = el("input", { type: "search", name, value: view.get(name) ?? "", oninput: apply, autocomplete: "off" });
  function apply() {
    const wanted = input.value.trim().toLowerCase();
    view.set(name, input.value, wanted && ((row) => cells[row].toLowerCase().includes(wanted)));
  }
  apply();
  return field(title, input);
}

/** A column has `numbers`, or else each row's `categories`, as the model would read it. */
function byColumn(view, name, { name: title, cells, numbers, categories, order }) {
  if (numbers) return range(view, name, title, numbers);
  const values = order ?? [...new Set(categories.flat())].sort(new Intl.Collator(undefined, { numeric: true }).compare);
  if (values.length > MOST_CHOICES) return search(view, name, title, cells);
  const empty = categories.some((it) => !it.length) ? [[t("(empty)"), (row) => !categories[row].length]] : [];
  return choices(view, name, title, [...values.map((it) => [it, (row) => categories[row].includes(it)]), ...empty]);
}

function byLabel(view, name, title, labels) {
  if (run.entry === "number")
    return range(
      view,
      name,
      title,
      labels.map((it) => it && Number(it)),
    );
  const asText = (it) => (it ? sayLabel(it) : "");
  if (run.entry === "text") return search(view, name, title, labels.map(asText));
  if (run.entry === "none")
    return choices(view, name, title, [
      ...run.names.map((it, at) => [it, (row) => Number(labels[row].split("|")[at]) > 0]),
      [t("Empty mask"), (row) => !labels[row].split("|").map(Number).some(Boolean)],
    ]);
  const has = (row, it) => (run.entry === "some" ? labels[row]?.split("|").includes(it) : labels[row] === it);
  const names = run.entry === "some" ? [...run.names, NO_FINDING] : run.names;
  return choices(
    view,
    name,
    title,
    names.map((it) => [sayLabel(it), (row) => has(row, it)]),
  );
}

function byFlag(view, flags) {
  const marked = Object.entries(flags).map(([name, rows]) => [name, new Set(rows)]);
  const options = marked
    .filter(([, rows]) => rows.size)
    .map(([name, rows]) => [`${sayFlag(name)} (${rows.size})`, (row) => rows.has(row)]);
  return choices(view, "flag", t("Flag"), options);
}

function byDecision(view) {
  const is =
    (...actions) =>
    (row) =>
      actions.includes(work.decided[row]?.action);
  return choices(view, "mine", t("My decision"), [
    [t("Corrected by me"), is("relabel", "exclude")],
    [t("Kept"), is("keep")],
    [t("Unsure"), is("unsure")],
    [t("None yet"), is(undefined)],
  ]);
}

/** A button adds the column's filter, since on a keyboard a list changes with every arrow key. */
function columnChooser(view, columns, added) {
  const more = select(
    "column",
    columns.map((it, at) => [at, it.name]),
    () => {},
  );
  const made = new Map();
  function add(at) {
    if (!made.has(at)) made.set(at, added.appendChild(byColumn(view, `column ${columns[at].name}`, columns[at])));
    return made.get(at).control;
  }
  for (const [at, it] of columns.entries()) if (view.get(`column ${it.name}`) !== undefined) add(at);
  return el(
    "div.ends",
    field(t("Filter by a column"), more),
    button(t("Add"), () => add(Number(more.value)).focus()),
  );
}

export function filters(table, view) {
  const [added, adder] = [el("div.stack"), el("div.stack")];
  const inPercent = (shares) => shares.map((it) => it && 100 * it);
  const isProbability = table.confidence && !run.ordered;
  const folds = { name: t("Fold"), cells: table.folds, categories: table.folds.map((it) => (it ? [it] : [])) };
  tableColumns().then(
    (columns) => columns.length && view.has(adder) && fill(adder, columnChooser(view, columns, added)),
  );
  return el(
    "div.stack",
    byLabel(view, "label", t("Label"), table.labels),
    table.answers.some((it) => it !== null) && byLabel(view, "answer", t("Model's answer"), table.answers),
    byFlag(view, table.flags),
    byDecision(view),
    table.error &&
      (isProbability
        ? range(view, "error", t("Size of the error, in %"), inPercent(table.error))
        : range(view, "error", t("Size of the error"), table.error)),
    table.confidence && range(view, "confidence", t("Confidence, in %"), inPercent(table.confidence)),
    table.folds.some(Boolean) && byColumn(view, "fold", folds),
    search(view, "id", t("Name contains"), table.ids),
    added,
    adder,
  );
}
