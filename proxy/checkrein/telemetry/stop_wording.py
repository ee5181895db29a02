"""Why a run was stopped, from its `run.stopped` or `limit.reported` event."""

from checkrein.core.figures import duration_in_words
from checkrein.core.jsontext import Json
from checkrein.runs.costs import cost_in_words

_LOOPS = {
    "repeats.stop": "{tool} was repeated {used:,} times with no progress",
    "repeats.failures": "{tool} failed {used:,} times in a row",
    "repeats.calls": "{tool} was called {used:,} times with the same arguments",
}


def amount_in_words(limit: str, amount: float) -> str:
    """With its unit, unless the limit's own name is that. `limit` is a policy key, or the last part of one."""
    unit = "" if ".per_tool." in limit else limit.rpartition(".")[2]
    if unit == "time":
        return duration_in_words(amount)
    return cost_in_words(amount, "exact") if unit == "usd" else f"{amount:,}"


def limit_in_words(stop: Json) -> str:
    """For a stop that has a `maximum`."""
    limit = stop["limit"]
    setting = f"{limit} is {amount_in_words(limit, stop['maximum'])}"
    if limit in _LOOPS:
        return f"{_LOOPS[limit].format(tool=stop.get('tool', 'a call'), used=stop['used'])}, and {setting}"
    return f"{setting}, with {amount_in_words(limit, stop['used'])} used"


def provider_failure_in_words(turn: Json) -> str:
    """From a `turn.completed` event."""
    status, said = turn["status"], f": {turn['message'].rstrip('.')}" if turn.get("message") else ""
    if status < 300:
        return f"the provider's reply failed{said}" if status else "the provider did not answer"
    hint = ". Check the model's name, and whether the agent's base URL should end in /v1" if status == 404 else ""
    return f"the provider answered HTTP {status}{said}{hint}"
