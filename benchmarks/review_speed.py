"""The review app's four waits, as a person at the browser has them. It needs Playwright and Chromium.

python benchmarks/review_speed.py RUN FOLDER_OF_PICTURES [FLAGS OF foldwise review ...]
"""

import argparse
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

TARGETS = {"open": 3000, "filter": 200, "next picture": 100, "dropped picture": 1000}
STARTS, DECISIONS, DROPS = 5, 40, 8
GLANCE_MS = 400  # a quick reviewer's time on one picture

# From a key, a choice or a drop to the frame after `selector` matches.
STOPWATCH = """selector => { window.waited = new Promise((done) => {
  const start = (event) => {
    const look = () => document.querySelector(selector)
      ? requestAnimationFrame(() => setTimeout(() => done(performance.now() - event.timeStamp))) : setTimeout(look, 2);
    setTimeout(look);
    for (const kind of ["keydown", "change"]) removeEventListener(kind, start, true);
  };
  for (const kind of ["keydown", "change"]) addEventListener(kind, start, true);
}) }"""
THUMBNAILS = """async () => { const start = performance.now();
  const inView = [...document.querySelectorAll(".tiles img")]
    .filter((it) => it.getBoundingClientRect().top < innerHeight);
  await Promise.all(inView.map((it) => it.decode())); return performance.now() - start }"""


def timed(page, selector, act, *arguments, **keywords):
    page.evaluate(STOPWATCH, selector)
    act(*arguments, **keywords)
    return page.evaluate("window.waited")


def use(page, pictures, waits):
    page.keyboard.type("Benchmark\n")
    for _ in range(DECISIONS):
        rows = page.wait_for_selector(".floor[data-rows]").get_attribute("data-rows")
        page.wait_for_timeout(GLANCE_MS)
        page.wait_for_selector("[data-gate=open]")
        waits["next picture"].append(timed(page, f".floor:not([data-rows='{rows}'])", page.keyboard.press, "u"))

    page.click("[href='#explore']")
    for name in ("label", "answer", "flag", "fold"):
        choices = page.wait_for_selector(f"[name={name}]").evaluate("it => it.length")
        for index in (*range(1, choices), 0):
            page.wait_for_timeout(GLANCE_MS)
            waits["filter"].append(timed(page, ".tiles", page.select_option, f"[name={name}]", index=index))
            waits["filter, with every thumbnail in view"].append(waits["filter"][-1] + page.evaluate(THUMBNAILS))

    with page.expect_response("**/api/model"):
        page.click("[href='#try']")
    for picture in pictures:
        page.evaluate("document.querySelector('.answer')?.remove()")
        start = time.perf_counter()
        waits["dropped picture"].append(
            timed(page, ".answer", page.locator("[type=file]").first.set_input_files, picture)
        )
        page.wait_for_selector("img.heat")
        waits["dropped picture, with its heat map"].append(1000 * (time.perf_counter() - start))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("pictures", type=Path)
    given, flags = parser.parse_known_args()
    names = (*TARGETS, "filter, with every thumbnail in view", "dropped picture, with its heat map")
    waits = {name: [] for name in sorted(names, key=lambda it: list(TARGETS).index(it.split(",")[0]))}
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as scratch:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        words = [
            sys.executable,
            "-m",
            "foldwise",
            "review",
            given.run,
            "--no-browser",
            "--corrections",
            f"{scratch}/c.csv",
        ]
        for number in range(STARTS):
            page, start = browser.new_page(viewport={"width": 1366, "height": 768}), time.perf_counter()
            with subprocess.Popen([*words, *flags], stdout=subprocess.PIPE, text=True) as app:
                try:
                    page.goto(app.stdout.readline().split()[-1])
                    page.wait_for_selector("[name=reviewer]")
                    waits["open"].append(1000 * (time.perf_counter() - start))
                    if number == STARTS - 1:
                        use(page, sorted(it for it in given.pictures.iterdir() if it.is_file())[:DROPS], waits)
                finally:
                    app.terminate()
            page.close()
    print("| wait | times | median, ms | slowest, ms | target, ms |\n|---|---|---|---|---|")
    for name, it in waits.items():
        print(f"| {name} | {len(it)} | {statistics.median(it):.0f} | {max(it):.0f} | {TARGETS.get(name, '')} |")


if __name__ == "__main__":
    main()
