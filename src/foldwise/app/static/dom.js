// Building the page. Text only ever becomes a text node, so nothing that a user wrote can be markup.

/** el("button.primary", {onclick}, "Save"). A name with a dash is an attribute, and any other a property. */
export function el(selector, ...parts) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  for (const [name, value] of Object.entries(parts[0]?.constructor === Object ? parts.shift() : {})) {
    if (name.includes("-") || name === "role") node.setAttribute(name, value);
    else if (name === "style") Object.assign(node.style, value);
    // Not as a property, whose handler cancels the event by returning false.
    else if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else node[name] = value;
  }
  return fill(node, ...parts);
}

export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((it) => it || it === 0));
  return node;
}

/** For news that comes unasked. A button that is replaced while it is pressed loses the click, so equal ones stay. */
export function refill(node, ...children) {
  const made = fill(node.cloneNode(), children);
  return made.isEqualNode(node) ? node : fill(node, ...made.childNodes);
}

export const kbd = (key) => el("kbd", { "aria-hidden": true }, key);

export const button = (text, onclick, classes = "") => el(`button${classes}`, { type: "button", onclick }, text);

export const keyed = (key, text, onclick, classes = "") =>
  el(`button${classes}`, { type: "button", onclick, "aria-keyshortcuts": key }, kbd(key), el("span", text));

export const field = (title, control) => el("label.field", el("span", title), control);

export function form(selector, submit, ...children) {
  function onsubmit(event) {
    event.preventDefault();
    submit();
  }
  return el(`form${selector}`, { onsubmit }, children);
}

/** `choices` are [value, text]. A `value` that is none of them leaves the first chosen. */
export function select(name, choices, onchange, value) {
  const options = choices.map(([own, text]) => el("option", { value: own, selected: String(own) === value }, text));
  return el("select", { name, onchange: ({ target }) => onchange(target.value) }, options);
}

export function facts(rows) {
  const given = rows.filter((it) => it && (it[1] || it[1] === 0));
  return el(
    "dl.facts",
    given.map(([name, value]) => [el("dt", name), el("dd", value)]),
  );
}

export const topDialog = () => [...document.querySelectorAll("dialog[open]")].at(-1);

/** Shows a modal dialog. `build` gets a function that closes it with an answer; Escape gives undefined. */
export function dialog(selector, title, build) {
  return new Promise((resolve) => {
    let answer;
    function close(given) {
      answer = given;
      node.close();
    }
    function onclose() {
      node.remove();
      resolve(answer);
    }
    const node = el(`dialog${selector}`, { "aria-label": title, onclose });
    document.body.append(fill(node, build(close, node)));
    node.showModal();
  });
}

/** While `holder` is the top dialog or, if it is none, while there is no dialog: `action` says what a key does. */
export function onKeys(holder, action) {
  function onKey(event) {
    if (event.defaultPrevented || isTyping(event) || topDialog() !== holder) return;
    const act = action(event);
    if (!act) return;
    event.preventDefault();
    act();
  }
  addEventListener("keydown", onKey);
  holder?.addEventListener("close", () => removeEventListener("keydown", onKey));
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

/** Whether the key belongs to the control that has the focus. An empty field for numbers leaves letters alone. */
function isTyping(event) {
  const { target, key } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return true;
  if (target.matches("[inputmode=decimal]"))
    return !(target.value ? /^Arrow(Up|Down)$/ : /^([a-z?]|Arrow.+)$/i).test(key);
  if (target.matches("[type=range]")) return /^(Arrow|Page|Home|End)/.test(key);
  return target.matches("textarea, select, input:not([type=checkbox])");
}

export const clamp = (value, low, high) => Math.min(high, Math.max(low, value));

export const COLOURS = [
  "#56b4e9",
  "#f0a030",
  "#3ecf9a",
  "#e68ac3",
  "#f0e442",
  "#ff7a50",
  "#9d8cff",
  "#b9c4d0",
  "#8fd35a",
  "#4fd8e0",
];
