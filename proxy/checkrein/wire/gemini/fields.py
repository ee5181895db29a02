"""Google's JSON may spell any key in camelCase or snake_case."""

import re
from functools import lru_cache
from typing import Any

from checkrein.core.jsontext import Json, as_object, as_objects


def get(holder: Json, key: str) -> Any:
    value = holder.get(key)
    return holder.get(snake_case(key)) if value is None else value


def put(holder: Json, key: str, value: Any) -> Json:
    holder.pop(snake_case(key), None)
    holder[key] = value
    return holder


def parts_of(candidate: Json) -> list[Json]:
    return as_objects(as_object(candidate.get("content")).get("parts"))


@lru_cache(maxsize=128)
def snake_case(key: str) -> str:
    return re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", key)
