// The run, and the work of the person at this tab.

import { dialog, el, field } from "./dom.js";
import { calm, get, post } from "./server.js";
import { figure, t } from "./words.js";

export const NO_FINDING = "No Finding";
export const study = {};
export const work = { reviewer: "", unblinded: false, seen: [], decided: {}, notes: {} };
export const changes = new EventTarget();
export const keyOf = (rows) => [...rows].sort((a, b) => a - b).join(",");

function take(news) {
  Object.assign(work, news);
  changes.dispatchEvent(new Event("work"));
}

export async function refresh(reviewer = sessionStorage.getItem("reviewer") ?? "") {
  if (!reviewer) return take({ unblinded: Boolean(sessionStorage.getItem("unblinded")) });
  take(await get(`work?${new URLSearchParams({ reviewer })}`));
}

export async function signIn(reviewer) {
  // What was seen before a name was given has still been seen.
  if (sessionStorage.getItem("unblinded")) await post("decide", { reviewer, action: "reveal" });
  sessionStorage.removeItem("unblinded");
  await refresh(reviewer);
  sessionStorage.setItem("reviewer", work.reviewer);
  study.reviewers = [...new Set([...study.reviewers, work.reviewer])];
}

export function nameForm(done) {
  const name = el("input", { name: "reviewer", required: true, maxLength: 80, pattern: ".*\\S.*", autocomplete: "off" });
  const enter = (it) => signIn(it).then(done);
  return el(
    "form.stack",
    { onsubmit: (event) => (event.preventDefault(), enter(name.value)) },
    field(t("Your name"), name),
    el("button.primary", t("Start")),
    study.reviewers.length > 0 &&
      el("div.chips", el("span.quiet", t("Or go on as")), study.reviewers.map((it) => el("button", { type: "button", onclick: () => enter(it) }, it))),
  );
}

export const askName = () => dialog(".small", t("Who is reviewing?"), (close) => [el("h2", t("Who is reviewing?")), nameForm(() => close(true))]);

/** Resolves once the decision is on disk. */
export async function record(action, rows = [], said = {}) {
  if (!work.reviewer && !(await askName())) return null;
  const { rows: concerned, ...news } = await post("decide", { reviewer: work.reviewer, action, rows, ...said });
  calm();
  take(news);
  return concerned;
}

export async function unblind() {
  if (work.reviewer) return record("reveal");
  sessionStorage.setItem("unblinded", "yes");
  return refresh();
}

/** The rows whose pictures must not be seen beside their labels yet. */
export function veiled() {
  const seen = new Set(work.seen);
  return new Set(work.unblinded ? [] : study.queues.labels.flat().filter((row) => !seen.has(String(row))));
}

let columns;
/** The user's table, as [heading, cells]. It takes the server a moment. */
export const tableColumns = () => (columns ??= get("columns").catch(() => []));

/** Where there is room: a bare digit says little. */
export const sayName = (name) => (study.target === "grades" && /^\d+$/.test(name) ? t("Grade {grade}", { grade: name }) : name);

export function sayLabel(label) {
  if (label === null) return "–";
  if (study.entry === "number") return figure(label);
  return study.entry !== "some" ? label : label === NO_FINDING ? t("No finding") : label.replaceAll("|", " + ");
}

export const sayFlag = (name) =>
  ({ doubtful: t("Doubtful label"), rare: t("Rare sample"), conflict: t("Its copy has another label"), copy: t("Possible copy"), wrong: t("Mistake") })[name];

export function sayDecision({ action, label, reason }) {
  const said = {
    keep: t("Kept: {label}", { label: sayName(sayLabel(label)) }),
    relabel: t("Changed to {label}", { label: sayName(sayLabel(label)) }),
    exclude: t("Excluded: {reason}", { reason: t(reason) }),
    unsure: t("Unsure"),
    same: t("Same"),
    different: t("Different"),
  };
  return said[action];
}
