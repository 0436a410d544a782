// One plane of one image on a canvas. The stage owns the zoom, the window and the place in a volume.

import { brush, COLOURS, clamp, el, onDrag } from "./dom.js";
import { figure, t } from "./words.js";

/** The volume's axes that run down and across a plane. */
const inPlane = (axis) => [0, 1, 2].filter((it) => it !== axis);

/** The patient's sides at the left and the right of an axial, a coronal and a sagittal plane. */
const SIDES = ["RL", "RL", "AP"];

export class Pane {
  constructor(stage, layer, axis) {
    Object.assign(this, { stage, layer, axis, plane: null, picture: document.createElement("canvas") });
    this.canvas = el("canvas", {
      role: "img",
      "aria-label": t("The sample"),
      oncontextmenu: (event) => event.preventDefault(),
    });
    [this.title, this.readout] = [el("span.corner.top"), el("span.corner.bottom")];
    this.element = el("div.pane", this.canvas, this.title, this.readout);
    this.facing = layer.stack ?? axis;
    const sides = layer.oriented ? SIDES[this.facing] : (layer.sides ?? "");
    this.element.append(...[...sides].map((it, at) => el(`span.corner.${at ? "right" : "left"}`, it)));
    this.canvas.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    this.canvas.addEventListener("dblclick", () => stage.enlarge(axis));
    this.canvas.addEventListener("pointermove", (event) => this.point(event));
    this.canvas.addEventListener("pointerleave", () => this.label());
    onDrag(this.canvas, {
      move: (_, dx, dy, down) =>
        down.button === 2 || down.shiftKey
          ? stage.adjust(-dy / 300, 2 ** (dx / 200))
          : stage.pan(axis, dx / this.span, dy / this.span),
      end: (event, moved) => !moved && layer.volume && stage.moveTo(layer, this.voxelAt(event)),
    });
  }

  get hasSlices() {
    return this.layer.volume || this.layer.stack !== undefined;
  }

  /** Fetches the plane at the layer's place. While one is on its way, only the latest wish is kept. */
  async update() {
    if (this.fetching) return;
    this.fetching = true;
    try {
      while (this.plane?.at !== this.layer.place[this.axis]) {
        this.plane = await this.layer.plane(this.axis, this.layer.place[this.axis]);
        this.draw();
      }
    } finally {
      this.fetching = false;
    }
  }

  draw() {
    const { plane, stage, axis } = this;
    const { context, width, height } = brush(this.canvas);
    if (!plane || !width) return;
    const [down, across] = inPlane(axis).map((it) => this.layer.spacing?.[it] ?? 1);
    const scale = Math.min(width / (plane.width * across), height / (plane.height * down)) * stage.view.zoom;
    const [panX, panY] = stage.view.pans[axis];
    this.span = Math.min(width, height) * stage.view.zoom;
    this.toScreen = new DOMMatrix()
      .translate(width / 2 + panX * this.span, height / 2 + panY * this.span)
      .scale(scale * across, scale * down)
      .translate(-plane.width / 2, -plane.height / 2);
    context.save();
    context.transform(this.toScreen.a, 0, 0, this.toScreen.d, this.toScreen.e, this.toScreen.f);
    context.imageSmoothingQuality = this.toScreen.a < 1 ? "medium" : "low";
    context.drawImage(this.windowed(), 0, 0);
    if (stage.masks && plane.heat) context.drawImage(orange(plane.heat), 0, 0, plane.width, plane.height);
    context.restore();
    if (stage.masks && plane.mask) this.drawMask(context);
    if (this.layer.volume) this.drawMarks(context, width, height);
    this.label();
  }

  windowed() {
    const { plane, picture } = this;
    const [low, high] = this.stage.windowOf(this.layer);
    if (this.drawn?.plane === plane && this.drawn.low === low && this.drawn.high === high) return picture;
    const image = new ImageData(plane.width, plane.height);
    const [pixels, values, gain, step] = [
      image.data,
      plane.values,
      255 / (high - low),
      this.layer.colours === 3 ? 1 : 0,
    ];
    for (let to = 0, from = 0; to < pixels.length; to += 4, from += 1 + 2 * step) {
      pixels[to] = (values[from] - low) * gain;
      pixels[to + 1] = (values[from + step] - low) * gain;
      pixels[to + 2] = (values[from + 2 * step] - low) * gain;
      pixels[to + 3] = 255;
    }
    Object.assign(picture, { width: plane.width, height: plane.height }).getContext("2d").putImageData(image, 0, 0);
    this.drawn = { plane, low, high };
    return picture;
  }

