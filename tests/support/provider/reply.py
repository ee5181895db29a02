"""A scripted turn with its ids and usage, ready for a dialect to spell out."""

import itertools
import math
import secrets
from dataclasses import replace

from .encoding import compact
from .script import Pause, text


class Reply:
    def __init__(self, turn, usage, weak_ids):
        self.token = new_token()
        self.usage = usage
        self.steps = []
        call_numbers = itertools.count()
        for step in turn if isinstance(turn, list) else [turn]:
            if isinstance(step, str):
                step = text(step)
            if not isinstance(step, Pause):
                weak_id = f"call_{next(call_numbers)}" if weak_ids and step.kind == "call" else ""
                step = replace(step, token=new_token(), weak_id=weak_id)
            self.steps.append(step)
        self.pauses = [step for step in self.steps if isinstance(step, Pause)]
        self.parts = [step for step in self.steps if not isinstance(step, Pause)]
        self.tokens = (self.token, *(part.token for part in self.parts))

    def parts_of(self, kind):
        return [part for part in self.parts if part.kind == kind]

    def stream(self, events_of):
        """Yields `events_of(part, index)` for each part, with the pauses where the script put them."""
        indices = itertools.count()
        for step in self.steps:
            if isinstance(step, Pause):
                yield step
            else:
                yield from events_of(step, next(indices))


def new_token():
    # Also valid base64, which Gemini's SDK demands of a signature.
    return secrets.token_hex(12)


def deltas(part):
    """A part's text or arguments, in the pieces that a stream carries."""
    whole = part.text if part.args is None else compact(part.args)
    size = math.ceil(len(whole) / part.pieces) or 1
    return [whole[start : start + size] for start in range(0, len(whole), size)]
