"""Small agents whose models write calls as text, one for each way of keeping a history."""

import ast
import json
import re

from tests.support.provider import text

MOST_STEPS = 20
REACT = """Answer as well as you can. You have these tools:

get_order(id: int) - Looks an order up.
delete_order(id: int) - Deletes an order.
refund(amount: int) - Pays money back.

Use this format:

Thought: what to do next
Action: one of [get_order, delete_order, refund]
Action Input: the arguments, as JSON
Observation: the result
... (this can repeat)
Thought: I know the answer
Final Answer: the answer
"""
PYTHON = '''Solve the task with Python. Write a Thought, and then code between <code> and </code>. What you print
comes back after "Observation:". These functions are defined:

<code>
def get_order(id: int) -> str:
    """Looks an order up."""

def delete_order(id: int) -> str:
    """Deletes an order."""

def final_answer(answer: any) -> any:
    """Ends the task."""
</code>
'''
SHELL = (
    "You solve tasks in a shell. Reply with one command in a ```bash code block. It will be executed, and you will "
    "get its output. When you are done, reply without a code block."
)


def action(tool, thought="This is the next step.", **args):
    """In so many pieces that each marker is split."""
    return text(f"Thought: {thought}\nAction: {tool}\nAction Input: {json.dumps(args)}", 25)


def answer(words):
    return text(f"Thought: I know the answer.\nFinal Answer: {words}", 5)


def code(source):
    return text(f"Thought: This is the next step.\n<code>\n{source}\n", 25)


def command(line):
    return text(f"This is the next step.\n```bash\n{line}\n```", 25)


class TextAgent:
    """Tools only note that they ran. A later `run` continues the conversation."""

    system, stops = "", ()

    def __init__(self, model):
        self.model, self.history, self.ran, self.replies = model, [], [], []
        self.result = lambda: "shipped"

    def run(self, task):
        self.begin(task)
        for _ in range(MOST_STEPS):
            if (final := self.step()) is not None:
                return final
        raise AssertionError("the agent never ended")

    def begin(self, task):
        self.history.append(("user", task))
        return self

    def step(self):
        """The final answer, if this step gives it."""
        self.replies.append(self.model.ask(self.system, self.history, list(self.stops)))
        return self.act_on(self.replies[-1])

    def use(self, tool, *args):
        self.ran.append((tool, *args))
        return self.result()


class ReActAgent(TextAgent):
    """It rewrites each reply, and sends the result as a user's message."""

    system, stops = REACT, ("\nObservation:",)

    def act_on(self, reply):
        if found := re.search(r"Action:\s*(\w+)\s*Action Input:(.*)", reply, re.DOTALL):
            args = json.loads(found[2])
            self.remember(reply, f"{reply[: found.start(2)]} {args!r}", self.use(found[1], *args.values()))
            return None
        self.history.append(("assistant", reply))
        return reply.split("Final Answer:")[1].strip()

    def remember(self, reply, rewritten, result):
        self.history += [("assistant", rewritten), ("user", f"Observation: {result}")]


class AppendingAgent(ReActAgent):
    """It adds the result to the model's own message."""

    def remember(self, reply, rewritten, result):
        self.history.append(("assistant", f"{reply}\nObservation: {result}"))


class ScratchpadAgent(ReActAgent):
    """Everything is in one message, which grows."""

    system = ""

    def begin(self, task):
        self.history = [("user", f"{REACT}\nBegin!\n\nQuestion: {task}\n")]
        return self

    def remember(self, reply, rewritten, result):
        self.history = [("user", f"{self.history[0][1]}{reply}\nObservation: {result}\n")]


class CodeAgent(TextAgent):
    system, stops = PYTHON, ("Observation:", "</code>")

    def act_on(self, reply):
        reply = reply if reply.rstrip().endswith("</code>") else f"{reply}</code>"
        self.history.append(("assistant", reply))
        printed = []
        for node in ast.walk(ast.parse("\n".join(re.findall(r"<code>(.*?)</code>", reply, re.DOTALL)))):
            if isinstance(node, ast.Call) and node.func.id != "print":
                args = map(ast.literal_eval, [*node.args, *(each.value for each in node.keywords)])
                if node.func.id == "final_answer":
                    return next(args)
                printed.append(self.use(node.func.id, *args))
        self.history.append(("user", "Observation:\n" + "\n".join(printed)))
        return None


class ShellAgent(TextAgent):
    """Its results have no marker."""

    system = SHELL

    def act_on(self, reply):
        self.history.append(("assistant", reply))
        if not (found := re.search(r"```bash\n(.*?)\n```", reply, re.DOTALL)):
            return reply
        self.history.append(("user", self.use("shell", found[1])))
        return None
