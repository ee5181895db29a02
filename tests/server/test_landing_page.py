"""The agent port in a browser."""

import pytest

from tests.support.provider import Raw
from tests.support.proxy import TOKEN

BROWSER = {"accept": "text/html,application/xhtml+xml,*/*;q=0.8", "user-agent": "Mozilla/5.0 (X11; Linux x86_64)"}


def open_page(proxy, path="/", **headers):
    return proxy.http.get(proxy.url + path, headers=BROWSER | headers)


def test_a_browser_is_pointed_to_the_console_and_not_signed_in(serve, provider):
    proxy = serve()

    page = open_page(proxy, **{"sec-fetch-site": "cross-site"})  # As after a click on a link.

    assert f'<a href="{proxy.admin_url}/">' in page.text
    assert "checkrein console" in page.text
    assert TOKEN not in page.text
    assert "#code" not in page.text
    assert "set-cookie" not in page.headers
    assert "frame-ancestors 'none'" in page.headers["content-security-policy"]
    assert provider.requests == []


@pytest.mark.parametrize(
    ("settings", "headers"),
    [
        ({"require_key": True}, {}),
        ({"allow_host": ["proxy.test"]}, {"host": "proxy.test"}),
        ({"console_url": "https://console.test"}, {"x-forwarded-for": "192.0.2.7"}),
    ],
)
def test_a_shared_proxy_does_not_say_where_its_console_is(serve, settings, headers):
    proxy = serve(**settings)

    page = open_page(proxy, **headers)

    assert "checkrein console" in page.text
    assert "http" not in page.text


def test_every_other_request_gets_what_it_got_before(serve, provider):
    proxy = serve()
    provider.always(Raw(b"Ollama is running", content_type="text/plain"))

    assert open_page(proxy, accept="*/*").text == "Ollama is running"
    assert open_page(proxy, **{"user-agent": "Java/17"}).text == "Ollama is running"  # It accepts HTML by default.
    assert open_page(proxy, "/session/of-a-sandbox/").text == "Ollama is running"
    assert open_page(proxy, host="rebound.test").status_code == 403
    assert proxy.post("/", {}, headers=BROWSER).status_code == 400
