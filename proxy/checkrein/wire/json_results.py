"""Tool results that a dialect holds as a JSON value. They are read and edited as that value's text."""

from typing import Any

from checkrein.core import jsontext


def as_json_text(value: Any) -> str:
    return jsontext.dumps(value).decode()


def value_or_text(edited: str) -> Any:
    """The object or list that an edit has left, or the text if it is no longer JSON."""
    try:
        value = jsontext.loads(edited)
    except ValueError:
        return edited
    return value if isinstance(value, dict | list) else edited
