"""The JSON Schema of a final answer."""

from typing import Any

from checkrein.core.text import printable


class AnswerSchema:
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
        # An empty registry fetches no remote reference.
        self._validator = validator(schema, registry=Registry())

    def fault_in(self, answer: Any) -> str:
        """Where the answer does not fit, or nothing. It names the schema's keyword and none of the answer."""
        from referencing.exceptions import Unresolvable

        try:
            error = next(self._validator.iter_errors(answer), None)
        except Unresolvable:
            return "the schema has a reference to something outside itself"
        except RecursionError:
            return "it is nested too deeply"
        return printable(f"it fails {'/'.join(map(str, error.absolute_schema_path))}") if error else ""
