"""One trace for each run.

A span is made whole from one event, after the fact, and the ids of a run's trace and root come from the run's own. So
nothing is kept in memory between requests, and a run that outlives the process stays one trace.
"""

import os
import random
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from opentelemetry.sdk.trace.export import SpanExporter
from opentelemetry.trace import SpanKind, get_current_span
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from checkrein.core import jsontext
from checkrein.core.calls import Source
from checkrein.core.events import Event, EventType
from checkrein.core.jsontext import Json
from checkrein.core.masking import Masker
from checkrein.core.text import digest
from checkrein.core.usage import Priced
from checkrein.runs.model import Run
from checkrein.telemetry import conventions as names
from checkrein.telemetry.span_queues import SpanQueues
from checkrein.telemetry.spans import FinishedSpan

MAX_CONTENT_CHARS = 20_000
_PROPAGATOR = TraceContextTextMapPropagator()
_Mask = Callable[[Any], Any]
# Most events are among these, and make no span.
_WITHOUT_SPANS = frozenset(
    {EventType.RUN_STARTED, EventType.TURN_STARTED, EventType.CALL_PROPOSED, EventType.CALL_DECIDED}
)


class Traces:
    def __init__(self, exporters: list[SpanExporter], proxy_masker: Callable[[], Masker]) -> None:
        self._proxy_masker = proxy_masker
        self._queues = SpanQueues(exporters)
        self._with_content = os.environ.get(names.CAPTURE_CONTENT_VARIABLE, "").lower() in names.CAPTURE_ON_SPANS

    def observe(self, run: Run, masker: Masker) -> None:
        """Spans go to the proxy's operator, so the proxy's policy masks them as well as the run's."""
        events = [event for event in run.new_events if event.type not in _WITHOUT_SPANS]
        if not (events and self._queues.keeps(int(run.trace_id, 16))):
            return
        proxy_masker = self._proxy_masker()

        def mask(value: Any) -> Any:
            masked = masker.mask(value)
            return masked if proxy_masker is masker else proxy_masker.mask(masked)

        for event in events:
            self._observe(run, event, mask)

    def _observe(self, run: Run, event: Event, mask: _Mask) -> None:
        match event.type:
            case EventType.TURN_COMPLETED:
                self._turn_span(run, event, mask)
            case EventType.CALL_RELEASED:
                if event.data.get("source") is Source.SANDBOX:  # Any other call's span ends with its result.
                    self._tool_span(run, event, mask)
            case EventType.CALL_WITHHELD:
                self._tool_span(run, event, mask, error=event.data["cause"])
            case EventType.CALL_RESULT_SEEN if not event.data["late"]:
                status = event.data["status"]
                self._tool_span(run, event, mask, error=str(status) if status.failed else "")
            case EventType.CALL_SIMULATED:
                self._tool_span(run, event, mask)
            case EventType.CALL_TIMED_OUT:
                self._tool_span(run, event, mask, error="timeout")
            case EventType.CALL_UNANSWERED:
                self._tool_span(run, event, mask, error="no_result")
            case EventType.APPROVAL_DECIDED | EventType.APPROVAL_CLOSED if event.data["requested_at"]:
                self._approval_span(run, event)
            case EventType.CHECK_COMPLETED:
                self._check_span(run, event)
            case EventType.CONTEXT_SUMMARIZED | EventType.SUMMARY_FAILED:
                self._summary_span(run, event)
            case EventType.TURN_STEERED:
                attributes = {"checkrein.turn": event.data["turn"], "checkrein.steer.cause": event.data["cause"]}
                self._add(run, "steer", (event.at, event.at), attributes, _parent_of(run, event))
            case EventType.RUN_COMPLETED | EventType.RUN_STOPPED:
                self._run_span(replace(run, name=mask(run.name), agent=mask(run.agent), model=mask(run.model)), event)
                self._sub_agent_spans(run, event)

    def close(self) -> None:
        self._queues.close()

    def _run_span(self, run: Run, event: Event) -> None:
        reason = str(event.data["stop_reason"])
        attributes = {
            names.OPERATION: "invoke_agent",
            names.AGENT_NAME: run.agent,
            names.REQUEST_MODEL: run.model,
            names.INPUT_TOKENS: run.input_tokens,
            names.OUTPUT_TOKENS: run.output_tokens,
            "checkrein.run.name": run.name,
            "checkrein.run.state": str(run.state),
            "checkrein.run.stop_reason": reason,
            "checkrein.run.limit": event.data.get("limit"),
            "checkrein.run.turns": run.turns,
            "checkrein.run.unguarded": run.unguarded or None,
            "checkrein.usd": None if run.priced is Priced.UNKNOWN else run.usd,
            "checkrein.priced": str(run.priced),
        }
        error = reason if event.type is EventType.RUN_STOPPED else ""
        # A span cannot be reopened, so a run that resumed gets a second one under its first.
        first, this = _span_id(run.id), _span_id(run.id, run.resumed_at)
        ended_at = run.updated_at if event.data.get("limit") == "limits.idle" else event.at
        self._add(
            run,
            f"invoke_agent {run.agent}".rstrip(),
            (run.resumed_at or run.started_at, ended_at),
            attributes,
            parent=first if this != first else 0,
            error=error,
            span_id=this,
            linked=run.traceparent,
        )

    def _sub_agent_spans(self, run: Run, event: Event) -> None:
        """These are sent with the root span, since only then is it known that a thread has ended."""
        for thread, began, ended in event.content.get("sub_agents", []):
            attributes = {names.OPERATION: "invoke_agent", names.AGENT_NAME: "sub-agent", "checkrein.thread": thread}
            root, span_id = _span_id(run.id, run.resumed_at), _span_id(run.id, f"thread {thread}")
            self._add(run, "invoke_agent sub-agent", (began, ended or event.at), attributes, root, span_id=span_id)

    def _approval_span(self, run: Run, event: Event) -> None:
        data = event.data
        attributes = {f"checkrein.approval.{key}": str(data[key]) for key in ("state", "by") if key in data}
        attributes |= {"checkrein.approval.id": data["approval"], names.TOOL_ATTRIBUTES["tool"]: data["tool"]}
        name, error = f"await_approval {data['tool']}", "" if data["state"] == "approved" else str(data["state"])
        self._add(run, name, (data["requested_at"], event.at), attributes, _parent_of(run, event), error)

    def _check_span(self, run: Run, event: Event) -> None:
        data = event.data
        attributes = {f"checkrein.check.{key}": str(data[key]) for key in ("of", "outcome", "failure")} | {
            "checkrein.check.id": data["check"],
            "checkrein.enforced": data["enforced"],
            names.TOOL_ATTRIBUTES["tool"]: data["tool"],
        }
        if "model" in data:
            attributes |= _usage_attributes(data)
        name, times = f"check {data['check']}", (data["started_at"], data["ended_at"])
        error = "check_failed" if data["failure"] else ""
        self._add(run, name, times, attributes, _parent_of(run, event), error, kind=SpanKind.CLIENT)

    def _summary_span(self, run: Run, event: Event) -> None:
        data, parent = event.data, _parent_of(run, event)
        attributes = _usage_attributes(data) | {"checkrein.turn": data["turn"]}
        name, times = f"summarize {data['model']}", (data["started_at"], event.at)
        error = "summary_failed" if event.type is EventType.SUMMARY_FAILED else ""
        self._add(run, name, times, attributes, parent, error, kind=SpanKind.CLIENT)

    def _turn_span(self, run: Run, event: Event, mask: _Mask) -> None:
        data = event.data
        operation = names.operation_name(data.get("dialect", ""))
        attributes = {attribute: data.get(field) for field, attribute in names.TURN_ATTRIBUTES.items()} | {
            names.OPERATION: operation,
            "checkrein.priced": str(data["priced"]),
            names.PROVIDER: names.provider_name(data.get("dialect", ""), data.get("host", "")),
            names.FINISH_REASONS: [data["finish_reason"]] if data["finish_reason"] else None,
        }
        attributes[names.USER] = data.get("user", "")
        attributes |= {name: data[field] for field, name in names.TURN_ATTRIBUTES_IF_ANY.items() if data[field]}
        if self._with_content:
            content = mask(event.content)
            attributes[names.INPUT_MESSAGES] = _as_messages("user", content.get("prompt", []))
            reply = [content["reply"]]
            attributes[names.OUTPUT_MESSAGES] = _as_messages("assistant", reply, finish_reason=data["finish_reason"])

        name = f"{operation} {data.get('model') or mask(run.model)}".rstrip()
        self._add(
            run,
            name,
            (data["started_at"], event.at),
            attributes,
            _parent_of(run, event),
            _turn_error(data),
            kind=SpanKind.CLIENT,
            linked=data.get("traceparent", ""),
        )

    def _tool_span(self, run: Run, event: Event, mask: _Mask, error: str = "") -> None:
        data = event.data
        attributes = {attribute: data.get(field) for field, attribute in names.TOOL_ATTRIBUTES.items()} | {
            names.OPERATION: "execute_tool",
            "checkrein.verdict": str(data["verdict"]),
            "checkrein.simulated": event.type is EventType.CALL_SIMULATED or None,
            # We see only when a call left and when its result came back.
            "checkrein.duration.inferred": True,
        }
        if self._with_content:
            content = mask(event.content)
            if "args" in content:
                attributes[names.TOOL_ARGUMENTS] = _clip(jsontext.dumps(content["args"]).decode())
            attributes[names.TOOL_RESULT] = _clip(content.get("result", ""))
        times = data.get("released_at", event.at), event.at
        self._add(run, f"execute_tool {data['tool']}", times, attributes, _parent_of(run, event), error)

    def _add(
        self,
        run: Run,
        name: str,
        times: tuple[float, float],
        attributes: Json,
        parent: int,
        error: str = "",
        span_id: int = 0,
        kind: SpanKind = SpanKind.INTERNAL,
        linked: str = "",
    ) -> None:
        # The conventions ask for no made-up conversation id, so a session that we inferred has our attribute only.
        attributes |= {
            names.CONVERSATION_ID: run.conversation,
            "checkrein.run.id": run.id,
            "checkrein.session.id": run.session,
            "checkrein.key": run.key,
            "checkrein.team": run.team,
            names.USER: attributes.get(names.USER, run.end_user),
            names.ERROR_TYPE: error,
        }
        given = {key: value for key, value in attributes.items() if value is not None and value != ""}
        # A link and not a parent: a run is one trace, though its requests may come from several.
        link = get_current_span(_PROPAGATOR.extract({"traceparent": linked})).get_span_context() if linked else None
        ids = int(run.trace_id, 16), span_id or random.getrandbits(64) or 1, parent
        start, end = int(times[0] * 1e9), int(times[1] * 1e9)
        self._queues.add(FinishedSpan(name, kind, *ids, start, end, given, error, link))


