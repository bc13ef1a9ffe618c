import os
import shutil
import subprocess
import sys
from contextlib import closing

import pytest

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_UPDATE_DOWNLOAD_COUNTS", "0")


@pytest.fixture
def passband_command():
    """Run the real command in a process of its own."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "passband", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, check=False, **options)

    return run


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """Tests neither read nor fill the user's cache."""
    os.environ["PASSBAND_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def cache_folder(tmp_path, monkeypatch):
    """An empty cache for this test alone."""
    monkeypatch.setenv("PASSBAND_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def lab(tmp_path):
    from tests.building.lab import Lab

    lab = Lab(tmp_path)
    with lab.server:
        yield lab


@pytest.fixture(scope="module")
def browser():
    """One for each module and no longer, since Playwright keeps an event loop running in the main thread."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not os.environ.get("CI"):
        pytest.importorskip("playwright", reason="the browser test needs the playwright package")
        if not program:
            pytest.skip("the browser test needs Chromium on PATH (apt install chromium)")
    assert program, "Chromium is not on PATH"
    from playwright.sync_api import sync_playwright

    with (
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=program)) as chromium,
    ):
        yield chromium
