// Sensitivity and specificity at any threshold.

import { brush, el, field, fill, select } from "./dom.js";
import { countTable, redraw } from "./matrix.js";
import { get } from "./server.js";
import { figure, percent, t } from "./words.js";

const STEPS = 200;

export function thresholdPanel(table, set) {
  // The slider moves through the scores by rank, since a rare finding's all lie close to 0.
  const slider = el("input", { type: "range", max: STEPS, "aria-label": t("Threshold"), oninput: () => setLevel(sorted[Math.round(((sorted.length - 1) * slider.value) / STEPS)]) });
  const level = el("input", { type: "number", name: "threshold", step: "any", oninput: () => level.value && typed() });
  const [rates, holder] = [el("div.rates", { role: "status" }), el("div")];
  const curve = el("canvas.curve", { role: "img", "aria-label": t("ROC curve") });
  let [question, sorted, rows, chosen, cut] = [null, [], [], null, 0];

  const called = (row) => (question.score[row] === null ? null : Number(question.score[row] >= cut));

  function setLevel(score) {
    level.value = figure(score);
    choose(chosen);
  }

  function typed() {
    choose(chosen);
    slider.value = (STEPS * sorted.filter((it) => it < cut).length) / sorted.length;
  }

  function choose(cell) {
    const changes = cell || chosen;
    [chosen, cut] = [cell, level.valueAsNumber];
    if (changes) set("threshold", cell && ((row) => question.truth[row] === cell[0] && called(row) === cell[1]));
    else show(rows);
  }

  async function load(number) {
    question = await get(`question/${number}`);
    sorted = question.score.filter((it) => it !== null).sort((a, b) => a - b);
    // It starts where as many samples are called as the model called.
    level.value = figure(sorted.at(-question.calls || -1));
    choose(null);
    typed();
  }

  function show(among) {
    rows = among;
    if (!question) return;
    const known = rows.filter((row) => question.truth[row] !== null && question.score[row] !== null);
    const share = (truth) => {
      const own = known.filter((row) => question.truth[row] === truth);
      return own.filter((row) => called(row) === truth).length / own.length;
    };
    const [sensitivity, specificity] = [share(1), share(0)];
    fill(rates, [[t("Sensitivity"), sensitivity], [t("Specificity"), specificity]].map(([title, it]) => el("div", el("span.quiet", title), el("strong", percent(it, 1)))));
    redraw(holder, countTable({ names: [t("No"), t("Yes")], truth: question.truth, answer: question.score.map((_, row) => called(row)) }, known, chosen, choose));
    drawCurve(known, sensitivity, specificity);
  }

  function drawCurve(known, sensitivity, specificity) {
    const { context, width, height } = brush(curve);
    const place = (falses, trues) => [5 + falses * (width - 10), height - 5 - trues * (height - 10)];
    const [totals, passed] = [[0, 0], [0, 0]];
    for (const row of known) totals[question.truth[row]]++;
    Object.assign(context, { strokeStyle: "#56b4e9", fillStyle: "#f0a030", lineWidth: 1.5 });
    context.moveTo(...place(0, 0));
    let drawn = -Infinity;
    known.sort((a, b) => question.score[b] - question.score[a]).forEach((row, at) => {
      passed[question.truth[row]]++;
      const [falses, trues] = [passed[0] / totals[0], passed[1] / totals[1]];
      if (question.score[row] === question.score[known[at + 1]] || (falses + trues < drawn + 1 / STEPS && at < known.length - 1)) return;
      drawn = falses + trues;
      context.lineTo(...place(falses, trues));
    });
    context.stroke();
    context.beginPath();
    context.arc(...place(1 - specificity, sensitivity), 4, 0, 2 * Math.PI);
    context.fill();
  }

  load(0);
  const element = el(
    "section.panel",
    el("h3", t("Threshold"), el("span.badge", t("Exploratory"))),
    field(t("Counts as positive"), select(table.questions.map((it, at) => [at, it]), load)),
    el("div.slider", slider, el("label.slider", "≥", level)),
    rates,
    el("div.beside", curve, holder),
    el("p.quiet", t("A threshold that is chosen on these samples flatters them. For a figure to publish, run with --sensitivity.")),
  );
  return { name: "threshold", element, show };
}
