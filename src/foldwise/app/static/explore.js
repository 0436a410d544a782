// Every sample in a grid, between the filters and the panels that also choose samples.

import { sayHidden } from "./detail.js";
import { button, el, field, fill, refill, select } from "./dom.js";
import { filters } from "./filters.js";
import { grid } from "./grid.js";
import { mapPanel } from "./map.js";
import { matrixPanel } from "./matrix.js";
import { get } from "./server.js";
import { changes, record, work } from "./session.js";
import { thresholdPanel } from "./threshold.js";
import { t } from "./words.js";

const STORED = `explore ${location.pathname}`;

/** Each order's title, and the score that it puts first. */
function orders(table) {
  const isCorrected = (row) => Number(["relabel", "exclude"].includes(work.decided[row]?.action));
  return {
    name: [t("Name"), (row) => -row],
    doubt: [t("Most doubtful label"), (row) => table.doubt[row]],
    rarity: [t("Rarest"), (row) => table.rarity[row]],
    ...(table.error && { error: [t("Largest error"), (row) => table.error[row]] }),
    ...(table.confidence && {
      sure: [t("Most confident"), (row) => table.confidence[row]],
      unsure: [t("Least confident"), (row) => table.confidence[row] && -table.confidence[row]],
    }),
    mine: [t("Corrected by me"), isCorrected],
  };
}

export function exploreTab() {
  const [element, count, veil] = [el("section.explore"), el("strong.shown", { role: "status" }), el("div.veil")];
  const tests = new Map();
  let settings = JSON.parse(sessionStorage.getItem(STORED) ?? "{}");
  let table, tiles, panels, order;

  /** What each control is set to, which outlasts a reload, and the test that it puts rows to, if any. */
  const view = {
    get: (name) => settings[name],
    /** False for a control from before the filters were cleared, whose late news is to be dropped. */
    has: (control) => element.contains(control),
    keep(name, value) {
      settings[name] = value;
      sessionStorage.setItem(STORED, JSON.stringify(settings));
    },
    set(name, value, test) {
      view.keep(name, value);
      if (test) tests.set(name, test);
      else tests.delete(name);
      update();
    },
  };

  /** A panel shows what passes every test but its own, so that its other cells stay there to be chosen. */
  function passing(except) {
    const others = [...tests].filter(([name]) => name !== except).map(([, test]) => test);
    return order.filter((row) => others.every((test) => test(row)));
  }

  function update() {
    if (!panels) return; // they are being built
    const rows = passing();
    const shown = rows.filter((row) => !work.veiled.has(row));
    tiles.show(shown, rows.length ? "" : t("No sample fits these filters."));
    fill(count, t("{count} of {all}", { count: rows.length, all: order.length }));
    const unveil = button(t("Show them, and stop being blind"), () => record("reveal"));
    refill(veil, shown.length < rows.length && [el("span", sayHidden(rows.length - shown.length)), unveil]);
    for (const panel of panels) panel.show(tests.has(panel.name) ? passing(panel.name) : rows);
  }

  function sort(by = "name") {
    const [, scoreOf] = orders(table)[by];
    const scores = table.ids.map((_, row) => scoreOf(row) ?? -Infinity);
    order = table.ids.map((_, row) => row).sort((a, b) => scores[b] - scores[a] || a - b);
    view.set("sort", by);
  }

  function clear() {
    settings = {};
    build();
    element.querySelector("select, input").focus();
  }

  function build() {
    panels = null;
    tests.clear();
    sort(view.get("sort"));
    const answered = table.questions.length > 0;
    const made = [
      answered && matrixPanel(table, view),
      mapPanel(table, view),
      answered && thresholdPanel(table, view),
    ].filter(Boolean);
    const sorter = select(
      "sort",
      Object.entries(orders(table)).map(([name, [title]]) => [name, title]),
      sort,
      view.get("sort"),
    );
    fill(
      element,
      el(
        "aside.side.filters",
        count,
        button(t("Clear all filters"), clear), // above the columns, which come late and would move it
        field(t("Sort by"), sorter),
        filters(table, view),
      ),
      el("div.middle", veil, tiles.element),
      el(
        "aside.side.panels",
        made.map((it) => it.element),
      ),
    );
    panels = made;
    update();
  }

  const renew = () => sort(view.get("sort"));
  changes.addEventListener("work", () => panels && element.isConnected && renew());
  return {
    element,
    async enter() {
      table ??= await get("samples");
      if (tiles) return renew();
      tiles = grid(table);
      return build();
    },
  };
}
