"""What a person is shown of a call that waits for approval: exactly what would run, less its secrets."""

import json
import re
import secrets
import sys
from collections.abc import Iterator
from typing import Any

from checkrein.core.calls import Call, Verdict
from checkrein.core.jsontext import Json
from checkrein.core.masking import MASK, Masker
from checkrein.core.text import printable
from checkrein.policy.decider import Policy
from checkrein.policy.explaining import describe
from checkrein.policy.inputs import PolicyInput

_SHORTEST_PIECE = 3


def show_call(policy: Policy, policy_input: PolicyInput, verdict: Verdict) -> Json:
    """Actions are read from the real arguments and masked afterwards. A mask would change how a command parses."""
    call, masker = policy_input.call, policy.masker_for_approvers(verdict)
    calls = describe(policy.behind(verdict), policy_input)["calls"]
    if policy.behind(verdict).source != (verdict.policy or policy.source):  # A sidecar decided, and not these rules.
        for each in (each for part in calls for each in (part, *part["actions"])):
            each["matches"] = []
    if pieces := sorted(set(_pieces_of_secrets(call.args, masker)), key=len, reverse=True):
        _mask_actions(calls, re.compile("|".join(map(re.escape, pieces)), re.IGNORECASE))
    return {"args": masker.mask(call.args), "args_json": _with_exact_numbers(call, masker), "calls": masker.mask(calls)}


def argument_lines(shown: Json) -> list[str]:
    """Whole, with hidden characters spelled out. Texts are not JSON-escaped, so that a command reads as it is."""
    args = shown.get("args")
    if args and isinstance(args, dict) and all(isinstance(value, str) for value in args.values()):
        # A value's later lines are indented, so that none can pass for another argument.
        lines = [line for name, value in args.items() for line in f"{name}: {value}".replace("\n", "\n  ").split("\n")]
    else:
        lines = [shown.get("args_json") or json.dumps(args, ensure_ascii=False)]
    return [printable(line, sys.maxsize) for line in lines]


def _with_exact_numbers(call: Call, masker: Masker) -> str:
    """JSON text, because a reader that parses a number rounds it."""
    tag = secrets.token_hex(4)
    args = json.loads(call.written, parse_float=lambda digits: tag + digits) if call.written.strip() else call.args
    return re.sub(f'"{tag}([^"]*)"', r"\1", json.dumps(masker.mask({} if args is None else args), ensure_ascii=False))


def _pieces_of_secrets(value: Any, masker: Masker, key: str = "") -> Iterator[str]:
    """Reading a command splits it into words, and a secret may be known only by the word before it."""
    if isinstance(value, dict | list):
        for name, each in value.items() if isinstance(value, dict) else ((key, each) for each in value):
            yield from _pieces_of_secrets(each, masker, name)
    elif isinstance(value, str):
        for text in (value, f"{key}: {value}"):
            for start, end in masker.find(text):
                yield from re.findall(rf"""[^\s'"]{{{_SHORTEST_PIECE},}}""", text[start:end])


def _mask_actions(calls: list[Json], pieces: re.Pattern[str]) -> None:
    for action in (action for call in calls for action in call["actions"]):
        action["target"], action["text"] = pieces.sub(MASK, action["target"]), pieces.sub(MASK, action["text"])
        action["arguments"] = [pieces.sub(MASK, word) for word in action["arguments"]]
