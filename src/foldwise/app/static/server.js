// Asking the server, and saying so when that fails.

import { button, el, fill, topDialog } from "./dom.js";
import { language, t } from "./words.js";

function unanswered() {
  throw new Error(t("The app is not answering, so nothing was saved. Start it again, and open its new address."));
}

export async function ask(path, options = {}) {
  const headers = { "Accept-Language": language, ...options.headers };
  const response = await fetch(`api/${path}`, { ...options, headers }).catch(unanswered);
  if (response.ok) return response;
  throw new Error((await response.json().catch(() => ({}))).error ?? response.statusText);
}

export const get = async (path, options) => (await ask(path, options)).json().catch(unanswered);
export const getBytes = async (path) => (await ask(path)).arrayBuffer().catch(unanswered);

/** It arrives even if the page is closed meanwhile. */
export const post = (path, content) =>
  get(path, {
    method: "POST",
    keepalive: true,
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(content),
  });

const notice = el("div.notice", { role: "alert" });

export function complain(error) {
  (topDialog() ?? document.body).append(notice);
  fill(notice, el("span", error.message), button(t("Close"), calm));
}

export const calm = () => notice.remove();
