// What the reviewers decided, and the run that applies it.

import { button, el, facts, fill, refill } from "./dom.js";
import { get } from "./server.js";
import { t } from "./words.js";

const POLL_MS = 700;

function agreementTable({ coefficient, rows }) {
  if (!rows.length) return el("p.quiet", t("No two reviewers have yet judged the same sample."));
  const share = (agreed, all) => (all ? `${agreed} / ${all}` : "–");
  const estimate = ({ value, low, high }) => {
    const [own, from, to] = [value, low, high].map((it) => it?.toFixed(3));
    return from ? t("{value} ({low} to {high})", { value: own, low: from, high: to }) : (own ?? "–");
  };
  const names = (it) => it.reviewers.map((name) => name || t("No name")).join(" · ");
  const line = (tag, cells) =>
    el(
      "tr",
      cells.map((it) => el(tag, it)),
    );
  return [
    el(
      "table.agreement",
      line("th", [
        t("Reviewers"),
        t("Same label"),
        t("{coefficient}, with its 95 % interval", { coefficient }),
        t("Same verdict on a pair"),
      ]),
      rows.map((it) =>
        line("td", [names(it), share(it.agreed, it.samples), estimate(it.kappa), share(it.pairs_agreed, it.pairs)]),
      ),
    ),
    el("p.quiet", t("Doubtful and disputed samples are over-represented, and they are the harder ones.")),
  ];
}

export function finishTab() {
  const [progress, log] = [el("div.stack"), el("div.stack", { role: "status" })];
  // Neither button ever takes the other's place, or its focus, so a second click or key finds nothing to do.
  const start = button(t("Start the corrected run"), () => follow("POST"), ".primary");
  const stop = Object.assign(
    button(t("Stop"), () => follow("DELETE")),
    { hidden: true },
  );
  const report = el("a.button", { href: "api/rerun/report", target: "_blank", hidden: true }, t("Open its report"));
  const element = el(
    "section.page",
    el(
      "div.stack",
      el("h1", t("Decisions so far")),
      progress,
      el("h1", t("Run again with the corrections")),
      el(
        "p",
        t(
          "The new run uses the same folds, and goes into a folder of its own. Its report gives the score on the first labels beside the new one, and how many labels of the whole set may be wrong.",
        ),
      ),
      el("div.chips", start, stop, report),
      log,
    ),
  );
  let [timer, hasDecisions, turn] = [null, false, 0];

  async function follow(method = "GET") {
    const own = ++turn;
    clearTimeout(timer);
    const { state, obstacle, outdated, lines = [], folder, command } = await get("rerun", { method });
    if (own !== turn) return;
    if (state === "running") timer = setTimeout(follow, POLL_MS);
    const [isDone, hadFocus] = [state === "done", document.activeElement === document.body];
    start.disabled = Boolean(obstacle) || !hasDecisions || state === "running" || (isDone && !outdated);
    if (isDone && !stop.hidden && hadFocus) queueMicrotask(() => report.focus());
    [stop.hidden, report.hidden] = [state !== "running", !isDone];
    refill(
      log,
      obstacle && el("p.warning", obstacle),
      state === "running" && el("progress", { "aria-label": t("Progress") }),
      state === "failed" && el("p.warning", t("The run stopped before its end. Start it again to go on from there.")),
      outdated &&
        el(
          "p.warning",
          t("The decisions have changed since this run, so its figures are out of date. Start it again."),
        ),
      lines.length > 0 &&
        el(
          `div.card.stack${isDone ? ".verdict" : ".log"}`,
          lines.map((it) => el("p", it)),
        ),
      command &&
        facts([
          [t("Folder"), folder],
          [t("Command"), el("code", command)],
        ]),
    );
  }

  async function enter() {
    start.disabled = true;
    const { file, results, reviewers, agreement } = await get("progress");
    const titles = {
      kept: t("Kept"),
      relabelled: t("Relabelled"),
      excluded: t("Excluded"),
      unsure: t("Unsure"),
      disputed: t("Disputed"),
      same: t("Pairs: same"),
      different: t("Pairs: different"),
    };
    hasDecisions = reviewers.length > 0;
    fill(
      progress,
      el(
        "div.figures",
        Object.entries(titles).map(([name, title]) =>
          el(`div.card.${name}`, el("span.quiet", title), el("strong", results[name] ?? 0)),
        ),
      ),
      results.disputed > 0 &&
        el(
          "p.quiet",
          t("A disputed label stays as it is. A third reviewer who gives their name is asked about these alone."),
        ),
      facts([
        [t("Reviewers"), reviewers.map(([name, count]) => `${name || t("No name")} (${count})`).join(", ")],
        [t("Saved in"), file],
      ]),
      agreement && agreementTable(agreement),
    );
    await follow();
  }

  return { element, enter };
}
