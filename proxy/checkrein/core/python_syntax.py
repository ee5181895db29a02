"""Parsing Python that someone else wrote. Python's warnings about it, as for an invalid escape, stay out of the log."""

import ast
import warnings


def parse_module(source: str) -> ast.Module:
    """Raises SyntaxError or ValueError, and for deep nesting MemoryError or RecursionError."""
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(source)


def parse_expression(source: str) -> ast.expr:
    """Raises what `parse_module` does."""
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(source, mode="eval").body
