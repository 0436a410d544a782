import { dialog, el, keyed } from "./dom.js";
import { t } from "./words.js";

export function showHelp() {
  const groups = {
    [t("Deciding")]: [
      ["1 2 3", t("Give a label, or tick a finding")],
      ["K", t("Keep the label, once it is shown")],
      ["X", t("Exclude, with a reason")],
      ["U", t("Unsure")],
      ["S D", t("Same or different, for a pair")],
      ["R", t("Show the label first; that decision is then not blind")],
      ["N", t("Write a note")],
      ["Z", t("Undo the decision that is shown")],
      ["← →", t("Back, or skip")],
      ["Q", t("The next queue")],
    ],
    [t("Looking")]: [
      ["+ − I O", t("Zoom in and out, as the wheel does (in a volume, with Ctrl)")],
      ["Shift ←↑↓→", t("Pan, as dragging does")],
      ["B C", t("More brightness or contrast, and with Shift less. Or drag with the right button")],
      ["W", t("The next CT window")],
      ["↑ ↓", t("The next slice, as the wheel does. A click moves the other planes there")],
      ["P", t("Enlarge the next plane")],
      ["M", t("Show or hide masks, or a heat map")],
      ["[ ]", t("More of a case's images")],
      ["F", t("Reset the view")],
    ],
  };
  const group = ([title, keys]) =>
    el(
      "div.stack",
      el("h2", title),
      el(
        "dl.facts",
        keys.map(([key, it]) => [
          el(
            "dt",
            key.split(" ").map((each) => el("kbd", each)),
          ),
          el("dd", it),
        ]),
      ),
    );
  return dialog(".help", t("Keys"), (close) => [
    el("div.beside", Object.entries(groups).map(group)),
    keyed("Esc", t("Close"), close),
  ]);
}
