"""Each job, with real key presses and clicks, in Chromium and in Firefox."""

import ast
import json
import os
import re
import shutil
import time
from pathlib import Path
from urllib.parse import urljoin

import nibabel
import numpy as np
import pandas as pd
import pytest
from data.writers import dicom
from filelock import FileLock
from playwright.sync_api import expect, sync_playwright
from sklearn.metrics import cohen_kappa_score
from workbench import PIXELS

import foldwise
import foldwise.app
from foldwise.corrections.settling import Corrections
from foldwise.data import read_dataset
from foldwise.jobs.files import checksums
from foldwise.options.data import DataOptions
from foldwise.targets.wording import percent
from foldwise.words import catalogue

STATIC = Path(foldwise.app.__file__).with_name("static")
# The colour at a place in a pane, where 0.5, 0.5 is its middle.
COLOUR = "(it, [x, y]) => [...it.getContext('2d').getImageData(x * it.width, y * it.height, 1, 1).data]"
IS_READY = "() => !document.querySelector('[aria-busy=true]')"
# Until `goOn()`, less time passes than a double click may take, however slow the machine is.
STOP_THE_CLOCK = """() => {
  const real = setTimeout;
  window.waits = [];
  window.setTimeout = (act, ms) => (ms >= 450 && ms < 1000 ? waits.push(act) : real(act, ms));
  window.goOn = () => ((window.setTimeout = real), waits.forEach((act) => act()));
}"""
# Until `letGo()`, the page gets no answer to the requests that match.
HOLD_BACK = """pattern => {
  const [real, held] = [fetch, new Promise((resolve) => (window.letGo = resolve))];
  window.fetch = async (it, how) => (it.match(pattern) && (await held), real(it, how));
}"""
IS_IN_SIGHT = """it => {
  const { left, right, top, bottom } = it.getBoundingClientRect();
  return [top + 3, bottom - 3].every((y) => it.contains(document.elementFromPoint((left + right) / 2, y)));
}"""
DROP = """files => {
  const dataTransfer = new DataTransfer();
  for (const [name, all] of files) dataTransfer.items.add(new File([Uint8Array.from(all)], name));
  document.querySelector(".zone").dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""
NOT_SICK = "<img src=x onerror=alert(1)>"
PATIENCE = 120_000
expect.set_options(timeout=PATIENCE)

# Neither browser can look up a name, so it reaches only the app.
BROWSERS = {
    "chromium": (
        ("FOLDWISE_TEST_BROWSER", "chromium", "chromium-browser", "google-chrome"),
        {
            "args": [
                "--disable-background-networking",
                "--disable-quic",
                "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            ]
        },
    ),
    "firefox": (
        ("FOLDWISE_TEST_FIREFOX", "firefox-esr", "firefox"),
        {
            "channel": "moz-firefox",  # a stock Firefox, through WebDriver BiDi
            "firefox_user_prefs": {
                "network.dns.disabled": True,
                "network.trr.mode": 5,
                "network.proxy.type": 0,
                "network.captive-portal-service.enabled": False,
                "dom.push.connection.enabled": False,
                "dom.ipc.processPrelaunch.enabled": False,
                "fission.autostart": False,
            },
        },
    ),
}


class Tab:
    def __init__(self, page):
        self.page = page

    def settle(self):
        self.page.wait_for_function(IS_READY, polling=50)

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            self.settle()

    def click(self, selector):
        self.page.click(selector)
        self.settle()

    def sign_in(self, name):
        expect(self.page.locator("[name=reviewer]")).to_be_focused()
        self.page.keyboard.type(f"{name}\n")
        expect(self.page.locator("header")).to_contain_text(name)
        self.settle()

    def reload(self):
        self.page.reload()
        self.page.wait_for_selector("main section")
        self.settle()

    def middle(self, selector):
        box = self.page.locator(selector).first.bounding_box()
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def drop(self, *paths):
        self.page.locator(".zone [type=file]").first.set_input_files(paths)

    def drag(self, folder, *names):
        """No driver can drag from the desktop, so this one event is made up."""
        self.page.evaluate(DROP, [(it, list((folder / it).read_bytes())) for it in names])

    def go(self, tab):
        """Backwards to the links, since Tab past the page's end would leave it for Firefox's toolbar."""
        link = self.page.locator(f"nav [href='#{tab}']")
        self.page.focus("main")
        for _ in range(8):
            self.page.keyboard.press("Shift+Tab")
            if link.evaluate("it => it === document.activeElement"):
                return self.press("Enter")
        raise AssertionError(f"The keyboard never reaches {tab}")

    @property
    def rows(self):
        return list(map(int, self.page.get_attribute(".floor", "data-rows").split(",")))

    @property
    def tiles(self):
        return self.page.eval_on_selector_all(".tiles .tile", "all => all.map(it => +it.dataset.row)")

    def drawing(self, pane=0):
        return self.page.locator(".pane canvas").nth(pane).evaluate("it => it.toDataURL()")


@pytest.fixture(scope="module", params=BROWSERS)
def browser(request):
    (setting, *names), options = BROWSERS[request.param]
    if not (found := os.environ.get(setting) or next(filter(None, map(shutil.which, names)), None)):
        pytest.skip(f"no {request.param} on PATH, and {setting} is not set")
    with sync_playwright() as playwright:
        launched = getattr(playwright, request.param).launch(executable_path=found, **options)
        yield launched
        launched.close()


@pytest.fixture(scope="module")
def window(browser):
    """One page serves every test, since a new one takes Firefox seconds."""
    page, faults = browser.new_page(), []
    page.set_default_timeout(PATIENCE)
    for kind in ("pageerror", "dialog"):
        page.on(kind, lambda it: faults.append(it))
    page.on("console", lambda it: re.search("Content.Security.Policy", it.text) and faults.append(it.text))
    page.on(
        "request", lambda it: it.url.startswith(("http://127.0.0.1:", "data:", "resource:")) or faults.append(it.url)
    )
    return page, faults


@pytest.fixture
def visit(window, serve):
    """Fails if a page errs, opens a dialog, or asks anything of another address. It ends before the servers do."""
    page, faults = window

    def visit(app, tab="", size=(1100, 640)):
        page.set_viewport_size(dict(zip(("width", "height"), size, strict=True)))
        page.goto(app.address + tab)
        page.wait_for_selector("main section")
        return Tab(page)

    faults.clear()
    yield visit
    page.evaluate("sessionStorage.clear()")
    page.goto(urljoin(page.url, "static/app.css"))  # on a blank page, Firefox gives the keys to its address bar
    page.context.clear_cookies()
    # Firefox counts a request that is cut off by leaving the page as an error.
    assert [it for it in faults if not re.search("The app is not answering|程序没有响应", str(it))] == []


def queue_of(app):
    return [it for (it,) in app.get("run")["queues"]["labels"]]


def saves_waiting(app):
    return FileLock(app.opened.corrections.with_name(".corrections.csv.lock"))


def test_a_blind_review_by_two_and_the_run_that_applies_it(app, serve, run, visit, planted):
    opened, inputs = app.opened, checksums(planted.folder)
    tab = visit(app)
    page = tab.page
    tab.sign_in("Dr <b>Li</b>")
    (row,) = tab.rows
    for asked in page.evaluate("performance.getEntriesByType('resource').map(it => it.name)"):
        heard = app.send(asked.removeprefix(app.address)).content if "/api/" in asked else b""
        assert not any(word in heard for word in (b".png", b"doubtful", b"random")), asked
    expect(page.locator(".side .facts")).to_have_count(0)

    tab.press("n")
    page.keyboard.type("<i>hair</i>\n")
    page.keyboard.press("x")
    page.keyboard.type("1\n")
    expect(page.locator(".last")).to_contain_text("Excluded")
    tab.reload()
    expect(page.locator(".last")).to_contain_text("Excluded: Poor quality")
    tab.press("z")
    assert tab.rows == [row]
    expect(page.locator("[name=note]")).to_have_value("<i>hair</i>")

    queue = queue_of(app)
    for at in queue[:3]:
        assert tab.rows == [at]
        tab.press(str(1 + opened.target.names.index(planted.truth[opened.ids[at]])))
    tab.press("q")
    assert {opened.ids[it] for it in tab.rows} == {"healthy/copy.png", planted.table.file[20]}
    page.keyboard.type("xblurred scan\n")  # a pair has no exclusion, and none of these letters may decide
    tab.press("s")
    saved = app.saved
    assert list(saved.action[:3]) == ["note", "exclude", "undo"]
    assert (list(saved.blind[3:5]), saved.action.iloc[-1]) == (["false", "true"], "same")
    for name, rows in (("Dr <b>Li</b>", queue[3:]), ("Wang", queue[:12])):
        for at in rows:
            app.decide([at], "label", reviewer=name, label=planted.truth[opened.ids[at]])

    tab.go("finish")
    expect(page.locator("text=Start the corrected run")).to_be_enabled()
    place = tab.middle("text=Start the corrected run")
    page.mouse.click(*place)
    expect(page.get_by_role("button", name="Stop")).to_be_visible()
    page.mouse.click(*place)
    page.keyboard.press("Enter")
    expect(page.locator(".verdict")).to_contain_text("On the first labels", timeout=600_000)
    assert b"Review of the labels" in app.send(page.get_attribute("a.button", "href")).content

    new, wrong = foldwise.open_result(opened.result.folder.with_name("run-corrected")), set(planted.table.file[0:11:2])
    review = new.summary["review"]
    assert set(new.table("changes").id) == wrong & {opened.ids[it] for it in queue}
    assert review["first_labels"] == planted.result.summary["metrics"]
    assert new.folds.fold.equals(planted.result.folds.fold)
    assert review["label_error"]["share"]["low"] <= 6 / 91 <= review["label_error"]["share"]["high"]
    assert [(it["samples"], it["agreed"]) for it in review["agreement"]] == [(12, 12)]
    assert checksums(planted.folder) == inputs

    restarted = serve(run)
    restarted.decide([queue[0]], "note", note="no decision")
    visit(restarted, "#finish")
    expect(page.locator(".verdict p")).to_have_text(new.summary["verdict"])
    expect(page.locator(".warning")).to_have_count(0)
    restarted.decide([queue[0]], "exclude", reason="blurred")
    page.click("text=中文")
    expect(page.locator(".warning")).to_contain_text("已过时")
    expect(page.locator(".verdict")).to_contain_text("原标签")


@pytest.mark.parametrize("how", ["key", "click"])
def test_a_double_press_decides_on_one_picture(app, visit, how):
    tab = visit(app)
    tab.sign_in("Li")
    page, place, (row,) = tab.page, tab.middle(".choices button"), tab.rows
    act = (lambda: page.keyboard.press("1")) if how == "key" else lambda: page.mouse.click(*place)
    page.evaluate(STOP_THE_CLOCK)
    with saves_waiting(app):
        act()
        act()
    page.wait_for_function("() => waits.length", polling=50)
    assert tab.rows != [row]
    act()
    page.evaluate("goOn()")
    tab.settle()
    assert list(app.saved.id) == [app.opened.ids[row]]


def test_a_key_goes_to_the_tab_that_was_just_chosen(app, visit):
    tab = visit(app)
    tab.sign_in("Li")
    tab.page.evaluate(
        """() => {
          document.querySelector("[href='#finish']").click();
          document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "1", bubbles: true }));
        }"""
    )
    expect(tab.page.locator(".kept strong")).to_have_text("0")
    tab.click("[href='#review']")
    assert not app.opened.corrections.exists()


def test_news_from_the_server_takes_no_click_away(app, visit):
    tab = visit(app)
    tab.sign_in("Li")

    def click_slowly(selector):
        tab.page.hover(selector)
        tab.page.mouse.down()
        tab.page.evaluate("import('./static/session.js').then(it => it.refresh())")  # as when the window gets the focus
        tab.page.mouse.up()

    click_slowly(".switch button:last-child")
    expect(tab.page.locator(".switch [aria-pressed=true]")).to_contain_text("Pairs")
    tab.click("[href='#explore']")
    click_slowly(".scroll [data-cell='1,0']")
    expect(tab.page.locator(".scroll [aria-pressed=true]")).to_have_count(1)
    click_slowly(".veil button")
    expect(tab.page.locator(".veil")).to_be_hidden()


def test_explore_goes_on_loading_behind_another_tab(app, visit):
    tab = visit(app, "#finish")
    tab.page.evaluate(HOLD_BACK, "question|columns")
    tab.click("[href='#explore']")
    expect(tab.page.locator(".shown")).to_have_text("91 of 91")
    tab.click("[href='#finish']")
    tab.page.evaluate("letGo()")
    tab.page.wait_for_function("() => sessionStorage[`explore ${location.pathname}`].includes('question')", polling=50)
    tab.click("[href='#explore']")
    expect(tab.page.locator(".rates strong")).to_have_count(2)
    expect(tab.page.locator("[name=column]")).to_be_visible()


def test_what_is_typed_stays_text_and_no_note_is_lost(app, visit):
    tab = visit(app)
    page, noted = tab.page, {}
    tab.sign_in("Li")
    for reason in ("knee prosthesis 2 screws", "2 screws"):
        page.keyboard.type(f"x{reason}\n")
        tab.settle()
    page.keyboard.type("x7\nno")
    page.keyboard.press("Tab")
    expect(page.locator("dialog .primary")).to_be_focused()
    tab.press("Escape")
    assert app.saved[["action", "reason"]].to_numpy().tolist() == [
        ["exclude", "knee prosthesis 2 screws"],
        ["exclude", "2 screws"],
    ]

    def note(text, leave, holder=""):
        noted[page.get_attribute(f"{holder} .floor", "data-rows")] = text
        page.keyboard.type(f"n{text}")
        tab.click(leave)

    note("skipped", "text=Skip")
    note("other tab", "[href='#explore']")
    tab.click(".tiles .tile")
    note("next", "dialog >> text=Next", "dialog")
    note("closed", "dialog >> text=Close", "dialog")
    tab.click(".tiles .tile:nth-child(3)")
    noted[str(*tab.rows)] = "reloaded"
    page.evaluate(HOLD_BACK, "work")
    page.evaluate("dispatchEvent(new Event('focus'))")  # so the note must wait for its turn
    page.keyboard.type("nreloaded")
    tab.reload()
    deadline = time.monotonic() + PATIENCE / 1000
    while len(app.get("work?reviewer=Li")["notes"]) < len(noted) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert app.get("work?reviewer=Li")["notes"] == noted


@pytest.mark.parametrize(("where", "key"), [("review", "x"), ("explore", "n")])
def test_text_that_is_begun_during_a_save_decides_nothing(app, visit, where, key):
    tab = visit(app)
    page = tab.page
    tab.sign_in("Li")
    if where == "explore":
        tab.click("[href='#explore']")
        tab.click(".tiles .tile")
    with saves_waiting(app):
        page.keyboard.type(f"1{key}a")
    tab.settle()
    page.keyboard.type(" blur, 2 lobules")
    expect(page.locator("dialog.small")).to_contain_text("too early")
    tab.press("Enter")
    expect(page.locator("dialog.small")).to_have_count(0)
    assert list(app.saved.label) == [app.opened.target.names[0]]


def test_a_sample_that_did_not_load_leaves_no_buttons_for_the_last(app, visit):
    tab = visit(app)
    tab.sign_in("Li")
    tab.click("[href='#explore']")
    tab.click(".tiles .tile")
    first = tab.rows
    tab.page.evaluate(
        "() => { const real = fetch; fetch = (it, how) => real(it.replace(/about.*/, 'about/9999'), how); }"
    )
    tab.press("ArrowRight")
    expect(tab.page.locator(".floor")).not_to_have_attribute("data-rows", str(*first))
    tab.press("1")
    expect(tab.page.locator(".notice")).to_contain_text("nothing was saved")
    assert not app.opened.corrections.exists()


def test_undo_takes_back_the_decision_that_is_shown(app, visit):
    tab, (first, second, *rest) = visit(app), queue_of(app)
    page, ids = tab.page, app.opened.ids
    tab.sign_in("Li")
    tab.press("u", "u", "ArrowLeft", "ArrowLeft")
    expect(page.locator(".last")).to_contain_text("Your decision on this one")
    tab.press("z")
    assert (tab.rows, list(app.get("work?reviewer=Li")["decided"])) == ([first], [str(second)])

    tab.click("[href='#explore']")
    tab.click(".tiles .tile:nth-child(4)")
    (row,), places = tab.rows, [tab.middle(f"dialog .choices > :nth-child({it})") for it in (1, 2)]
    tab.press("+", "b")
    drawing = tab.drawing()
    tab.click("dialog .choices button")
    assert [tab.middle(f"dialog .choices > :nth-child({it})") for it in (1, 2)] == places
    assert tab.drawing() == drawing
    tab.click("dialog .near .tile")
    assert tab.rows != [row]
    tab.click("dialog .near .tile")
    tab.press("ArrowLeft", "ArrowLeft", "z")
    assert (tab.rows, *app.saved.iloc[-1][["id", "action"]]) == ([row], ids[row], "undo")
    tab.press("u", "Escape")

    tab.click("[href='#review']")
    tab.press("z")
    assert (tab.rows, *app.saved.iloc[-1][["id", "action"]]) == ([second], ids[second], "undo")

    for at in (second, *rest):
        app.decide([at], "unsure")
    tab.reload()
    expect(page.locator(".last")).to_be_visible()
    tab.press("z")
    assert tab.rows == [rest[-1]]
    tab.press("ArrowRight")
    assert tab.rows == [first]
    tab.press("u", "u")
    expect(page.locator("h1")).to_have_text("This queue is done")


def test_only_the_person_who_asked_stops_being_blind(app, visit):
    tab, hidden = visit(app, "#explore"), app.get("work")["veiled"]
    page = tab.page
    page.fill("[name=id]", app.opened.ids[hidden[0]])
    expect(page.locator(".veil")).to_contain_text("Hidden until")
    expect(page.locator(".grid")).to_have_text("")
    page.click(".veil button")
    expect(page.locator("[name=reviewer]")).to_be_focused()
    tab.press("Escape")
    assert tab.tiles == []
    page.click("[href='#review']")
    tab.sign_in("Wang")
    tab.press("u")
    assert app.saved[["action", "blind"]].to_numpy().tolist() == [["unsure", "true"]]


def test_the_next_reviewer_sees_no_waiting_sample_among_the_similar_cases(app, visit, planted):
    app.decide([], "reveal")
    tab, waiting = visit(app), app.opened.ids[queue_of(app)[0]]
    tab.sign_in("Li")
    tab.click("[href='#try']")
    tab.drop(planted.given["data"] / waiting)
    tile = tab.page.locator(f".similar [title='{waiting}']")
    expect(tile).to_be_visible()
    tab.page.click("header >> text=Li")
    tab.sign_in("Wang")
    expect(tile).to_be_hidden()


def test_a_third_reviewer_settles_what_two_dispute(app, visit):
    rows, names = queue_of(app)[:10], app.opened.target.names
    said = {"Li": [0, 0, 0, 0, 0, 1, 1, 1, 1, 1], "Wang": [0, 0, 0, 1, 0, 1, 1, 0, 1, 1]}
    for reviewer, codes in said.items():
        for row, code in zip(rows, codes, strict=True):
            app.decide([row], "label", reviewer=reviewer, label=names[code])
    tab, kappa = visit(app, "#finish"), cohen_kappa_score(*said.values())
    expect(tab.page.locator(".agreement td")).to_contain_text(["Li · Wang", "8 / 10", f"{kappa:.3f} ("])
    tab.page.click("[href='#review']")
    tab.sign_in("Zhao")
    for row in (rows[3], rows[7]):
        assert tab.rows == [row]
        tab.press("1")
    assert list(app.saved.blind[-2:]) == ["true", "true"]
    tab.click("text=See the results")
    expect(tab.page.locator(".disputed strong")).to_have_text("0")


@pytest.mark.parametrize("size", [(683, 650), (480, 760)])
def test_a_small_window_shows_the_picture_the_buttons_and_the_last_decision(app, visit, size):
    tab = visit(app, size=size)
    tab.sign_in("Li")
    place = tab.middle(".choices button")
    tab.press("1")
    assert tab.middle(".choices button") == place
    for selector in ("canvas", ".controls button", ".last .made"):
        found = tab.page.locator(selector).all()
        assert found and all(it.evaluate(IS_IN_SIGHT) for it in found), selector
    assert min(tab.page.locator("canvas").bounding_box()[it] for it in ("width", "height")) > 300
    assert tab.page.evaluate("document.documentElement.scrollWidth") == size[0]


def test_zoom_pan_and_window_change_the_picture_and_reset_brings_it_back(app, visit):
    tab = visit(app)
    tab.sign_in("Li")
    seen, canvas = [tab.drawing()], tab.page.locator("canvas")
    before = canvas.evaluate(COLOUR, [0.5, 0.5])
    for key in ("b", "c", "+", "Shift+ArrowLeft"):
        tab.press(key)
        seen.append(tab.drawing())
        assert key != "b" or canvas.evaluate(COLOUR, [0.5, 0.5])[0] == pytest.approx(before[0] + 0.08 * 255, abs=2)
    for button in ("left", "right"):
        tab.page.mouse.move(300, 300)
        tab.page.mouse.down(button=button)
        tab.page.mouse.move(340, 280)
        tab.page.mouse.up(button=button)
        seen.append(tab.drawing())
    assert len(set(seen)) == 7
    tab.press("f")
    assert tab.drawing() == seen[0]


def test_a_decision_that_cannot_be_saved_does_not_move_the_screen(app, visit):
    tab = visit(app)
    tab.sign_in("Li")
    rows = tab.rows
    app.opened.corrections.mkdir()
    tab.press("1")
    expect(tab.page.locator(".notice")).to_be_visible()
    assert tab.rows == rows
    app.opened.corrections.rmdir()
    tab.press("1")
    assert (len(app.saved), tab.rows != rows) == (1, True)


def test_a_picture_that_cannot_be_shown_cannot_be_labelled(app, serve, run, planted, visit, tmp_path):
    data = shutil.copytree(planted.given["data"], tmp_path / "data")
    (data / app.opened.ids[queue_of(app)[0]]).unlink()
    tab = visit(serve(run, data=data))
    tab.sign_in("Li")
    tab.press("1")
    expect(tab.page.locator(".notice")).to_contain_text("cannot be shown")
    tab.press("u")
    assert list(app.saved.action) == ["unsure"]


def test_exploring(app, visit, planted):
    tab, answers = visit(app, "#explore"), planted.result.predictions
    page, sick = tab.page, answers.label == "恶性"
    expect(page.locator(".shown")).to_have_text("91 of 91")
    assert tab.tiles and not set(tab.tiles) & {it for (it,) in app.get("run")["queues"]["labels"]}
    page.click(".veil button")
    tab.sign_in("Wang")
    expect(page.locator(".veil")).to_be_hidden()

    page.click(".scroll [data-cell='1,0']")
    assert tab.tiles == list(answers.index[sick & (answers.predicted != "恶性")]) != []
    page.click("text=Clear all filters")
    page.select_option("[name=label]", label="恶性")
    page.select_option("[name=fold]", label="1")
    page.select_option("[name=column]", label="age")
    page.click("text=Add")
    page.keyboard.type("40")
    age = answers.id.map(planted.table.set_index("file").age)
    wanted = list(answers.index[sick & (answers.fold == "1") & (age >= 40)])
    assert tab.tiles == wanted != []
    page.reload()
    expect(page.locator("[name='column age 0']")).to_have_value("40")
    assert tab.tiles == wanted
    expect(page.locator(".scope")).to_contain_text(f"Only for the {len(wanted)} tested")

    page.click("text=Clear all filters")
    page.select_option("[name=column]", index=[it["name"][:4] for it in app.get("columns")].index("size"))
    page.click("text=Add")
    page.keyboard.type("12")
    assert tab.tiles == list(answers.index[answers.id.isin(planted.table.file[:3])])

    page.click("text=Clear all filters")
    chance = pd.Series([row[f"p_{row.label}"] for _, row in answers.iterrows()])
    page.select_option("[name=sort]", "error")
    assert tab.tiles[:5] == list(chance.nsmallest(5).index)
    page.fill("[name='error 0']", "50")
    assert set(tab.tiles) == set(chance.index[chance <= 0.5])
    page.click("text=Clear all filters")
    sure = pd.Series([row[f"p_{row.predicted}"] for _, row in answers.iterrows()])
    page.select_option("[name=sort]", "unsure")
    page.fill("[name='confidence 1']", "70")
    assert tab.tiles == list(sure[sure <= 0.7].sort_values().index) != []
    page.click("text=Clear all filters")
    page.select_option("[name=flag]", index=1)
    assert tab.tiles == list(answers.index[planted.result.audit.doubtful]) != []
    page.click("text=Clear all filters")

    page.wait_for_selector("[data-question]")
    (number,) = page.locator("[name=question]").select_option(label="恶性")
    page.wait_for_selector(f"[data-question='{number}']")
    assert float(page.input_value("[name=threshold]")) == pytest.approx(
        answers["p_恶性"][answers.predicted == "恶性"].min(), abs=1e-6
    )
    page.click("[name=threshold]")
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.type("0.8")
    expect(page.locator("[name=threshold]")).to_have_value("0.8")
    called = answers["p_恶性"] >= 0.8
    expect(page.locator(".rates strong")).to_have_text(
        [f"{100 * it:.1f} %" for it in (called[sick].mean(), 1 - called[~sick].mean())]
    )
    page.locator("[name=sensitivity]").press_sequentially("90")
    called = answers["p_恶性"] >= answers["p_恶性"][sick].nlargest(int(np.ceil(0.9 * sick.sum()))).min()
    expect(page.locator(".rates strong")).to_have_text(
        [f"{100 * it:.1f} %" for it in (called[sick].mean(), 1 - called[~sick].mean())]
    )
    expect(page.locator(".scope")).to_contain_text(
        f"all 91 tested samples, hidden ones too. Positive among them: {sick.sum()}."
    )
    expect(page.locator(".panel .badge")).to_have_text("Exploratory")
    page.reload()
    expect(page.locator("[name=sensitivity]")).to_have_value("90")
    page.locator("[name=sensitivity]").fill("100")
    for fold in sorted(set(answers.fold.astype(str))):
        page.select_option("[name=fold]", label=fold)
        lowest = answers["p_恶性"][sick & (answers.fold.astype(str) == fold)].min()
        assert float(page.input_value("[name=threshold]")) == pytest.approx(lowest, abs=1e-4)
    page.select_option("[name=fold]", index=0)

    expect(page.locator(".panels")).to_contain_text("Drag a box")
    page.locator(".map").scroll_into_view_if_needed()
    box, across = page.locator(".map").bounding_box(), np.array(app.get("places")[0])
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 1)
    page.mouse.down()
    page.mouse.move(box["x"] - 5, box["y"] + box["height"] - 1)
    page.mouse.up()
    left = np.flatnonzero(across < (across.min() + across.max()) / 2)
    expect(page.locator(".shown")).to_have_text(f"{len(left)} of 91")
    tab.press("Escape")

    page.fill("[name=id]", "P011_0")
    page.locator(".tiles .tile").press("Enter")
    expect(page.locator("dialog .near .tile").first).to_have_attribute("title", "sick/p011_1.png")
    tab.press("Shift", str(1 + app.opened.target.names.index(NOT_SICK)), "Escape")
    page.click("text=Clear all filters")
    corrected = app.opened.rows["sick/p011_0.png"]
    page.select_option("[name=sort]", "mine")
    assert tab.tiles[0] == corrected
    page.select_option("[name=mine]", label="Corrected by me")
    assert (tab.tiles, list(app.saved.action)) == ([corrected], ["reveal", "relabel"])


def test_an_answer_that_is_not_the_likeliest_is_explained(serve, visit, planted, tmp_path):
    given = planted.given | {"positive": "恶性", "sensitivity": 0.95, "pictures": False}
    if not (folder := planted.folder.with_name("sensitive")).exists():
        foldwise.run(**given, out=folder)
    app = serve(folder, corrections=tmp_path / "c.csv")
    app.decide([], "reveal")
    tab, tested = visit(app), app.opened.result.predictions
    tab.sign_in("Li")
    tab.click("[href='#explore']")
    tab.page.fill("[name=id]", tested.id[(tested.predicted == "恶性") & (tested["p_恶性"] < 0.5)].iloc[0])
    tab.click(".tiles .tile")
    expect(tab.page.locator(".reason")).to_contain_text('set to find 95 % of "恶性"')

    new = foldwise.predict(folder, given["data"], out=tmp_path / "p.csv").table
    tab.press("Escape")
    tab.click("[href='#try']")
    tab.drop(given["data"] / new.id[(new.predicted == "恶性") & (new["p_恶性"] < 0.5)].iloc[0])
    expect(tab.page.locator(".reason").first).to_contain_text('Why "恶性" at only')


def test_a_dropped_picture_gets_the_answer_of_predict_in_chinese(app, serve, run, visit, planted, tmp_path):
    picture = shutil.copy(planted.given["data"] / "sick/p013_0.png", tmp_path / "新\u3000图 9.41\u202fAM.png")
    (tmp_path / "odd.pgm").write_bytes(b"P5 48 48 255\n" + bytes([0, 255, 255] * 768))
    (tmp_path / "broken.png").write_bytes(b"no picture")
    expected = foldwise.predict(planted.result.folder, picture, out=tmp_path / "p.csv").table.iloc[0]
    page = visit(app).page
    page.click("text=中文")
    expect(page.locator("nav a").first).to_have_text("复核")
    tab = visit(serve(run), "#try")  # on another port
    tab.drop(picture, tmp_path / "broken.png")
    expect(page.locator(".answer h1")).to_have_text(f"恶性 概率 {percent(expected['p_恶性'])}")
    expect(page.locator("img.heat")).to_be_visible()
    expect(page.locator(".answer .warning")).to_have_text([re.compile("未使用 broken.png：[^a-z]+$")])
    assert page.locator(".answer .warning").evaluate(IS_IN_SIGHT)
    near = page.eval_on_selector_all(".near .tile", "all => all.map(it => it.title)")
    assert near and near[0].startswith("sick/")
    tab.drag(tmp_path, "odd.pgm")
    expect(page.locator(".warning")).to_contain_text("陌生样本")
    page.click("text=English")
    expect(page.locator("nav a").first).to_have_text("Review")


def test_every_wording_of_the_app_has_its_chinese():
    chinese = json.loads((STATIC / "zh.json").read_text(encoding="utf-8"))
    scripts = "".join(it.read_text(encoding="utf-8") for it in STATIC.glob("*.js"))
    wordings = set(re.findall(r'\bt\(\s*"([^"]+)"', scripts))
    assert len(wordings) > 100 and not wordings - chinese.keys()
    server = [it.read_text(encoding="utf-8") for it in STATIC.parent.glob("*.py")]
    for english, it in chinese.items():
        assert any(f'"{english}"' in source for source in (scripts, *server))
        assert set(re.findall(r"{\w+}", english)) == set(re.findall(r"{\w+}", it))
    calls = [it for source in server for it in ast.walk(ast.parse(source)) if isinstance(it, ast.Call)]
    said = {getattr(it.args[0], "value", "") for it in calls if getattr(it.func, "id", "") in ("tr", "later")}
    assert len(said) > 20 and said - catalogue("zh").keys() <= {""}


def test_a_dicom_picture_has_the_sides_that_it_states(serve, visit, tmp_path):
    stated = [
        ("RL", {"PatientOrientation": ["L", "F"]}),
        ("LR", {"PatientOrientation": ["R", "F"]}),
        ("AP", {"PatientOrientation": ["P", "FL"]}),
        ("LR", {"ImageOrientationPatient": [-0.96, 0.28, 0, 0, 0, -1]}),
        ("AP", {"ImageOrientationPatient": [0, 1, 0, 0, 0, -1]}),
        ("", {"PatientOrientation": ["R", "V"], "AnatomicalOrientationType": "QUADRUPED"}),
        ("", {"PatientOrientation": ""}),
    ] * 3
    for at, (_, tags) in enumerate(stated):
        values = np.random.default_rng(at).integers(0, 255, (32, 32), np.uint8)
        dicom(tmp_path / f"data/{'ab'[at % 2]}/{at}.dcm", values, Modality="DX", PatientID=f"p{at}", **tags)
    app = serve(foldwise.audit(tmp_path / "data", **PIXELS, out=tmp_path / "audit").folder)
    wanted = [stated[int(Path(it).stem)][0] for it in app.opened.ids]
    assert [app.get(f"look/{row}/0")["layers"][0]["sides"] for row in range(len(stated))] == wanted
    tab = visit(app)
    tab.sign_in("Li")
    for _ in range(3):
        expect(tab.page.locator(".pane .left, .pane .right")).to_have_text(list(wanted[tab.rows[0]]))
        tab.press("ArrowRight")


def write_scans(folder, count):
    """Each case has two volumes. A bright block, which its mask marks, lies towards the head on the patient's left."""
    random = np.random.default_rng(0)
    for number in range(count):
        for view in ("T1", "T2"):
            mask = np.zeros((20, 20, 10), np.uint8)
            mask[3 : 7 + 3 * (number % 2), 8:13, 6:9] = 1
            scan = (random.normal(300, 30, mask.shape) + 900.0 * mask).astype(np.int16)
            (folder / f"c{number:02d}").mkdir(parents=True, exist_ok=True)
            for name, it in ((view, scan), (f"{view}_seg", mask)):
                nibabel.Nifti1Image(it, np.diag([1.0, 1, 2, 1])).to_filename(folder / f"c{number:02d}/{name}.nii.gz")
    found = [["", "large", "old", "large|old"][it % 4] or "No Finding" for it in range(count)]
    rows = np.arange(count)
    table = {
        "findings": found,
        "age": 40 + 6 * (rows % 4 > 1) + 3 * (rows % 7) + rows / 8,
        "sex": np.where(rows % 5 < 3, "F", "M"),
    }
    return pd.DataFrame({"patient": [f"c{it:02d}" for it in rows], **table})


