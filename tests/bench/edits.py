"""What recorded edits add to a 200 KB request. Each request brings one new result, as in a real run."""

import http.client
import json
import secrets
import tempfile
from collections import defaultdict
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median

from . import processes
from .measure import HEADERS, ROUNDS
from .workloads import WORKLOADS, chat

EDITS = 10
REQUESTS = 150
PLAIN = "version: 1\ndefault: allow\nrepeats: {calls: null}\n"
POLICIES = {"unedited": PLAIN, "edited": PLAIN + "outputs: {redact: true, max_chars: 6000}"}


class Session:
    def __init__(self, proxy, connection):
        self._connection, self._proxy = connection, proxy
        self._path, self._body = chat(WORKLOADS[-1])
        self._messages = self._body["messages"]
        for result in self._messages[2 : 2 * EDITS + 1 : 2]:
            result["content"] = f"ghp_{secrets.token_hex(18)}\n{result['content']}" + "." * 2500  # Masked and cut.
        for turns in range(1, EDITS + 1):
            self._send(self._messages[: 2 * turns + 1])

    def cpu_ms(self):
        before = self._proxy.cpu_seconds()
        for _ in range(REQUESTS):
            asked, result = self._messages[-2:]
            asked["tool_calls"][0]["id"] = result["tool_call_id"] = f"call_{secrets.token_hex(12)}"
            self._send(self._messages)
        return 1000 * (self._proxy.cpu_seconds() - before) / REQUESTS

    def count(self, metric):
        with closing(http.client.HTTPConnection("127.0.0.1", self._proxy.admin_port, timeout=10)) as admin:
            admin.request("GET", "/metrics")
            lines = admin.getresponse().read().decode().splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith(f"checkrein_{metric}_total"))

    def _send(self, messages):
        body = json.dumps(self._body | {"messages": messages})
        self._connection.request("POST", f"/session/bench{self._path}", body, HEADERS)
        response = self._connection.getresponse()
        if b"get_order" not in (reply := response.read()):
            raise SystemExit(f"A reply lacks its call: {reply[-500:]!r}")


def report():
    with ExitStack() as running:
        provider = running.enter_context(processes.upstream("chat"))
        folder, sessions, samples = Path(running.enter_context(tempfile.TemporaryDirectory())), {}, defaultdict(list)
        for name, policy in POLICIES.items():
            (folder / name).write_text(policy)
            proxy = running.enter_context(processes.checkrein(provider, traces=False, policy=folder / name))
            connection = running.enter_context(closing(http.client.HTTPConnection("127.0.0.1", proxy.port, timeout=10)))
            sessions[name] = Session(proxy, connection)
        if (count := min(map(sessions["edited"].count, ("secrets_masked", "outputs_capped")))) != EDITS:
            raise SystemExit(f"{count} edits were recorded, and not {EDITS}.")
        for _ in range(ROUNDS):
            for name, session in sessions.items():
                samples[name].append(session.cpu_ms())
    plain, edited = (median(samples[name]) for name in POLICIES)
    return f"CPU per request: {plain:.2f} ms unedited, {edited:.2f} ms with {EDITS} edits: {edited / plain:.2f}x."
