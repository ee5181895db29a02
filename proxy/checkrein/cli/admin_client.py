"""Asking a running proxy, through its admin API."""

import json
from collections.abc import Iterator
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote, urlencode

from checkrein.core.errors import SetupError
from checkrein.core.text import printable


class AdminClient:
    def __init__(self, host: str, port: int, token: str) -> None:
        self._host, self._port, self._token = host, port, token

    @classmethod
    def from_options(cls, config: Path | None, **given: Any) -> Self:
        from checkrein.server.settings import find_admin_token, read_settings

        settings = read_settings(config, given)
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.host, settings.host)
        return cls(host, settings.admin_port, find_admin_token())

    def ask(self, method: str, *path: str, **query: Any) -> Any:
        given = urlencode({key: value for key, value in query.items() if value is not None})
        address = f"{self._host}:{self._port}"
        connection = HTTPConnection(self._host, self._port, timeout=30)
        try:
            url = "/api/" + "/".join(quote(step, safe="") for step in path) + f"?{given}"
            connection.request(method, url, headers={"authorization": f"Bearer {self._token}".encode()})
            response = connection.getresponse()
            body = json.load(response)
        except (OSError, HTTPException, ValueError):
            raise SetupError(
                f"No proxy answers at {address}. Start one with `checkrein serve`, or give --admin-port."
            ) from None
        finally:
            connection.close()
        if response.status == 401:
            raise SetupError(f"The proxy at {address} refused the admin token. Set CHECKREIN_ADMIN_TOKEN to its token.")
        if response.status >= 400:
            raise SetupError(printable(body["error"]["message"]))
        return body

    def items(self, *path: str, **query: Any) -> Iterator[dict[str, Any]]:
        page = self.ask("GET", *path, **query)
        yield from page["items"]
        while page["next"]:
            page = self.ask("GET", *path, **query, cursor=page["next"])
            yield from page["items"]
