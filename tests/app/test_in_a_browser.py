"""Each job, in a real browser. Reviewing uses the keyboard alone."""

import json
import re
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect
from workbench import PIXELS

import foldwise
import foldwise.app
from foldwise.corrections.applying import Corrections
from foldwise.data import read_dataset
from foldwise.jobs.files import checksums
from foldwise.options.data import DataOptions

STATIC = Path(foldwise.app.__file__).with_name("static")
# The colour at a place in a pane, where 0.5, 0.5 is its middle.
COLOUR = "(it, [x, y]) => [...it.getContext('2d').getImageData(x * it.width, y * it.height, 1, 1).data]"
expect.set_options(timeout=30_000)


class Tab:
    def __init__(self, page):
        self.page = page

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            self.page.wait_for_function("() => !document.querySelector('[aria-busy=true]')")

    def sign_in(self, name):
        expect(self.page.locator("[name=reviewer]")).to_be_focused()
        self.page.keyboard.type(f"{name}\n")
        self.page.wait_for_selector("[aria-busy=false]")

    def tab_to(self, selector):
        target = self.page.locator(selector).first
        target.wait_for()
        for _ in range(60):
            if target.evaluate("it => it === document.activeElement"):
                return
            self.page.keyboard.press("Tab")
        raise AssertionError(f"Tab never reaches {selector}")

    def go(self, tab):
        self.tab_to(f"nav [href='#{tab}']")
        self.press("Enter")

    @property
    def rows(self):
        return list(map(int, self.page.get_attribute(".floor", "data-rows").split(",")))

    @property
    def tiles(self):
        return self.page.eval_on_selector_all(".tiles .tile", "all => all.map(it => +it.dataset.row)")

    def drawing(self, pane=0):
        return self.page.locator(".pane canvas").nth(pane).evaluate("it => it.toDataURL()")


@pytest.fixture
def visit(browser):
    """Fails if a page errs, opens a dialog, or asks anything of another address."""
    contexts, faults = [], []

    def visit(app, tab="", **settings):
        contexts.append(browser.new_context(viewport={"width": 1100, "height": 640}, **settings))
        page = contexts[-1].new_page()
        for kind in ("pageerror", "dialog"):
            page.on(kind, lambda it: faults.append(it))
        page.on("console", lambda it: "Content Security Policy" in it.text and faults.append(it.text))
        page.on("request", lambda it: it.url.startswith((app.address, "data:")) or faults.append(it.url))
        page.goto(app.address + tab)
        return Tab(page)

    yield visit
    for it in contexts:
        it.close()
    assert faults == []


def test_a_blind_review_by_two_and_the_run_that_applies_it(app, visit, planted):
    study, inputs = app.study, checksums(planted.folder)
    tab, heard = visit(app), []
    tab.page.on("response", lambda it: heard.append(it))
    tab.sign_in("Dr <b>Li</b>")
    (row,) = tab.rows
    assert not any(word in it.body() for it in heard for word in (b".png", b"doubtful", b"random", "恶性".encode()))
    expect(tab.page.locator(".side .facts")).to_have_count(0)

    tab.press("n")
    tab.page.keyboard.type("<i>hair</i>\n")
    tab.press("x", "1")
    expect(tab.page.locator(".last")).to_contain_text(study.ids[row])
    tab.page.reload()
    expect(tab.page.locator(".switch button").first).to_contain_text("1 /")
    tab.page.wait_for_selector("[aria-busy=false]")
    tab.press("z")
    assert tab.rows == [row]
    expect(tab.page.locator("[name=note]")).to_have_value("<i>hair</i>")
    expect(tab.page.locator(".side .facts")).to_contain_text(study.labels[row])

    queue = [it for (it,) in app.get("study")["queues"]["labels"]]
    for at in queue[:6]:
        assert tab.rows == [at]
        tab.press(str(1 + study.target.names.index(planted.truth[study.ids[at]])))
    tab.press("q")
    assert {study.ids[it] for it in tab.rows} == {"healthy/copy.png", planted.table.file[20]}
    tab.press("s")
    saved = app.saved
    assert list(saved.action[:3]) == ["note", "exclude", "undo"]
    assert (list(saved.blind[3:5]), saved.action.iloc[-1]) == (["false", "true"], "same")
    for name, rows in (("Dr <b>Li</b>", queue[6:]), ("Wang", queue[:12])):
        for at in rows:
            app.decide([at], "label", reviewer=name, label=planted.truth[study.ids[at]])

    tab.go("finish")
    tab.tab_to("text=Start the corrected run")
    tab.press("Enter")
    expect(tab.page.locator(".log")).to_contain_text("91 images")
    expect(tab.page.locator(".verdict")).to_contain_text("On the first labels", timeout=300_000)
    with tab.page.context.expect_page() as opened:
        tab.press("Enter")
    expect(opened.value.locator("body")).to_contain_text("Review of the labels")

    new, wrong = foldwise.open_result(study.result.folder.with_name("run-corrected")), set(planted.table.file[0:11:2])
    review = new.summary["review"]
    assert set(new.table("changes").id) == wrong & {study.ids[it] for it in queue}
    assert review["first_labels"] == planted.result.summary["metrics"]
    assert new.folds.fold.equals(planted.result.folds.fold)
    assert review["label_error"]["share"]["low"] <= 6 / 91 <= review["label_error"]["share"]["high"]
    assert [(it["samples"], it["agreed"]) for it in review["agreement"]] == [(12, 12)]
    assert checksums(planted.folder) == inputs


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
    app.study.corrections.mkdir()
    tab.press("1")
    expect(tab.page.locator(".notice")).to_be_visible()
    assert tab.rows == rows
    app.study.corrections.rmdir()
    tab.press("1")
    assert (len(app.saved), tab.rows != rows) == (1, True)


