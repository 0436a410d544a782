// The model's answer for dropped files.

import { sayAnswer } from "./deciding.js";
import { chanceBars, neighbours, openDetail } from "./detail.js";
import { el, field, fill } from "./dom.js";
import { ask, get } from "./server.js";
import { t } from "./words.js";

/** Each file under a dropped folder, with its path. */
async function walk(entry) {
  if (entry.isFile) return [[entry.fullPath.slice(1), await new Promise((...ends) => entry.file(...ends))]];
  const [reader, inside] = [entry.createReader(), []];
  for (let some; (some = await new Promise((...ends) => reader.readEntries(...ends))).length; ) inside.push(...some);
  return (await Promise.all(inside.map(walk))).flat();
}

async function* lines(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let part; !(part = await reader.read()).done; ) {
    const whole = (rest + part.value).split("\n");
    rest = whole.pop();
    yield* whole.map((it) => JSON.parse(it));
  }
}

function answerCard(answer, maps) {
  return el(
    "article.answer",
    el("div.stack", el("p.quiet", answer.id), el("h1", sayAnswer(answer)), answer.chances.length > 0 && chanceBars(answer.chances),
      answer.driven_by && el("p.quiet", t("Rests most on: {what}", { what: answer.driven_by })),
      answer.unfamiliar && el("p.warning", t("Unfamiliar: this is unlike the training data, so do not trust the answer."))),
    fill(maps, el("img", { src: answer.picture, alt: answer.id }), el("p.quiet", t("Drawing the heat map…"))),
    el("div.similar", el("h3", t("Similar training cases")), neighbours(answer.similar, openDetail)),
  );
}

const heatMap = ([name, src]) => el("figure", el("img.heat", { src, alt: t("Heat map") }), el("figcaption.quiet", name && el("strong", `${name}: `), t("Orange marks what the answer rests on.")));

export function tryTab() {
  const [results, extras] = [el("div.stack", { "aria-live": "polite" }), el("div.needs")];
  let [model, files, sending] = [null, [], null];

  async function send() {
    sending?.abort();
    const { signal } = (sending = new AbortController());
    fill(results, el("p.quiet", t("Working…")));
    try {
      const { most_bytes, most_files } = await model;
      if (files.length >= most_files || files.reduce((sum, [, it]) => sum + it.size, 0) > most_bytes)
        throw new Error(t("That is too much. Drop fewer than {files} files, of {megabytes} MB in all.", { files: most_files, megabytes: most_bytes / 2 ** 20 }));
      const body = new FormData();
      for (const [name, file] of files) body.append("files", file, name);
      for (const input of extras.querySelectorAll("input")) body.append(input.name, input.value);
      await show(await ask("try", { method: "POST", body, signal }));
    } catch (error) {
      if (!signal.aborted) fill(results, el("p.warning", { role: "alert" }, error.message));
    }
  }

  async function show(response) {
    const holders = [];
    for await (const { answers, notes, row, heat_maps } of lines(response)) {
      if (answers) fill(results, answers.map((it, at) => answerCard(it, (holders[at] = el("div.maps")))), notes.map((it) => el("p.quiet", it)));
      else fill(holders[row], heat_maps.length ? heat_maps.map(heatMap) : holders[row].firstChild);
    }
  }

  function chooser(title, webkitdirectory) {
    const onchange = () => ((files = [...input.files].map((it) => [it.webkitRelativePath || it.name, it])), (input.value = ""), files.length && send());
    const input = el("input", { type: "file", multiple: true, webkitdirectory, hidden: true, onchange });
    return [input, el("button", { onclick: () => input.click() }, title)];
  }

  async function ondrop(event) {
    event.preventDefault();
    zone.classList.remove("over");
    const found = [...event.dataTransfer.items].filter((it) => it.kind === "file").map((it) => it.webkitGetAsEntry() ?? it.getAsFile());
    files = (await Promise.all(found.map((it) => (it instanceof File ? [[it.name, it]] : walk(it))))).flat();
    if (files.length) send();
  }

  function showNeeds({ cases, views, masks, clinical }) {
    fill(
      extras,
      cases && el("span", t("Drop all of one case's images together.")),
      views.length > 0 && el("span", t("Each file's name must hold its view: {views}.", { views: views.join(", ") })),
      masks && el("span", t("It also takes a mask for each image. Drop them too, named after the images, as in x_mask.png.")),
      clinical.length > 0 && el("div.chips", clinical.map((name) => field(name, el("input", { name, autocomplete: "off", onchange: () => files.length && send() })))),
    );
  }

  const zone = el(
    "div.zone",
    el("h2", t("Drop a picture, a volume or a DICOM folder")),
    el("div.chips", chooser(t("Choose files…"), false), chooser(t("Choose a folder…"), true)),
    extras,
    el("p.quiet", t("Files stay on this machine, and are not kept. For research: this is not a medical device.")),
  );
  const ondragover = (event) => (event.preventDefault(), zone.classList.add("over"));
  return {
    element: el("section.page", { ondrop, ondragover, ondragleave: () => zone.classList.remove("over") }, el("div.stack", zone, results)),
    enter: () => (model ??= get("model")).then(showNeeds),
  };
}
