from functools import cache

import pytest
from playwright.sync_api import sync_playwright
from programs import program
from report import cases


@pytest.fixture(scope="session")
def checked(tmp_path_factory):
    """Gives the result of one of the `cases`, by the kind of its error."""
    return cache(lambda kind: cases.check(tmp_path_factory.mktemp(kind), *cases.KINDS[kind]()))


# Playwright keeps an event loop running, which must not outlive these tests.
@pytest.fixture(scope="module")
def browser():
    chromium = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Opens an HTML file. The test fails if the page logs a problem, opens a dialog or fetches anything."""
    context, problems = browser.new_context(offline=True), []

    def visit(path, *, width=1366, height=768, fragment=""):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": height})
        page.on("console", lambda message: message.type in ("error", "warning") and problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("dialog", lambda dialog: (problems.append(f"dialog: {dialog.message}"), dialog.dismiss()))
        own = (path.as_uri(), "data:", "blob:")
        page.on("request", lambda request: request.url.startswith(own) or problems.append(f"request: {request.url}"))
        page.goto(path.as_uri() + fragment)
        return page

    yield visit
    context.close()
    assert problems == []
