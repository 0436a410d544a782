// Every sample in a grid, between the filters and the panels that also choose samples.

import { el, field, fill, select } from "./dom.js";
import { filters } from "./filters.js";
import { grid } from "./grid.js";
import { mapPanel } from "./map.js";
import { matrixPanel } from "./matrix.js";
import { get } from "./server.js";
import { changes, unblind, veiled } from "./session.js";
import { thresholdPanel } from "./threshold.js";
import { t } from "./words.js";

export function exploreTab() {
  const [element, count, veil] = [el("section.explore"), el("strong.shown", { role: "status" }), el("div.veil")];
  const tests = new Map();
  let table, tiles, panels, order;

  const set = (name, test) => (test ? tests.set(name, test) : tests.delete(name), update());

  /** A panel shows what passes every test but its own, so that its other cells stay there to be chosen. */
  function passing(except) {
    const others = [...tests].filter(([name]) => name !== except).map(([, test]) => test);
    return order.filter((row) => others.every((test) => test(row)));
  }

  function update() {
    const [rows, hidden] = [passing(), veiled()];
    const shown = rows.filter((row) => !hidden.has(row));
    tiles.show(shown);
    fill(count, t("{count} of {all}", { count: rows.length, all: order.length }));
    fill(
      veil,
      shown.length < rows.length && [
        el("span", t("Hidden, because they wait for your blind review: {count}.", { count: rows.length - shown.length })),
        el("button", { onclick: unblind }, t("Show them, and stop being blind")),
      ],
    );
    for (const panel of panels) panel.show(tests.has(panel.name) ? passing(panel.name) : rows);
  }

  function sort(by) {
    const score = (row) => (by ? (table[by][row] ?? -Infinity) : -row);
    order = table.ids.map((_, row) => row).sort((a, b) => score(b) - score(a) || a - b);
  }

  function build() {
    tests.clear();
    sort("");
    const answered = table.questions.length > 0;
    panels = [answered && matrixPanel(table, set), mapPanel(table, set), answered && thresholdPanel(table, set)].filter(Boolean);
    const orders = [["", t("Name")], ["doubt", t("Most doubtful label")], ["rarity", t("Rarest")]];
    const clear = el("button", { onclick: () => (build(), element.querySelector("select, input").focus()) }, t("Clear all filters"));
    fill(
      element,
      el("aside.side.filters", count, filters(table, set), field(t("Sort by"), select(orders, (it) => (sort(it), update()))), clear),
      el("div.middle", veil, tiles.element),
      el("aside.side.panels", panels.map((it) => it.element)),
    );
    update();
  }

  changes.addEventListener("work", () => tiles && element.isConnected && update());
  return {
    element,
    async enter() {
      if (tiles) return update();
      table ??= await get("samples");
      tiles ??= grid(table);
      build();
    },
  };
}
