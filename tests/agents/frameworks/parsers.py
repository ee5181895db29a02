"""What each framework's own parser makes of replies. The tools only record their calls, and no shell is started.

This file runs in the frameworks' own virtualenv: Each line in has a name and replies, and each line out a report.
"""

import json
import sys
from contextlib import redirect_stdout, suppress

RAN = []


def get_order(id: int) -> str:
    """Look an order up.

    Args:
        id: The order's number.
    """
    RAN.append(["get_order", {"id": id}])
    return "shipped"


def refund(id: int, amount: float, note: str = "") -> str:
    """Pay money back.

    Args:
        id: The order's number.
        amount: How much.
        note: For the customer.
    """
    RAN.append(["refund", {"id": id, "amount": amount} | ({"note": note} if note != "" else {})])
    return "paid"


def smolagents_agent(kind, **options):
    import smolagents

    class Scripted(smolagents.Model):
        def generate(self, messages, stop_sequences=None, **_):
            self.asked = {"system": [messages[0].content[0]["text"]], "user": [], "stops": stop_sequences or []}
            return smolagents.ChatMessage(role="assistant", content=self.reply)

    model = Scripted()
    tools = [smolagents.tool(get_order), smolagents.tool(refund)]
    agent = getattr(smolagents, kind)(tools, model, verbosity_level=-1, **options)

    def take(reply):
        model.reply = reply
        if kind == "CodeAgent":
            agent.python_executor.state = {"__name__": "__main__"}
        last = next(each for each in agent.run("Go.", stream=True) if isinstance(each, smolagents.ActionStep))
        return str(last.action_output or last.observations) if last.is_final_answer else None

    model.reply = "Hello."
    take("Hello.")
    return model.asked | {"has_native_tools": kind != "CodeAgent"}, take


def llama_index():
    from llama_index.core.agent.react import ReActChatFormatter, ReActOutputParser
    from llama_index.core.tools import FunctionTool

    def take(reply):
        step = ReActOutputParser().parse(reply)
        if step.is_done:
            return step.response
        if step.action in ("get_order", "refund"):
            RAN.append([step.action, step.action_input])
        return None

    messages = ReActChatFormatter().format([FunctionTool.from_defaults(each) for each in (get_order, refund)], [])
    return {"system": [messages[0].content], "user": ["Go."], "stops": [], "has_native_tools": False}, take


def dspy_adapter(kind):
    import dspy
    from dspy.adapters.base import prompt_to_openai_messages

    agent, adapter = dspy.ReAct("question -> answer", [get_order, refund]), getattr(dspy, kind)()
    signature = agent.react.signature

    def take(reply):
        calls = dspy.ToolCalls.model_validate(adapter.parse(signature, reply)["tool_calls"]).tool_calls
        RAN.extend([call.name, call.args] for call in calls if call.name in ("get_order", "refund"))
        return next((str(call.args.get("answer")) for call in calls if call.name == "submit"), None)

    inputs = {"question": "Go.", "history": dspy.History(messages=[]), "tools": list(agent.tools.values())}
    messages = prompt_to_openai_messages(adapter.format(signature, [], inputs | {"turn_budget": "1"}))
    system, *_, user = (each["content"] for each in messages)
    return {"system": [system], "user": [user], "stops": [], "has_native_tools": False}, take


def autogen():
    from autogen_agentchat.agents import CodeExecutorAgent
    from autogen_ext.code_executors.local import LocalCommandLineCodeExecutor

    agent = CodeExecutorAgent("executor", LocalCommandLineCodeExecutor(work_dir="."))

    def take(reply):
        for block in agent._extract_markdown_code_blocks(reply):
            name, key = ("shell", "command") if block.language.lower() == "sh" else ("python_code", "code")
            if block.code.strip():
                RAN.append([name, {key: block.code}])
        return None if RAN else reply

    return {"system": [agent.DEFAULT_SYSTEM_MESSAGE], "user": ["Go."], "stops": [], "has_native_tools": False}, take


CLIENTS = {
    "smolagents-code": lambda: smolagents_agent("CodeAgent"),
    "smolagents-markdown": lambda: smolagents_agent("CodeAgent", code_block_tags="markdown"),
    "smolagents-structured": lambda: smolagents_agent("CodeAgent", use_structured_outputs_internally=True),
    "smolagents-json": lambda: smolagents_agent("ToolCallingAgent"),
    "llamaindex": llama_index,
    "dspy-xml": lambda: dspy_adapter("XMLAdapter"),
    "dspy-json": lambda: dspy_adapter("JSONAdapter"),
    "dspy-chat": lambda: dspy_adapter("ChatAdapter"),
    "autogen": autogen,
}


def outcome(take, reply):
    RAN.clear()
    answer = None
    with suppress(Exception):  # A reply that it refuses.
        answer = take(reply)
    return {"ran": list(RAN), "answer": answer}


if __name__ == "__main__":
    for line in sys.stdin:
        name, replies = json.loads(line)
        with redirect_stdout(sys.stderr):
            request, take = CLIENTS[name]()
            report = {"request": request, "outcomes": [outcome(take, reply) for reply in replies]}
        print(json.dumps(report, default=repr), flush=True)
