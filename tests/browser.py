"""A page in headless Chromium, for tests that need to see what a person sees."""

import shutil

import pytest

_NAMES = ("chromium", "chromium-browser", "google-chrome")
_OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


@pytest.fixture
async def page():
    """An async Playwright page. Each test starts a browser, so give one test several steps."""
    path = next(filter(None, map(shutil.which, _NAMES)), None)
    if path is None:
        pytest.skip("browser tests need chromium on the PATH")
    from playwright.async_api import async_playwright

    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=path, args=_OFFLINE)
        yield await (await browser.new_context()).new_page()
        await browser.close()
