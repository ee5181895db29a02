"""JSON Schemas, of a final answer and of a tool's arguments. No remote reference is ever fetched."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any

from checkrein.core import jsontext
from checkrein.core.masking import compile_pattern
from checkrein.core.text import printable


class UncheckableError(Exception):
    """Its message says why."""


class Schema:
    def __init__(self, schema: Any) -> None:
        """Raises ValueError, with the cause, for anything but a JSON Schema."""
        # Few policies have a schema, and the library is slow to import.
        from jsonschema import Draft202012Validator, SchemaError, validators
        from referencing import Registry

        if not isinstance(schema, dict) or not isinstance(schema.get("$schema", ""), str):
            raise ValueError("write the JSON Schema itself here, as in {type: object}.")
        validator = validators.validator_for(schema, Draft202012Validator)
        try:
            validator.check_schema(schema)
        except SchemaError as error:
            raise ValueError(f"this is not a valid JSON Schema: {error.message}.") from None
        self.source = jsontext.dumps(schema).decode()
        # An empty registry fetches no remote reference.
        self._validator = _with_linear_patterns(validator)(schema, registry=Registry())

    def fault_in(self, value: Any) -> str:
        """Where the value does not fit, or nothing. It names the schema's keyword and none of the value."""
        from referencing.exceptions import Unresolvable

        try:
            error = next(self._validator.iter_errors(value), None)
        except Unresolvable:
            raise UncheckableError("the schema has a reference to something outside itself") from None
        except RecursionError:
            raise UncheckableError("it is nested too deeply") from None
        except (ArithmeticError, TypeError, ValueError, re.error):
            raise UncheckableError("the schema cannot be applied to it") from None
        return printable(f"it fails {'/'.join(map(str, error.absolute_schema_path))}") if error else ""


def fault_in_arguments(args: Any, declared: Any) -> str:
    try:
        schema = _declared(jsontext.dumps(declared))
    except (ValueError, RecursionError):
        raise UncheckableError("the tool's schema is not a valid JSON Schema") from None
    return schema.fault_in(args)


@lru_cache(maxsize=128)
def _declared(written: bytes) -> Schema:
    return Schema(jsontext.loads(written))


@cache
def _with_linear_patterns(validator: Any) -> Any:
    """The model chooses the text, and some text keeps a backtracking engine busy for hours."""
    from jsonschema import ValidationError, validators

    def pattern(_: Any, expression: str, value: Any, schema: Any) -> Iterator[ValidationError]:
        if not isinstance(value, str):
            return
        try:
            compiled = compile_pattern(expression)
        except ValueError:  # Look-ahead, which RE2 does not have.
            raise UncheckableError("the schema has a pattern that RE2 cannot read") from None
        if not compiled.search(value):
            yield ValidationError("no match")

    return validators.extend(validator, {"pattern": pattern})  # type: ignore[no-untyped-call]
