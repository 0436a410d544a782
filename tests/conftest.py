import gc
import os
import re
import shutil
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import settings
from workbench import PIXELS, write_patients

import foldwise
from foldwise.extras import TORCH_EXTRA

# How the lack of each optional package shows: at an import, or as foldwise's own refusal.
LACKS = {it: f"No module named '{it}'" for it in (*TORCH_EXTRA, "ray", "playwright")}
LACKS["torch"] += r"|foldwise\[torch\], which is not installed"
ABSENT = {name: re.compile(f"^E .*({sign})", re.M) for name, sign in LACKS.items() if not find_spec(name)}

gc.set_threshold(20_000)  # with every library loaded, each search for garbage is slow
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("FOLDWISE_TEST_DATA")
    if not folder:
        pytest.skip("FOLDWISE_TEST_DATA is not set")
    assert Path(folder).is_dir(), f"FOLDWISE_TEST_DATA names no folder: {folder}"
    return Path(folder).resolve()


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FOLDWISE_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """A data folder, and the finished run on it. Tests must change neither."""
    folder = tmp_path_factory.mktemp("study")
    write_patients(folder / "data", patients=40)
    return folder / "data", foldwise.run(folder / "data", out=folder / "run", group_pattern=r"^p\d+", **PIXELS)


@pytest.fixture(scope="module")
def browser():
    found = os.environ.get("FOLDWISE_TEST_BROWSER") or next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    if not found:
        pytest.skip("no Chromium on PATH, and FOLDWISE_TEST_BROWSER is not set")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=found, args=["--disable-background-networking", "--disable-quic"]
        )


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return skipped_for_a_lack((yield))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return skipped_for_a_lack((yield))


def skipped_for_a_lack(report):
    """A test that asks for torch, Ray or Playwright where it is not installed needs no mark to be skipped."""
    for name, sign in ABSENT.items():
        if report.failed and sign.search(report.longreprtext):
            report.outcome, report.longrepr = "skipped", (report.fspath, 0, f"Skipped: {name} is not installed")
    return report


def pytest_sessionfinish(session):
    """With the real data at hand, nothing has a reason to skip."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("FOLDWISE_TEST_DATA") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
