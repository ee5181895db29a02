import pytest

from tests.support.browser import chromium, watched_page


@pytest.fixture(scope="package")
def browser():
    """Not for the whole session, since Playwright's event loop would be in the way of other tests."""
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    with watched_page(browser) as page:
        yield page
