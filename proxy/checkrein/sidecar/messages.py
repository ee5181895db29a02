"""The `input` of a decision and its `result`."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from checkrein.core.calls import Call, Effect, Verdict
from checkrein.core.jsontext import Json
from checkrein.core.text import digest, printable
from checkrein.policy.actions.paths import normalise
from checkrein.policy.conditions import RunFacts
from checkrein.policy.inputs import PolicyInput, SessionFacts
from checkrein.policy.tools import Part

PATH = "/v1/data/checkrein/decision"
_NEWER_IN_RUN = ("user", "key", "team")

_Name = Annotated[str, Meta(min_length=1, max_length=100)]


class _RunMessage(Struct, forbid_unknown_fields=True):
    id: str = ""
    name: str = ""
    session: str = ""
    turns: int = 0
    tool_calls: int = 0
    tokens: int = 0
    usd: float = 0.0
    user: str = ""
    key: str = ""
    team: str = ""


class _SessionMessage(Struct, forbid_unknown_fields=True):
    workspace: str = ""
    labels: frozenset[str] = frozenset()
    succeeded: frozenset[str] = frozenset()
    repeats_in_run: bool = False
    repeats_in_session: bool = False


class _InputMessage(Struct, forbid_unknown_fields=True):
    """Unknown fields are refused, so that a misspelt `args` does not pass for a call with none."""

    tool: str
    args: Any = None
    namespace: str = ""
    call_id: str = ""
    run: _RunMessage = msgspec.field(default_factory=_RunMessage)
    session: _SessionMessage = msgspec.field(default_factory=_SessionMessage)
    schema: Any = None
    # These two are for OPA. Our own sidecar reads the call itself, by its own policy's `tools`.
    actions: Any = None
    calls: Any = None


class _ResultMessage(Struct):
    verdict: Literal["allow", "ask", "deny", "simulate"]
    rules: Annotated[list[_Name], Meta(max_length=1000)] = []
    reason: str = ""
    revision: str = ""
    enforced: bool = True
    result: str = ""
    labels: Annotated[list[_Name], Meta(max_length=100)] = []


def write_input(policy_input: PolicyInput, parts: list[Part]) -> Json:
    call, session = policy_input.call, policy_input.session
    return {
        "tool": call.name,
        "namespace": call.namespace,
        "args": call.args,
        "call_id": call.id,
        "run": policy_input.run._asdict(),
        "session": session._asdict() | {"labels": sorted(session.labels), "succeeded": sorted(session.succeeded)},
        "schema": policy_input.schema,
        "actions": [action.as_json() for part in parts for action in part.actions],
        "calls": [part.call.name for part in parts],
    }


def refuses_newer_fields(error: bytes) -> bool:
    """Whether the body of a 400 is the first release's answer to the fields that `run` has gained since."""
    return any(f"unknown field `{name}` - at `$.run`".encode() in error for name in _NEWER_IN_RUN)


def for_the_first_release(written: Json) -> Json:
    """No verdict changes, since a policy that reads those fields does not load there."""
    return written | {"run": {name: value for name, value in written["run"].items() if name not in _NEWER_IN_RUN}}


def read_input(written: Any) -> PolicyInput:
    """Raises ValueError, with the cause."""
    message = msgspec.convert(written, _InputMessage)
    session = SessionFacts(*msgspec.structs.astuple(message.session))
    return PolicyInput(
        Call.parse(message.call_id, message.tool, message.args, message.namespace),
        RunFacts(*msgspec.structs.astuple(message.run)),
        session._replace(workspace=session.workspace and normalise(session.workspace, "/")),
        message.schema,
        facts=None,
        seen=None,
    )


def write_result(policy_input: PolicyInput, verdict: Verdict) -> Json:
    call = policy_input.call
    return {
        "verdict": verdict.effect,
        "allow": verdict.lets_through,
        "rules": verdict.rules,
        "reason": verdict.reason,
        "revision": verdict.revision,
        "enforced": verdict.enforced,
        "labels": verdict.labels,
        "result": verdict.result,
        "idempotency_key": digest("sidecar", ascii((policy_input.run.id, call.id, call.namespace)), call.digest),
    }


def read_result(written: Any) -> Verdict:
    """Raises ValueError for anything but a verdict."""
    result = msgspec.convert(written, _ResultMessage)
    return Verdict(
        Effect(result.verdict),
        tuple(map(printable, result.rules)) or ("sidecar",),
        printable(result.reason, 2000),
        printable(result.revision, 100),
        result.enforced,
        tuple(map(printable, result.labels)),
        result.result or "(no output)",
    )
