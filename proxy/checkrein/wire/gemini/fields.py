"""Google's JSON may spell any key in camelCase or snake_case."""

import re
from functools import cache
from typing import Any

from checkrein.core.jsontext import Json


def get(holder: Json, key: str) -> Any:
    value = holder.get(key)
    return holder.get(_snake_case(key)) if value is None else value


@cache
def _snake_case(key: str) -> str:
    return re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", key)
