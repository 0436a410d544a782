// Asking the server, and saying so when that fails.

import { el, fill } from "./dom.js";
import { t } from "./words.js";

export async function ask(path, options) {
  const response = await fetch(`api/${path}`, options).catch(() => {
    throw new Error(t("The app is not answering, so nothing was saved. Start it again, and open its new address."));
  });
  if (response.ok) return response;
  throw new Error(t((await response.json().catch(() => ({}))).error ?? response.statusText));
}

export const get = async (path, options) => (await ask(path, options)).json();

export const post = (path, content = {}) =>
  get(path, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(content) });

const notice = el("div.notice", { role: "alert" });

export function complain(error) {
  ([...document.querySelectorAll("dialog[open]")].at(-1) ?? document.body).append(notice);
  fill(notice, el("span", error.message), el("button", { onclick: calm }, t("Close")));
}

export const calm = () => notice.remove();