def _usage_attributes(side_request: Json) -> Json:
    return {
        names.REQUEST_MODEL: side_request["model"],
        names.INPUT_TOKENS: side_request["input_tokens"],
        names.OUTPUT_TOKENS: side_request["output_tokens"],
        "checkrein.usd": side_request["usd"],
        "checkrein.priced": str(side_request["priced"]),
    }


def _turn_error(turn: Json) -> str:
    if turn["status"] >= 400:
        return str(turn["status"])
    if turn["outcome"] != "replied":
        return str(turn["outcome"])
    return "provider_error" if turn["failed"] else ""


def _parent_of(run: Run, event: Event) -> int:
    thread = event.data.get("thread")
    return _span_id(run.id, f"thread {thread}" if thread in run.sub_threads else run.resumed_at)


def _span_id(run_id: str, part: object = None) -> int:
    return int(digest("span", run_id, str(part))[:16], 16)


def _as_messages(role: str, texts: list[str], **more: Any) -> str:
    parts = [{"type": "text", "content": _clip(text)} for text in texts if text]
    return jsontext.dumps([{"role": role, "parts": parts, **more}]).decode() if parts else ""


def _clip(text: str) -> str:
    # One lone surrogate would make the exporter drop its whole batch.
    return text[:MAX_CONTENT_CHARS].encode(errors="replace").decode()
