// Dropping files on the model.

import { answerCard } from "./answer.js";
import { button, el, fill } from "./dom.js";
import { ask, get } from "./server.js";
import { changes, work } from "./session.js";
import { t } from "./words.js";

/** Each file under a dropped folder, with its path. */
async function walk(entry) {
  if (entry instanceof File) return [[entry.name, entry]];
  if (entry.isFile) return [[entry.fullPath.slice(1), await new Promise((...ends) => entry.file(...ends))]];
  const [reader, inside] = [entry.createReader(), []];
  let some;
  do {
    some = await new Promise((...ends) => reader.readEntries(...ends));
    inside.push(...some);
  } while (some.length);
  return (await Promise.all(inside.map(walk))).flat();
}

async function* lines(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let part = await reader.read(); !part.done; part = await reader.read()) {
    const whole = (rest + part.value).split("\n");
    rest = whole.pop();
    for (const line of whole.map((it) => JSON.parse(it))) {
      if (line.failed) throw new Error(t("The heat map could not be drawn."));
      yield line;
    }
  }
}

/** Resolves with the answers, and with `later`, which gives each one's heat maps as they come. */
async function send(model, files, fields, signal) {
  const { most_bytes, most_files } = model;
  if (files.length + 3 > most_files || files.reduce((sum, [, it]) => sum + it.size, 0) > most_bytes)
    throw new Error(
      t("That is too much. Drop fewer than {files} files, of {megabytes} MB in all.", {
        files: most_files,
        megabytes: most_bytes / 2 ** 20,
      }),
    );
  const body = new FormData();
  for (const [name, value] of Object.entries(fields)) body.append(name, value);
  for (const [name, file] of files) body.append("files", file, name);
  const later = lines(await ask("try", { method: "POST", body, signal }));
  return { ...(await later.next()).value, later };
}

function chooser(title, webkitdirectory, take) {
  function onchange() {
    const files = [...input.files].map((it) => [it.webkitRelativePath || it.name, it]);
    input.value = "";
    if (files.length) take(files);
  }
  const input = el("input", { type: "file", multiple: true, webkitdirectory, hidden: true, onchange });
  return [input, button(title, () => input.click())];
}

export function tryTab() {
  const [results, needs] = [el("div.stack", { "aria-live": "polite" }), el("div.needs")];
  let [asking, sending, held] = [null, null, { files: [], marked: 0 }];

  function describe() {
    asking ??= get("model");
    return asking;
  }

  /** A drop is a new patient. Only one that is refused alone, and pairs an image with a mask, joins the last. */
  async function answer(model, files, signal) {
    const earlier = held;
    held = { files, marked: 0 };
    try {
      return [files, await send(model, files, {}, signal)];
    } catch (refusal) {
      if (!model.masks || !earlier.files.length || signal.aborted) throw refusal;
      const both = [...earlier.files, ...files];
      return [both, await send(model, both, { marked: earlier.marked }, signal).catch(() => Promise.reject(refusal))];
    }
  }

  async function take(dropped) {
    sending?.abort();
    sending = new AbortController();
    const { signal } = sending;
    fill(results, el("p.quiet", t("Working…")));
    try {
      const model = await describe();
      const [files, { answers, marked, guide, later }] = await answer(model, dropped, signal);
      signal.throwIfAborted();
      held = { files, marked };
      const again = (it) => (values) => send(model, files, { case: it.case, values: JSON.stringify(values) }, signal);
      const cards = answers.map((it) => answerCard(it, model.form, again(it)));
      const more =
        model.cases &&
        el(
          "div.chips",
          chooser(t("Add files to these…"), false, (it) => take([...files, ...it])),
        );
      fill(
        results,
        cards.map((it) => it.element),
        more,
        guide.map((it) => el("p.quiet", it)),
      );
      zone.classList.add("used");
      for await (const { row, heat_maps } of later) cards[row].showFirstMaps(heat_maps);
    } catch (error) {
      if (signal.aborted) return;
      const warning = el("p.warning", { role: "alert" }, error.message);
      if (results.querySelector(".answer")) results.prepend(warning);
      else fill(results, warning);
    }
  }

  async function ondrop(event) {
    event.preventDefault();
    zone.classList.remove("over");
    const found = [...event.dataTransfer.items]
      .filter((it) => it.kind === "file")
      .map((it) => it.webkitGetAsEntry() ?? it.getAsFile());
    const files = (await Promise.all(found.map(walk))).flat();
    if (files.length) take(files);
  }

  function showNeeds({ cases, views, masks }) {
    fill(
      needs,
      cases && el("span", t("Drop all of one case's images together.")),
      views.length > 0 && el("span", t("Each file's name must hold its view: {views}.", { views: views.join(", ") })),
      masks &&
        el("span", t("It also takes a mask for each image. Drop them too, named after the images, as in x_mask.png.")),
    );
  }

  // The next reviewer may be blind to samples that the last one had seen.
  changes.addEventListener("work", () => {
    for (const it of results.querySelectorAll(".tile")) it.hidden = work.veiled.has(Number(it.dataset.row));
  });

  const zone = el(
    "div.zone",
    el("h2", t("Drop a picture, a volume or a DICOM folder")),
    el("div.chips", chooser(t("Choose files…"), false, take), chooser(t("Choose a folder…"), true, take)),
    needs,
    el("p.quiet", t("Files stay on this machine, and are not kept. For research: this is not a medical device.")),
  );
  const [ondragover, ondragleave] = [() => zone.classList.add("over"), () => zone.classList.remove("over")];
  return {
    element: el("section.page", { ondrop, ondragover, ondragleave }, el("div.stack", zone, results)),
    enter: () => describe().then(showNeeds),
  };
}
