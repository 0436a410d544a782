// One dropped case: its warnings, its answer, its own clinical values, and its heat maps.

import { chanceBars, neighbours, openDetail } from "./detail.js";
import { button, dialog, el, facts, fill, form, keyed, onKeys } from "./dom.js";
import { lookOfStacks } from "./looks.js";
import { Stage } from "./stage.js";
import { t } from "./words.js";

/** `again(values)` asks for this case's answer with those clinical values. */
export function answerCard(first, columns, again) {
  const [warnings, said, maps, similar] = [
    el("div.stack.warnings"),
    el("div.stack"),
    el("div.maps"),
    el("div.similar"),
  ];
  const element = el(
    "article.answer",
    el("p.quiet.name", first.id),
    warnings,
    said,
    columns.length > 0 && clinicalForm(columns, update),
    maps,
    similar,
  );
  let turn = 0;

  function show(answer) {
    const unfamiliar = answer.unfamiliar
      ? [t("Unfamiliar: this is unlike the training data, so do not trust the answer.")]
      : [];
    fill(
      warnings,
      [...unfamiliar, ...answer.warnings].map((it) => el("p.warning", it)),
    );
    fill(
      said,
      el("h1", answer.answer, " ", el("small", answer.certainty)),
      answer.bars.length > 0 && chanceBars(answer.bars),
      [...answer.reasons, ...answer.doubts].map((it) => el("p.reason", it)),
      answer.outline && el("p.quiet.outline", answer.outline),
      answer.driven_by && el("p.quiet", t("Rests most on: {what}", { what: answer.driven_by })),
      answer.used.length > 0 &&
        el(
          "div.card.used",
          el("h3", t("This answer used")),
          facts(answer.used.map(([name, it]) => [name, it || t("Not given")])),
        ),
    );
    fill(maps, el("img", { src: answer.picture, alt: answer.id }), el("p.quiet", t("Drawing the heat map…")));
    fill(similar, el("h3", t("Similar training cases")), neighbours(answer.similar, openDetail));
  }

  const showMaps = (found) => fill(maps, found.length ? found.map(heatMap) : maps.firstChild);

  async function update(values) {
    const own = ++turn;
    let isShown = false;
    element.setAttribute("aria-busy", true);
    try {
      const { answers, later } = await again(values);
      if (own !== turn) return await later.return();
      show(answers[0]);
      isShown = true;
      element.setAttribute("aria-busy", false);
      for await (const { heat_maps } of later) if (own === turn) showMaps(heat_maps);
    } catch (error) {
      if (own !== turn) return;
      warnings.querySelector("[role=alert]")?.remove();
      warnings.append(
        el(
          "p.warning",
          { role: "alert" },
          isShown
            ? t("The heat map could not be drawn.")
            : t("The answer below is without these new values. {cause}", { cause: error.message }),
        ),
      );
      element.setAttribute("aria-busy", false);
      if (!maps.querySelector(".heat")) showMaps([]);
    }
  }

  show(first);
  return { element, showFirstMaps: (found) => turn === 0 && showMaps(found) };
}

/** A column has `choices` to tick, one of them or `several`. With a `hint`, a value can be typed. */
function entry({ name, title, choices, several, hint }) {
  const boxes = choices.map((value) => el("input", { type: "checkbox", value, onchange: clearOthers }));
  const typed = el("input", {
    name,
    placeholder: hint,
    hidden: !hint,
    "aria-label": title,
    autocomplete: "off",
    oninput: clearOthers,
  });
  function clearOthers({ target }) {
    if (several) return;
    for (const box of boxes) box.checked &&= box === target;
    if (target !== typed) typed.value = "";
  }
  const ticks = boxes.map((box) => el("label.tick", box, el("span", box.value)));
  return {
    element: el("fieldset", el("legend", title), el("div.chips", ticks, typed)),
    read: () => [name, [...boxes.filter((it) => it.checked), typed].map((it) => it.value)],
  };
}

function clinicalForm(columns, update) {
  const entries = columns.map(entry);
  const submit = () => update(Object.fromEntries(entries.map((it) => it.read())));
  return form(
    ".stack.clinical",
    submit,
    el("h3", t("This case's clinical values")),
    entries.map((it) => it.element),
    el("button.primary", t("Answer with these values")),
  );
}

function heatMap({ caption, plain, marked, stacks, oriented }) {
  const open = () => openViewer(caption, lookOfStacks(stacks, oriented));
  return el(
    `figure${stacks ? ".volume" : ""}`,
    el("div.pictures", el("img", { src: plain, alt: "" }), el("img.heat", { src: marked, alt: t("Heat map") })),
    el("figcaption.chips", el("span.quiet", caption), stacks && button(t("Show in the viewer"), open)),
  );
}

const openViewer = (caption, look) =>
  dialog(".detail.alone", caption, (close, node) => {
    const stage = new Stage(async () => look);
    onKeys(node, (event) => stage.action(event));
    stage.show([0]);
    const note = el("span.quiet", t("These are the planes that the model saw."));
    return [
      el(
        "div.chips",
        el("h2", caption),
        note,
        keyed("Esc", t("Close"), () => close()),
      ),
      stage.element,
    ];
  });
