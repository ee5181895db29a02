"""Building blocks for the models of policy and config files: forgiving of form, strict about meaning."""

import re
from typing import Annotated, Any

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetJsonSchemaHandler,
    ValidationError,
    WithJsonSchema,
    model_validator,
)

from checkrein.core.docstrings import field_docstrings
from checkrein.core.yamlfile import fold_key

_SECONDS_IN = {
    **dict.fromkeys(["ms"], 0.001),
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds"], 1),
    **dict.fromkeys(["m", "min", "mins", "minute", "minutes"], 60),
    **dict.fromkeys(["h", "hr", "hrs", "hour", "hours"], 3600),
    **dict.fromkeys(["d", "day", "days"], 86400),
}
_SPAN = re.compile(r"(\d+(?:\.\d+)?)\s*([a-z]+)\s*")
_TOOL_PATTERN = re.compile("[^ ,;|\"'\u2018\u2019\u201c\u201d]+")


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        coerce_numbers_to_str=True,
        str_strip_whitespace=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _fold_keys(cls, written: Any) -> Any:
        if written is None:  # A heading whose lines are all commented out.
            return {}
        if not isinstance(written, dict):
            return written
        folded: dict[str, Any] = {}
        for key, value in written.items():
            name = fold_key(key) if fold_key(key) in cls.model_fields else str(key)
            if name in folded:
                raise ValueError(f'the key "{name}" is repeated.')
            folded[name] = value
        return folded

    @classmethod
    def key_descriptions(cls) -> dict[str, str]:
        return field_docstrings(cls)

    @classmethod
    def __get_pydantic_json_schema__(cls, core_schema: Any, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        # pydantic's own `use_attribute_docstrings` would read the source of every section at each start.
        schema = handler(core_schema)
        keys, descriptions = handler.resolve_ref_schema(schema)["properties"], cls.key_descriptions()
        for name, field in cls.model_fields.items():
            if name in descriptions and (key := field.alias or name) in keys:
                keys[key] = {"description": descriptions[name], **keys[key]}
        return schema


def seconds_in(written: Any) -> float:
    text = str(written).strip().lower()
    if text == "0":
        return 0
    spans = _SPAN.findall(text[:100])
    if not spans or _SPAN.sub("", text[:100]) or any(unit not in _SECONDS_IN for _, unit in spans):
        raise ValueError(f'"{written}" is not a duration. Give it a unit, as in 90s, 30m or 1h.')
    return sum(float(amount) * _SECONDS_IN[unit] for amount, unit in spans)


def _count(written: Any) -> Any:
    if isinstance(written, bool):
        raise ValueError(f'"{str(written).lower()}" is not a number.')
    if isinstance(written, str) and re.fullmatch(r"\d{1,3}(,\d{3})+", written):
        return written.replace(",", "")
    return written


def _share(written: Any) -> Any:
    percent = re.fullmatch(r"\s*(\d+(\.\d+)?)\s*%\s*", str(written))
    return float(percent[1]) / 100 if percent else written


def listed(written: Any) -> Any:
    """One entry may stand in place of a list."""
    if written is None:
        return []
    return written if isinstance(written, list) else [written]


def check_name(written: Any) -> Any:
    # A pattern that can match no tool would switch its rule off without a word.
    if isinstance(written, str) and not (_TOOL_PATTERN.fullmatch(written.strip()) and written.strip().isprintable()):
        raise ValueError(f'"{written}" is not one name. List several as [first, second], with plain quotes if any.')
    return written


ANY_CASE = BeforeValidator(lambda word: word.strip().lower() if isinstance(word, str) else word)
ONE_OR_MANY = WithJsonSchema({"type": ["array", "string"], "items": {"type": "string"}})

Count = Annotated[int, Field(ge=0, lt=2**62), BeforeValidator(_count)]
Dollars = Annotated[
    float,
    Field(ge=0, le=1e9),
    BeforeValidator(lambda written: _count(written.strip("$ ") if isinstance(written, str) else written)),
]
Seconds = Annotated[float, BeforeValidator(seconds_in), WithJsonSchema({"type": "string", "examples": ["30m"]})]
Share = Annotated[float, Field(gt=0, lt=1), BeforeValidator(_share, json_schema_input_type=float | str)]
ToolPattern = Annotated[str, BeforeValidator(check_name)]
ToolPatterns = Annotated[list[ToolPattern], BeforeValidator(listed), ONE_OR_MANY]


def problems_in(error: ValidationError) -> str:
    """For input that came from no file."""
    problems = ((each["loc"][:1], each["msg"].removeprefix("Value error, ")) for each in error.errors())
    return "; ".join(": ".join([*map(str, place), message]) for place, message in problems)
