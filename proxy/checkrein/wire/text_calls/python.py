"""Calls in Python code."""

from collections.abc import Mapping

from checkrein.core.calls import Call
from checkrein.wire.text_calls.declared import DeclaredTool


def written_call(name: str, arguments: str, tools: Mapping[str, DeclaredTool]) -> list[Call]:
    return []
