import os
import shutil

import pytest

# Without these, Chromium calls home as it starts.
QUIET = (
    "--disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync"
)


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api", reason="the browser tests need playwright")
    program = os.environ.get("SHRINKWISE_CHROMIUM") or shutil.which("chromium")
    if not program:
        pytest.skip("the browser tests need chromium on the PATH, or named in SHRINKWISE_CHROMIUM")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu", *QUIET.split()])


@pytest.fixture
def opened(browser):
    """Opens a report, and fails the test if the page fetches anything or logs an error."""
    page, trouble = browser.new_page(offline=True), []
    page.on("pageerror", trouble.append)
    page.on("console", trouble.append)

    def open_file(path):
        page.on(
            "request", lambda asked: asked.url.startswith(("data:", path.as_uri())) or trouble.append(asked)
        )
        page.goto(path.as_uri())
        return page

    yield open_file
    page.close()
    assert not trouble
