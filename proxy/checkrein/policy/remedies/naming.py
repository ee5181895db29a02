"""Naming one action or one call in a policy's own terms, as narrowly as they allow."""

import glob
import json
import re
import shlex
from collections.abc import Iterator
from typing import Any

from checkrein.core.calls import Call
from checkrein.core.masking import MASK
from checkrein.core.sections import check_name
from checkrein.policy.actions.marks import has_glob, has_unknown, shown
from checkrein.policy.actions.model import Action, Kind
from checkrein.policy.patterns.paths import Site
from checkrein.policy.patterns.selection import Selection
from checkrein.policy.patterns.written import check_pattern

KEY_BY_KIND = {
    Kind.RUN: "commands",
    Kind.READ: "reads",
    Kind.WRITE: "writes",
    Kind.DELETE: "deletes",
    Kind.FETCH: "hosts",
    Kind.UPLOAD: "uploads",
    Kind.SQL: "sql",
}

_STAND_IN = "checkreinmaskedsecret"
_LONGEST_WORD = 120
_MOST_COMPARED = 6


def with_stand_ins(args: Any) -> Any:
    """Stored arguments with a plain word for each masked secret. The mask has spaces, which would split a word."""
    return json.loads(json.dumps(args).replace(MASK, _STAND_IN))


def pattern_for(action: Action, key: str, site: Site, permits: bool) -> str:
    """Empty if no pattern is sure to match it. One that `permits` leaves no word of a command out."""
    for pattern in _candidates(action, site, permits):
        try:
            check_pattern(key, pattern)
        except ValueError:
            continue
        if not pattern.startswith("!") and Selection({key: [pattern]}, site, permits).matches(action):
            return pattern
    return ""


def tool_pattern_for(call: Call) -> str:
    """Empty if the name cannot be written."""
    try:
        return str(check_name(glob.escape(str(call.tool)))) if str(call.tool) == call.names[-1] else ""
    except ValueError:
        return ""


def condition_for(call: Call) -> str:
    """CEL that holds for calls of this tool with the same short arguments."""
    return " && ".join(filter(None, [f"tool == {_literal(call.name)}", condition_on_arguments(call)]))


def condition_on_arguments(call: Call) -> str:
    """Empty if none is short. It can be evaluated for a call that lacks them."""
    args = call.args_without_comments if isinstance(call.args, dict) else {}
    compared = [(name, value) for name, value in args.items() if _is_plain(name) and _is_comparable(value)]
    tests = [f"{_literal(name)} in args && args[{_literal(name)}] == {_literal(value)}" for name, value in compared]
    return " && ".join(tests[:_MOST_COMPARED])


def _candidates(action: Action, site: Site, permits: bool) -> Iterator[str]:
    target = action.target
    if action.kind is Kind.DOUBT or has_unknown(target) or _STAND_IN in target:
        return
    if action.kind is Kind.RUN:
        words = [shlex.quote(_escaped(target)), *map(_word, action.arguments)]
        yield " ".join(words)
        if not permits:
            yield from (" ".join(words[:count]) for count in (3, 2, 1))
    elif action.kind is Kind.SQL:
        yield target
    elif action.kind in (Kind.FETCH, Kind.UPLOAD):
        yield shown(target).rpartition(":")[0]
    else:
        inside = f"{site.workspace.rstrip('/')}/"
        if f"{target}/".startswith(inside):
            yield _escaped(f"./{target[len(inside) :]}".removesuffix("/"))
        yield _escaped(target)


def _word(word: str) -> str:
    if has_unknown(word) or not _is_plain(shown(word)) or re.fullmatch("[|&;<>]+|.*,", word):
        return "*"
    return _escaped(word) if re.fullmatch(r"[\w@%+=:,./~*?-]+", shown(word)) else shlex.quote(_escaped(word))


def _escaped(text: str) -> str:
    """A wildcard that the shell would expand stays one."""
    return shown(text if has_glob(text) else glob.escape(text))


def _is_plain(text: str) -> bool:
    is_short = len(text) <= _LONGEST_WORD
    return is_short and text.isprintable() and _STAND_IN not in text and not re.search("[\u2018-\u201f]", text)


def _is_comparable(value: Any) -> bool:
    if isinstance(value, str):
        return _is_plain(value)
    return isinstance(value, int | float) and abs(value) < 2**63


def _literal(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
