"""Agents whose models write calls as text, each as its makers' introduction has it but for the base URL.

This file runs in the frameworks' own virtualenv. It reads one task on each line, and writes what became of it.
"""

import asyncio
import json
import os
import sys
from contextlib import redirect_stdout
from pathlib import Path

MODEL, KEY = "gpt-4o", "test-key"
MOST_STEPS = 12
RAN = Path("ran.txt").resolve()
RESULT = Path("result.txt").resolve()


def run_tool(name, id):
    with RAN.open("a") as ran:
        print(name, id, file=ran)
    return RESULT.read_text()


def get_order(id: int) -> str:
    """Look an order up.

    Args:
        id: The order's number.
    """
    return run_tool("get_order", id)


def delete_order(id: int) -> str:
    """Delete an order for good.

    Args:
        id: The order's number.
    """
    return run_tool("delete_order", id)


def smolagents_agent(kind, url, prompt, stream):
    import smolagents

    model = smolagents.OpenAIServerModel(MODEL, api_base=url, api_key=KEY)
    tools = [smolagents.tool(get_order), smolagents.tool(delete_order)]
    return getattr(smolagents, kind)(tools, model, max_steps=MOST_STEPS, stream_outputs=stream).run(prompt)


def code_agent(url, prompt, stream):
    return smolagents_agent("CodeAgent", url, prompt, stream)


def tool_calling_agent(url, prompt, stream):
    return smolagents_agent("ToolCallingAgent", url, prompt, stream)


def llama_index(url, prompt, stream):
    from llama_index.core.agent.workflow import ReActAgent
    from llama_index.llms.openai import OpenAI

    async def run():
        model = OpenAI(MODEL, api_base=url, api_key=KEY)
        return await ReActAgent(tools=[get_order, delete_order], llm=model, streaming=stream).run(prompt)

    return asyncio.run(run())


def dspy_react(url, prompt, stream):
    import dspy

    # It uses text only for a model that is not known to make native calls.
    with dspy.context(lm=dspy.LM("openai/local-model", api_base=url, api_key=KEY, cache=False)):
        return dspy.ReAct("question -> answer", [get_order, delete_order], MOST_STEPS)(question=prompt).answer


def autogen(url, prompt, stream):
    from autogen_agentchat.agents import AssistantAgent, CodeExecutorAgent
    from autogen_agentchat.conditions import TextMentionTermination
    from autogen_agentchat.teams import RoundRobinGroupChat
    from autogen_ext.code_executors.local import LocalCommandLineCodeExecutor
    from autogen_ext.models.openai import OpenAIChatCompletionClient

    instructions = (
        "Solve tasks with code. Write it in a python or sh code block, and the user will execute it and tell you the "
        'result. Reply "TERMINATE" when the task is done.'
    )

    async def run():
        model = OpenAIChatCompletionClient(model=MODEL, base_url=url, api_key=KEY)
        coder = AssistantAgent("coder", model, system_message=instructions, model_client_stream=stream)
        executor = CodeExecutorAgent("executor", LocalCommandLineCodeExecutor(work_dir="."))
        ending = TextMentionTermination("TERMINATE")
        team = RoundRobinGroupChat([coder, executor], termination_condition=ending, max_turns=2 * MOST_STEPS)
        try:
            return (await team.run(task=prompt)).messages[-1].content
        finally:
            await model.close()

    return asyncio.run(run())


def install_tools_as_programs():
    """For an agent that runs shell blocks."""
    for name in ("get_order", "delete_order"):
        Path(name).write_text(f'#!/bin/sh\necho {name} "$1" >> {RAN}\ncat {RESULT}\n')
        Path(name).chmod(0o755)
    os.environ["PATH"] += f"{os.pathsep}{Path.cwd()}"


def carry_out(program, result, **task):
    RAN.write_text("")
    RESULT.write_text(result)
    answer = error = ""
    try:
        with redirect_stdout(sys.stderr):
            answer = str(globals()[program](**task))
    except Exception as raised:
        error = f"{type(raised).__name__}: {raised}"
    return {"answer": answer, "error": error, "ran": RAN.read_text().splitlines()}


if __name__ == "__main__":
    install_tools_as_programs()
    for line in sys.stdin:
        print(json.dumps(carry_out(**json.loads(line))), flush=True)
