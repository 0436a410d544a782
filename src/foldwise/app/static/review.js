// The queues of labels, of pairs, and of what other reviewers left disputed.

import { decider, revealed } from "./deciding.js";
import { button, el, fill, keyed, refill } from "./dom.js";
import { Gate } from "./gate.js";
import { lookAt } from "./looks.js";
import { get } from "./server.js";
import { changes, keyOf, nameForm, record, run, sayDecision, work } from "./session.js";
import { Stage } from "./stage.js";
import { t } from "./words.js";

const AHEAD = 2;
const queues = () => ({ ...run.queues, ...(work.disputed.length ? { disputed: work.disputed } : {}) });
const isOpen = (rows) => !work.decided[keyOf(rows)];
const aboutOf = (rows) => (rows.length === 1 && !work.veiled.has(rows[0]) ? get(`about/${rows[0]}`) : null);

export function reviewTab(open) {
  const [stage, element] = [new Stage(), el("section.review")];
  const [progress, current, last] = [el("div.stack"), el("div.stack"), el("div.last", { role: "status" })];
  const moves = el(
    "div.others",
    keyed("←", t("Back"), () => step(-1), ".again"),
    keyed("Z", t("Undo"), undo),
    keyed("→", t("Skip"), () => step(1), ".again"),
  );
  const side = el("aside.side", progress, moves, current, last);
  const gate = new Gate(side);
  // `shown` is on the screen, and `undoable` is the decision at the foot of the side.
  let [name, shown, undoable, controls, shownTo] = ["labels", null, null, null, null];

  const queue = () => queues()[name] ?? [];
  const position = (rows = shown, among = queue()) => (rows ? among.findIndex((it) => keyOf(it) === keyOf(rows)) : -1);
  const nextOpen = (from) => queue().slice(Math.max(from, 0)).find(isOpen) ?? queue().find(isOpen) ?? null;

  async function goTo(rows) {
    [shown, controls] = [rows, rows && controls];
    showProgress();
    if (!rows) return Promise.all([showEnd(), showLast()]);
    if (element.firstChild !== stage.element) fill(element, stage.element, side);
    await Promise.all([stage.show(rows), showControls(rows), showLast()]);
    for (const row of queue()
      .slice(position() + 1)
      .filter(isOpen)
      .slice(0, AHEAD)
      .flat())
      lookAt(row).catch(() => {});
  }

  async function showControls(rows) {
    const known = await aboutOf(rows);
    const saved = (action) => goTo(action === "reveal" ? rows : nextOpen(position() + 1));
    controls = decider({ rows, known, gate, stage, saved });
    const isHidden = rows.length === 1 && run.entry !== "none"; // a mask is there to be seen
    const blind = isHidden && el("p.blind", t("Blind: you see the label after you decide."));
    fill(current, controls.element, isOpen(rows) && (known ? el("div.card", revealed(known)) : blind));
  }

  /** The decision on what is shown or, if there is none yet, the one before. Z undoes this one and no other. */
  async function showLast() {
    const isOwn = shown && !isOpen(shown);
    const when = (rows) => work.decided[keyOf(rows)].at;
    const decided = Object.values(queues())
      .flat()
      .filter((it) => !isOpen(it));
    undoable = isOwn ? shown : decided.sort((a, b) => when(a) - when(b)).at(-1);
    if (!undoable) return fill(last);
    const [made, about] = [work.decided[keyOf(undoable)], await aboutOf(undoable)];
    const said = el(
      "div",
      el("h3", isOwn ? t("Your decision on this one") : t("Your last decision")),
      el(`p.made.${made.action}`, sayDecision(made)),
    );
    const pictures = undoable.map((row) => el("img", { src: `api/thumbnail/${row}`, alt: "" }));
    const withheld =
      undoable.length === 1 && el("p.quiet", t("Its label stays hidden until you have decided on its copy."));
    return fill(last, el("div.beside", pictures, said), about ? revealed(about) : withheld);
  }

  function undo() {
    return gate.decide(async () => {
      const rows = undoable;
      if (!rows) throw new Error(t("There is nothing to undo."));
      await record("undo", rows);
      name = [name, ...Object.keys(queues())].find((it) => position(rows, queues()[it] ?? []) >= 0) ?? name;
      await goTo(rows);
    });
  }

  /** Past the last sample comes the first that is still open. */
  const step = (by) =>
    gate.change(() => goTo(queue()[Math.max(0, (shown ? position() : queue().length) + by)] ?? nextOpen(0)));

  function choose(chosen) {
    return gate.change(() => {
      name = chosen;
      return goTo(nextOpen(0));
    });
  }

  function showProgress() {
    const titles = { labels: t("Labels"), pairs: t("Pairs"), disputed: t("Disputed") };
    const done = (all) => all.filter((rows) => !isOpen(rows)).length;
    const choice = ([it, all]) =>
      el(
        "button",
        { onclick: () => choose(it), "aria-pressed": it === name },
        titles[it],
        el("span.count", `${done(all)} / ${all.length}`),
      );
    const bar = el("progress", { max: queue().length || 1, value: done(queue()), "aria-label": t("Progress") });
    refill(progress, el("div.switch", Object.entries(queues()).map(choice)), bar);
  }

  function showEnd() {
    const other = name !== "disputed" && Object.keys(queues()).find((it) => queues()[it].some(isOpen));
    const titles = {
      labels: t("Go on to the labels"),
      pairs: t("Go on to the pairs"),
      disputed: t("Go on to the disputed samples"),
    };
    const onward = button(
      titles[other] ?? t("See the results"),
      () => gate.isOpen && (other ? choose(other) : open("finish")),
      ".primary",
    );
    fill(current);
    fill(
      element,
      el(
        "div.centred",
        el("div.stack", el("h1", queue().length ? t("This queue is done") : t("This queue is empty")), onward),
      ),
      side,
    );
    onward.focus();
  }

  function welcome() {
    const { labels, pairs } = run.queues;
    const page = el(
      "div.stack.welcome",
      el("h1", t("Review the labels")),
      el(
        "p",
        t("You will see {labels} samples: those that the audit questioned, mixed with others drawn at random.", {
          labels: labels.length,
        }),
      ),
      el("p", t("Give each one your own label. You see the old label and the model's answer only after that.")),
      pairs.length > 0 && el("p", t("Then come the pairs that may be copies: {pairs}.", { pairs: pairs.length })),
      el(
        "p.quiet",
        t("Each decision is saved at once, so stop whenever you like. Your table and images are never changed."),
      ),
      nameForm(() => {}),
    );
    fill(element, el("div.centred", page)).querySelector("input").focus();
  }

  function enter() {
    if (!work.reviewer) return element.firstChild ? undefined : welcome();
    return gate.change(() => {
      if (shownTo !== work.reviewer) {
        // One who has decided nothing else has come to settle the disputes.
        const disputed = new Set(work.disputed.map(keyOf));
        const isUmpire = disputed.size > 0 && Object.keys(work.decided).every((it) => disputed.has(it));
        [shownTo, name, shown] = [work.reviewer, isUmpire ? "disputed" : "labels", null];
      }
      return goTo(nextOpen(position()));
    });
  }

  // Another tab may have decided this very sample meanwhile, or undone a decision in a finished queue.
  changes.addEventListener("work", () => {
    if (!element.isConnected || gate.isWorking || !work.reviewer) return;
    const isStale = shown ? isOpen(shown) === (undoable === shown) : queue().some(isOpen);
    if (shownTo !== work.reviewer || isStale) enter();
    else showProgress();
  });

  return {
    element,
    enter,
    action(event) {
      if (!work.reviewer) return undefined;
      const names = Object.keys(queues());
      const moving = { ArrowLeft: () => step(-1), ArrowRight: () => step(1) };
      const once = { z: undo, q: () => choose(names[(names.indexOf(name) + 1) % names.length]) };
      const own = moving[event.key] ?? (event.repeat ? undefined : once[event.key.toLowerCase()]);
      return (shown && stage.action(event)) || own || controls?.action(event);
    },
  };
}
