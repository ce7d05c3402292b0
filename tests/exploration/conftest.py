import shutil

import pytest
from playwright.sync_api import expect, sync_playwright


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("it needs Chromium")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser):
    """At a phone's width. A script's error, a dialog or a request to another host fails a test."""
    page, faults, addresses = browser.new_page(viewport={"width": 390, "height": 800}), [], []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog.message))
    page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
    page.on("request", lambda request: addresses.append(request.url.removeprefix("blob:")))
    yield page
    width = page.evaluate("document.documentElement.scrollWidth")
    page.close()
    assert (faults, width) == ([], 390)
    assert all(address.startswith(("file:", "http://127.0.0.1:")) for address in addresses)
