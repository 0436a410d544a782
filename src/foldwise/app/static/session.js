// The run, and the work of the person at this tab.

import { button, dialog, el, field, form } from "./dom.js";
import { calm, get, post } from "./server.js";
import { figure, t } from "./words.js";

export const NO_FINDING = "No Finding";
export const run = {};
/** `veiled` are the rows whose labels must not be seen yet. */
export const work = { reviewer: "", unblinded: false, veiled: new Set(), disputed: [], decided: {}, notes: {} };
export const changes = new EventTarget();
export const keyOf = (rows) => [...rows].sort((a, b) => a - b).join(",");

const drafts = new Map(); // notes that are typed and not yet sent
let previous = Promise.resolve();

// What still waits for its turn when the page is left goes at once, or it never would.
const nextLeaving = () => new Promise((resolve) => addEventListener("pagehide", resolve, { once: true }));
let leaving = nextLeaving();
addEventListener("pageshow", () => {
  leaving = nextLeaving();
});

/** One request at a time, so that an old answer never replaces a newer one. */
function inTurn(request) {
  const turn = Promise.race([previous, leaving]);
  const done = turn.then(request).then((news) => {
    Object.assign(work, news, { veiled: new Set(news.veiled) });
    changes.dispatchEvent(new Event("work"));
  });
  previous = done.catch(() => {});
  return done;
}

export const refresh = () =>
  inTurn(() => get(`work?${new URLSearchParams({ reviewer: sessionStorage.getItem("reviewer") ?? "" })}`));

async function signIn(reviewer) {
  await saveNotes();
  sessionStorage.setItem("reviewer", reviewer);
  await refresh();
  run.reviewers = [...new Set([...run.reviewers, work.reviewer])];
}

export function nameForm(done) {
  const name = el("input", {
    name: "reviewer",
    required: true,
    maxLength: 80,
    pattern: ".*\\S.*",
    autocomplete: "off",
  });
  const enter = (it) => signIn(it).then(done);
  const known = run.reviewers.map((it) => button(it, () => enter(it)));
  return form(
    ".stack",
    () => enter(name.value),
    field(t("Your name"), name),
    el("button.primary", t("Start")),
    known.length > 0 && el("div.chips", el("span.quiet", t("Or go on as")), known),
  );
}

export const askName = () =>
  dialog(".small", t("Who is reviewing?"), (close) => [el("h2", t("Who is reviewing?")), nameForm(() => close(true))]);

/** Resolves once the decision is on disk, with false if nobody gave a name for it. */
export async function record(action, rows = [], said = {}) {
  if (!work.reviewer && !(await askName())) return false;
  const { reviewer } = work;
  await inTurn(() => post("decide", { reviewer, action, rows, ...said }));
  calm();
  return true;
}

export const noteOn = (rows) => drafts.get(keyOf(rows))?.note ?? work.notes[keyOf(rows)] ?? "";
export const draftNote = (rows, note) => drafts.set(keyOf(rows), { rows, note });

/** A note that cannot be saved stays a draft, and is tried again. */
export function saveNotes() {
  const unsent = [...drafts].filter(([, draft]) => !draft.sending);
  return Promise.all(
    unsent.map(async ([key, draft]) => {
      draft.sending = true;
      try {
        const isSaved = await record("note", draft.rows, { note: draft.note });
        if (isSaved && drafts.get(key) === draft) drafts.delete(key);
      } finally {
        draft.sending = false;
      }
    }),
  );
}

let columns;
/** The user's table, as the model would read it. It takes the server a moment. */
export function tableColumns() {
  columns ??= get("columns").catch(() => []);
  return columns;
}

/** Where there is room: a bare digit says little. */
export const sayName = (name) => (run.ordered && /^\d+$/.test(name) ? t("Grade {grade}", { grade: name }) : name);

const sayMask = (sizes) =>
  sizes.some(Boolean) ? t("Size {sizes}", { sizes: sizes.map(figure).join(" + ") }) : t("Empty mask");

export function sayLabel(label) {
  if (label === null) return "–";
  if (run.entry === "number") return figure(label);
  if (run.entry === "text") return { low: t("Low risk"), high: t("High risk") }[label] ?? label;
  if (run.entry === "none") return sayMask(label.split("|").map(Number));
  return run.entry !== "some" ? label : label === NO_FINDING ? t("No finding") : label.replaceAll("|", " + ");
}

export const sayFlag = (name) =>
  ({
    doubtful: t("Doubtful label"),
    rare: t("Rare sample"),
    conflict: t("Its copy has another label"),
    copy: t("Possible copy"),
    wrong: t("Mistake"),
  })[name];

export function sayDecision({ action, label, reason }) {
  const given = { label: sayName(sayLabel(label)) };
  const said = {
    label: t("Your label: {label}", given),
    keep: t("Kept: {label}", given),
    relabel: t("Changed to {label}", given),
    exclude: t("Excluded: {reason}", { reason: t(reason) }),
    unsure: t("Unsure"),
    same: t("Same"),
    different: t("Different"),
  };
  return said[action];
}
