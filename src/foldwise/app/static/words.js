// The English wording is the key into zh.json.

const YEAR = 365 * 24 * 3600;
let catalogue = {};
export let language = "en";

/** The choice is a cookie, since all other storage is lost with the port, which is new at every start. */
export async function chooseLanguage(ofTheRun) {
  const chosen = document.cookie.match(/\bfoldwise-language=(en|zh)/)?.[1];
  language = chosen ?? (ofTheRun === "zh" || navigator.language.startsWith("zh") ? "zh" : "en");
  document.documentElement.lang = language === "zh" ? "zh-Hans" : "en";
  if (language === "zh") catalogue = await (await fetch("static/zh.json")).json();
}

export function switchLanguage() {
  // biome-ignore lint/suspicious/noDocumentCookie: older browsers have no cookieStore
  document.cookie = `foldwise-language=${language === "zh" ? "en" : "zh"}; path=/; max-age=${YEAR}; samesite=strict`;
  location.reload();
}

export function t(wording, values = {}) {
  const shown = (it) => (typeof it === "number" ? it.toLocaleString("en") : it);
  const own = Object.hasOwn(catalogue, wording) ? catalogue[wording] : wording;
  return own.replace(/\{(\w+)\}/g, (whole, name) => (Object.hasOwn(values, name) ? shown(values[name]) : whole));
}

export const figure = (number) => String(Number(Number(number).toPrecision(4)));
export const percent = (share, digits = 0) => (Number.isFinite(share) ? `${(100 * share).toFixed(digits)} %` : "–");

/** As on the clinician's page: never 0 or 100, since no answer is certain. */
export const chance = (share) =>
  share < 0.001 ? "< 0.1 %" : share > 0.99 ? "> 99 %" : `${Number((100 * share).toPrecision(2))} %`;
