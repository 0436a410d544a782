// The viewer: one sample, or a pair side by side. All panes share one zoom and one window, so they can be compared.

import { COLOURS, clamp, el, fill, keyed } from "./dom.js";
import { lookAt } from "./looks.js";
import { Pane } from "./pane.js";
import { t } from "./words.js";

const PAN_STEP = 0.08;

export class Stage {
  constructor(look = lookAt) {
    Object.assign(this, { look, panes: [], looks: [], masks: true, turn: 0 });
    [this.floor, this.tools] = [el("div.floor"), el("div.tools", { role: "toolbar", "aria-label": t("Viewer") })];
    this.element = el("div.stage", this.floor, this.tools);
    new ResizeObserver(() => this.draw()).observe(this.floor);
  }

  /** Resolves once the pictures are drawn, or the reason why they cannot be is shown. The same ones stay as they are. */
  async show(rows, page) {
    if (this.isDrawn && page === undefined && String(rows) === String(this.rows)) return;
    page ??= 0;
    const turn = ++this.turn;
    this.floor.classList.add("waiting");
    const looks = await Promise.all(rows.map((row) => this.look(row, page))).catch((error) => error);
    if (turn !== this.turn) return;
    Object.assign(this, { rows, page, panes: [], looks: looks instanceof Error ? [] : looks });
    if (looks instanceof Error) {
      fill(this.floor, el("p.failure", { role: "alert" }, looks.message));
      fill(this.tools);
    } else {
      await this.reset();
      this.showTools();
    }
    this.floor.classList.remove("waiting");
    this.floor.dataset.rows = rows;
  }

  get isDrawn() {
    return this.panes.length > 0 && this.panes.every((it) => it.plane);
  }

  get layers() {
    return this.looks.flatMap((it) => it.layers);
  }

  reset() {
    for (const layer of this.layers) layer.place = [...layer.centre];
    this.view = {
      zoom: this.looks[0].zoom ?? 1,
      pans: [
        [0, 0],
        [0, 0],
        [0, 0],
      ],
      shift: 0,
      gain: 1,
      preset: null,
      axis: this.layers[0].axis,
    };
    for (const slider of this.tools.querySelectorAll("input")) slider.value = 0;
    return this.arrange();
  }

  arrange() {
    const alone = this.layers.length === 1;
    const paneOf = (layer, axis) => this.panes[this.panes.push(new Pane(this, layer, axis)) - 1].element;
    const axes = [0, 1, 2].map((it) => (it + this.view.axis) % 3);
    const planes = (layer) =>
      layer.volume
        ? el(
            `div.planes${alone ? ".wide" : ""}`,
            axes.map((it) => paneOf(layer, it)),
          )
        : paneOf(layer, 0);
    const sample = ({ layers, changed }) => {
      const columns = Math.ceil(Math.sqrt((layers.length * (layers.length > 4 ? 1.5 : 1)) / this.looks.length));
      const warning = changed && el("p.changed", { role: "alert" }, t("This file has changed since the run."));
      return el(
        "div.sample",
        { style: { gridTemplateColumns: `repeat(${columns}, 1fr)` } },
        layers.map(planes),
        warning,
      );
    };
    this.panes = [];
    fill(this.floor, this.looks.map(sample));
    return Promise.all(this.panes.map((it) => it.update()));
  }

  showTools() {
    const [look] = this.looks;
    const pages = Math.max(...this.looks.map((it) => it.pages));
    const structures = this.layers.map((it) => it.structures).find((it) => it.length) ?? [];
    const slider = (title, reach, set) =>
      el(
        "label.slider",
        title,
        el("input", {
          type: "range",
          min: -reach,
          max: reach,
          step: reach / 50,
          value: 0,
          oninput: (event) => set(event.target.valueAsNumber),
        }),
      );
    this.sliders = [
      slider(t("Brightness"), 1, (shift) => this.change({ shift })),
      slider(t("Contrast"), 3, (it) => this.change({ gain: 2 ** it })),
    ];
    fill(
      this.tools,
      el("button", { onclick: () => this.zoom(1 / 1.25), "aria-label": t("Zoom out") }, "−"),
      el("button", { onclick: () => this.zoom(1.25), "aria-label": t("Zoom in") }, "+"),
      this.sliders,
      look.presets.map(([name, window]) => el("button", { onclick: () => this.usePreset(window) }, t(name))),
      look.volume && keyed("P", t("Next plane"), () => this.enlarge((this.view.axis + 1) % 3)),
      structures.length > 0 && keyed("M", t("Masks"), () => this.toggleMasks()),
      look.hasHeat && keyed("M", t("Heat map"), () => this.toggleMasks()),
      structures.length > 1 &&
        structures.map((name, at) =>
          el("span.key", el("i", { style: { background: COLOURS[(at + 1) % COLOURS.length] } }), name),
        ),
      pages > 1 && [
        keyed("[", t("Back"), () => this.turnPage(-1)),
        t("Page {page} of {pages}", { page: this.page + 1, pages }),
        keyed("]", t("More"), () => this.turnPage(1)),
      ],
      keyed("F", t("Reset"), () => this.reset()),
    );
  }

