// Building the page. Text only ever becomes a text node, so nothing that a user wrote can be markup.

/** el("button.primary", {onclick}, "Save"). A name with a dash is an attribute, and any other a property. */
export function el(selector, ...parts) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  for (const [name, value] of Object.entries(parts[0]?.constructor === Object ? parts.shift() : {})) {
    if (name.includes("-") || name === "role") node.setAttribute(name, value);
    else if (name === "style") Object.assign(node.style, value);
    else node[name] = value;
  }
  return fill(node, ...parts);
}

export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((it) => it || it === 0));
  return node;
}

export const keyed = (key, text, onclick, classes = "") =>
  el(`button${classes}`, { type: "button", onclick, "aria-keyshortcuts": key }, el("kbd", { "aria-hidden": true }, key), el("span", text));

export const field = (title, control) => el("label.field", el("span", title), control);

export function select(choices, onchange, value) {
  const node = el("select", { onchange: () => onchange(node.value) }, choices.map(([value, text]) => el("option", { value }, text)));
  if (value !== undefined) node.value = value;
  return node;
}

export const facts = (rows) =>
  el("dl.facts", rows.filter((it) => it && (it[1] || it[1] === 0)).map(([name, value]) => [el("dt", name), el("dd", value)]));

/** Shows a modal dialog. `build` gets a function that closes it with an answer; Escape gives undefined. */
export function dialog(selector, title, build) {
  return new Promise((resolve) => {
    let answer;
    const node = el(`dialog${selector}`, { "aria-label": title, onclose: () => (node.remove(), resolve(answer)) });
    document.body.append(fill(node, build((it) => ((answer = it), node.close()), node)));
    node.showModal();
  });
}

/** A canvas whose drawing is in CSS pixels, however dense the screen. */
export function brush(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  return { context, width, height };
}

/** Calls `move` with each step of a drag, and `end` with whether the pointer moved at all. */
export function onDrag(node, { start, move, end }) {
  node.addEventListener("pointerdown", (down) => {
    let [last, moved] = [down, false];
    node.setPointerCapture(down.pointerId);
    start?.(down);
    node.onpointermove = (event) => {
      moved ||= Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY) > 3;
      if (!moved) return;
      move(event, event.clientX - last.clientX, event.clientY - last.clientY, down);
      last = event;
    };
    node.onpointerup = node.onpointercancel = (event) => {
      node.onpointermove = node.onpointerup = node.onpointercancel = null;
      end?.(event, moved);
    };
  });
}

/** Whether the key belongs to the control that has the focus. A field for numbers leaves letters alone. */
export function isTyping(event) {
  const { target, key } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return true;
  if (target.matches("[inputmode=decimal]")) return !/^([a-z?]|Arrow(Up|Down))$/i.test(key) && !(/^Arrow/.test(key) && !target.value);
  if (target.matches("[type=range]")) return /^(Arrow|Page|Home|End)/.test(key);
  return target.matches("textarea, select, input:not([type=checkbox])");
}

export const clamp = (value, low, high) => Math.min(high, Math.max(low, value));

export const COLOURS = ["#56b4e9", "#f0a030", "#3ecf9a", "#e68ac3", "#f0e442", "#ff7a50", "#9d8cff", "#b9c4d0", "#8fd35a", "#4fd8e0"];
