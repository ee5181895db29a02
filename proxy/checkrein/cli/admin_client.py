"""A client for the admin API of a running proxy."""

import getpass
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote, urlencode

from checkrein.core.errors import SetupError
from checkrein.core.text import printable

# As in `core.jsontext`, which is too slow to import at the start of every command.
Json = dict[str, Any]


class AdminClient:
    def __init__(self, host: str, port: int, token: str, timeout: float = 30) -> None:
        self.host, self.port, self._token, self._timeout = reachable_host(host), port, token, timeout

    @classmethod
    def from_options(cls, config: Path | None, **given: Any) -> Self:
        from checkrein.server.data_folder import ADMIN_TOKEN
        from checkrein.server.settings import read_settings

        settings = read_settings(config, given)
        return cls(settings.host, settings.admin_port, ADMIN_TOKEN.read())

    def health(self) -> dict[str, Any] | None:
        """None if no proxy answers."""
        try:
            health = self._request("GET", "/healthz")
        except SetupError:
            return None
        return health if isinstance(health, dict) and "agent_port" in health else None

    def readiness(self) -> Json:
        return dict(self._request("GET", "/readyz"))

    def policy_revision(self) -> str:
        return str(self.readiness()["policy_revision"])

    def get(self, *path: str, **query: Any) -> Any:
        return self._request(
            "GET", f"{_api_path(path)}?{urlencode({key: each for key, each in query.items() if each is not None})}"
        )

    def items(self, *path: str, **query: Any) -> Iterator[dict[str, Any]]:
        page = self.get(*path, **query)
        yield from page["items"]
        while page["next"]:
            page = self.get(*path, **query, cursor=page["next"])
            yield from page["items"]

    def post(self, *path: str, **body: Any) -> Any:
        return self._change("POST", path, body)

    def patch(self, *path: str, **body: Any) -> Any:
        return self._change("PATCH", path, body)

    def _change(self, method: str, path: tuple[str, ...], body: Json) -> Any:
        """The change is recorded under the name of the user who is logged in."""
        author = {"by": name} if (name := login_name()) else {}
        return self._request(method, _api_path(path), json.dumps(author | body))

    def _request(self, method: str, url: str, body: str | None = None) -> Any:
        from http.client import HTTPConnection, HTTPException

        address = f"{self.host}:{self.port}"
        connection = HTTPConnection(self.host, self.port, timeout=self._timeout)
        try:
            connection.request(method, url, body, {"authorization": f"Bearer {self._token}".encode()})
            response = connection.getresponse()
            answer = json.load(response)
            problem = answer["error"]["message"] if response.status >= 400 else ""
        except (OSError, HTTPException, ValueError, LookupError, TypeError):
            raise SetupError(
                f"No proxy answers at {address}. Start one with `checkrein serve`, or give --admin-port."
            ) from None
        finally:
            connection.close()
        if response.status == 401:
            raise SetupError(f"The proxy at {address} refused the admin token. Set CHECKREIN_ADMIN_TOKEN to its token.")
        if problem:
            raise SetupError(printable(problem))
        return answer


def reachable_host(listening_on: str) -> str:
    return {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(listening_on, listening_on)


def login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return ""


def _api_path(path: tuple[str, ...]) -> str:
    return "/api/" + "/".join(quote(step, safe="") for step in path)
