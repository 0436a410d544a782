import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings
from playwright.sync_api import sync_playwright
from workbench import PIXELS, write_patients

import foldwise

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
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=found, args=["--disable-background-networking", "--disable-quic"]
        )


def pytest_sessionfinish(session):
    """With the real data at hand, nothing has a reason to skip."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("FOLDWISE_TEST_DATA") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
