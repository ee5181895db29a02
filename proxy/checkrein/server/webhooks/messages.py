"""What a webhook is told: fields for a program, and blocks for Slack."""

from typing import NamedTuple

from checkrein.core.events import Event, EventType
from checkrein.core.jsontext import Json
from checkrein.core.text import printable
from checkrein.guard.approvals.showing import argument_lines
from checkrein.runs.model import Run
from checkrein.server.webhooks import slack
from checkrein.telemetry.narration import narrate

ANNOUNCED = frozenset(
    [EventType.APPROVAL_REQUESTED, EventType.APPROVAL_DECIDED, EventType.RUN_STOPPED, EventType.BUDGET_NEARLY_SPENT]
)
LONGEST_ARGUMENTS = 16_000
_CUT = "The arguments go on. Read all of them in the console before you decide."


class ConsoleAddress(NamedTuple):
    url: str
    is_public: bool  # Otherwise it is the admin port's own, which may work only on the proxy's machine.

    def link_to(self, run: Run, event: Event) -> str:
        """It carries no sign-in code, since a whole channel reads it."""
        page = f"approvals/{event.data['approval']}" if "approval" in event.data else f"runs/{run.id}"
        return f"{self.url.rstrip('/')}/#/{page}"


def is_announced(event: Event) -> bool:
    return event.type in ANNOUNCED and not event.data.get("again")


def message_for(run: Run, event: Event, console: ConsoleAddress, shown: Json | None) -> Json:
    """`event` is masked already. `shown` is what an approver is shown of the call, if the hook may have that."""
    url, reason = console.link_to(run, event), printable(event.data.get("reason", ""), 1000)
    lines = [f"checkrein, {run.name or run.id}: {narrate(event.type, event.data)}"]
    if run.team or console.is_public:  # For a chat program that shows `text` and knows no blocks.
        lines += [run.team and f"Team: {run.team}", reason, url]
    message = {
        "text": slack.escape("\n".join(filter(None, lines))),
        "mrkdwn": False,
        "run": run.id,
        "session": run.session,
        "team": run.team or None,
        "key": run.key or None,
        "url": url,
        "event": event.as_shown(),
        "blocks": _blocks(run, event, reason, url, shown),
        "unfurl_links": False,
        "unfurl_media": False,
    }
    if shown and len(shown["args_json"]) <= LONGEST_ARGUMENTS:
        message["args"] = shown["args"]
    return message


def _blocks(run: Run, event: Event, reason: str, url: str, shown: Json | None) -> list[Json]:
    data, tool = event.data, printable(event.data.get("tool", ""), 80)
    facts, label = {"Team": run.team, "Key": run.key, "Run": printable(run.name or run.id)}, "Open it in the console"
    match event.type:
        case EventType.APPROVAL_REQUESTED:
            title, detail, label = f"Approval needed: {tool}", reason, "Approve or reject in the console"
            facts |= {"Rule": printable(", ".join(data["rules"])), "Approval": data["approval"]}
        case EventType.APPROVAL_DECIDED:
            title, detail = f"{data['state'].capitalize()}: {tool}", printable(data["note"], 2000)
            facts |= {"By": printable(data["by"]), "Approval": data["approval"]}
        case EventType.RUN_STOPPED:
            title, detail = "A run was stopped", narrate(event.type, data).removeprefix("stopped: ")
            facts |= {"By": printable(data.get("by", ""))}
        case _:
            title, detail = "A budget is nearly spent", narrate(event.type, data)
            facts |= {"Budget": printable(f"{data['scope']} {data['name']}".strip()), "Per": data["per"] or ""}
    blocks = [slack.header(title), *([slack.paragraph(detail)] if detail else []), slack.fields(facts)]
    if shown:
        blocks.append(slack.code("\n".join(argument_lines(shown)), _CUT))
    return [*blocks, slack.link(url, label)]
