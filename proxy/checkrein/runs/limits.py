"""A run's budget: what a turn reserves, and when there is too little left."""

from dataclasses import dataclass, field

from checkrein.core import jsontext
from checkrein.core.bounds import RunLimits
from checkrein.core.conversation import CHARS_PER_TOKEN, Prompt, Reply, Usage
from checkrein.core.jsontext import Json
from checkrein.runs.model import Run
from checkrein.runs.states import StopReason

# A typical reply. Reserving the model's maximum would let a few concurrent turns use up a budget that they never touch.
OUTPUT_GUESS = 500


@dataclass(frozen=True)
class Breach:
    """A reason to stop a run. The message has no figures: one client retries any error that says "500"."""

    reason: StopReason
    limit: str  # The policy key.
    message: str
    figures: Json = field(default_factory=dict)


def reservation(prompt: Prompt, estimated_input: int) -> int:
    return estimated_input + min(OUTPUT_GUESS, prompt.max_output_tokens or OUTPUT_GUESS)


def check_budget(run: Run, limits: RunLimits, estimated_input: int) -> Breach | None:
    if limits.turns is not None and run.turns >= limits.turns:
        return _exhausted("turns", limits.turns, run.turns)
    if limits.tokens is not None and run.tokens + run.reserved_tokens + estimated_input > limits.tokens:
        return _exhausted("tokens", limits.tokens, run.tokens)
    return None


def _exhausted(what: str, maximum: int, used: int) -> Breach:
    limit = f"limits.run.{what}"
    message = f"The run was stopped because its budget of {what} is exhausted ({limit})."
    return Breach(StopReason.BUDGET_EXHAUSTED, limit, message, {"maximum": maximum, "used": used})


def estimate_usage(reply: Reply, estimated_input: int) -> Usage:
    """For a reply that came with no count, or broke off before its last one."""
    chars = reply.output_chars + sum(len(call.name) + len(jsontext.dumps(call.args)) for call in reply.calls)
    known = reply.usage or Usage()
    output = max(known.output, -(-chars // CHARS_PER_TOKEN))
    return Usage(known.input or estimated_input, output, known.cache_read, known.cache_write, known.reasoning)
