"""Fixtures that open a page in a real browser."""

import shutil

import pytest

OFFLINE_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def browser():
    executable = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
    if not executable:
        pytest.skip("There is no chromium on PATH.")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=OFFLINE_FLAGS)


@pytest.fixture
def visit(browser):
    """A function that opens a page offline. The test fails if it logs, throws, alerts or loads."""
    context, unexpected_events = browser.new_context(offline=True, accept_downloads=True), []

    def open_page(path, anchor="", width=1200, **media):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(**media)
        for event in ("console", "pageerror", "dialog"):
            page.on(event, unexpected_events.append)
        page.on(
            "request",
            lambda request: request.url == path.as_uri() or unexpected_events.append(request),
        )
        page.goto(path.as_uri() + anchor)
        return page

    yield open_page
    context.close()
    assert not unexpected_events
