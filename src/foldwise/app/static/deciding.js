// The controls that decide on one sample or one pair.

import { dialog, el, facts, field, form, kbd, keyed, onKeys } from "./dom.js";
import {
  askName,
  draftNote,
  keyOf,
  NO_FINDING,
  noteOn,
  record,
  run,
  saveNotes,
  sayFlag,
  sayLabel,
  sayName,
  work,
} from "./session.js";
import { chance, figure, t } from "./words.js";

// The file keeps these in English, whatever the page's language.
const REASONS = ["Poor quality", "Wrong kind of image", "No diagnosis can be made", "A copy"];
const SECOND_DIGIT_MS = 2000;

/** Each name's key. Grades that are digits are their own keys, and more than nine names take two digits each. */
function codes() {
  if (run.names.every((it) => /^\d$/.test(it))) return run.names;
  return run.names.map((_, at) => String(at + 1).padStart(String(run.names.length).length, "0"));
}

/** `known` is what the run says of the sample, unless the reviewer is blind to it. `saved(action)` moves on. */
export function decider({ rows, known, gate, stage, saved }) {
  const keys = new Map();
  const note = noteField(rows, gate);
  const own = work.decided[keyOf(rows)]?.label || null;
  let typed = { digits: "", time: 0 };

  async function save(action, said) {
    if (String(stage.rows) !== String(rows)) throw new Error(t("This sample did not load, so nothing was saved."));
    if (await record(action, rows, { note: note.value, ...said })) await saved(action);
  }

  const send = (action, said) => gate.decide(() => save(action, said));

  const judge = (action, said) =>
    gate.decide(() => {
      if (stage.isDrawn) return save(action, said);
      throw new Error(t("The picture cannot be shown, so you can only exclude it or be unsure."));
    });

  // It opens even before the gate does, or else the reason's letters would be taken for keys.
  function exclude() {
    if (gate.isWorking) return refuseEarlyTyping();
    if (rows.length > 1)
      return refuseTyping(t("A pair cannot be excluded"), t("To exclude one of the two, open it in Explore."));
    return gate.change(async () => {
      const reason = await askReason();
      if (reason) await save("exclude", { reason });
    });
  }

  function offer(key, text, act, classes) {
    keys.set(key.toLowerCase(), act);
    return keyed(key, text, act, classes);
  }

  const unsure = offer("U", t("Unsure"), () => send("unsure"));
  const entry = { label: (label) => judge("label", { label }), offer, keys, own, first: known?.label };
  const pair = () => [
    el("h2.needed", t("Are these one picture, or of one patient?")),
    el(
      "div.choices",
      offer("S", t("Same"), () => judge("same")),
      offer("D", t("Different"), () => judge("different")),
    ),
    el("div.others", unsure),
  ];
  const aMask = () => el("h2.needed", t("Keep this image if its drawn mask is right, and exclude it otherwise."));
  const sample = () => [
    { one: oneName, some: someNames, number: aNumber, text: anOutcome, none: aMask }[run.entry](entry),
    el(
      "div.others",
      offer("X", t("Exclude…"), exclude),
      unsure,
      known || run.entry === "none"
        ? offer("K", t("Keep"), () => judge("keep"))
        : offer("R", t("Show label"), () => send("reveal")),
    ),
  ];
  const element = el(
    "div.stack.controls",
    rows.length > 1 ? pair() : sample(),
    el("label.slider", kbd("N"), t("Note"), note),
  );
  const value = element.querySelector("[name=value]");
  return {
    element,
    action({ key, target, repeat, timeStamp }) {
      if (key === "Enter" && target.matches("button, a, summary")) return undefined;
      if (key.toLowerCase() === "n") return () => note.focus();
      if (key.toLowerCase() === "x" && !repeat) return exclude;
      // A click on the picture, a note or a dialog has taken the focus from the field.
      if (value && /^[\d.]$/.test(key)) return () => Object.assign(value, { value: value.value + key }).focus();
      if (repeat || !gate.isOpen) return keys.has(key.toLowerCase()) ? () => {} : undefined;
      const before = timeStamp - typed.time < SECOND_DIGIT_MS ? typed.digits : "";
      const digits = /^\d$/.test(key) ? before + key : "";
      const isPart = digits && digits.length < codes()[0].length;
      typed = { digits: isPart ? digits : "", time: timeStamp };
      return isPart ? () => {} : keys.get(digits || key.toLowerCase());
    },
  };
}

/** For text that has no sample to belong to. This takes the keys, so that no letter decides anything. */
const refuseTyping = (title, advice) =>
  dialog(".small", title, (close, node) => {
    onKeys(node, ({ key }) => (key === "Enter" ? close : undefined));
    return el(
      "div.stack",
      el("h2", { tabIndex: -1, autofocus: true }, title),
      el("p", advice),
      keyed("Enter", t("Close"), () => close()),
    );
  });

