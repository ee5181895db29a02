"""A real model writes a summary, and takes the history that has it. It is too small for the words to be judged."""

import pytest

from tests.model.servers import llama_server

pytestmark = pytest.mark.model

POLICY = "default: allow\nrecord: full\ncontext: {summarize_above: 500, keep_turns: 1, summary_timeout: 3m}"
NOTE = "It was packed in the north warehouse, checked twice, handed to the carrier and signed for at the door. "


@pytest.fixture
def writer(tmp_path):
    """Left to itself, a model this small copies one sentence of the transcript until it is cut off."""
    with llama_server(tmp_path, "--repeat-penalty 1.3 --repeat-last-n 256") as server:
        yield server


def lookup(id):
    function = {"name": "get_order", "arguments": f'{{"id": {id}}}'}
    asked = {"role": "assistant", "tool_calls": [{"id": f"call_{id}", "type": "function", "function": function}]}
    return [asked, {"role": "tool", "tool_call_id": f"call_{id}", "content": f"Order {id} has shipped. {NOTE * 7}"}]


def test_the_agents_own_model_writes_a_summary_and_then_reads_less(serve, writer):
    proxy = serve(POLICY, [writer.url])
    messages = [{"role": "user", "content": "Have orders 1 to 4 shipped?"}]
    messages += [message for id in range(1, 5) for message in lookup(id)]
    body = {"model": writer.model, "messages": messages, "max_tokens": 24}

    proxy.post("/v1/chat/completions", body, timeout=300).raise_for_status()

    assert proxy.events("summary.failed") == []
    (summary,), (turn,) = proxy.events("context.summarized"), proxy.events("turn.completed")
    print(summary, turn)
    assert (summary["turns"], summary["estimated"], 0 < summary["summary_chars"] < summary["chars"]) == (3, False, True)
    assert proxy.run()["input_tokens"] == summary["input_tokens"] + turn["input_tokens"]
    assert turn["input_tokens"] < summary["input_tokens"]