def test_exploring(app, visit, planted):
    tab, answers = visit(app, "#explore"), planted.result.predictions
    page, sick = tab.page, answers.label == "恶性"
    expect(page.locator(".shown")).to_have_text("91 of 91")
    assert tab.tiles and not set(tab.tiles) & {it for (it,) in app.get("study")["queues"]["labels"]}
    page.click(".veil button")

    page.click(".scroll [data-cell='1,0']")
    assert tab.tiles == list(answers.index[sick & (answers.predicted != "恶性")]) != []
    page.click("text=Clear all filters")
    page.select_option("[name=label]", label="恶性")
    page.select_option("[name=fold]", label="1")
    page.select_option("[name=column]", label="age")
    page.click("text=Add")
    page.keyboard.type("40")
    age = answers.id.map(planted.table.set_index("file").age)
    assert tab.tiles == list(answers.index[sick & (answers.fold == "1") & (age >= 40)]) != []
    page.click("text=Clear all filters")
    page.select_option("[name=flag]", index=1)
    assert tab.tiles == list(answers.index[planted.result.audit.doubtful]) != []
    page.click("text=Clear all filters")

    page.locator(".panel select").select_option(label="恶性")
    expect(page.locator(".rates")).to_contain_text("%")
    page.wait_for_load_state("networkidle")
    page.fill("[name=threshold]", "0.8")
    called = answers["p_恶性"] >= 0.8
    expect(page.locator(".rates strong")).to_have_text(
        [f"{100 * it:.1f} %" for it in (called[sick].mean(), 1 - called[~sick].mean())]
    )
    expect(page.locator(".panel .badge")).to_have_text("Exploratory")

    expect(page.locator(".panels")).to_contain_text("Drag a box")
    page.locator(".map").scroll_into_view_if_needed()
    box, across = page.locator(".map").bounding_box(), np.array(app.get("places")[0])
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 1)
    page.mouse.down()
    page.mouse.move(box["x"] - 5, box["y"] + box["height"] + 5)
    page.mouse.up()
    left = np.flatnonzero(across < (across.min() + across.max()) / 2)
    expect(page.locator(".shown")).to_have_text(f"{len(left)} of 91")
    tab.press("Escape")

    page.fill("[name=id]", "P011_0")
    page.locator(".tiles .tile").press("Enter")
    expect(page.locator("dialog .near .tile").first).to_have_attribute("title", "sick/p011_1.png")
    tab.press("u")
    page.locator("[name=reviewer]").press_sequentially("Wang\n")
    expect(page.locator("dialog .made")).to_have_text("Unsure")
    assert list(app.saved.action) == ["reveal", "unsure"]


