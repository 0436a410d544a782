// Sensitivity and specificity at any threshold.

import { brush, clamp, el, field, fill, select } from "./dom.js";
import { countTable, redraw } from "./matrix.js";
import { get } from "./server.js";
import { figure, percent, t } from "./words.js";

const STEPS = 200;

export function thresholdPanel(table, view) {
  // The slider moves through the scores by rank, since a rare finding's all lie close to 0.
  const slider = el("input", { type: "range", max: STEPS, "aria-label": t("Threshold"), oninput: slid });
  const level = el("input", { type: "number", name: "threshold", step: "any", oninput: typed });
  const wanted = el("input", {
    type: "number",
    name: "sensitivity",
    min: 0,
    max: 100,
    step: "any",
    oninput: () => choose(chosen),
  });
  const [rates, scope, holder] = [el("div.rates", { role: "status" }), el("p.quiet.scope"), el("div")];
  const curve = el("canvas.curve", { role: "img", "aria-label": t("ROC curve") });
  let [question, sorted, rows, chosen, cut] = [null, [], [], null, 0];

  const called = (row) => (question.score[row] === null ? null : Number(question.score[row] >= cut));

  function slid() {
    level.value = figure(sorted[Math.round(((sorted.length - 1) * slider.value) / STEPS)]);
    typed();
  }

  function typed() {
    wanted.value = "";
    if (level.value) choose(chosen);
  }

  /** The highest threshold that finds that share of the positive samples. */
  function levelFor(sensitivity) {
    const scores = rows
      .filter((row) => question.truth[row] === 1 && question.score[row] !== null)
      .map((row) => question.score[row]);
    const needed = clamp(Math.ceil((sensitivity * scores.length) / 100 - 1e-9), 1, scores.length);
    return scores.sort((a, b) => b - a)[needed - 1] ?? cut;
  }

  function choose(cell) {
    if (!question) return;
    if (wanted.value) level.value = levelFor(wanted.valueAsNumber);
    [chosen, cut] = [cell, level.valueAsNumber];
    if (document.activeElement !== slider)
      slider.value = (STEPS * sorted.filter((it) => it < cut).length) / sorted.length;
    const test = (row) => question.truth[row] === cell[0] && called(row) === cell[1];
    view.set("threshold", { cell, cut, wanted: wanted.value }, cell && test);
  }

  async function load(number, before) {
    delete element.dataset.question;
    const found = await get(`question/${number}`);
    if (!view.has(element) || number !== asked.value) return;
    question = found;
    sorted = question.score.filter((it) => it !== null).sort((a, b) => a - b);
    // It starts where as many samples are called as the model called.
    level.value = before?.cut ?? sorted.at(-question.calls || -1);
    wanted.value = before?.wanted ?? wanted.value;
    view.keep("question", number);
    element.dataset.question = number;
    choose(before?.cell ?? null);
  }

  function show(among) {
    rows = among;
    if (!question) return;
    if (wanted.value && levelFor(wanted.valueAsNumber) !== cut) queueMicrotask(() => choose(chosen)); // other samples
    const known = rows.filter((row) => question.truth[row] !== null && question.score[row] !== null);
    const share = (truth) => {
      const own = known.filter((row) => question.truth[row] === truth);
      return own.filter((row) => called(row) === truth).length / own.length;
    };
    const [sensitivity, specificity] = [share(1), share(0)];
    fill(
      rates,
      [
        [t("Sensitivity"), sensitivity],
        [t("Specificity"), specificity],
      ].map(([title, it]) => el("div", el("span.quiet", title), el("strong", percent(it, 1)))),
    );
    const counts = { count: known.length, positive: known.filter((row) => question.truth[row]).length };
    fill(
      scope,
      rows.length < table.ids.length
        ? t(
            "Only for the {count} tested samples that fit the filters, hidden ones too. Positive among them: {positive}.",
            counts,
          )
        : t("For all {count} tested samples, hidden ones too. Positive among them: {positive}.", counts),
    );
    redraw(
      holder,
      countTable(
        { names: [t("No"), t("Yes")], truth: question.truth, answer: question.score.map((_, row) => called(row)) },
        known,
        chosen,
        choose,
      ),
    );
    drawCurve(known, sensitivity, specificity);
  }

  function drawCurve(known, sensitivity, specificity) {
    const { context, width, height } = brush(curve);
    const place = (falses, trues) => [5 + falses * (width - 10), height - 5 - trues * (height - 10)];
    const [totals, passed] = [
      [0, 0],
      [0, 0],
    ];
    for (const row of known) totals[question.truth[row]]++;
    Object.assign(context, { strokeStyle: "#56b4e9", fillStyle: "#f0a030", lineWidth: 1.5 });
    context.moveTo(...place(0, 0));
    let drawn = -Infinity;
    known
      .sort((a, b) => question.score[b] - question.score[a])
      .forEach((row, at) => {
        passed[question.truth[row]]++;
        const [falses, trues] = [passed[0] / totals[0], passed[1] / totals[1]];
        if (
          question.score[row] === question.score[known[at + 1]] ||
          (falses + trues < drawn + 1 / STEPS && at < known.length - 1)
        )
          return;
        drawn = falses + trues;
        context.lineTo(...place(falses, trues));
      });
    context.stroke();
    context.beginPath();
    context.arc(...place(1 - specificity, sensitivity), 4, 0, 2 * Math.PI);
    context.fill();
  }

  const asked = select("question", [...table.questions.entries()], load, view.get("question"));
  const element = el(
    "section.panel",
    el("h3", t("Threshold"), el("span.badge", t("Exploratory"))),
    field(t("Counts as positive"), asked),
    el("div.slider", slider, el("label.slider", "≥", level)),
    el("label.slider", t("Or a sensitivity of at least"), wanted, "%"),
    rates,
    scope,
    el("div.beside", curve, holder),
    el(
      "p.quiet",
      t("A threshold that is chosen on these samples flatters them. For a figure to publish, run with --sensitivity."),
    ),
  );
  load(asked.value, view.get("threshold"));
  return { name: "threshold", element, show };
}
