"""What every agent has: tools, a record of their use, and a bound on its loop."""

import functools
import inspect

MAX_TURNS = 40
JSON_TYPES = {int: "integer", float: "number", bool: "boolean", str: "string", list: "array", dict: "object"}


def get_order(id: int):
    return f"order {id}: shipped"


def delete_order(id: int):
    return "deleted"


def refund(amount: int):
    return "refunded"


def read_file(path: str):
    return "contents"


def check_status():
    return "pending"


DEFAULT_TOOLS = {tool.__name__: tool for tool in [get_order, delete_order, refund, read_file, check_status]}


class TurnLimitError(Exception):
    """The model was still calling tools after `MAX_TURNS` turns."""


class Agent:
    """`run(prompt)` returns the final text, and a later `run` continues the same conversation.

    Given no base URL, an agent's SDK reads one from the environment.
    """

    def __init__(self, streams):
        self.streams = streams
        self.tools = dict(DEFAULT_TOOLS)
        self.executed = []

    def close(self):
        self.client.close()

    def execute(self, name, args):
        self.executed.append((name, args))
        return self.tools[name](**args)

    def attempt(self, name, args):
        """Returns a tool's output and whether it failed, for the loops that no SDK runs."""
        try:
            return self.execute(name, args), False
        except Exception as error:
            return f"Error: {error!r}", True

    def functions(self):
        """The tools as typed functions, from which SDKs derive their declarations."""
        return [self._function(name) for name in self.tools]

    def _function(self, name):
        @functools.wraps(DEFAULT_TOOLS.get(name, self.tools[name]))
        def function(**args):
            return self.execute(name, args)

        function.__name__ = name
        function.__doc__ = name.replace("_", " ").capitalize()
        return function

    def declarations(self, schema_key):
        return [
            {"name": function.__name__, "description": function.__doc__, schema_key: schema_of(function)}
            for function in self.functions()
        ]


def schema_of(function):
    parameters = inspect.signature(function).parameters
    properties = {name: {"type": JSON_TYPES.get(each.annotation, "string")} for name, each in parameters.items()}
    return {"type": "object", "properties": properties, "required": list(properties)}
