"""After a denial, the next request is mended so that the provider accepts it."""

import json

import pytest

from checkrein.core.conversation import Withheld
from checkrein.wire.chat import CHAT
from checkrein.wire.messages import MESSAGES
from checkrein.wire.responses import RESPONSES

NOTICE = '[checkrein] Denied: "rm", by rule "no-rm". No tool call in this reply was run.'
USER = {"role": "user", "content": "Go on."}


def repaired(dialect, body, *withheld):
    request = dialect.request(json.dumps(body).encode(), "/")
    request.repair(withheld)
    return json.loads(request.encode())


def test_orphaned_reasoning_is_dropped_when_the_client_keeps_no_ids():
    notice = {"role": "assistant", "content": [{"type": "output_text", "text": NOTICE}]}
    history = [USER, {"type": "reasoning", "encrypted_content": "x"}, notice, USER]

    assert repaired(RESPONSES, {"input": history})["input"] == [USER, notice, USER]


def test_references_to_orphaned_reasoning_and_to_the_notice_are_resolved():
    references = [{"type": "item_reference", "id": id} for id in ("rs_1", "msg_1", "rs_2", "msg_checkrein12")]

    mended = repaired(RESPONSES, {"input": [USER, *references, USER]})["input"]

    assert mended[:3] == [USER, *references[:2]]
    assert [item["role"] for item in mended[3:]] == ["assistant", "user"]


def test_each_kind_of_withheld_call_is_answered_in_its_own_shape():
    kinds = [
        "function_call",
        "custom_tool_call",
        "shell_call",
        "apply_patch_call",
        "tool_search_call",
        "mcp_approval_request",
    ]

    body = {"previous_response_id": "resp_1", "input": "Go on."}
    mended = repaired(RESPONSES, body, *(Withheld("id", kind, NOTICE) for kind in kinds))["input"]

    assert [item.get("type") for item in mended] == [
        *("function_call_output", "custom_tool_call_output", "shell_call_output", "apply_patch_call_output"),
        *("tool_search_output", "mcp_approval_response", None),
    ]
    assert (mended[2]["output"][0]["stderr"], mended[3]["status"], mended[5]["approve"]) == (NOTICE, "failed", False)
    assert mended[-1] == USER


def test_a_hosted_tool_left_waiting_by_a_denial_is_dropped():
    finished = [{"type": "server_tool_use", "id": "a"}, {"type": "web_search_tool_result", "tool_use_id": "a"}]
    notice = {"type": "text", "text": NOTICE}
    reply = {"role": "assistant", "content": [*finished, {"type": "server_tool_use", "id": "b"}, notice]}

    assert repaired(MESSAGES, {"messages": [USER, reply, USER]})["messages"][1]["content"] == [*finished, notice]


WAITING = '[checkrein] Waiting for a person to approve "rm", by rule "ask".\n'


@pytest.mark.parametrize(
    ("dialect", "key", "reply"),
    [
        (CHAT, "messages", [{"role": "assistant", "content": WAITING}]),
        (RESPONSES, "input", [{"type": "reasoning"}, {"role": "assistant", "content": [{"text": WAITING}]}]),
        (RESPONSES, "input", [{"id": "rs_1"}, {"id": "msg_checkreinwait1"}]),
        (
            MESSAGES,
            "messages",
            [{"role": "assistant", "content": [{"type": "thinking"}, {"type": "text", "text": WAITING}]}],
        ),
    ],
)
def test_an_interrupted_wait_leaves_nothing_behind(dialect, key, reply):
    assert repaired(dialect, {key: [USER, *reply, USER]})[key] == [USER, USER]
