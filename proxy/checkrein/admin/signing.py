"""The console's sign-in links and cookies. They are signed with the admin token and not stored, so any replica can
check them, and a new token ends them all.
"""

import hashlib
import time

from itsdangerous import BadData, Signer, URLSafeSerializer

from checkrein.admin.roles import ADMIN, Operator

LINK_SECONDS = 3600
COOKIE_SECONDS = 7 * 24 * 3600


class ConsoleSigner:
    def __init__(self, admin_token: str) -> None:
        # Each has its own salt, so that a signature made for one is useless as another.
        digest = {"digest_method": hashlib.sha256}
        self._links = URLSafeSerializer(admin_token, salt="link", signer_kwargs=digest)
        self._cookies = URLSafeSerializer(admin_token, salt="cookie", signer_kwargs=digest)
        self._proofs = Signer(admin_token, salt="proof", digest_method=hashlib.sha256)

    def make_link(self, admin_url: str) -> str:
        """The code is in the URL's fragment, which a browser sends to no server."""
        return f"{admin_url}/#code={_sign(self._links, ADMIN, LINK_SECONDS)}"

    def is_valid_link_code(self, code: str) -> bool:
        return _verify(self._links, code) == ADMIN

    def make_cookie(self, operator: Operator) -> str:
        return _sign(self._cookies, operator, COOKIE_SECONDS)

    def read_cookie(self, cookie: str) -> Operator | None:
        return _verify(self._cookies, cookie)

    def make_proof(self, cookie: str) -> str:
        """The CSRF token that goes with a cookie."""
        return self._proofs.get_signature(cookie).decode()

    def is_valid_proof(self, cookie: str, proof: str) -> bool:
        return self._proofs.verify_signature(cookie, proof)


def _sign(serializer: URLSafeSerializer, operator: Operator, seconds: int) -> str:
    # The library's timed serializer would refuse what was signed on a machine whose clock is a second ahead.
    return serializer.dumps([operator.name, operator.is_admin, int(time.time()) + seconds])


def _verify(serializer: URLSafeSerializer, signed: str) -> Operator | None:
    try:
        name, is_admin, expires_at = serializer.loads(signed)
    except BadData:
        return None
    return Operator(name, is_admin) if time.time() < expires_at else None