  drawMask(context) {
    context.lineWidth = 1.5;
    this.plane.outlines ??= outlines(this.plane);
    for (const [code, outline] of this.plane.outlines) {
      const path = new Path2D();
      path.addPath(outline, this.toScreen);
      context.strokeStyle = COLOURS[code % COLOURS.length];
      context.stroke(path);
    }
  }

  /** Where the other two planes cut this one, at the edges, so that nothing covers the finding. */
  drawMarks(context, width, height) {
    const [down, across] = inPlane(this.axis).map((it) => this.layer.place[it] + 0.5);
    const { x, y } = this.toScreen.transformPoint({ x: across, y: this.axis ? this.plane.height - down : down });
    context.fillStyle = "#56b4e9";
    for (const box of [
      [x - 1, 0, 2, 10],
      [x - 1, height - 10, 2, 10],
      [0, y - 1, 10, 2],
      [width - 10, y - 1, 10, 2],
    ])
      context.fillRect(...box);
  }

  label(value) {
    const { layer, axis, plane } = this;
    if (!plane) return;
    const name = layer.spacing || layer.oriented ? [t("Axial"), t("Coronal"), t("Sagittal")][this.facing] : t("Slice");
    this.title.textContent = [layer.title, this.hasSlices && `${name} ${plane.at + 1} / ${layer.shape[axis]}`]
      .filter(Boolean)
      .join(" · ");
    const [low, high] = this.stage.windowOf(layer);
    const window =
      layer.deep &&
      axis === this.stage.view.axis &&
      t("Width {width}, level {level}", { width: figure(high - low), level: figure((high + low) / 2) });
    this.readout.textContent = [window, value !== undefined && t("Value {value}", { value: figure(value) })]
      .filter(Boolean)
      .join(" · ");
  }

  pixelAt(event) {
    const { x, y } = this.toScreen.inverse().transformPoint({ x: event.offsetX, y: event.offsetY });
    return [clamp(Math.floor(y), 0, this.plane.height - 1), clamp(Math.floor(x), 0, this.plane.width - 1)];
  }

  voxelAt(event) {
    const [[y, x], [down, across]] = [this.pixelAt(event), inPlane(this.axis)];
    return Object.assign([...this.layer.place], { [down]: this.axis ? this.plane.height - 1 - y : y, [across]: x });
  }

  point(event) {
    if (!this.toScreen || !this.layer.deep || this.layer.colours > 1) return;
    const [y, x] = this.pixelAt(event);
    this.label(this.plane.values[y * this.plane.width + x]);
  }

  wheel(event) {
    event.preventDefault();
    if (this.hasSlices && !event.ctrlKey) {
      // A touchpad sends many small steps, and a wheel one large one for each notch.
      this.wheeled = (this.wheeled ?? 0) + (event.deltaMode ? 40 : 1) * event.deltaY;
      if (Math.abs(this.wheeled) < 40) return;
      this.stage.scroll(this.axis, -Math.sign(this.wheeled), this.layer.volume ? undefined : [this.layer]);
      this.wheeled = 0;
      return;
    }
    const fromCentre = [event.offsetX - this.canvas.clientWidth / 2, event.offsetY - this.canvas.clientHeight / 2];
    this.stage.zoom(
      2 ** (-clamp(event.deltaY, -100, 100) / 300),
      this.axis,
      fromCentre.map((it) => it / this.span),
    );
  }
}

function orange({ values, width, height }) {
  const [image, canvas] = [new ImageData(width, height), el("canvas", { width, height })];
  for (const [at, value] of values.entries()) image.data.set([255, 140, 0, 0.75 * value], 4 * at);
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

/** For each structure, the edges between its pixels and any others. */
function outlines({ mask, width, height }) {
  const paths = new Map();
  for (let at = 0; at < mask.length; at++) {
    const code = mask[at];
    if (!code) continue;
    const [x, y] = [at % width, Math.floor(at / width)];
    const path = paths.get(code) ?? paths.set(code, new Path2D()).get(code);
    const edge = (left, top, right, bottom) => {
      path.moveTo(left, top);
      path.lineTo(right, bottom);
    };
    if (!x || mask[at - 1] !== code) edge(x, y, x, y + 1);
    if (x === width - 1 || mask[at + 1] !== code) edge(x + 1, y, x + 1, y + 1);
    if (!y || mask[at - width] !== code) edge(x, y, x + 1, y);
    if (y === height - 1 || mask[at + width] !== code) edge(x, y + 1, x + 1, y + 1);
  }
  return paths;
}
