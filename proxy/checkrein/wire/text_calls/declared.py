"""The tools that a prompt lists, in the many ways that prompts do."""

from typing import Any, NamedTuple


class DeclaredTool(NamedTuple):
    name: str
    parameters: tuple[str, ...] = ()  # In order.
    schema: dict[str, Any] | None = None  # A JSON Schema of its arguments, if the prompt gives one.