  draw() {
    for (const pane of this.panes) pane.draw();
  }

  change(settings) {
    Object.assign(this.view, settings);
    this.draw();
  }

  windowOf(layer) {
    const [low, high] = this.view.preset ?? layer.window;
    const [level, half] = [(low + high) / 2 - this.view.shift * (high - low), (high - low) / 2 / this.view.gain];
    return [level - half, level + half];
  }

  adjust(brighter, sharper) {
    Object.assign(this.view, {
      shift: this.view.shift + brighter / this.view.gain,
      gain: clamp(this.view.gain * sharper, 1 / 16, 64),
    });
    [this.sliders[0].control.value, this.sliders[1].control.value] = [this.view.shift, Math.log2(this.view.gain)];
    this.draw();
  }

  usePreset(preset) {
    Object.assign(this.view, { preset, shift: 0, gain: 1 });
    this.adjust(0, 1);
  }

  /** About `fixed`, a point of the pane that stays where it is. */
  zoom(factor, axis = 0, fixed = [0, 0]) {
    const zoom = clamp(this.view.zoom * factor, 0.25, 64);
    const drift = this.view.zoom / zoom - 1;
    this.view.zoom = zoom;
    this.pan(axis, fixed[0] * drift, fixed[1] * drift);
  }

  pan(axis, dx, dy) {
    this.view.pans[axis] = [dx, dy].map((it, at) => this.view.pans[axis][at] + it);
    this.draw();
  }

  scroll(axis, steps, layers = this.layers) {
    for (const layer of layers) layer.place[axis] = clamp(layer.place[axis] + steps, 0, layer.shape[axis] - 1);
    this.follow();
  }

  moveTo(clicked, voxel) {
    for (const layer of this.layers) if (String(layer.shape) === String(clicked.shape)) layer.place = [...voxel];
    this.follow();
  }

  follow() {
    this.draw();
    for (const pane of this.panes) pane.update();
  }

  enlarge(axis) {
    if (!this.looks[0].volume) return;
    this.view.axis = axis;
    this.arrange();
  }

  toggleMasks() {
    this.masks = !this.masks;
    this.draw();
  }

  turnPage(step) {
    const pages = Math.max(...this.looks.map((it) => it.pages));
    if (pages > 1) this.show(this.rows, (this.page + step + pages) % pages);
  }

  /** What the key does here, if anything. */
  action({ key, shiftKey }) {
    if (!this.panes.length) return undefined;
    const [axis, sign, presets] = [this.view.axis, shiftKey ? -1 : 1, this.looks[0].presets.map((it) => it[1])];
    const way = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] }[key];
    if (way && shiftKey) return () => this.pan(axis, ...way.map((it) => (it * PAN_STEP) / this.view.zoom));
    const [closer, further] = [() => this.zoom(1.25), () => this.zoom(1 / 1.25)];
    return {
      "+": closer,
      "=": closer,
      i: closer,
      "-": further,
      o: further,
      arrowup: () => this.scroll(axis, 1),
      arrowdown: () => this.scroll(axis, -1),
      pageup: () => this.scroll(axis, 10),
      pagedown: () => this.scroll(axis, -10),
      b: () => this.adjust(0.08 * sign, 1),
      c: () => this.adjust(0, 1.2 ** sign),
      w: () => this.usePreset(presets[presets.indexOf(this.view.preset) + 1] ?? null),
      p: () => this.enlarge((axis + 1) % 3),
      m: () => this.toggleMasks(),
      f: () => this.reset(),
      "[": () => this.turnPage(-1),
      "]": () => this.turnPage(1),
    }[key.toLowerCase()];
  }
}
