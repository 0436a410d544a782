// The controls that decide on one sample or one pair.

import { dialog, el, facts, field, isTyping, keyed } from "./dom.js";
import { keyOf, NO_FINDING, sayFlag, sayLabel, sayName, study, work } from "./session.js";
import { figure, percent, t } from "./words.js";

// The file keeps these in English, whatever the page's language.
const REASONS = ["Poor quality", "Wrong kind of image", "No diagnosis can be made", "A copy"];

/** Each name's key. Grades that are digits are their own keys, and more than nine names take two digits each. */
function codes() {
  if (study.names.every((it) => /^\d$/.test(it))) return study.names;
  return study.names.map((_, at) => String(at + 1).padStart(String(study.names.length).length, "0"));
}

/** `known` is what the run says of the sample, unless the reviewer is blind to it. `decide(action, said)` saves. */
export function decider(rows, known, decide) {
  const [keys, earlier] = [new Map(), work.notes[keyOf(rows)] ?? ""];
  const note = el("input", { name: "note", value: earlier, maxLength: 2000, autocomplete: "off", "aria-keyshortcuts": "N", onkeydown: leaveNote });
  const send = (action, said) => decide(action, { note: note.value, ...said });
  const button = (key, text, act, classes) => (keys.set(key.toLowerCase(), act), keyed(key, text, act, classes));
  const exclude = async () => (await askReason().then((reason) => reason && send("exclude", { reason })));
  let typed = "";

  function leaveNote(event) {
    if (event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
    event.preventDefault();
    if (event.key === "Escape") note.value = earlier;
    else if (note.value !== earlier) send("note");
    note.blur();
  }

  keys.set("n", () => note.focus());
  const pair = () => [
    el("h2", t("Are these one picture, or of one patient?")),
    el("div.choices", button("S", t("Same"), () => send("same")), button("D", t("Different"), () => send("different"))),
    el("div.others", button("U", t("Unsure"), () => send("unsure"))),
  ];
  const sample = () => [
    { one: oneName, some: someNames, number: aNumber }[study.entry]((label) => send("label", { label }), button, keys, known),
    el(
      "div.others",
      known && button("K", t("Keep"), () => send("keep")),
      button("X", t("Exclude…"), exclude),
      button("U", t("Unsure"), () => send("unsure")),
      !known && button("R", t("Show label"), () => send("reveal")),
    ),
  ];
  return {
    element: el("div.stack", rows.length > 1 ? pair() : sample(), el("label.slider", el("kbd", { "aria-hidden": true }, "N"), t("Note"), note)),
    action({ key, target }) {
      if (key === "Enter" && target.matches("button, a, summary")) return undefined;
      typed = /^\d$/.test(key) ? typed + key : "";
      if (typed && typed.length < codes()[0].length) return () => {};
      const found = keys.get(typed || key.toLowerCase());
      typed = "";
      return found;
    },
  };
}

function oneName(label, button) {
  return [el("h2", t("What does this show?")), el("div.choices", codes().map((code, at) => button(code, sayName(study.names[at]), () => label(study.names[at]))))];
}

function someNames(label, button, keys, known) {
  const boxes = study.names.map((it) => el("input", { type: "checkbox", checked: Boolean(known?.label.split("|").includes(it)) }));
  const confirm = () => label(study.names.filter((_, at) => boxes[at].checked).join("|") || NO_FINDING);
  const choice = (code, at) => (keys.set(code, () => boxes[at].click()), el("label.tick", el("kbd", { "aria-hidden": true }, code), el("span", study.names[at]), boxes[at]));
  return [
    el("h2", t("Which findings does this show?")),
    el(`div.choices${boxes.length > 8 ? ".many" : ""}`, codes().map(choice)),
    button("Enter", t("These and no others"), confirm, ".primary"),
  ];
}

function aNumber(label) {
  const value = el("input", { name: "value", inputMode: "decimal", required: true, autocomplete: "off" });
  queueMicrotask(() => value.focus());
  const onsubmit = (event) => (event.preventDefault(), label(value.value));
  return el("form.stack", { onsubmit }, el("h2", t("What does this measure?")), field(study.names[0], value), el("button.primary", el("kbd", { "aria-hidden": true }, "Enter"), t("Save")));
}

const askReason = () =>
  dialog(".small", t("Why exclude it?"), (close, node) => {
    const other = el("input", { name: "reason", required: true, maxLength: 200, autocomplete: "off" });
    node.onkeydown = (event) => !isTyping(event) && REASONS[event.key - 1] && (event.preventDefault(), close(REASONS[event.key - 1]));
    return el(
      "form.stack",
      { onsubmit: (event) => (event.preventDefault(), close(other.value)) },
      el("h2", t("Why exclude it?")),
      el("div.choices", REASONS.map((it, at) => keyed(String(at + 1), t(it), () => close(it)))),
      field(t("Another reason"), other),
      el("div.others", el("button.primary", t("Exclude")), keyed("Esc", t("Cancel"), () => close())),
    );
  });

export function sayAnswer({ answer, chances, interval }) {
  const chance = chances.find(([name]) => name === answer);
  if (interval) return t("{value} ({low} to {high})", { value: sayLabel(answer), low: figure(interval[0]), high: figure(interval[1]) });
  return chance && study.entry === "one" ? `${sayName(answer)} (${percent(chance[1])})` : sayLabel(answer);
}

/** What was hidden from a blind reviewer. */
export const revealed = (about, ...more) =>
  facts([
    [t("Label"), sayName(sayLabel(about.label))],
    [t("Model"), about.answer === null ? about.suggested && sayLabel(about.suggested) : sayAnswer(about)],
    [t("Flags"), about.flags.map(sayFlag).join(", ") || t("None")],
    [t("Sample"), about.id],
    ...more,
  ]);
