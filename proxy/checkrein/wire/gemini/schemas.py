"""Gemini's own kind of schema, as a JSON Schema."""

from typing import Any

from checkrein.core.jsontext import Json, as_object, as_objects, as_text
from checkrein.wire.gemini.fields import get

_BOUNDS = ("minItems", "maxItems", "minLength", "maxLength", "minProperties", "maxProperties")
_TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")


def as_json_schema(written: Any) -> Json | None:
    if not isinstance(written, dict):
        return None
    schema = {
        key: written[key] for key in ("required", "minimum", "maximum", "pattern") if written.get(key) is not None
    }
    # Protobuf writes 64-bit numbers as text, and the members of an enum are text whatever its type.
    schema |= {key: int(bound) for key in _BOUNDS if (bound := str(get(written, key))).isdecimal() and len(bound) < 20}
    if (kind := as_text(written.get("type")).lower()) in _TYPES:
        schema["type"] = kind
    if written.get("enum") and kind == "string":
        schema["enum"] = written["enum"]
    if properties := as_object(written.get("properties")):
        schema["properties"] = {name: as_json_schema(each) or {} for name, each in properties.items()}
    if items := as_json_schema(written.get("items")):
        schema["items"] = items
    if options := as_objects(get(written, "anyOf")):
        schema["anyOf"] = list(map(as_json_schema, options))
    return {"anyOf": [{"type": "null"}, schema]} if written.get("nullable") else schema
