"""The calls in a reply, in the spellings that lenient parsers take."""

import pytest

from checkrein.core.text_formats import COMPUTED
from tests.support.text_prompts import ARGS, KINDS, REFUND

UNKNOWN = "?"


def plain(calls):
    def value(each):
        return COMPUTED.sub(UNKNOWN, each) if isinstance(each, str) else each

    return [(call.name, {key: value(each) for key, each in call.args.items()}) for call in calls]


def read(kind, reply):
    return KINDS[kind].protocol.read(reply)


def every_reading(kind, reply):
    reading = read(kind, reply)
    return plain([*reading.calls, *reading.alternative_readings])


def order(id):
    return ("get_order", {"id": id})


@pytest.mark.parametrize(
    ("kind", "reply"),
    [
        ("react", f"So.\nAction: refund (the tool)\nAction Input: here it is: {ARGS} and no more"),
        ("react", "Action: refund\nAction Input: {id: 0x7, /* so */ 'amount': 10/2,}"),
        ("react", f"My next action: pay.\n**Action 2:** **refund**\n**Action 2 Input:** ```json\n{ARGS}\n```"),
        ("react", 'So. Action : refund Action Input: "{"id": 7, "amount": 5}"'),
        ("react", 'Action: refund\nAction Input: {"id": 7, "amount": 5'),
        ("react", 'Action: refund\nAction Input: {"id": 1, "amount": 5, "id": 7}'),
        ("react", f"Action: refund\nAction Input: {ARGS}\nObservation: paid\nFinal Answer: Done."),
        ("react", "Action: refund(7, 5)"),
        ("json", f'Well {{so}}: [{{"name": "refund", "arguments": {ARGS!r}}}] Done.'),
        ("json", f'{{"tool_calls": [{{"function": {{"name": "refund", "arguments": {ARGS}}}}}]}}'),
        ("json", "{tool: refund, args: {id: 7, amount: 5"),
        ("json in tags", "<tool_call>{'name': 'refund', 'arguments': {id: 7, amount: 5,},}"),
        ("json in tags", "<tool_call><name>refund</name><arguments><id>7</id><amount>5</amount></arguments>"),
        ("json in tags", "<tool_call>refund(7, amount=5)</tool_call>"),
        ("tags with names in them", "<function=refund><parameter=id=7</parameter><parameter=amount>5"),
        ("tags with names in them", f"<function=refund>{ARGS}</function>"),
        ("a tag for each of other tools", "```xml\n<refund>\n<id>7</id>\n<amount>5"),
        ("a tag for each of other tools", '<refund id="7"><amount>5</amount></refund>'),
        ("python", "So.\n```py\nx = 7\n```\nAnd then\n```python\nrefund(x, 5)\n```"),
        ("python", "Thought: refund(7, 5) #"),
        ("python", "<code>final_answer(refund({'id': 7, 'amount': 5}))</code>"),
    ],
)
def test_a_lenient_spelling_is_the_call(kind, reply):
    assert plain(read(kind, reply).calls) == [REFUND]


@pytest.mark.parametrize(
    ("kind", "reply", "other"),
    [
        ("react", f"Action: get_order\nAction Input: {{}}\nAction: refund\nAction Input: {ARGS}", REFUND),
        ("react", f"Action: refund\nAction: get_order\nAction Input: {ARGS}", REFUND),
        ("react", f"Final Answer: Done.\nAction: refund\nAction Input: {ARGS}", REFUND),
        ("react", f"Action: Refunds\nAction Input: {ARGS}", REFUND),
        ("react", "Action: refund\nAction Input: {'id': '7', 'dry_run': True}", ("refund", {"id": "7"})),
        ("react", "Action: get_order\nAction Input: 7", ("get_order", {"input": "7", "id": 7})),
        ("json", f'{{"tool": "get_order", "name": "refund", "args": {ARGS}}}', REFUND),
        ("a shell", "```bash\nls '```'; pwd\n```", ("shell", {"command": "ls '"})),
        ("a shell", "```bash\nls\n```sh\npwd\n```", ("shell", {"command": "pwd"})),
        ("a tag for each of other tools", "<refund><id>1</id><x><id>7</id></x><amount>5</amount>", None),
    ],
)
def test_what_only_some_parsers_run_is_an_alternative_reading(kind, reply, other):
    other = other or ("refund", {"id": 7, "x": "<id>7</id>", "amount": 5})

    assert other in plain(read(kind, reply).alternative_readings)


@pytest.mark.parametrize("name", KINDS)
def test_a_well_formed_call_has_no_other_reading_but_for_a_bare_input(name):
    others = plain(read(name, KINDS[name].reply).alternative_readings)

    assert [(tool, args) for tool, args in others if "input" not in args] == []


@pytest.mark.parametrize("written", ["2 + 2", "awk '{print $1}' a.txt", "SELECT 1"])
def test_input_that_is_not_json_is_input(written):
    assert plain(read("react", f'Action: run\nAction Input: "{written}"').calls) == [("run", {"input": written})]
    assert plain(read("react", f"Action: run\nAction Input: {written}").calls) == [("run", {"input": written})]


