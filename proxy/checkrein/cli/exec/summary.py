"""What `checkrein exec` says when its agent has ended."""

from collections.abc import Iterator, Sequence
from typing import Any

from checkrein.cli.admin_client import AdminClient
from checkrein.cli.wording import changes_in_words, store_flag
from checkrein.core.figures import count
from checkrein.core.text import printable
from checkrein.runs.costs import cost_in_words, least_known

NO_REQUEST = "no request reached the proxy"
_MOST_SHOWN = 10


def failures_in(runs: list[dict[str, Any]]) -> list[str]:
    """Why the agent did not finish cleanly. `runs` has the newest first."""
    reasons, runs = [], list(filter(has_a_request, runs))
    for run in runs:
        has_recovered = run["stop_reason"] in ("provider_error", "abandoned") and run is not runs[0]
        if run["state"] in ("failed", "cancelled") and not has_recovered:
            reasons.append(run["stop_reason"])
        elif run["denials"] > run["steered"] + run["unanswered"]:  # In a sub-agent, so the run went on.
            reasons.append("denied")
        elif run["unanswered"] or run["state"] == "waiting_for_approval":
            reasons.append("not approved")
    return list(dict.fromkeys(reasons))


def events_for_summary(admin: AdminClient, runs: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Why a run is unguarded, the oldest first. Most runs need no request for this."""
    return [
        event
        for run in reversed(runs)
        if run.get("unguarded")
        for event in admin.items("runs", run["id"], "events")
        if event["type"] == "run.unguarded"
    ]


def summary(
    session: str,
    runs: list[dict[str, Any]],
    failures: list[str],
    pending: list[dict[str, Any]],
    events: Sequence[dict[str, Any]] = (),
    store: str = "",
) -> str:
    """`pending` are the approvals of these runs that nobody has decided, and `events` are from `events_for_summary`.

    `store` is the value of --store, if that was given, since the commands that are suggested then need it too.
    """
    flags = store_flag(store)
    lines = [
        *_usage(session, runs),
        *_refusals(runs, pending, flags),
        *_blocks(runs, flags),
        *_unguarded(runs, events),
        *_first_few([changes for run in runs if (changes := changes_in_words(run, flags))]),
    ]
    if failures:
        lines.append(f"stopped: {', '.join(failures)}")
    return "\n".join(f"checkrein: {line}" for line in lines)


def has_a_request(run: dict[str, Any]) -> bool:
    """A sandbox's connection starts a run too. A request that was refused is no turn, but it names a model."""
    return not run.get("sandboxed") or bool(run["turns"] or run["denials"] or run["model"])


def _usage(session: str, runs: list[dict[str, Any]]) -> Iterator[str]:
    if not any(map(has_a_request, runs)):
        yield f"{NO_REQUEST}. If the command called a model, it did so unguarded."
        return

    def total(*fields: str) -> Any:
        return sum(run[field] for run in runs for field in fields)

    approximately = "~" if total("estimated") else ""
    cost = cost_in_words(total("usd"), least_known(run["priced"] for run in runs), unit=f"{approximately}$")
    yield (
        f"turns {total('turns')}, tool calls {total('tool_calls')}, "
        f"tokens {approximately}{total('input_tokens', 'output_tokens'):,}, cost {cost}, "
        f"denials {total('denials')}, session {session}"
    )


def _refusals(runs: list[dict[str, Any]], pending: list[dict[str, Any]], flags: str) -> Iterator[str]:
    if steered := [run["id"] for run in runs if run["steered"]]:
        yield f"a call was denied, and the model went on without it. See: checkrein runs show {steered[0]}{flags}"
    if unanswered := sum(run["unanswered"] for run in runs):
        yield f"nobody answered {count(unanswered, 'question')} in time."
    # They are shown here, since a proxy that exec started is gone by now.
    yield from _first_few(list(map(_not_run, pending)))


def _blocks(runs: list[dict[str, Any]], flags: str) -> Iterator[str]:
    """Each was shown as it happened."""
    if blocked := [run for run in runs if run.get("blocked")]:
        times = count(sum(run["blocked"] for run in blocked), "time")
        commands = ", ".join(f"checkrein runs show {run['id']}{flags}" for run in blocked[:3])
        yield f"the sandbox blocked something {times}. See: {commands}"


def _unguarded(runs: list[dict[str, Any]], events: Sequence[dict[str, Any]]) -> Iterator[str]:
    if not (unguarded := [run for run in runs if run.get("unguarded")]):
        return
    reasons = (event["reason"] for event in events if event["type"] == "run.unguarded")
    reason = printable(next(reasons, "The agent seems to act in a way that checkrein cannot read"), 300).rstrip(".")
    advice = 'Describe its format under "text_calls" in the policy (docs/reference/text-calls.md)'
    if all(run["sandboxed"] for run in unguarded):
        yield f"unguarded, except by the sandbox: {reason}. {advice}."
    else:
        yield f"unguarded: {reason}. {advice}, or confine it with exec --sandbox."


def _first_few(lines: list[str]) -> list[str]:
    more = len(lines) - _MOST_SHOWN
    return [*lines[:_MOST_SHOWN], f"and {more} more."] if more > 0 else lines


def _not_run(approval: dict[str, Any]) -> str:
    return printable(f"not run ({approval['id']}): {approval['tool']} {approval['args_json']}", 300)
