"""The agents and chats in samples.yaml."""

from pathlib import Path
from typing import NamedTuple

import yaml


class Sample(NamedTuple):
    reply: str
    system: str = ""
    result: str = "{}"
    stops: tuple = ()
    user: str = "Cancel order 7."
    shots: tuple = ()

    @property
    def history(self):
        return [(("user", "assistant")[at % 2], text) for at, text in enumerate([*self.shots, self.user])]

    def after(self, history, reply, result):
        """An agent without a system prompt keeps everything in one message."""
        result = self.result.format(result)
        if self.system:
            return [*history, ("assistant", reply), ("user", result)]
        ending = self.stops[0] if self.stops[0].startswith("</") else "\n"
        return [("user", f"{history[0][1]}{reply}{ending}{result}\n")]


_WRITTEN = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text(encoding="utf-8"))
AGENTS, CHATS = ({name: Sample(**each) for name, each in _WRITTEN[group].items()} for group in ("agents", "chats"))