def test_a_dropped_picture_gets_the_answer_of_predict_in_chinese(app, visit, planted, tmp_path):
    picture = planted.given["data"] / "sick/p013_0.png"
    (tmp_path / "odd.pgm").write_bytes(b"P5 48 48 255\n" + bytes([0, 255, 255] * 768))
    expected = foldwise.predict(planted.result.folder, picture, out=tmp_path / "p.csv").table.iloc[0]
    tab = visit(app, "#try", locale="zh-CN")
    page = tab.page
    files = page.evaluate_handle(
        "all => { const it = new DataTransfer(); it.items.add(new File([Uint8Array.from(all)], '新')); return it }",
        list(picture.read_bytes()),
    )
    page.dispatch_event(".zone", "drop", {"dataTransfer": files})
    expect(page.locator(".answer h1")).to_have_text(f"恶性 ({100 * expected['p_恶性']:.0f} %)")
    expect(page.locator("img.heat")).to_be_visible()
    expect(page.locator(".warning")).to_have_count(0)
    near = page.eval_on_selector_all(".near .tile", "all => all.map(it => it.title)")
    assert near and all(it.startswith("sick/") for it in near[:3])
    with page.expect_file_chooser() as chooser:
        page.get_by_text("选择文件…").press("Enter")
    chooser.value.set_files(tmp_path / "odd.pgm")
    expect(page.locator(".warning")).to_contain_text("陌生样本")
    page.click("text=English")
    expect(page.locator("nav a").first).to_have_text("Review")


def test_every_wording_of_the_page_has_its_chinese():
    chinese = json.loads((STATIC / "zh.json").read_text(encoding="utf-8"))
    scripts = "".join(it.read_text(encoding="utf-8") for it in STATIC.glob("*.js"))
    wordings = set(re.findall(r'\bt\("([^"]+)"', scripts))
    assert len(wordings) > 100 and not wordings - chinese.keys()
    sources = scripts + "".join(it.read_text(encoding="utf-8") for it in STATIC.parent.glob("*.py"))
    for english, it in chinese.items():
        assert f'"{english}"' in sources
        assert set(re.findall(r"{\w+}", english)) == set(re.findall(r"{\w+}", it))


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
    return pd.DataFrame(
        {"patient": [f"c{it:02d}" for it in range(count)], "findings": found, "age": np.arange(count) % 7}
    )


def test_cases_of_volumes_with_masks_and_findings(serve, visit, tmp_path):
    table = write_scans(tmp_path / "data", 24)
    given = {"case": "patient", "view_pattern": "T[12]", "masks": "auto", "clinical": "age", "label": "findings"}
    result = foldwise.run(tmp_path / "data", labels=table, **given, **PIXELS, ratios="3:1", out=tmp_path / "run")
    app = serve(result.folder, labels=table)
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
    outlined = tab.drawing()
    tab.press("m")
    assert tab.drawing() != outlined
    tab.press("p", "p", "ArrowDown", "ArrowDown")
    expect(titles.nth(3)).to_have_text("T2 · Axial 6 / 10")

    (row,) = tab.rows
    tab.press(*(str(1 + app.study.target.names.index(it)) for it in ("old", "large")), "Enter")
    (other,) = tab.rows
    tab.press("x", "2")
    images = read_dataset(tmp_path / "data", DataOptions(labels=table, **given))
    corrected = Corrections.read(app.study.corrections, images).applied_to(images)
    own = [it for name, it in zip(corrected.ids, corrected.labels, strict=True) if name.startswith(app.study.ids[row])]
    assert [set(it.split("|")) for it in own] == [{"old", "large"}] * 2
    assert [it.id for it in corrected.excluded] == [f"{app.study.ids[other]}/T{it}.nii.gz" for it in "12"]

    tab.go("try")
    page.fill("[name=age]", "3")
    page.set_input_files("[webkitdirectory]", tmp_path / "data" / "c03")
    expect(page.locator(".answer h1")).to_contain_text("large")
    expect(page.locator("img.heat").first).to_be_visible()
    expect(page.locator(".page")).not_to_contain_text("missing")


def test_a_second_measurement_close_to_the_first_keeps_it(serve, visit, planted, tmp_path):
    given = planted.given | {"label": "age", "target": "values"}
    del given["folds"]
    app = serve(foldwise.audit(**given, out=tmp_path / "audit").folder)
    tab = visit(app)
    tab.sign_in("Li")
    for off in (0.5, 9):
        tab.page.keyboard.type(str(float(app.study.labels[tab.rows[0]]) + off))
        tab.press("Enter")
    tab.press("r", "k", "u")
    assert list(app.saved.action) == ["keep", "relabel", "reveal", "keep", "unsure"]
    assert list(app.saved.blind == "true") == [True, True, False, False, True]
    tab.go("explore")
    expect(tab.page.locator(".shown")).to_have_text("91 of 91")
    expect(tab.page.locator("nav a")).to_have_text(["Review", "Explore", "Finish"])
