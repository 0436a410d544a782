// Thumbnails, added as they scroll into view. The arrow keys move among them.

import { openDetail } from "./detail.js";
import { clamp, el, fill } from "./dom.js";
import { sayDecision, sayFlag, sayLabel, work } from "./session.js";

const AT_ONCE = 48;
const KEPT_TILES = 3000;

export function grid(table) {
  const [tiles, end, kept] = [el("div.tiles", { onkeydown: move }), el("div.end"), new Map()];
  const element = el("div.grid", tiles, end);
  const marked = Object.fromEntries(Object.entries(table.flags).map(([name, it]) => [name, new Set(it)]));
  const watcher = new IntersectionObserver(([it]) => it.isIntersecting && grow(), {
    root: element,
    rootMargin: "200px",
  });
  let rows = [];

  function tile(row) {
    if (kept.size > KEPT_TILES) kept.clear();
    const flags = ["doubtful", "rare", "conflict"].filter((it) => marked[it].has(row)).map(sayFlag);
    const made = () =>
      el(
        "button.tile",
        {
          title: [table.ids[row], ...flags].join("\n"),
          "data-row": row,
          onclick: () => openDetail(row, rows).then((last) => focus(rows.indexOf(last))),
        },
        el("img", { src: `api/thumbnail/${row}`, alt: table.ids[row], loading: "lazy" }),
        el("span", sayLabel(table.labels[row])),
        marked.wrong.has(row) && el("span.wrong", `→ ${sayLabel(table.answers[row])}`),
        el("span.mine"),
        flags.length > 0 && el("i.flag", { role: "img", "aria-label": flags.join(", ") }, "!"),
      );
    return marking(Object.assign(kept.get(row) ?? kept.set(row, made()).get(row), { tabIndex: -1 }));
  }

  function marking(node) {
    const made = work.decided[node.dataset.row];
    fill(node.querySelector(".mine"), made && sayDecision(made));
    return node;
  }

  function grow() {
    const shown = tiles.children.length;
    tiles.append(...rows.slice(shown, shown + AT_ONCE).map(tile));
    watcher.unobserve(end);
    if (tiles.children.length < rows.length) watcher.observe(end);
  }

  function focus(position) {
    if (position < 0) return;
    while (tiles.children.length <= position) grow();
    for (const it of tiles.querySelectorAll('[tabindex="0"]')) it.tabIndex = -1;
    Object.assign(tiles.children[position], { tabIndex: 0 }).focus();
  }

  function move(event) {
    const across = getComputedStyle(tiles).gridTemplateColumns.split(" ").length;
    const by = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -across, ArrowDown: across }[event.key];
    if (!by) return;
    event.preventDefault();
    focus(clamp([...tiles.children].indexOf(event.target) + by, 0, rows.length - 1));
  }

  return {
    element,
    show(wanted, remark) {
      fill(end, remark && el("p.quiet", remark));
      for (const node of tiles.children) marking(node);
      if (String(wanted) === String(rows)) return;
      rows = wanted;
      fill(tiles);
      element.scrollTop = 0;
      grow();
      if (tiles.firstChild) tiles.firstChild.tabIndex = 0;
    },
  };
}
