"""Whom an agent says that it acts for."""

import re
from collections.abc import Mapping

from checkrein.core import jsontext
from checkrein.core.jsontext import Json, as_object
from checkrein.core.text import digest, printable

HEADER = "x-checkrein-user"
MAX_CHARS = 200

_LONGEST_READ = 2000
# Older releases of Claude Code write user_HASH_account_UUID_session_UUID.
_SESSION_AT_THE_END = re.compile(r"_session_[0-9a-fA-F-]{36}$")


def end_user_of(headers: Mapping[str, str], body: Json) -> str:
    """Empty if the request names nobody."""
    name = (
        _as_name(headers.get(HEADER))
        or _as_name(body.get("safety_identifier"))
        or _as_name(body.get("user"))
        or _without_session(_as_name(as_object(body.get("metadata")).get("user_id")))
    )
    if len(name) <= MAX_CHARS and name.isprintable():
        return name
    # Two names that would look alike once cut or spelled out must not share a budget.
    return f"{printable(printable(name, MAX_CHARS), MAX_CHARS - 13)}#{digest(name)[:12]}"


def _as_name(value: object) -> str:
    return value.strip() if isinstance(value, str) else str(value) if type(value) is int else ""


def _without_session(user_id: str) -> str:
    """With Claude Code's session id in it, each session would be a new user with a new budget."""
    if not user_id or len(user_id) > _LONGEST_READ:
        return user_id
    try:
        fields = as_object(jsontext.loads(user_id)) if user_id.startswith("{") else {}
    except (ValueError, RecursionError):
        fields = {}
    if "session_id" not in fields:
        return _SESSION_AT_THE_END.sub("", user_id)
    return "/".join(filter(None, (_as_name(value) for key, value in fields.items() if not key.endswith("session_id"))))