const refuseEarlyTyping = () =>
  refuseTyping(
    t("That came too early"),
    t("The screen was still changing, so what you type now is not saved. Close this, and begin again."),
  );

/** However the field is left, its text is saved. */
function noteField(rows, gate) {
  const note = el("input", {
    name: "note",
    value: noteOn(rows),
    maxLength: 2000,
    autocomplete: "off",
    "aria-keyshortcuts": "N",
  });
  note.addEventListener("input", () => draftNote(rows, note.value));
  note.addEventListener("blur", saveNotes);
  note.addEventListener("focus", async () => {
    if (work.reviewer && !gate.isWorking) return;
    note.blur();
    if (gate.isWorking) refuseEarlyTyping();
    else if (await askName()) note.focus();
  });
  note.addEventListener("keydown", (event) => {
    if (event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
    event.preventDefault();
    note.blur();
  });
  return note;
}

function oneName({ label, offer, own }) {
  const choice = (code, name) => offer(code, sayName(name), () => label(name), name === own ? ".own" : "");
  return [
    el("h2", t("What does this show?")),
    el(
      "div.choices",
      codes().map((code, at) => choice(code, run.names[at])),
    ),
  ];
}

function someNames({ label, offer, keys, own, first }) {
  const ticked = (own ?? first ?? "").split("|");
  const boxes = run.names.map((it) => el("input", { type: "checkbox", checked: ticked.includes(it) }));
  const confirm = () => label(run.names.filter((_, at) => boxes[at].checked).join("|") || NO_FINDING);
  function choice(code, at) {
    keys.set(code, () => boxes[at].click());
    return el("label.tick", { title: run.names[at] }, kbd(code), el("span", run.names[at]), boxes[at]);
  }
  return [
    el("h2", t("Which findings does this show?")),
    el(`div.choices${boxes.length > 8 ? ".many" : ""}`, codes().map(choice)),
    offer("Enter", t("These and no others"), confirm, ".primary"),
  ];
}

function anOutcome(entry) {
  const question = t("When was the event? If there was none, give the last follow-up with +, as in 420+.");
  return aNumber(entry, el("h2.needed", question), [run.names[0], run.unit].filter(Boolean).join(" · "));
}

function aNumber({ label, keys }, question = el("h2", t("What does this measure?")), title = run.names[0]) {
  const value = el("input", { name: "value", inputMode: "decimal", required: true, autocomplete: "off" });
  queueMicrotask(() => value.focus());
  const save = el("button.primary", kbd("Enter"), t("Save"));
  keys.set("enter", () => save.click());
  return form(".stack", () => label(value.value), question, el("div.ends", field(title, value), save));
}

/** Every key goes to the field, and only Enter excludes: a reason may well start with a digit. */
const askReason = () =>
  dialog(".small", t("Why exclude it?"), (close) => {
    const typed = el("input", {
      name: "reason",
      required: true,
      pattern: `\\s*[1-${REASONS.length}]\\s*|.*[^\\d\\s].*`, // any other number is a slip
      maxLength: 200,
      autocomplete: "off",
      autofocus: true,
    });
    const meant = () => REASONS.find((_, at) => typed.value.trim() === String(at + 1)) ?? typed.value;
    const choices = REASONS.map((it, at) => keyed(String(at + 1), t(it), () => close(it)));
    typed.addEventListener("input", () => {
      for (const [at, it] of choices.entries()) it.classList.toggle("own", REASONS[at] === meant());
    });
    return form(
      ".stack",
      () => close(meant()),
      el("h2", t("Why exclude it?")),
      el("div.choices", choices),
      field(t("Its number, or another reason"), typed),
      el(
        "div.others",
        el("button.primary", kbd("Enter"), t("Exclude")),
        keyed("Esc", t("Cancel"), () => close()),
      ),
    );
  });

function sayAnswer({ answer, chances, interval }) {
  const own = chances.find(([name]) => name === answer);
  if (interval)
    return t("{value} ({low} to {high})", {
      value: sayLabel(answer),
      low: figure(interval[0]),
      high: figure(interval[1]),
    });
  return own && run.entry === "one" ? `${sayName(answer)} (${chance(own[1])})` : sayLabel(answer);
}

/** What was hidden from a blind reviewer. */
export const revealed = (about, ...more) =>
  facts([
    [t("Label"), sayName(sayLabel(about.label))],
    about.dice !== null
      ? [t("Model"), t("Dice {dice}", { dice: figure(about.dice) })]
      : [t("Model"), about.answer === null ? about.suggested && sayLabel(about.suggested) : sayAnswer(about)],
    [t("Flags"), about.flags.map(sayFlag).join(", ") || t("None")],
    [t("Sample"), about.id],
    ...more,
  ]);
