"""A request as the provider received it."""

import json
import threading
from functools import cached_property

from .dialects import dialect_of
from .history import result_text


class Request:
    def __init__(self, method, path, headers, body):
        self.method = method
        self.path = path
        self.headers = headers
        self.body = body
        self.stored = []  # The history that it continues, if it leaves that with the provider.
        self.hung_up = threading.Event()
        self.wire = dialect_of(method, path)
        self.dialect = self.wire.NAME if self.wire else None

    def __repr__(self):
        return f"<{self.method} {self.path} {self.body[:200]!r}>"

    @property
    def is_for_bedrock(self):
        return self.path.startswith(("/model/", "/inference-profiles", "/guardrail/"))

    @cached_property
    def json(self):
        try:
            return json.loads(self.body)
        except ValueError:
            return None

    @property
    def history(self):
        return [*self.stored, *(self.wire.history(self.json) if self.wire else [])]

    @property
    def results(self):
        """Those in the request itself."""
        return results_in(self.history[len(self.stored) :])

    @property
    def all_results(self):
        return results_in(self.history)


def results_in(history):
    return [result_text(entry) for entry in history if entry.kind == "result"]
