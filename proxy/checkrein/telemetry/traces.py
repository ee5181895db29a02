"""One trace for each run.

A span is made whole from one event, after the fact, and the ids of a run's trace and root come from the run's own. So
nothing is kept in memory between requests, and a run that outlives the process stays one trace.
"""

import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.resources import SERVICE_NAME, Resource
from opentelemetry.sdk.trace import TracerProvider, sampling
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator
from opentelemetry.trace import SpanKind, StatusCode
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

MAX_CONTENT_CHARS = 20_000
_PROPAGATOR = TraceContextTextMapPropagator()
_Mask = Callable[[Any], Any]


class _PresetIds(RandomIdGenerator):
    """The SDK takes ids only from its generator."""

    trace_id = 0
    span_id = 0

    def generate_trace_id(self) -> int:
        return self.trace_id

    def generate_span_id(self) -> int:
        return self.span_id or super().generate_span_id()


class Traces:
    def __init__(self, exporters: list[SpanExporter], proxy_masker: Callable[[], Masker]) -> None:
        self._proxy_masker = proxy_masker
        resource = Resource.create()
        if str(resource.attributes[SERVICE_NAME]).startswith("unknown_service"):
            resource = resource.merge(Resource({SERVICE_NAME: "checkrein"}))
        self._ids = _PresetIds()
        self._provider = TracerProvider(resource=resource, id_generator=self._ids, shutdown_on_exit=False)
        for exporter in exporters:  # Each has a queue of its own, so one that is stuck does not hold up another.
            self._provider.add_span_processor(BatchSpanProcessor(exporter))
        self._tracer = self._provider.get_tracer("checkrein")
        self._with_content = os.environ.get(names.CAPTURE_CONTENT_VARIABLE, "").lower() in names.CAPTURE_ON_SPANS

    def observe(self, run: Run, masker: Masker) -> None:
        """Spans go to the proxy's operator, so the proxy's policy masks them as well as the run's."""
        proxy_masker = self._proxy_masker()

        def mask(value: Any) -> Any:
            masked = masker.mask(value)
            return masked if proxy_masker is masker else proxy_masker.mask(masked)

        for event in run.new_events:
            self._observe(run, event, mask)

    def _observe(self, run: Run, event: Event, mask: _Mask) -> None:
        match event.type:
            case EventType.TURN_COMPLETED:
                self._turn_span(run, event, mask)
            case EventType.CALL_WITHHELD:
                self._tool_span(run, event, mask, error=event.data["cause"])
            case EventType.CALL_RESULT_SEEN if not event.data["late"]:
                status = event.data["status"]
                self._tool_span(run, event, mask, error=str(status) if status.failed else "")
            case EventType.CALL_RELEASED if event.data.get("source") is Source.SANDBOX:
                self._tool_span(run, event, mask)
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
                _end(self._start(run, "steer", event.at, attributes, _parent_of(run, event)), event.at, "")
            case EventType.RUN_COMPLETED | EventType.RUN_STOPPED:
                self._run_span(replace(run, name=mask(run.name), agent=mask(run.agent), model=mask(run.model)), event)
                self._sub_agent_spans(run, event)

    def close(self) -> None:
        self._provider.shutdown()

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
        span = self._start(
            run,
            f"invoke_agent {run.agent}".rstrip(),
            run.resumed_at or run.started_at,
            attributes,
            parent=first if this != first else 0,
            span_id=this,
            linked=run.traceparent,
        )
        _end(span, ended_at, error)

    def _sub_agent_spans(self, run: Run, event: Event) -> None:
        """These are sent with the root span, since only then is it known that a thread has ended."""
        for thread, began, ended in event.content.get("sub_agents", []):
            attributes = {names.OPERATION: "invoke_agent", names.AGENT_NAME: "sub-agent", "checkrein.thread": thread}
            root, span_id = _span_id(run.id, run.resumed_at), _span_id(run.id, f"thread {thread}")
            _end(self._start(run, "invoke_agent sub-agent", began, attributes, root, span_id), ended or event.at, "")

    def _approval_span(self, run: Run, event: Event) -> None:
        data = event.data
        attributes = {f"checkrein.approval.{key}": str(data[key]) for key in ("state", "by") if key in data}
        attributes |= {"checkrein.approval.id": data["approval"], names.TOOL_ATTRIBUTES["tool"]: data["tool"]}
        span = self._start(
            run, f"await_approval {data['tool']}", data["requested_at"], attributes, _parent_of(run, event)
        )
        _end(span, event.at, "" if data["state"] == "approved" else str(data["state"]))

    def _check_span(self, run: Run, event: Event) -> None:
        data = event.data
        attributes = {f"checkrein.check.{key}": str(data[key]) for key in ("of", "outcome", "failure")} | {
            "checkrein.check.id": data["check"],
            "checkrein.enforced": data["enforced"],
            names.TOOL_ATTRIBUTES["tool"]: data["tool"],
        }
        if "model" in data:
            attributes |= _usage_attributes(data)
        name, parent = f"check {data['check']}", _parent_of(run, event)
        span = self._start(run, name, data["started_at"], attributes, parent, kind=SpanKind.CLIENT)
        _end(span, data["ended_at"], "check_failed" if data["failure"] else "")

    def _summary_span(self, run: Run, event: Event) -> None:
        data, parent = event.data, _parent_of(run, event)
        attributes = _usage_attributes(data) | {"checkrein.turn": data["turn"]}
        span = self._start(
            run, f"summarize {data['model']}", data["started_at"], attributes, parent, kind=SpanKind.CLIENT
        )
        _end(span, event.at, "summary_failed" if event.type is EventType.SUMMARY_FAILED else "")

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
        span = self._start(
            run,
            name,
            data["started_at"],
            attributes,
            _parent_of(run, event),
            kind=SpanKind.CLIENT,
            linked=data.get("traceparent", ""),
        )
        _end(span, event.at, _turn_error(data))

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
        started_at = data.get("released_at", event.at)
        span = self._start(run, f"execute_tool {data['tool']}", started_at, attributes, _parent_of(run, event))
        _end(span, event.at, error)

    def _start(
        self,
        run: Run,
        name: str,
        at: float,
        attributes: Json,
        parent: int,
        span_id: int = 0,
        kind: SpanKind = SpanKind.INTERNAL,
        linked: str = "",
    ) -> trace.Span:
        self._ids.trace_id, self._ids.span_id = int(run.trace_id, 16), span_id
        # The conventions ask for no made-up conversation id, so a session that we inferred has our attribute only.
        attributes |= {
            names.CONVERSATION_ID: run.conversation,
            "checkrein.run.id": run.id,
            "checkrein.session.id": run.session,
            "checkrein.key": run.key,
            "checkrein.team": run.team,
        }
        attributes.setdefault(names.USER, run.end_user)
        given = {key: value for key, value in attributes.items() if value is not None and value != ""}
        # A link and not a parent: a run is one trace, though its requests may come from several.
        theirs = trace.get_current_span(_PROPAGATOR.extract({"traceparent": linked})) if linked else None
        links = [trace.Link(theirs.get_span_context())] if theirs else None
        return self._tracer.start_span(name, self._context_under(parent), kind, given, links, start_time=int(at * 1e9))

    def _context_under(self, parent: int) -> Context:
        if not parent:
            return Context()
        # The root span is made last, so its children ask the sampler what it will decide for the root.
        decision = self._provider.sampler.should_sample(Context(), self._ids.trace_id, "invoke_agent").decision
        flags = trace.TraceFlags(decision is sampling.Decision.RECORD_AND_SAMPLE)
        root = trace.SpanContext(self._ids.trace_id, parent, is_remote=False, trace_flags=flags)
        return trace.set_span_in_context(trace.NonRecordingSpan(root), Context())


def _end(span: trace.Span, at: float, error: str) -> None:
    if error:
        span.set_attribute(names.ERROR_TYPE, error)
        span.set_status(StatusCode.ERROR, error)
    span.end(int(at * 1e9))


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
