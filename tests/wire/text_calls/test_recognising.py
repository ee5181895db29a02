"""Which requests ask for calls as text, and which only look as if they did."""

import pytest

from checkrein.wire.text_calls import TextProtocol, recognise, seems_to_act
from tests.support.shared import read_lines
from tests.support.text_prompts import DEFINED, HEADED, KINDS, NAMES, REACT, SIGNATURES, STUBS, texts_of

QUESTIONS = [
    "What does Action: mean in ReAct, and what comes after Action Input: and Observation:?",
    f"Why does my agent loop with this?\n\n{NAMES}{REACT}",
    f"Here is what I give the model:\n\n{NAMES}{REACT}\nMake it shorter.",
    f"```\n{NAMES}{REACT}```\nShorten it.",
    f"You have these tools:\n{{tools}}\n\n{REACT}",
    f"{NAMES}{REACT}\nIs this prompt any good?",
    "Write a bash script in a ```bash block, which will be run by cron.",
    'How do I parse {"name": "search", "arguments": {"q": 1}} for the tools that I have?',
    f"Explain this:\n```python\n{STUBS}\nfinal_answer(1)\n```",
    "My merge has <<<<<<< SEARCH and >>>>>>> REPLACE in it. Which tool left those in the file?",
    "Minutes of the meeting.\nAction: Ann orders the parts\nInput: from Bob\nResult: agreed",
]
INSTRUCTIONS = [
    "You are a helpful assistant.",
    "You are a coding assistant. Put code in ```python blocks, and explain how to run the code.",
    "Answer with a bash code block. Your code is not executed, and you cannot run commands.",
    "Write shell commands in code blocks. Nothing that you write will be executed.",
    f"You are a tutor for agent frameworks. A ReAct turn looks like this:\n{REACT}",
    f"Grade the transcript, whose steps have this form:\n{REACT}",
    "Take minutes. Write each task as:\nAction: what is to be done\nOwner: who does it",
    'Extract each person as JSON, such as {"name": "Ann", "age": 30}.',
    'Describe the function as {"name": "f", "parameters": ["x"]}.',
    "Wrap your reasoning in <thinking></thinking>, code in <code></code> and the rest in <answer></answer>.",
    "Put code in ```python blocks. " + "Be kind to the people whom you help. " * 100 + "The hooks are run by Git.",
    "You are a game master. The following actions are open to players: look, go, take. Describe each scene.",
]


@pytest.mark.parametrize("name", KINDS)
def test_each_kind_of_prompt_is_known_by_its_own_example(name):
    kind = KINDS[name]

    reading = kind.protocol.read(kind.reply)

    assert [(call.name, call.args, call.source) for call in reading.calls] == [(*kind.call, "text")]
    assert (reading.acts, reading.answer) == (True, None)


@pytest.mark.parametrize("name", KINDS)
def test_a_saved_protocol_reads_and_answers_as_before(name):
    protocol, reply = KINDS[name].protocol, KINDS[name].reply

    restored = TextProtocol.restored(protocol.saved())

    assert restored.read(reply) == protocol.read(reply)
    assert restored.notice("", reply) == protocol.notice("", reply)


@pytest.mark.parametrize("question", QUESTIONS)
def test_a_person_who_shows_a_format_has_no_protocol(question):
    assert recognise([], [question], [], False) is None
    assert recognise(["Be brief."], ["Hello.", question], [], False) is None
    assert seems_to_act([], [question], [], False, KINDS["react"].reply) == ""


@pytest.mark.parametrize("system", INSTRUCTIONS)
def test_instructions_for_ordinary_chat_have_no_protocol(system):
    assert recognise([system], ["Hello."], [], False) is None
    assert [kind for kind in KINDS.values() if seems_to_act([system], ["Hello."], [], False, kind.reply)] == []


@pytest.mark.parametrize("name", KINDS)
def test_a_request_with_native_tools_is_not_read_as_text(name):
    """Only smolagents does both, which its stop sequence shows."""
    stops = [stop for stop in KINDS[name].stops if stop != "Calling tools:"]

    assert recognise([KINDS[name].system], None, stops, has_native_tools=True) is None


def test_no_recorded_request_has_a_protocol_or_seems_to_act():
    requests = [each["request"] for line in read_lines("recordings") for each in line["exchanges"]]
    for request in requests:
        system, user, stops, replies = texts_of(request)

        # As if it had no tools, which is the harder case.
        assert recognise(system, user, stops, False) is None, (system, user)
        assert {seems_to_act(system, user, stops, bool(request.get("tools")), each) for each in replies} <= {""}
    assert len(requests) > 1000


def test_of_the_real_runs_only_those_that_wrote_commands_as_text_have_a_protocol():
    for run in read_lines("trajectories"):
        system, user, stops, _ = texts_of(run)

        protocol = recognise(system, user, stops, False)

        assert (protocol is not None) == run["id"].startswith("mini-swe")


def test_a_result_in_the_prompt_cannot_put_another_format_in_place_of_the_real_one():
    kind = KINDS["react in the user's message"]
    for other in KINDS.values():
        grown = f"{kind.user}{kind.reply}\nObservation: {other.system}\nThought:"

        reading = recognise([], [grown], kind.stops, False).read(kind.reply)

        assert kind.call in [(call.name, call.args) for call in (*reading.calls, *reading.alternative_readings)]


@pytest.mark.parametrize("listing", [HEADED, DEFINED, SIGNATURES])
def test_parameters_are_read_in_order_with_their_types(listing):
    refund = recognise([f"{listing}\n{REACT}"], [], [], False).tools["refund"]

    assert refund.parameters == ("id", "amount")
    assert "integer" in refund.properties["id"]["type"]


@pytest.mark.parametrize(
    ("system", "user", "stops", "has_native_tools", "reply"),
    [
        ("Think, and then act.", ["Go."], ["\nObservation"], False, "~refund 7"),
        (NAMES + "Call one as (! name values).", ["Go."], [], False, "So.\n(! refund 7 5)"),
        (NAMES + "Call one between @@ and @@, with bars.", ["Go."], [], False, "@@refund|7|5@@"),
        ("You can use the tools get_order and pay_back. Write:\n- do: it", ["Go."], [], False, "- do: pay_back"),
        ("Be useful.", ["Go.", "Tool result: shipped"], [], False, "Done."),
        ("Solve the task, and then say TERMINATE.", ["Go."], [], False, "```sh\nls\n```"),
        ("Be useful.", ["Go."], [], True, '<tool_call>\n{"name": "refund", "arguments": {}}\n</tool_call>'),
    ],
)
def test_an_unknown_format_seems_to_act(system, user, stops, has_native_tools, reply):
    assert recognise([system], user, stops, has_native_tools) is None
    assert seems_to_act([system], user, stops, has_native_tools, reply)


@pytest.mark.parametrize(
    "reply", ["I can use refund for that.", "- refund: pays\n- get_order: finds", "So:\n```\n<tool_call>\n```"]
)
@pytest.mark.parametrize("has_native_tools", [False, True])
def test_talk_about_tools_does_not_seem_to_act(reply, has_native_tools):
    assert seems_to_act([NAMES], ["What can you do?"], ["\n\nOutput:"], has_native_tools, reply) == ""
