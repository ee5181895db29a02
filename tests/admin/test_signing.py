import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from checkrein.admin.signing import COOKIE_SECONDS, LINK_SECONDS, ConsoleSigner

SIGNER = ConsoleSigner("token")


def link_code(signer):
    return signer.make_link("http://127.0.0.1").partition("#code=")[2]


@pytest.mark.parametrize(
    ("later", "link_works", "cookie_works"),
    [(-60, True, True), (LINK_SECONDS + 5, False, True), (COOKIE_SECONDS + 5, False, False)],
)
def test_links_and_cookies_expire_and_survive_a_slow_clock(later, link_works, cookie_works, monkeypatch):
    code, cookie, now = link_code(SIGNER), SIGNER.make_cookie("admin", True), time.time()
    monkeypatch.setattr(time, "time", lambda: now + later)

    assert (bool(SIGNER.read_link_code(code)), bool(SIGNER.read_cookie(cookie))) == (link_works, cookie_works)


def test_a_signature_holds_only_for_its_purpose_and_its_token():
    cookie, other = SIGNER.make_cookie("admin", True), ConsoleSigner("another token")

    assert not SIGNER.read_link_code(cookie)
    assert not SIGNER.read_cookie(link_code(SIGNER))
    assert not SIGNER.is_valid_proof(*cookie.rsplit(".", 1))
    assert not SIGNER.is_valid_proof(cookie, SIGNER.make_proof(SIGNER.make_cookie("dana", False)))
    assert not other.read_cookie(cookie)
    assert not other.read_link_code(link_code(SIGNER))


def test_links_made_in_one_second_are_told_apart():
    assert SIGNER.read_link_code(link_code(SIGNER)).id != SIGNER.read_link_code(link_code(SIGNER)).id


@settings(derandomize=True, deadline=None)
@given(st.text(), st.text())
def test_any_other_text_is_refused_without_an_error(value, signature):
    assert not SIGNER.read_link_code(f"{value}.{signature}")
    assert not SIGNER.read_cookie(f"{value}.{signature}")
    assert not SIGNER.is_valid_proof(value, signature)