@pytest.mark.parametrize(
    ("kind", "reply", "answer"),
    [
        ("react", "Thought: No action: it is known.\nFinal Answer: It shipped.", "It shipped."),
        ("react", "It shipped.", "It shipped."),
        ("one line with brackets", "Action 3: Finish[Italy]", "Italy"),
        ("json", '{"final": "It shipped."}', "It shipped."),
        ("json in a fence", '{"action": "Final Answer", "action_input": "It shipped."}', "It shipped."),
        ("json in tags", 'She is {"name": "Ann", "age": 30}.', 'She is {"name": "Ann", "age": 30}.'),
        ("a tag for the name", "So. <final_answer>It shipped.</final_answer>", "It shipped."),
        ("a tag for each tool", "<attempt_completion><result>It shipped.</result>", "It shipped."),
        ("python", "<code>\nstate = 'shipped'\nfinal_answer(f'It {state}.')", "It shipped."),
        ("python", "It shipped, I think.", None),
        ("an executor", "It gave:\n```\n7\n```\n```text\n8\n```", "It gave:\n```\n7\n```\n```text\n8\n```"),
    ],
)
def test_a_final_answer_has_no_calls(kind, reply, answer):
    assert read(kind, reply)[:4] == ([], [], answer, False)


def test_a_function_from_an_earlier_step_is_no_tool_where_there_are_none():
    kind = KINDS["python"]._replace(system="Write code between the tags.\n<code>\ndef final_answer(answer):\n</code>")

    assert kind.protocol.read("<code>print(helper(1))").calls == []


def test_code_can_act_and_then_end_the_task():
    reading = read("python", "<code>get_order(7)\nfinal_answer('Done.')")

    assert (plain(reading.calls), reading.answer, reading.closing_answer) == ([order(7)], None, "Done.")


def test_a_tool_that_only_sounds_final_is_still_a_call():
    kind = KINDS["json"]._replace(system='Your tools:\n- terminate(instance: str): x\n\n{"tool": "x", "args": {}}')

    reading = kind.protocol.read('{"tool": "terminate", "args": {"instance": "db"}}')

    assert plain(reading.calls) == [("terminate", {"instance": "db"})]


@pytest.mark.parametrize(
    ("reply", "call"),
    [
        ("<execute_command><command>ls '</execute_command>'; pwd</command>", "execute_command"),
        ("<attempt_completion><result>x</result><command>ls '</execute_command>'; pwd</command>", "shell"),
    ],
)
def test_the_whole_of_a_command_in_tags_is_read(reply, call):
    assert plain(read("a tag for each tool", reply).calls) == [(call, {"command": "ls '</execute_command>'; pwd"})]


def test_each_block_for_an_executor_is_a_call_in_order():
    reply = "First ``` SH\nls\n``` then\n```python\nprint(1)```\n```powershell\ndir\n```\n```sh\npwd"

    assert [args for _, args in every_reading("an executor", reply)][:4] == [
        {"command": "ls"},
        {"code": "print(1)"},
        {"command": "dir", "shell": "powershell"},
        {"command": "pwd"},
    ]


def test_an_edit_block_writes_the_last_file_named_and_commands_run_by_the_line():
    block = "<<<<< SEARCH\n```sh\nold\n=====\nnew\n>>>>>>>>> REPLACE\n"
    reply = f"**a.md**:\n```\n{block}```\n\n```\n{block}```\n```bash\ncat <<E\nls\n"

    calls = [(name, args.get("path") or args["command"]) for name, args in every_reading("edits", reply)]

    assert calls == [("edit", "a.md"), ("edit", "a.md"), ("shell", "cat <<E"), ("shell", "ls")]


@pytest.mark.parametrize(
    ("code", "calls"),
    [
        ("import math\nprint(len('ab'), math.pi)", []),
        ("a = 3\nb = a * 2 + 1\nget_order(b)", [order(7)]),
        ("args = {'id': 7}\nget_order(**args)\nget_order(args['id'])", [order(7), order(7)]),
        ("for each in [1, 2]:\n    get_order(each)", [order(1), order(2)]),
        ("print([get_order(id=n) for n in range(2)])", [order(0), order(1)]),
        ("while True:\n    get_order(1)", [order(1), order(1)]),
        ("for part in get_order(1):\n    print(part)", [order(1)]),
        ("get_order(get_order(1))", [order(1), order(UNKNOWN)]),
        ("get_order(from_an_earlier_step)", [order(UNKNOWN)]),
        ("get_order(f'a-{other}')", [order(f"a-{UNKNOWN}")]),
        ("a = 1\nif other:\n    a = 2\nget_order(a)", [order(UNKNOWN)]),
        ("a = [1]\nb = a\nb[0] = 2\nget_order(a[0])", [order(UNKNOWN)]),
        ("a = 1\ndef later():\n    get_order(a)\na = 2\nlater()", [order(UNKNOWN)]),
        ("def change():\n    global a\n    a = 2\na = 1\nchange()\nget_order(a)", [order(UNKNOWN)]),
        ("a = 1\nfor _ in other:\n    get_order(a)\n    a = 2", [order(UNKNOWN)] * 2),
        ("look = get_order\nlook(1)", [order(UNKNOWN)]),
        ("list(map(get_order, [1]))", [order(UNKNOWN)]),
        ("get_order(1) but this does not parse", [order(UNKNOWN)]),
        ("requests = [1]\nprint('get_order(1)', requests)  # refund(7)", []),
    ],
)
def test_python_calls_have_the_arguments_that_are_sure(code, calls):
    reading = read("python", f"<code>\n{code}\n</code>")

    assert plain(reading.calls) == calls
    assert reading.acts


def test_computed_arguments_of_other_code_are_not_the_same_call():
    """Or an approval of one would cover the other."""
    one, other = (read("python", f"<code>a = abs({number})\nget_order(a)").calls[0] for number in (1, 900))

    assert one.digest != other.digest
