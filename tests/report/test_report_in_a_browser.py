import re

import pytest
from workbench import PIXELS, write_patients

import foldwise

CLASSES = {"healthy": "良性 $a$", "sick": "<script>alert(1)</script>"}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("marked-up")
    table = write_patients(folder, sign=10)
    (folder / table.file[0]).rename(folder / "healthy" / "<img src=x>.png")
    table.loc[0, "file"] = "healthy/<img src=x>.png"
    return {"data": folder, "labels": table.assign(label=table.label.map(CLASSES)), "group": "patient", **PIXELS}


def test_the_report_is_offline_inert_and_fits_a_phone(browser, data, tmp_path):
    result = foldwise.run(**data, out=tmp_path)
    page, events = browser.new_page(viewport={"width": 375, "height": 700}), []
    for kind in ("console", "pageerror", "dialog"):
        page.on(kind, lambda event: events.append(event))
    page.on(
        "request", lambda request: request.url.startswith(("data:", result.report.as_uri())) or events.append(request)
    )
    page.goto(result.report.as_uri())

    assert events == []
    picture = page.locator(".cards img").first
    assert not picture.is_visible()
    page.evaluate("document.querySelectorAll('details').forEach(it => it.open = true)")
    picture.click()
    assert picture.bounding_box()["width"] == 375
    picture.click()
    assert picture.bounding_box()["width"] < 150
    text = page.inner_text("body")
    assert all(name in text for name in CLASSES.values())
    assert "contains patient pictures" in text
    assert [page.locator("h2").nth(at).inner_text() for at in (0, -1)] == ["Verdict", "Methods, for your paper"]
    assert page.evaluate("document.images.length > 10 && [...document.images].every(it => it.naturalWidth > 0)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 375

    page.goto((tmp_path / "figures" / "confusion.svg").as_uri())
    assert set(CLASSES.values()) <= set(page.locator("text").all_text_contents())


def test_no_pictures_leaves_out_pictures_and_ids(data, tmp_path):
    html = foldwise.run(**data, out=tmp_path, pictures=False).report.read_text(encoding="utf-8")
    words = re.sub(r"base64,[^\"]*", "", html)
    for private in ("image/jpeg", "image/png", ".png", "p001", "contains patient pictures"):
        assert private not in words
