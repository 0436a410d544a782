// What the reviewers decided, and the run that applies it.

import { el, facts, fill } from "./dom.js";
import { get } from "./server.js";
import { t } from "./words.js";

const POLL_MS = 700;

export function finishTab() {
  const [tally, log, actions] = [el("div.stack"), el("div.stack", { role: "status" }), el("div.chips")];
  const element = el(
    "section.page",
    el("div.stack", el("h1", t("Decisions so far")), tally, el("h1", t("Run again with the corrections")),
      el("p", t("The new run uses the same folds, and goes into a folder of its own. Its report gives the score on the first labels beside the new one, how many labels of the whole set may be wrong, and how well the reviewers agree.")),
      actions, log),
  );
  let [timer, shown, hasDecisions] = [];

  async function follow(method = "GET") {
    clearTimeout(timer);
    const { state, obstacle, lines = [], folder, command } = await get("rerun", { method });
    if (state === "running") timer = setTimeout(follow, POLL_MS);
    if (state !== shown) showActions((shown = state), obstacle, method !== "GET");
    fill(
      log,
      obstacle && el("p.warning", t(obstacle)),
      state === "running" && el("progress", { "aria-label": t("Progress") }),
      state === "failed" && el("p.warning", t("The run stopped before its end. Start it again to go on from there.")),
      lines.length > 0 && el(`div.card.stack${state === "done" ? ".verdict" : ".log"}`, lines.map((it) => el("p", it))),
      folder && facts([[t("Folder"), folder], [t("Command"), el("code", command)]]),
    );
  }

  function showActions(state, obstacle, isAsked) {
    const hadFocus = isAsked || actions.contains(document.activeElement);
    const start = el(`button${state === "done" ? "" : ".primary"}`, { onclick: () => follow("POST"), disabled: Boolean(obstacle) || !hasDecisions }, t("Start the corrected run"));
    const report = state === "done" && el("a.button.primary", { href: "api/rerun/report", target: "_blank" }, t("Open its report"));
    fill(actions, report, state === "running" ? el("button", { onclick: () => follow("DELETE") }, t("Stop")) : start);
    if (hadFocus) actions.firstChild.focus();
  }

  async function enter() {
    const { file, results, reviewers } = await get("tally");
    const titles = { kept: t("Kept"), relabelled: t("Relabelled"), excluded: t("Excluded"), unsure: t("Unsure"), disputed: t("Disputed"), same: t("Pairs: same"), different: t("Pairs: different") };
    [hasDecisions, shown] = [reviewers.length > 0, null];
    fill(
      tally,
      el("div.figures", Object.entries(titles).map(([name, title]) => el(`div.card.${name}`, el("span.quiet", title), el("strong", results[name] ?? 0)))),
      results.disputed && el("p.quiet", t("A disputed label stays as it is, until a third reviewer makes a majority.")),
      facts([[t("Reviewers"), reviewers.map(([name, count]) => `${name} (${count})`).join(", ")], [t("Saved in"), file]]),
    );
    await follow();
  }

  return { element, enter };
}
