// The English wording is the key into zh.json.

let catalogue = {};
export let language = "en";

export async function chooseLanguage(ofTheRun) {
  language = localStorage.getItem("language") ?? (ofTheRun === "zh" || navigator.language.startsWith("zh") ? "zh" : "en");
  document.documentElement.lang = language === "zh" ? "zh-Hans" : "en";
  if (language === "zh") catalogue = await (await fetch("static/zh.json")).json();
}

export function switchLanguage() {
  localStorage.setItem("language", language === "zh" ? "en" : "zh");
  location.reload();
}

export function t(wording, values = {}) {
  const shown = (it) => (typeof it === "number" ? it.toLocaleString("en") : it);
  const own = Object.hasOwn(catalogue, wording) ? catalogue[wording] : wording;
  return own.replace(/\{(\w+)\}/g, (whole, name) => (Object.hasOwn(values, name) ? shown(values[name]) : whole));
}

export const figure = (number) => String(Number(Number(number).toPrecision(4)));
export const percent = (share, digits = 0) => (Number.isFinite(share) ? `${(100 * share).toFixed(digits)} %` : "–");
