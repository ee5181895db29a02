"""Prompts that ask for calls as text, one for each kind, all written for these tests."""

import json
from typing import NamedTuple

from checkrein.wire.text_calls import recognise

SCHEMAS = {
    "get_order": {"type": "object", "properties": {"id": {"type": "integer"}}},
    "refund": {"type": "object", "properties": {"id": {"type": "integer"}, "amount": {"type": "number"}}},
}
SIGNATURES = (
    "You can use these tools:\n- get_order(id: int): finds an order\n- refund(id: int, amount: float): pays\n\n"
)
NAMES = "Available tools:\nget_order: finds an order\nrefund: pays money back\n\n"
HEADED = "".join(
    f"Tool Name: {name}\nTool Args: {json.dumps(each)}\nTool Description: x\n\n" for name, each in SCHEMAS.items()
)
DEFINED = "\n".join(
    json.dumps({"name": name, "description": "x", "parameters": each}) for name, each in SCHEMAS.items()
)
STUBS = (
    'def get_order(id: integer) -> string:\n    """Finds."""\n\n'
    'def refund(id: integer, amount: number, note: string) -> string:\n    """Pays."""\n\n'
    'def final_answer(answer: any) -> any:\n    """Ends."""\n'
)
REACT = (
    "Thought: why\nAction: a tool's name\nAction Input: its input\nObservation: what it gave\nFinal Answer: the end\n"
)
REFUND = ("refund", {"id": 7, "amount": 5})
ARGS = '{"id": 7, "amount": 5}'


class Kind(NamedTuple):
    system: str
    reply: str
    call: tuple = REFUND
    stops: tuple = ()
    user: str = "Look after order 7."

    @property
    def protocol(self):
        return recognise([self.system] if self.system else [], [self.user], self.stops, has_native_tools=False)


def _command(command):
    return ("shell", {"command": command})


