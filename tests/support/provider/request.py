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
        self.hung_up = threading.Event()
        self.wire = dialect_of(method, path)
        self.dialect = self.wire.NAME if self.wire else None

    def __repr__(self):
        return f"<{self.method} {self.path} {self.body[:200]!r}>"

    @cached_property
    def json(self):
        try:
            return json.loads(self.body)
        except ValueError:
            return None

    @property
    def results(self):
        history = self.wire.history(self.json) if self.wire else []
        return [result_text(entry) for entry in history if entry.kind == "result"]
