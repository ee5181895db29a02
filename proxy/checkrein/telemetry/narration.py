"""One readable line for each verdict, cut and stop. Arguments and results stay out of it."""

import logging

from checkrein.core.events import Event, EventType
from checkrein.core.jsontext import Json
from checkrein.core.text import printable
from checkrein.runs.model import Run

log = logging.getLogger("checkrein")


def log_event(run: Run, event: Event) -> None:
    if line := narrate(event.type, event.data):
        is_routine = event.type is EventType.RUN_COMPLETED or event.data.get("verdict") == "allow"
        log.log(logging.INFO if is_routine else logging.WARNING, "%s %s", run.id, line)


def narrate(type: EventType, data: Json) -> str:
    """Empty for an event that needs no line."""
    would = "" if data.get("enforced", True) else "would "
    match type:
        case EventType.CALL_DECIDED if data["verdict"] == "allow":
            withheld = ", but withheld with the rest of its reply" if data["withheld"] else ""
            line = f"allow {data['tool']} (rule {', '.join(data['rules'])}){withheld}"
        case EventType.CALL_DECIDED:
            line = (
                f"{would}{data['verdict']} {data['tool']} (rule {', '.join(data['rules'])}) {data['reason']}".rstrip()
            )
        case EventType.OUTPUT_CAPPED:
            line = f"{would}cap the result of {data['tool']}: {data['chars']:,} characters to {data['max_chars']:,}"
        case EventType.REPEAT_WARNED:
            line = f"{would}warn the model: {data['tool']} repeated {data['count']} times"
        case EventType.RUN_COMPLETED:
            line = "succeeded: final_answer"
        case EventType.RUN_STOPPED | EventType.LIMIT_REPORTED:
            line = f"{'stopped' if type == EventType.RUN_STOPPED else 'would stop'}: {data['stop_reason']}"
            if "maximum" in data:
                line += f" ({data['limit']} is {data['maximum']:,}, with {data['used']:,} used)"
            elif "limit" in data:
                line += f" ({data['limit']})"
        case _:
            line = ""
    return printable(line, 500)