@pytest.fixture(scope="session")
def scans(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scans")
    table = write_scans(folder / "data", 28)
    given = {"case": "patient", "view_pattern": "T[12]", "masks": "auto", "clinical": "age,sex", "label": "findings"}
    result = foldwise.run(folder / "data", labels=table, **given, **PIXELS, ratios="3:1", out=folder / "run")
    return folder / "data", table, given, result


def test_cases_of_volumes_with_masks_and_findings(serve, visit, scans, tmp_path):
    data, table, given, result = scans
    app = serve(result.folder, labels=table, corrections=tmp_path / "c.csv")
    tab = visit(app)
    tab.sign_in("Li")
    page, titles = tab.page, tab.page.locator(".corner.top")
    expect(titles).to_have_text(
        [re.compile(f"{view} · {plane}") for view in ("T1", "T2") for plane in ("Axial 8 / 10", "Coronal", "Sagittal")]
    )
    tab.press("p")
    coronal = page.locator("canvas").first
    expect(titles.first).to_contain_text("Coronal")
    page.wait_for_function("() => document.querySelector('canvas').width !== 300")
    corners = [coronal.evaluate(COLOUR, it)[0] for it in ([0.72, 0.28], [0.28, 0.28], [0.72, 0.72])]
    assert corners[0] > 200 > 80 > max(corners[1:])
    expect(page.locator(".pane").first.locator(".left, .right")).to_have_text(["R", "L"])
    outlined = tab.drawing()
    tab.press("m")
    assert tab.drawing() != outlined
    tab.press("p", "p", "ArrowDown", "ArrowDown")
    expect(titles.nth(3)).to_have_text("T2 · Axial 6 / 10")

    (row,) = tab.rows
    page.click("header >> text=Keys")  # whose button must not get the focus back, and with it the next Enter
    tab.press("Escape", *(str(1 + app.opened.target.names.index(it)) for it in ("old", "large")), "Enter")
    (other,) = tab.rows
    page.keyboard.type("x2\n")
    tab.settle()
    images = read_dataset(data, DataOptions(labels=table, **given))
    corrected = Corrections.read(app.opened.corrections, images).applied_to(images)
    own = [it for name, it in zip(corrected.ids, corrected.labels, strict=True) if name.startswith(app.opened.ids[row])]
    assert [set(it.split("|")) for it in own] == [{"old", "large"}] * 2
    assert [it.id for it in corrected.excluded] == [f"{app.opened.ids[other]}/T{it}.nii.gz" for it in "12"]

    tab.press("ArrowLeft", "ArrowLeft")
    if app.opened.labels[row] == "large|old":
        tab.press("1", "Enter", "ArrowLeft", "ArrowLeft")
    said = app.get("work?reviewer=Li")["decided"][str(row)]["label"]
    assert (tab.rows, said != app.opened.labels[row]) == ([row], True)
    tab.press("Enter")
    assert app.saved.label.iloc[-1] == said


def test_each_dropped_case_has_its_own_values_and_may_come_in_two_drops(serve, visit, scans, tmp_path):
    data, table, _, result = scans
    tab = visit(serve(result.folder, labels=table, corrections=tmp_path / "c.csv"), "#try")
    page, cards = tab.page, tab.page.locator(".answer")
    for name in ("c02", "c03"):
        shutil.copytree(data / name, tmp_path / "two" / name)
    values = pd.DataFrame({"patient": ["c02", "c03"], "age": ["64", ""], "sex": ["F", ""]})
    expected = foldwise.predict(result.folder, tmp_path / "two", labels=values, out=tmp_path / "p.csv").table
    if page.context.browser.browser_type.name == "chromium":
        page.set_input_files("[webkitdirectory]", tmp_path / "two")
    else:  # Firefox's driver cannot choose a folder
        tab.drag(tmp_path, *(it.relative_to(tmp_path).as_posix() for it in tmp_path.glob("two/*/*")))
    expect(cards.locator(".warning", has_text="Missing")).to_have_text([re.compile("age, sex")] * 2)
    first = cards.filter(has_text="c02")
    first.locator(".tick", has_text="F").click()
    first.locator("[name=age]").press_sequentially("64\n")
    expect(first.locator(".used dd")).to_have_text(["64", "F"])
    expect(first.locator(".warning", has_text="Missing")).to_have_count(0)
    expect(cards.last.locator(".used dd")).to_have_text(["Not given"] * 2)
    for card, (_, row) in zip(cards.all(), expected.iterrows(), strict=True):
        assert all(f"{it}{percent(row[f'p_{it}'])}" in card.locator(".bars").text_content() for it in ("old", "large"))
    first.locator("[name=age]").press_sequentially("0\n")
    expect(first.locator(".warning", has_text="far outside")).to_be_visible()

    tab.drop(data / "c05/T1.nii.gz")
    expect(page.locator(".warning")).to_have_text([re.compile("and its mask[^-]*$")])
    tab.drop(data / "c05/T1_seg.nii.gz")
    expect(cards.locator(".warning", has_text="Missing")).to_contain_text("view T2")
    expect(cards.locator(".outline")).to_have_text("Mask: T1_seg.nii.gz")
    expect(cards.locator("[name=age]")).to_have_value("")
    expect(cards.locator(".used dd")).to_have_text(["Not given"] * 2)

    page.locator("text=Show in the viewer").first.click()
    expect(page.locator("dialog .corner.top").first).to_contain_text("Axial")
    heated = tab.drawing()
    tab.press("m")
    assert tab.drawing() != heated
    tab.press("Escape")
    tab.drop(data / "c06/T2.nii.gz")  # another patient, whom no mask ties to the last
    expect(page.locator(".warning")).to_have_text([re.compile("and its mask")])
    tab.drop(shutil.copy(data / "c06/T2_seg.nii.gz", tmp_path / "T2.nii.gz"))
    expect(cards.locator(".outline")).to_have_text("Mask: masks/T2.nii.gz")

    for name in ("T1.nii.gz", "T1_seg.nii.gz"):
        nibabel.Nifti1Image(np.asarray(nibabel.load(data / "c07" / name).dataobj), None).to_filename(tmp_path / name)
    (tmp_path / "letter.pdf").write_text("no image")
    tab.drop(*tmp_path.glob("T1*"), tmp_path / "letter.pdf")
    expect(cards.locator(".warnings")).to_contain_text("T1.nii.gz had no stated orientation")
    expect(cards.locator(".warnings")).to_contain_text("letter.pdf")


def test_a_lost_heat_map_does_not_disown_the_values_that_were_used(serve, visit, scans, tmp_path, monkeypatch):
    data, table, _, result = scans
    tab = visit(serve(result.folder, labels=table, corrections=tmp_path / "c.csv"), "#try")
    tab.drop(*(data / "c02").iterdir())
    expect(tab.page.locator("img.heat").first).to_be_visible()
    monkeypatch.delattr("foldwise.app.prediction.to_explain")
    tab.page.locator("[name=age]").press_sequentially("64\n")
    expect(tab.page.locator(".answer [role=alert]")).to_have_text("The heat map could not be drawn.")
    expect(tab.page.locator(".used dd")).to_have_text(["64", "Not given"])


def test_a_second_measurement_close_to_the_first_keeps_it(serve, visit, planted, tmp_path):
    given = planted.given | {"label": "age", "target": "values"}
    del given["folds"]
    app = serve(foldwise.audit(**given, out=tmp_path / "audit").folder)
    tab = visit(app)
    tab.sign_in("Li")
    tab.page.keyboard.type("12 um\n")
    expect(tab.page.locator(".notice")).to_contain_text('"12 um" is not a plain number')
    tab.press("ControlOrMeta+a", "Delete")
    for off in (0.5, 9):
        tab.page.keyboard.type(str(float(app.opened.labels[tab.rows[0]]) + off))
        tab.press("Enter")
    tab.press("r", "k", "u")
    assert list(app.saved.action) == ["keep", "relabel", "reveal", "keep", "unsure"]
    assert list(app.saved.blind == "true") == [True, True, False, False, True]
    tab.go("explore")
    expect(tab.page.locator(".shown")).to_have_text("91 of 91")
    expect(tab.page.locator("nav a")).to_have_text(["Review", "Explore", "Finish"])


def test_an_outcome_is_typed_with_a_plus_if_it_is_censored(serve, visit, planted, tmp_path):
    table = planted.table.assign(label=planted.table.index % 2, days=100 + 7 * planted.table.index)
    table.to_csv(tmp_path / "outcomes.csv", index=False)
    given = planted.given | {"labels": tmp_path / "outcomes.csv", "time": "days"}
    del given["folds"]
    app = serve(foldwise.audit(**given, out=tmp_path / "audit").folder)
    tab = visit(app, size=(480, 760))
    tab.sign_in("Li")
    expect(tab.page.locator(".controls h2", has_text="420+")).to_be_visible()
    expect(tab.page.locator(".controls .field")).to_contain_text("days")
    tab.page.click("header >> text=Li")  # no click may keep the keys from the field
    tab.sign_in("Wang")
    tab.page.click("canvas")
    tab.page.keyboard.type("4200+")
    tab.page.click("[aria-label='Zoom in']")
    tab.press("Enter")
    assert app.saved[["reviewer", "label"]].to_numpy().tolist() == [["Wang", "4200+"]]
    tab.go("explore")
    expect(tab.page.locator(".shown")).to_have_text("91 of 91")
    tab.page.locator("input[name=label]").fill("+")
    expect(tab.page.locator(".shown")).to_have_text(f"{sum('+' in it for it in app.opened.labels)} of 91")
