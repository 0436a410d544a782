// The frame: tabs, the reviewer's name, the language, and the keys.

import { el, fill, keyed, onKeys, refill } from "./dom.js";
import { exploreTab } from "./explore.js";
import { finishTab } from "./finish.js";
import { showHelp } from "./help.js";
import { reviewTab } from "./review.js";
import { complain, get } from "./server.js";
import { askName, changes, refresh, run, saveNotes, work } from "./session.js";
import { tryTab } from "./try.js";
import { chooseLanguage, language, switchLanguage, t } from "./words.js";

const CHECK_MS = 3000;

addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  complain(event.reason);
});
// A file that is dropped beside its target must not replace the page.
for (const kind of ["dragover", "drop"]) addEventListener(kind, (event) => event.preventDefault());

Object.assign(run, await get("run").catch(complain));
await chooseLanguage(run.language);
await refresh();

const tabs = new Map([
  ["review", { title: t("Review"), ...reviewTab(open) }],
  ["explore", { title: t("Explore"), ...exploreTab() }],
  ...(run.has_model ? [["try", { title: t("Try"), ...tryTab() }]] : []),
  ["finish", { title: t("Finish"), ...finishTab() }],
]);
const [main, banner, who] = [
  el("main", { tabIndex: -1 }),
  el("div.banner", { role: "alert" }),
  el("button", { onclick: askName, title: t("Change the reviewer") }),
];
const links = [...tabs].map(([name, it]) => el("a", { href: `#${name}`, onclick: follow }, it.title));
let current;

function follow(event) {
  event.preventDefault();
  open(event.target.hash);
}

/** At once, since a key may come before "hashchange" does, and would go to the tab that was left. */
function open(name) {
  location.hash = name;
  show();
}

function show() {
  const name = tabs.has(location.hash.slice(1)) ? location.hash.slice(1) : "review";
  if (current === tabs.get(name)) return;
  saveNotes();
  for (const it of document.querySelectorAll("dialog[open]")) it.close();
  current = tabs.get(name);
  for (const link of links) link.setAttribute("aria-current", link.hash === `#${name}` && "page");
  fill(main, current.element).focus();
  current.enter();
}

async function watchData() {
  const { samples, table, swept } = await get("changes");
  refill(
    banner,
    samples > 0 &&
      el(
        "p",
        t("Samples that are missing or have changed since the run: {samples}. Its answers are for the old files.", {
          samples,
        }),
      ),
    table && el("p", t("The table of labels has changed since the run. You see the labels that the run used.")),
  );
  if (!swept) setTimeout(() => watchData().catch(() => {}), CHECK_MS);
}

function showName() {
  refill(who, work.reviewer, work.unblinded && el("span.badge", t("Not blind"))).hidden = !work.reviewer;
}

onKeys(undefined, (event) => (event.key === "?" ? showHelp : current.action?.(event)));
// The second click of a double click may land on a button that was not there for the first.
function dropSecondClick(event) {
  if (event.detail < 2 || !event.target.closest("button, .tick") || event.target.closest(".tools, .again")) return;
  event.preventDefault();
  event.stopPropagation();
}
addEventListener("click", dropSecondClick, { capture: true });
// After a click, Enter and the arrows go on meaning what the page says, and not what was clicked.
// It comes before the click's own work, since a dialog gives the focus back to what had it.
function dropFocus({ detail, target }) {
  const isClicked = detail && target.closest(".tools, .review .side, .detail .side, header");
  if (isClicked && document.activeElement.matches("button, a, [type=range]")) document.activeElement.blur();
}
addEventListener("click", dropFocus, { capture: true });
addEventListener("pagehide", saveNotes);
document.addEventListener("visibilitychange", saveNotes);
addEventListener("hashchange", show);
addEventListener("focus", () => refresh().catch(() => {}));
changes.addEventListener("work", showName);

document.title = `${run.name} · foldwise`;
const other = el(
  "button",
  { onclick: switchLanguage, lang: language === "zh" ? "en" : "zh-Hans" },
  language === "zh" ? "English" : "中文",
);
fill(
  document.body,
  el(
    "header",
    el("div.brand", el("strong", "foldwise"), el("span.quiet", run.name)),
    el("nav", links),
    el("div.chips", who, other, keyed("?", t("Keys"), showHelp)),
  ),
  banner,
  main,
);
showName();
show();
watchData();
