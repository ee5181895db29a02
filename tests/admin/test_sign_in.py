"""Links, cookies and single sign-on."""

import sys

import pytest

from checkrein.admin.signing import ConsoleSigner
from checkrein.admin.single_sign_on import SingleSignOn
from checkrein.core.errors import SetupError
from tests.support.admin_clients import admin_client, sign_in
from tests.support.proxy import TOKEN, eventually

SSO_PROXY = "127.0.0.2"
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="other systems have only one loopback address")


def new_code():
    return ConsoleSigner(TOKEN).make_link("").partition("#code=")[2]


def trail(proxy):
    entries = proxy.admin("/api/audit").json()["items"][::-1]
    return [(each["action"], each["by"], each["target"]) for each in entries if each["action"].startswith("console.")]


@pytest.fixture
def behind_sso(serve):
    proxy = serve(teams={"support": {}}, sso_header="X-Forwarded-Email", sso_proxy=[SSO_PROXY])
    proxy.token = proxy.new_key("dana@example.com", approver=True, team="support")
    return proxy


def test_a_link_works_once_among_replicas_however_it_is_spelled(serve, meanwhile):
    first = serve()
    replicas, code = [first, serve(store=first.store)], new_code()

    def use(proxy, code=code):
        with admin_client(proxy) as browser:
            return sign_in(browser, code=code)

    racing = [meanwhile(use, proxy) for proxy in replicas * 4]

    assert sorted(each.result().status_code for each in racing) == [200] + [401] * 7
    assert "has been used" in use(serve(store=first.store), code + "=").json()["error"]["message"]
    assert use(first, new_code()).status_code == 200
    assert trail(first) == [("console.signed_in", "admin", "admin")] * 2


def test_signing_out_ends_every_copy_of_that_cookie_and_no_other(serve):
    proxy = serve()
    with admin_client(proxy) as browser, admin_client(proxy) as other, admin_client(serve(store=proxy.store)) as copy:
        for each in (browser, other):
            sign_in(each, token=TOKEN).raise_for_status()
        copy.headers.update({"host": proxy.admin_url[7:], **browser.headers})
        assert copy.get("/api/me").json()["role"] == "admin"

        assert browser.post("/api/sign-out").json() == {}

        assert [each.get("/api/runs").status_code for each in (browser, copy, other)] == [401, 401, 200]
        assert [each.post("/api/pause").status_code for each in (browser, copy)] == [401, 401]
    assert [action for action, *_ in trail(proxy)] == ["console.signed_in"] * 2 + ["console.signed_out"]


def test_a_cookie_follows_its_key(serve):
    proxy = serve(teams={"support": {}, "billing": {}})
    old = proxy.new_key("admin", approver=True, team="support")
    with admin_client(proxy) as browser:
        sign_in(browser, token=old)
        me = browser.get("/api/me").json()
        assert me == {"name": "admin", "role": "approver", "team": "support", "may": ["decide", "explain", "audit"]}

        proxy.admin("/api/keys/admin", "PATCH", team="billing").raise_for_status()
        assert browser.get("/api/me").json()["team"] == "billing"

        new = proxy.admin("/api/keys/admin/rotate", "POST", overlap="1h").json()["key"]
        assert browser.get("/api/me").status_code == 401
        assert "rotated" in sign_in(browser, token=old).json()["error"]["message"]

        sign_in(browser, token=new).raise_for_status()
        proxy.admin("/api/keys/admin/revoke", "POST").raise_for_status()
        assert browser.get("/api/me").status_code == 401

        sign_in(browser, token=proxy.new_key("brief", approver=True)).raise_for_status()
        proxy.admin("/api/keys/brief", "PATCH", expires="1s").raise_for_status()
        eventually(lambda: browser.get("/api/me").status_code == 401)


@on_linux
def test_a_name_from_the_listed_proxy_has_the_rights_of_that_approver(behind_sso):
    with admin_client(behind_sso, SSO_PROXY, **{"x-forwarded-email": "dana@example.com"}) as browser:
        browser.headers["authorization"] = "Bearer the-identity-provider's"
        assert browser.get("/api/single-sign-on").json() == {"person": "dana@example.com", "is_approver": True}
        # Another site can make the browser send a request, to which the proxy adds the name.
        assert browser.post("/api/approvals/apr_1/approve").status_code == 401
        assert browser.post("/api/sign-in", headers={"origin": "https://other.example"}).status_code == 403

        sign_in(browser).raise_for_status()

        me = browser.get("/api/me").json()
        assert (me["name"], me["role"], me["team"]) == ("dana@example.com", "approver", "support")
        assert browser.post("/api/approvals/apr_1/approve").status_code == 404
        assert browser.post("/api/approvals/apr_1/approve", headers={"x-checkrein-console": ""}).status_code == 401
        assert browser.get("/api/me", headers={"x-forwarded-email": "lee@example.com"}).status_code == 401
    assert trail(behind_sso) == [("console.signed_in", "dana@example.com", "dana@example.com")]


@on_linux
def test_any_other_name_gives_no_rights(behind_sso):
    behind_sso.new_key("bot")
    dana = ("x-forwarded-email", "dana@example.com")
    for address, headers in [
        ("127.0.0.1", [dana]),
        ("127.0.0.1", [dana, ("x-forwarded-for", SSO_PROXY), ("forwarded", f"for={SSO_PROXY}")]),
        (SSO_PROXY, [dana, ("x-forwarded-email", "lee@example.com")]),
        (SSO_PROXY, [("x-forwarded-email", "admin")]),
        (SSO_PROXY, [("x-forwarded-email", "bot")]),
        (SSO_PROXY, []),
    ]:
        with admin_client(behind_sso, address) as browser:
            assert browser.post("/api/sign-in", headers=headers).status_code == 401, headers
            assert not browser.get("/api/single-sign-on", headers=headers).json()["is_approver"]


@on_linux
def test_whoever_signs_in_with_a_token_is_recorded_under_their_own_name(behind_sso):
    with admin_client(behind_sso, SSO_PROXY, **{"x-forwarded-email": "zoë@example.com".encode()}) as browser:
        assert 'no approver named "zoë@example.com"' in sign_in(browser).json()["error"]["message"]

        sign_in(browser, token=TOKEN).raise_for_status()
        browser.post("/api/pause").raise_for_status()

    latest = behind_sso.admin("/api/audit").json()["items"][0]
    assert (latest["action"], latest["by"], latest["role"]) == ("agents.paused", "zoë@example.com", "admin")


@pytest.mark.parametrize(
    ("header", "proxies", "message"),
    [
        ("X-User", [], "Give both"),
        ("", ["10.0.0.5"], "Give both"),
        ("X-User: dana", ["10.0.0.5"], "only a name"),
        ("X-User", ["sso.internal"], 'not "sso.internal"'),
        ("X-User", ["10.0.0.5, 0.0.0.0/0"], "anyone"),
        ("X-User", ["::/0"], "anyone"),
    ],
)
def test_settings_that_cannot_be_meant_are_refused(header, proxies, message):
    with pytest.raises(SetupError, match=message):
        SingleSignOn(header, proxies)
