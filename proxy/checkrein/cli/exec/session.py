"""An agent's session at the proxy. It lasts as long as one request, so it ends when `exec` does, however that ends."""

import json
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException, HTTPResponse
from typing import Any
from urllib.parse import urlencode

from checkrein.cli.admin_client import AdminClient
from checkrein.core.errors import SetupError
from checkrein.core.text import printable
from checkrein.runs.keys import PREFIX, hash_of
from checkrein.sandbox.handover import Address, hand_over
from checkrein.sandbox.probe import NoSandboxError
from checkrein.sandbox.terms import Terms
from checkrein.server.data_folder import ADMIN_TOKEN

START_TIMEOUT = 30
END_TIMEOUT = 300  # The last snapshot of a large workspace can be slow.
RETRY_INTERVAL = 0.2
_NO_ANSWER = "The proxy stopped answering before the agent was started."


class OlderProxyError(SetupError):
    def __init__(self) -> None:
        super().__init__("The proxy that is serving is too old for a sandbox. Restart it, or give --policy.")


class Session:
    def __init__(self, admin: AdminClient, name: str, tell: Callable[[str], None]) -> None:
        self._admin, self._name, self._tell = admin, name, tell
        self._is_ending = threading.Event()
        self._listener: threading.Thread | None = None
        self._key = ""

    def sandbox_terms(self, is_asked_for: bool, environment: Mapping[str, str]) -> Terms | None:
        """None if neither the user nor a policy asks for a sandbox. A key in `environment` may have its own policy."""
        query = urlencode([("key_hash", hash_of(each)) for each in environment.values() if each.startswith(PREFIX)])
        try:
            with closing(self._request("GET", f"/api/sandbox?{query}")) as response:
                terms = Terms.model_validate_json(response.read())
        except OlderProxyError:
            if is_asked_for:
                raise
            return None
        except (OSError, HTTPException, ValueError):
            raise SetupError(_NO_ANSWER) from None
        self._key = terms.key
        return terms if is_asked_for or terms.is_required else None

    def start(self, launch: dict[str, Any], listeners: Sequence[int] = ()) -> None:
        """When this returns, the proxy knows the session and serves the listeners of its sandbox."""
        if self._key:
            launch = launch | {"key": self._key}
        try:
            lines = self._open(launch, listeners)
        except OlderProxyError:
            if listeners:
                raise
            self._admin.post("sessions", self._name, "workspace", workspace=launch["workspace"])
            return
        except (OSError, HTTPException, ValueError):
            raise SetupError(_NO_ANSWER) from None
        self._listener = threading.Thread(target=self._listen, args=[lines, launch, listeners], daemon=True)
        self._listener.start()

    def end(self) -> None:
        """Waits for the last snapshot, and for what the proxy has to say about it."""
        self._is_ending.set()
        if self._listener:
            notices = []
            with (
                suppress(OSError, HTTPException, ValueError, SetupError),
                closing(self._request("POST", f"/api/sessions/{self._name}/end", timeout=END_TIMEOUT)) as response,
            ):
                notices = json.load(response)["notices"]
            self._listener.join(2)
            for notice in notices:
                self._tell(notice)

    def _listen(self, lines: Iterator[dict[str, Any]], launch: dict[str, Any], listeners: Sequence[int]) -> None:
        """A proxy that restarts is told again, and meanwhile the sandbox's connections wait."""
        while True:
            with suppress(OSError, HTTPException, ValueError):
                for line in lines:
                    self._tell(line["notice"])
            if self._is_ending.wait(RETRY_INTERVAL):
                return
            with suppress(OSError, HTTPException, ValueError, SetupError):
                lines = self._open(launch, listeners)

    def _open(self, launch: dict[str, Any], listeners: Sequence[int]) -> Iterator[dict[str, Any]]:
        response = self._request("POST", f"/api/sessions/{self._name}/launch", json.dumps(launch), timeout=None)
        if address := json.loads(response.readline()).get("handover"):
            try:
                hand_over(listeners, Address(**address))
            except OSError:
                response.close()
                raise NoSandboxError(
                    "The proxy that is serving is in another container or on another machine. "
                    "Give --policy, and exec starts one of its own."
                ) from None
            json.loads(response.readline())
        return map(json.loads, response)

    def _request(
        self, method: str, path: str, body: str | None = None, timeout: float | None = START_TIMEOUT
    ) -> HTTPResponse:
        """`timeout` is for the answer. `AdminClient` waits for a whole one, and not for long."""
        connection = HTTPConnection(self._admin.host, self._admin.port, timeout=START_TIMEOUT)
        headers = {"authorization": f"Bearer {ADMIN_TOKEN.read()}".encode(), "connection": b"close"}
        connection.request(method, path, body, headers)
        connection.sock.settimeout(timeout)
        response = connection.getresponse()
        if response.status < 400:
            return response
        with closing(response):
            if response.status == 404:
                raise OlderProxyError
            raise SetupError(printable(json.load(response)["error"]["message"], 500))
