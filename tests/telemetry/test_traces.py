"""Spans as an OTLP collector receives them from a real process."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as otlp
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2_grpc as otlp_grpc
from opentelemetry.semconv._incubating.attributes.gen_ai_attributes import GenAiProviderNameValues as Known

from checkrein.telemetry.conventions import provider_name
from tests.support.bodies import Conversation, opening
from tests.support.provider import call
from tests.support.proxy import NO_DELETES, eventually
from tests.support.spans import received, spans_in

CLIENT, INTERNAL, ERROR = 3, 1, 2


def attributes(span):
    values = {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in span.attributes}
    return {
        key: [each.string_value for each in value.values] if hasattr(value, "values") else value
        for key, value in values.items()
    }


def test_a_run_is_one_trace_even_across_a_restart(serve, provider, collector):
    provider.replies(call("get_order", note="SECRET"), call("delete_order", id=7))
    proxy = serve(NO_DELETES, environment=collector.environment)
    conversation = Conversation(proxy, "SECRET")
    conversation.send()
    eventually(lambda: received(collector))
    proxy.kill()
    proxy.start()

    conversation.answer("SECRET").send()

    eventually(lambda: len(received(collector)) == 5)
    root, *children = received(collector)
    assert [(span.name, span.kind) for span in (root, *children)] == [
        ("invoke_agent", INTERNAL),
        ("chat gpt-4o", CLIENT),
        ("execute_tool get_order", INTERNAL),
        ("chat gpt-4o", CLIENT),
        ("execute_tool delete_order", INTERNAL),
    ]
    assert {span.trace_id.hex() for span in (root, *children)} == {proxy.run()["trace_id"]}
    assert (root.parent_span_id, {span.parent_span_id for span in children}) == (b"", {root.span_id})
    assert (root.status.code, attributes(root)["error.type"], attributes(root)["gen_ai.usage.input_tokens"]) == (
        ERROR,
        "denied",
        200,
    )
    turn, allowed, _, denied = map(attributes, children)
    assert (
        turn["gen_ai.provider.name"],
        turn["gen_ai.usage.output_tokens"],
        turn["gen_ai.response.finish_reasons"],
    ) == ("openai", 20, ["tool_calls"])
    assert (allowed["checkrein.verdict"], denied["checkrein.verdict"], denied["checkrein.verdict.rules"]) == (
        "allow",
        "deny",
        ["no-deletes"],
    )
    assert "gen_ai.conversation.id" not in turn
    assert not any(b"SECRET" in request.body for request in collector.requests)


def test_content_is_sent_when_asked_for(serve, provider, collector):
    provider.replies(call("get_order", id=7), "Shipped.")
    capture = {"OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "SPAN_ONLY", "OTEL_SERVICE_NAME": "my-agents"}
    conversation = Conversation(serve(environment=collector.environment | capture), "Where?", prefix="/session/s1")
    conversation.send()
    conversation.answer("On its way \ud83d").send()

    eventually(lambda: len(received(collector)) == 4)
    root, first, tool, last = map(attributes, received(collector))
    assert json.loads(first["gen_ai.input.messages"]) == [
        {"role": "user", "parts": [{"type": "text", "content": "Where?"}]}
    ]
    assert (tool["gen_ai.tool.call.arguments"], tool["gen_ai.tool.call.result"]) == ('{"id":7}', "On its way ?")
    assert "Shipped." in last["gen_ai.output.messages"]
    assert root["gen_ai.conversation.id"] == "s1"
    assert b"my-agents" in collector.requests[0].body


def test_a_keys_own_policy_masks_its_spans_whoever_writes_them(serve, provider, collector, tmp_path):
    (own := tmp_path / "own.yaml").write_text(f"version: 1\n{NO_DELETES}\noutputs: {{secrets: ['TEAM-[0-9]+']}}")
    capture = {"OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "true"}
    policy = "default: allow\noutputs: {secrets: ['FIRM-[0-9]+']}"
    proxy = serve(policy, environment=collector.environment | capture)
    headers = {"authorization": f"Bearer {proxy.new_key('team', policy=str(own))}"}
    provider.replies(["TEAM-1", call("get_order", id="TEAM-2")], call("delete_order", id="TEAM-3"))
    Conversation(proxy, "TEAM-4 FIRM-5", headers=headers).work(lambda: "TEAM-6")
    provider.replies(call("get_order", id="TEAM-7"))
    unanswered = Conversation(proxy, "Another.", headers=headers).send()
    eventually(lambda: len(received(collector)) == 6)
    proxy.kill()
    proxy.start()

    proxy.admin(f"/api/runs/{unanswered.headers['x-checkrein-run']}/cancel", "POST")

    eventually(lambda: len(received(collector)) == 8)
    sent = b"".join(request.body for request in collector.requests)
    assert (b"TEAM-" in sent, b"FIRM-" in sent, sent.count(b"secret masked")) == (False, False, 7)


@pytest.mark.parametrize(
    ("dialect", "host", "known"),
    [
        ("chat", "api.mistral.ai", Known.MISTRAL_AI),
        ("chat", "codestral.mistral.ai", Known.MISTRAL_AI),
        ("chat", "api.anthropic.com", Known.ANTHROPIC),
        ("chat", "generativelanguage.googleapis.com", Known.GCP_GEMINI),
        ("messages", "us-east5-aiplatform.googleapis.com", Known.GCP_VERTEX_AI),
        ("gemini", "aiplatform.googleapis.com", Known.GCP_VERTEX_AI),
        ("messages", "bedrock-runtime.us-east-1.amazonaws.com", Known.AWS_BEDROCK),
        ("responses", "bedrock-mantle.eu-west-1.api.aws", Known.AWS_BEDROCK),
        ("responses", "ours.openai.azure.com", Known.AZURE_AI_OPENAI),
        ("chat", "ours.services.ai.azure.com", Known.AZURE_AI_INFERENCE),
        ("chat", "api.cohere.ai", Known.COHERE),
        ("chat", "us-south.ml.cloud.ibm.com", Known.IBM_WATSONX_AI),
        ("messages", "api.deepseek.com", Known.DEEPSEEK),
        ("chat", "api.groq.com", Known.GROQ),
        ("chat", "api.perplexity.ai", Known.PERPLEXITY),
        ("chat", "api.x.ai", Known.X_AI),
        ("chat", "notapi.x.ai", Known.OPENAI),
        ("messages", "127.0.0.1", Known.ANTHROPIC),
    ],
)
def test_a_provider_has_the_name_that_opentelemetry_gives_it(dialect, host, known):
    assert provider_name(dialect, host) == known.value


@pytest.mark.parametrize("listed", ["otlp,console", " Console , otlp,otlp,"])
def test_several_exporters_each_get_every_span(listed, serve, collector):
    proxy = serve(environment=collector.environment | {"OTEL_TRACES_EXPORTER": listed})

    proxy.post(*opening("chat"))
    proxy.stop()

    assert [span.name for span in received(collector)] == ["invoke_agent", "chat gpt-4o"]
    assert (proxy.log.count('"name": "invoke_agent"'), proxy.log.count('"name": "chat gpt-4o"')) == (1, 1)


def test_a_cost_says_how_well_it_is_known_and_an_unknown_one_is_left_out(serve, collector):
    proxy = serve(environment=collector.environment)
    for model in ("claude-sonnet-4-6", "claude-opus-99", "home-made"):
        proxy.post(*opening("messages", model=model))
    proxy.stop()

    costs = [(each["checkrein.priced"], "checkrein.usd" in each) for each in map(attributes, received(collector))]

    assert costs == [("exact", True)] * 2 + [("estimated", True)] * 2 + [("unknown", False)] * 2


def test_an_abandoned_runs_call_and_root_are_closed(serve, provider, collector):
    provider.replies(call("get_order", id=7))

    serve("default: allow\nlimits: {idle: 0.1s}", environment=collector.environment).post(*opening("gemini"))

    eventually(lambda: len(received(collector)) == 3)
    assert [(span.name, attributes(span).get("error.type")) for span in received(collector)] == [
        ("invoke_agent", "abandoned"),
        ("generate_content gemini-2.5-flash", None),
        ("execute_tool get_order", "no_result"),
    ]


def test_a_sampler_keeps_or_drops_whole_runs_and_shutdown_sends_what_is_left(serve, collector):
    sampling = {
        "OTEL_TRACES_SAMPLER": "parentbased_traceidratio",
        "OTEL_TRACES_SAMPLER_ARG": "0.5",
        "OTEL_BSP_SCHEDULE_DELAY": "600000",
    }
    proxy = serve(environment=collector.environment | sampling)
    for _ in range(40):
        proxy.post(*opening("chat"))

    proxy.stop()

    traces = [span.trace_id for span in received(collector)]
    assert 0 < len(set(traces)) < 40
    assert {traces.count(trace) for trace in traces} == {2}


def test_the_standard_limits_on_attributes_apply(serve, collector):
    limits = {"OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT": "8", "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT": "3"}
    proxy = serve(environment=collector.environment | limits)

    proxy.post(*opening("chat"))
    proxy.stop()

    spans = received(collector)
    assert [(len(span.attributes), span.dropped_attributes_count > 0) for span in spans] == [(8, True)] * 2
    assert max(len(each.value.string_value) for span in spans for each in span.attributes) == 3


def test_grpc_is_used_when_asked_for(serve):
    exports = []

    class Collector(otlp_grpc.TraceServiceServicer):
        def Export(self, request, context):  # noqa: N802
            exports.append(request)
            return otlp.ExportTraceServiceResponse()

    server = grpc.server(ThreadPoolExecutor(1))
    otlp_grpc.add_TraceServiceServicer_to_server(Collector(), server)
    endpoint = f"http://127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    proxy = serve(environment={"OTEL_EXPORTER_OTLP_ENDPOINT": endpoint, "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"})
    server.start()

    proxy.post(*opening("messages"))
    proxy.stop()
    server.stop(None).wait(10)

    assert [span.name for span in spans_in(exports)] == ["invoke_agent", "chat claude-sonnet-4-6"]


def test_sub_agents_waits_and_hidden_attempts_are_in_the_tree(serve, provider, collector, meanwhile):
    proxy = serve(NO_DELETES + "  - {effect: ask, tools: refund}\non_deny: steer", environment=collector.environment)
    session = {"x-claude-code-session-id": "s", "traceparent": f"00-{'ab' * 16}-{'cd' * 8}-01"}
    provider.replies(call("Agent"), call("delete_order"), call("refund"), "Sub done.", "Done.")
    main = Conversation(proxy, headers=session)
    main.send()
    helper = meanwhile(Conversation(proxy, "Help.", headers=session | {"x-claude-code-agent-id": "a"}).work)
    proxy.decide("approve")
    helper.result(30)
    main.answer().send()

    spans = eventually(lambda: len(spans := received(collector)) == 12 and spans)

    def under(parent):
        return [span for span in spans if span.parent_span_id == parent.span_id]

    (root,) = (span for span in spans if not span.parent_span_id)
    assert [span.name for span in under(root)] == [
        "chat gpt-4o",
        "execute_tool Agent",
        "invoke_agent sub-agent",
        "chat gpt-4o",
    ]
    assert sorted(span.name.split()[0] for span in under(under(root)[2])) == [
        "await_approval",
        *["chat"] * 3,
        *["execute_tool"] * 2,
        "steer",
    ]
    assert {span.links[0].trace_id.hex() for span in (root, under(root)[0])} == {"ab" * 16}


def test_a_collector_that_never_answers_holds_nothing_up(serve, provider):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        endpoint = f"http://127.0.0.1:{silent.getsockname()[1]}"
        proxy = serve(
            environment={
                "OTEL_EXPORTER_OTLP_ENDPOINT": endpoint,
                "OTEL_EXPORTER_OTLP_TIMEOUT": "600",
                "OTEL_BSP_MAX_QUEUE_SIZE": "16",
                "OTEL_BSP_MAX_EXPORT_BATCH_SIZE": "8",
            }
        )

        assert all(Conversation(proxy).send().is_success for _ in range(100))
        eventually(lambda: "ueue full" in proxy.log)
