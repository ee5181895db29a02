"""What is particular to Gemini Interactions."""

import json

import pytest

from checkrein.core.calls import CUT_OFF, NAMELESS
from checkrein.core.usage import Usage
from tests.support.bodies import events_in, opening, sse
from tests.support.gating import gated, read_request, readings
from tests.support.provider import Raw, call
from tests.support.proxy import NO_DELETES
from tests.support.sdk_reading import read_with_sdk

CALL = {"type": "function_call", "id": "c1", "name": "secret", "arguments": {"x": 1}}
CREATED = {"event_type": "interaction.created", "interaction": {"id": "v1_a", "status": "in_progress"}}
STOP = {"event_type": "step.stop", "index": 0}
HELLO = {"type": "text", "text": "Hello"}


def completed(status="requires_action", **more):
    return {"event_type": "interaction.completed", "interaction": {"id": "v1_a", "status": status, **more}}


def start(step):
    return {"event_type": "step.start", "index": 0, "step": step}


def arguments(piece):
    return {"event_type": "step.delta", "index": 0, "delta": {"type": "arguments_delta", "arguments": piece}}


@pytest.mark.parametrize(
    ("events", "found"),
    [
        ([start(CALL), STOP, completed()], [{"x": 1}]),
        ([start(CALL), arguments('{"x":2}'), STOP, completed()], [{"x": 2}, {"x": 1}]),
        ([completed(steps=[CALL])], [{"x": 1}]),
        ([start(CALL | {"arguments": {}}), STOP, completed(steps=[CALL])], [{}, {"x": 1}]),
        ([start({"type": "model_output", "content": [CALL]}), STOP, completed()], [{"x": 1}]),
        ([{"event_type": "content.delta", "index": 0, "delta": CALL}, STOP, completed()], [{"x": 1}]),
        ([CALL | {"event_type": "function_call"}, completed()], [{"x": 1}]),
        ([start({"type": "secret_call", "id": "c1"}), STOP, completed()], [{}]),
        ([start(CALL | {"arguments": {}}), completed("requires_continuation", continuation_token="t")], [CUT_OFF]),
        ([arguments('{"secret":1}'), STOP, completed()], [NAMELESS]),
    ],
    ids=[
        *("in the start", "twice", "in the ending", "another in the ending", "in content", "in a delta"),
        *("as an event", "of a new kind", "to be continued", "no start"),
    ],
)
def test_a_call_is_found_and_withheld_wherever_a_stream_has_it(events, found):
    gate, sent = gated("interactions", sse(CREATED, *events, "[DONE]"))

    assert [args for _, args in readings(gate)] == found
    denied = sent + gate.withhold("NOTICE")
    assert (b"secret" in denied, b"continuation" in denied) == (False, False)
    assert read_with_sdk("interactions", denied, streamed=True) == ("NOTICE", [], "completed")


@pytest.mark.parametrize(
    "fields", [{"outputs": [CALL]}, {"steps": [{"type": "model_output", "content": [CALL]}]}, {"steps": CALL}]
)
def test_a_call_is_found_and_withheld_wherever_a_whole_reply_has_it(fields):
    gate, _ = gated("interactions", {"status": "requires_action"} | fields, stream=False)

    assert readings(gate) == [("secret", {"x": 1})]
    denied = gate.withhold("NOTICE")
    assert (b"secret" in denied, b"NOTICE" in denied, json.loads(denied)["status"]) == (False, True, "completed")


def test_a_hosted_tools_steps_flow_and_its_searches_are_counted():
    search = {"type": "google_search_call", "arguments": {"queries": ["a", "b"]}}
    usage = {"total_input_tokens": 10, "total_tool_use_tokens": 5, "total_output_tokens": 2, "total_thought_tokens": 3}
    usage |= {"total_cached_tokens": 4, "input_tokens_by_modality": [{"modality": "audio", "tokens": 6}]}
    before = sse(CREATED, start(search), arguments("{}"), STOP)
    gate, sent = gated("interactions", before + sse(completed("completed", usage=usage, service_tier="flex")))

    assert (sent, readings(gate)) == (before, [])
    assert gate.reply().usage == Usage(15, 5, cache_read=4, reasoning=3, audio_input=6, tier="flex", web_searches=2)


@pytest.mark.parametrize(
    "given",
    ["Hello", HELLO, [HELLO], [{"type": "user_input", "content": [HELLO]}], [{"role": "user", "content": "Hello"}]],
)
def test_every_form_of_input_is_read_alike(given):
    assert read_request("interactions", input=given).prompt.newest_message == ["Hello"]


@pytest.mark.parametrize(
    ("result", "edited", "written"),
    [
        ("long", "short", "short"),
        ({"a": "long"}, '{"a":"short"}', {"a": "short"}),
        ([1, 2], "[1 cut", "[1 cut"),
        ([{"type": "image"}, HELLO], "short", [{"type": "image"}, HELLO | {"text": "short"}]),
    ],
)
def test_a_result_keeps_its_form_when_it_is_edited(result, edited, written):
    inner = {"type": "function_result", "call_id": "c1", "result": result}
    request = read_request("interactions", input=[{"type": "user_input", "content": [inner]}])

    request.rewrite(request.prompt.newest.results[0], [edited], "")

    assert json.loads(request.encode())["input"][0]["content"] == [inner | {"result": written}]


def test_the_next_turn_answers_a_withheld_call_in_the_providers_copy(serve, provider):
    provider.replies(call("delete_order", id=7))
    proxy = serve(NO_DELETES)
    denied = proxy.post(*opening("interactions")).json()

    assert proxy.post(*opening("interactions", prompt="Why?", previous_interaction_id=denied["id"])).is_success

    result, question = provider.requests[1].json["input"]
    assert (result["name"], result["is_error"], "Ask a person." in result["result"]) == ("delete_order", True, True)
    assert question["content"][0]["text"] == "Why?"


@pytest.mark.parametrize("stored", [True, False])
def test_a_reply_that_the_sdk_continues_by_itself_is_one_run(stored, serve, provider, make_agent):
    def part(text, **ending):
        step = {"type": "model_output", "content": [{"type": "text", "text": text}]}
        return Raw(json.dumps({"id": f"v1_{text}" if stored else "", "steps": [step], **ending}).encode())

    provider.replies(
        part("One", status="requires_continuation", continuation_token="t"), part("Two", status="completed")
    )
    proxy = serve()
    interactions = make_agent("interactions", proxy.url).client.interactions

    assert interactions.create(model="m", input="Count.", store=stored).output_text == "OneTwo"
    assert (proxy.run()["turns"], proxy.run()["state"]) == (2, "succeeded")


def test_a_steered_stream_has_one_beginning_one_id_and_one_end(serve, provider):
    provider.replies(["Deleting.", call("delete_order")], ["Looking.", call("get_order")])

    events = events_in(serve(NO_DELETES + "on_deny: steer").post(*opening("interactions", stream=True)).content)

    first, last = (event["interaction"]["id"] for event in events if "interaction" in event)
    assert {event.get("interaction_id", first) for event in events} == {last}
    assert [event["index"] for event in events if event["event_type"] == "step.stop"] == [0, 1, 2]
