"""The console's sign-in links and cookies. They are signed with the admin token, so any replica can check them, and a
new token ends them all. The store has only those that were used or ended before they expired.
"""

import hashlib
import secrets
import time
from typing import NamedTuple

from itsdangerous import BadData, Signer, URLSafeSerializer

from checkrein.core.periods import DAY

LINK_SECONDS = 3600
COOKIE_SECONDS = 7 * DAY


class Ticket(NamedTuple):
    """What a link or a cookie says."""

    key: str  # The name of an approver's key, unless it is the admin's.
    is_admin: bool
    expires_at: int
    nonce: str = ""
    key_version: str = ""  # It changes when the key is rotated.
    person: str = ""  # As a single-sign-on proxy named them.

    @property
    def id(self) -> str:
        """From the content, since base64 has several spellings for one signature."""
        return hashlib.sha256(ascii(tuple(self)).encode()).hexdigest()


class ConsoleSigner:
    def __init__(self, admin_token: str) -> None:
        # Each has its own salt, so that a signature made for one is useless as another.
        digest = {"digest_method": hashlib.sha256}
        self._links = URLSafeSerializer(admin_token, salt="link", signer_kwargs=digest)
        self._cookies = URLSafeSerializer(admin_token, salt="cookie", signer_kwargs=digest)
        self._proofs = Signer(admin_token, salt="proof", digest_method=hashlib.sha256)

    def make_link(self, admin_url: str) -> str:
        """The code is in the URL's fragment, which a browser sends to no server."""
        return f"{admin_url}/#code={self._links.dumps(['admin', True, *_expiry_and_nonce(LINK_SECONDS)])}"

    def read_link_code(self, code: str) -> Ticket | None:
        return _verify(self._links, code)

    def make_cookie(self, key: str, is_admin: bool, key_version: str = "", person: str = "") -> str:
        return self._cookies.dumps([key, is_admin, *_expiry_and_nonce(COOKIE_SECONDS), key_version, person])

    def read_cookie(self, cookie: str) -> Ticket | None:
        return _verify(self._cookies, cookie)

    def make_proof(self, cookie: str) -> str:
        """The CSRF token that goes with a cookie."""
        return self._proofs.get_signature(cookie).decode()

    def is_valid_proof(self, cookie: str, proof: str) -> bool:
        return self._proofs.verify_signature(cookie, proof)


def _expiry_and_nonce(seconds: int) -> tuple[int, str]:
    # The library's timed serializer would refuse what was signed on a machine whose clock is a second ahead.
    return int(time.time()) + seconds, secrets.token_urlsafe(9)


def _verify(serializer: URLSafeSerializer, signed: str) -> Ticket | None:
    try:
        ticket = Ticket(*serializer.loads(signed))
    except BadData:
        return None
    return ticket if time.time() < ticket.expires_at else None
