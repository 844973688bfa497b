import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=20_000)


# Not for the session: while Playwright runs, this thread has an event loop, and async tests could start none.
@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    """Its `errors` are what the console showed. An exception in the page's code fails the test."""
    with browser.new_context(viewport={"width": 1440, "height": 900}) as context:
        page, crashes = context.new_page(), []
        page.errors = []
        page.on("console", lambda message: message.type in ("error", "warning") and page.errors.append(message.text))
        page.on("pageerror", lambda error: crashes.append(error))
        yield page
        assert crashes == []
