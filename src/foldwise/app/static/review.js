// The queues of labels and of pairs.

import { decider, revealed } from "./deciding.js";
import { el, fill, keyed } from "./dom.js";
import { lookAt } from "./looks.js";
import { get } from "./server.js";
import { changes, keyOf, nameForm, record, sayDecision, study, work } from "./session.js";
import { Stage } from "./stage.js";
import { t } from "./words.js";

const AHEAD = 2;
const afterPaint = (task) => requestAnimationFrame(() => setTimeout(task));

export function reviewTab(open) {
  const [stage, element] = [new Stage(), el("section.review")];
  const [progress, current, last] = [el("div.stack"), el("div.stack"), el("div.last", { role: "status" })];
  const moves = el("div.others", keyed("←", t("Back"), () => step(-1)), keyed("Z", t("Undo"), undo), keyed("→", t("Skip"), () => step(1)));
  const side = el("aside.side", progress, current, moves, last);
  let [name, at, controls, busy, shownTo] = ["labels", 0, null, false, null];

  const queue = () => study.queues[name];
  const isOpen = (rows) => !work.decided[keyOf(rows)];

  /** No key counts until the last one is on disk and its next picture is on the screen. */
  async function alone(task) {
    if (busy) return;
    busy = true;
    side.setAttribute("aria-busy", true);
    try {
      await task();
    } finally {
      busy = false;
      side.setAttribute("aria-busy", false);
    }
  }

  function nextOpen(from) {
    const later = queue().findIndex((it, index) => index >= from && isOpen(it));
    const found = later < 0 ? queue().findIndex(isOpen) : later;
    return found < 0 ? queue().length : found;
  }

  async function goTo(position) {
    at = position;
    const rows = queue()[at];
    showProgress();
    if (!rows) return showEnd();
    if (element.firstChild !== stage.element) fill(element, stage.element, side);
    await Promise.all([stage.show(rows), showControls(rows)]);
    afterPaint(() => queue().slice(at + 1).filter(isOpen).slice(0, AHEAD).flat().forEach((row) => lookAt(row).catch(() => {})));
  }

  async function showControls(rows) {
    const key = keyOf(rows);
    const known = rows.length === 1 && (work.unblinded || work.seen.includes(key)) ? await get(`about/${key}`) : null;
    const made = work.decided[key];
    controls = decider(rows, known, (action, said) => alone(() => decide(rows, action, said)));
    fill(
      current,
      rows.length === 1 && (known ? el("div.card", revealed(known)) : el("p.blind", t("Blind: you see the label after you decide."))),
      made && el("p.made", sayDecision(made)),
      controls.element,
    );
  }

  async function decide(rows, action, said) {
    await record(action, rows, said);
    if (action === "note") return;
    if (action === "reveal") return showControls(rows);
    await goTo(nextOpen(at + 1));
    afterPaint(() => showLast(rows));
  }

  async function showLast(rows) {
    const about = rows.length === 1 && (await get(`about/${rows[0]}`));
    const made = work.decided[keyOf(rows)];
    if (!made) return; // undone meanwhile
    const said = el("div", el("h3", t("Your last decision")), el(`p.made.${made.action}`, sayDecision(made)));
    fill(last, el("div.beside", rows.map((row) => el("img", { src: `api/thumbnail/${row}`, alt: "" })), said), about && revealed(about));
  }

  function undo() {
    return alone(async () => {
      const key = keyOf(await record("undo"));
      const place = (it) => study.queues[it].findIndex((rows) => keyOf(rows) === key);
      fill(last, el("p.quiet", t("Your last decision was undone.")));
      name = ["labels", "pairs"].find((it) => place(it) >= 0) ?? name;
      await goTo(place(name) < 0 ? at : place(name));
    });
  }

  const step = (by) => alone(() => goTo(Math.max(0, Math.min(queue().length - isOpen(queue().at(-1) ?? []), at + by))));
  const choose = (it) => alone(() => ((name = it), goTo(nextOpen(0))));

  function showProgress() {
    const done = (it) => study.queues[it].filter((rows) => !isOpen(rows)).length;
    const choice = (it, title) => el("button", { onclick: () => choose(it), "aria-pressed": it === name }, title, el("span.count", `${done(it)} / ${study.queues[it].length}`));
    fill(progress, el("div.switch", choice("labels", t("Labels")), choice("pairs", t("Pairs"))), el("progress", { max: queue().length || 1, value: done(name), "aria-label": t("Progress") }));
  }

  function showEnd() {
    const other = name === "labels" ? "pairs" : "labels";
    const more = study.queues[other].some(isOpen);
    const onward = el("button.primary", { onclick: () => (more ? choose(other) : open("finish")) }, !more ? t("See the results") : other === "pairs" ? t("Go on to the pairs") : t("Go on to the labels"));
    controls = null;
    fill(current);
    fill(element, el("div.centred", el("div.stack", el("h1", queue().length ? t("This queue is done") : t("This queue is empty")), onward)), side);
    onward.focus();
  }

  function welcome() {
    const { labels, pairs } = study.queues;
    const page = el(
      "div.stack.welcome",
      el("h1", t("Review the labels")),
      el("p", t("You will see {labels} samples: those that the audit questioned, mixed with others drawn at random.", { labels: labels.length })),
      el("p", t("Give each one your own label. You see the old label and the model's answer only after that.")),
      pairs.length > 0 && el("p", t("Then come the pairs that may be copies: {pairs}.", { pairs: pairs.length })),
      el("p.quiet", t("Each decision is saved at once, so stop whenever you like. Your table and images are never changed.")),
      nameForm(() => {}),
    );
    fill(element, el("div.centred", page)).querySelector("input").focus();
  }

  function enter() {
    if (!work.reviewer) return element.firstChild ? undefined : welcome();
    const isNew = shownTo !== work.reviewer;
    if (isNew) (shownTo = work.reviewer), (name = "labels"), fill(last);
    return alone(() => goTo(isNew || !queue()[at] ? nextOpen(0) : nextOpen(at)));
  }

  // Another tab may have decided this very sample meanwhile.
  changes.addEventListener("work", () => {
    if (!element.isConnected || busy || !work.reviewer) return;
    if (shownTo !== work.reviewer || (queue()[at] && !isOpen(queue()[at]) && !current.querySelector(".made"))) enter();
    else showProgress();
  });

  return {
    element,
    enter,
    action(event) {
      if (!work.reviewer) return undefined;
      const own = { arrowleft: () => step(-1), arrowright: () => step(1), z: undo, q: () => choose(name === "labels" ? "pairs" : "labels") };
      const viewing = controls && stage.action(event);
      return viewing || (event.repeat && !event.key.startsWith("Arrow") ? undefined : (own[event.key.toLowerCase()] ?? controls?.action(event)));
    },
  };
}
