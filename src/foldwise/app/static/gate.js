// A decision needs its picture to have been on the screen.

import { complain } from "./server.js";

const GLANCE_MS = 500; // the longest gap of a double click, by the usual setting

/** Says on `element` whether it is "working", "showing" a new picture, or "open" to a decision. */
export class Gate {
  constructor(element) {
    this.element = element;
    this.turn = 0;
    this.set("working");
  }

  get isOpen() {
    return this.state === "open";
  }

  get isWorking() {
    return this.turn > 0 && this.state === "working";
  }

  set(state) {
    this.state = state;
    this.element.dataset.gate = state;
    this.element.setAttribute("aria-busy", state !== "open");
  }

  /** Does a task that changes the screen, unless one is under way. The gate opens a glance after it is painted. */
  async change(task) {
    if (this.isWorking) return;
    const turn = ++this.turn;
    this.set("working");
    try {
      await task();
    } catch (error) {
      complain(error);
    } finally {
      this.set("showing");
      // A hidden page paints no frame.
      requestAnimationFrame(() => setTimeout(() => turn === this.turn && this.set("open"), GLANCE_MS));
    }
  }

  /** The same for a task that saves something. A key or click that comes too early is dropped, and never queued. */
  async decide(task) {
    if (this.isOpen) await this.change(task);
  }
}
