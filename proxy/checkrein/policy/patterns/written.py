"""Lists of patterns in a policy file. One that could match nothing would switch its rule off, so it is a mistake."""

from collections.abc import Callable
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator

from checkrein.core.sections import ONE_OR_MANY, listed
from checkrein.policy.actions.marks import is_readable
from checkrein.policy.patterns.commands import command_pattern
from checkrein.policy.patterns.hosts import parse_host_pattern
from checkrein.policy.patterns.paths import check_path_pattern

MAX_CHARS = 1000


def _checked_by(check: Callable[[str], object]) -> AfterValidator:
    def validate(written: str) -> str:
        pattern = written.removeprefix("!").lstrip()
        if not (0 < len(pattern) <= MAX_CHARS and is_readable(pattern) and pattern.isprintable()):
            raise ValueError("a pattern is one short line of plain text, with no tab or non-breaking space.")
        if any(quote in pattern for quote in "\u2018\u2019\u201c\u201d"):
            raise ValueError(f"{written} has curly quotes. Use plain ones.")
        check(pattern)
        return written

    return AfterValidator(validate)


def _as_written(written: Any) -> list[Any]:
    """To YAML, a lone ~ is null and the command `true` is a boolean."""
    return ["~" if each is None else str(each).lower() if isinstance(each, bool) else each for each in listed(written)]


def _includes_something(patterns: list[str]) -> list[str]:
    if all(each.startswith("!") for each in patterns):
        raise ValueError('the list matches nothing. Give it a pattern that does not start with "!".')
    return patterns


_LIST = BeforeValidator(_as_written), AfterValidator(_includes_something), ONE_OR_MANY
CommandList = Annotated[list[Annotated[str, _checked_by(command_pattern)]], *_LIST]
PathList = Annotated[list[Annotated[str, _checked_by(check_path_pattern)]], *_LIST]
HostList = Annotated[list[Annotated[str, _checked_by(parse_host_pattern)]], *_LIST]