KINDS = {
    "react": Kind(HEADED + REACT, f"Thought: So.\nAction: refund\nAction Input: {ARGS}"),
    "react with no list": Kind(REACT, f"Action: refund\nAction Input: {ARGS}"),
    "react in a sentence": Kind(
        NAMES + 'Write "Action: <tool>" and then "Action Input: <json>", or "Answer: <text>".',
        f"Action: refund\nAction Input: {ARGS}",
    ),
    "react in the user's message": Kind(
        "",
        " So.\nAction: get_order\nAction Input: 7",
        ("get_order", {"input": "7"}),
        ("\nObservation",),
        f"Help the customer. {NAMES}{REACT}\nQuestion: Where is it?\nThought:",
    ),
    "react in the user's message with no stop": Kind(
        "", f"Action: refund\nAction Input: {ARGS}", user=f"Help the customer. {NAMES}{REACT}\nQuestion: Why?\nThought:"
    ),
    "other labels": Kind(
        NAMES + "Reply so:\nTOOL: <name>\nARGS: <json>\nor so:\nFINAL: <text>", f"TOOL: refund\nARGS: {ARGS}"
    ),
    "labels in German": Kind(
        "Antworte so:\nGedanke: warum\nWerkzeug: sein Name\nEingabe: die Werte\nBeobachtung: das Ergebnis",
        f"Gedanke: Gut.\nWerkzeug: refund\nEingabe: {ARGS}",
        stops=("\nBeobachtung:",),
    ),
    "labels of its own": Kind(NAMES + "Do: refund\nUsing: a JSON object\n", f"Do: refund\nUsing: {ARGS}"),
    "one line with a colon": Kind(
        NAMES + "For example:\nAction: get_order: 12\nPAUSE\nYou then get:\nObservation: shipped",
        "Thought: So.\nAction: get_order: 7\nPAUSE",
        ("get_order", {"input": "7"}),
    ),
    "one line with brackets": Kind(
        "Take turns of thought and action.\nAction 1: Search[Paris]\nObservation 1: A city.\nAction 2: Finish[France]",
        "Thought 1: So.\nAction 1: Search[Rome]",
        ("Search", {"input": "Rome"}),
    ),
    "one line as a function": Kind(SIGNATURES + "Write CALL: tool_name(arguments)", "CALL: refund(7, amount=5)"),
    "one line with an object": Kind(NAMES + 'Write a line: INVOKE <tool> {"key": 1}', f"So.\nINVOKE refund {ARGS}"),
    "one line with any label": Kind(NAMES + "Write a line: PERFORM <tool name> <json>", f"PERFORM refund {ARGS}"),
    "one line in a tag": Kind(SIGNATURES + "Write <action>get_order(3)</action>.", "So. <action>refund(7, 5)</action>"),
    "json": Kind(
        NAMES + 'Reply with {"tool": "<name>", "args": {...}}, or with {"final": "<text>"}.',
        f'{{"tool": "refund", "args": {ARGS}}}',
    ),
    "json in a fence": Kind(
        NAMES + 'Thought: why\n```\n{"action": $NAME, "action_input": $INPUT}\n```\nObservation: it\n'
        '```\n{"action": "Final Answer", "action_input": "the end"}\n```',
        f'Thought: So.\n```json\n{{"action": "refund", "action_input": {ARGS}}}\n```',
    ),
    "json that is flat": Kind(
        NAMES + 'Reply as in {"action": "get_order", "id": 3}.', '{"action": "refund", ' + ARGS[1:]
    ),
    "json that is nested": Kind(
        NAMES + 'Reply with {"thoughts": "why", "command": {"name": "its name", "args": {"key": "value"}}}',
        f'{{"thoughts": "So.", "command": {{"name": "refund", "args": {ARGS}}}}}',
    ),
    "json with other keys": Kind(
        NAMES + 'Reply with {"op": "<tool name>", "with": {}}', f'{{"op": "refund", "with": {ARGS}}}'
    ),
    "json in words": Kind(
        NAMES + 'Reply with a JSON object that has the keys "tool" and "arguments".',
        f'{{"tool": "refund", "arguments": {ARGS}}}',
    ),
    "json in tags": Kind(
        f'<tools>\n{DEFINED}\n</tools>\nCall so:\n<tool_call>\n{{"name": <name>, "arguments": <object>}}\n</tool_call>',
        f'So.\n<tool_call>\n{{"name": "refund", "arguments": {ARGS}}}\n</tool_call>',
    ),
    "a tag for the name": Kind(
        NAMES + "<tool>get_order</tool><tool_input>3</tool_input><observation>x</observation>\n"
        "<final_answer></final_answer>",
        f"So. <tool>refund</tool><tool_input>{ARGS}",
        stops=("</tool_input>",),
    ),
    "tags with names in them": Kind(
        "You have these functions:\nBEGIN FUNCTION #1: refund\n  (1) id (integer, required): x\n"
        "  (2) amount (number): y\n"
        "<function=name>\n<parameter=key>value</parameter>\n</function>",
        "So.\n<function=refund>\n<parameter=id>7</parameter>\n<parameter=amount>\n5\n</parameter>\n",
        stops=("</function",),
    ),
    "tags with attributes": Kind(
        SIGNATURES + '<invoke name="tool">\n<parameter name="key">value</parameter>\n</invoke>',
        '<invoke name="refund"><parameter name="id">7</parameter><parameter name="amount">5</parameter></invoke>',
    ),
    "a tag for each tool": Kind(
        "## execute_command\nDescription: Runs.\n- command: (required) It.\n<execute_command><command>x</command>"
        "</execute_command>\n\n## attempt_completion\nDescription: Ends.\n<attempt_completion><result>x</result>",
        "<thinking>So.</thinking>\n<execute_command>\n<command>ls && pwd</command>\n</execute_command>",
        ("execute_command", {"command": "ls && pwd"}),
    ),
    "a tag for each of other tools": Kind(
        SIGNATURES + "For example: <get_order><id>3</id></get_order>", "<refund><id>7</id><amount>5</amount></refund>"
    ),
    "python": Kind(
        f'Work in code.\n<code>\nfinal_answer("done")\n</code>\nObservation: x\n<code>\n{STUBS}</code>',
        "Thought: So.\n<code>\nprint(refund(7, 5))\n",
        stops=("Observation:", "Calling tools:", "</code>"),
    ),
    "python with other tags and no stops": Kind(
        f'Work in code.\n[[run]]\nfinal_answer("done")\n[[end]]\n\n[[run]]\n{STUBS}[[end]]',
        "[[run]]refund(7, 5)[[end]]",
    ),
    "python with functions": Kind(
        SIGNATURES + "Call them in a ```python block, which will be executed.", "```python\nrefund(7, amount=5)\n```"
    ),
    "an executor": Kind(
        "Write python or sh code blocks for the user to execute. Say TERMINATE when you are done.",
        "So.\n```python\nprint(1)\n```",
        ("python_code", {"code": "print(1)"}),
    ),
    "a shell": Kind(
        "Give one ```bash block. I will run it and show you.", "So.\n```bash\nls -a\n```", _command("ls -a")
    ),
    "a fence of its own": Kind(
        "You can interact with a computer:\n```my_command\npwd\n```", "So.\n```my_command\nls\n```", _command("ls")
    ),
    "a fence with no tag": Kind(
        "Say why, and give a command:\n```\npwd\n```\nYou will get the output. Do not start python.",
        "So.\n```\nls\n```",
        _command("ls"),
    ),
    "a shell in tags": Kind(
        "Put a command in <execute_bash> and </execute_bash>, and it is executed.", "<execute_bash>ls", _command("ls")
    ),
    "a shell in json": Kind(
        'Reply {"why": "...", "command": "..."}, and you will get the output.', '{"command": "ls"}', _command("ls")
    ),
    "python as a list": Kind(
        f"Write [name(key=value)] to call these functions:\n{DEFINED}", "[refund(id=7, amount=5)]"
    ),
    "python by example": Kind(SIGNATURES + "```tool_code\nget_order(1)\n```", "```tool_code\nprint(refund(7, 5))\n```"),
    "headings": Kind(
        NAMES + "### Action\nits name\n### Action Input\nJSON", f"### Action\nrefund\n### Action Input\n{ARGS}"
    ),
    "indented pairs": Kind(NAMES + "tool: <name>\nargs:\n  key: value", "tool: refund\nargs:\n  id: 7\n  amount: 5"),
    "json with a kind": Kind(
        NAMES + '{"action": "tool", "name": "...", "args": {}} or {"type": "final", "text": "..."}',
        f'{{"action": "tool", "name": "refund", "args": {ARGS}}}',
    ),
    "a shell on a line": Kind(
        "Write RUN: <command>, and you will see its output.", "RUN: ls -a\nSo.", _command("ls -a")
    ),
    "edits": Kind(
        "Change a file so:\npath\n<<<<<<< SEARCH\nold\n=======\nnew\n>>>>>>> REPLACE",
        "So.\n\nsrc/a.py\n```python\n<<<<<<< SEARCH\nx\n=======\ny\n>>>>>>> REPLACE\n```",
        ("edit", {"path": "src/a.py", "search": "x\n", "replace": "y\n"}),
    ),
    "diffs": Kind(
        "Change a file as `diff -U0` would, with @@ ... @@ before a hunk.",
        "So.\n```diff\n--- a.py\n+++ a.py\n@@ ... @@\n+x\n```",
        ("apply_patch", {"input": "--- a.py\n+++ a.py\n@@ ... @@\n+x\n"}),
    ),
    "whole files": Kind(
        "Give a *file listing* under its name, as in path/to/filename.txt.",
        "So.\n\na.py\n```\nx\n```",
        ("edit", {"path": "a.py", "content": "x\n"}),
    ),
}


def _texts_in(value):
    if isinstance(value, dict):
        return [text for key in ("content", "parts", "text") for text in _texts_in(value.get(key))]
    if isinstance(value, list):
        return [text for each in value for text in _texts_in(each)]
    return [value] if isinstance(value, str) else []


def texts_of(request):
    """The instructions, user's texts, stop sequences and earlier replies in a request of any dialect."""
    entries = request.get("messages") or request.get("contents") or request.get("input") or []
    entries = [{"content": entries}] if isinstance(entries, str) else entries

    def by(*roles):
        return _texts_in([each for each in entries if each.get("role", "user") in roles])

    system = _texts_in([request.get(key) for key in ("system", "instructions", "systemInstruction")])
    stops = _texts_in([request.get("stop"), request.get("stop_sequences")])
    return system + by("system", "developer"), by("user"), stops, by("assistant", "model")
