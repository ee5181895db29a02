"""The names under which the usage of keys, teams and end users is stored. A key's is its own, which has no colon."""

from checkrein.core.text import digest

USER_PREFIX = "user:"


def team_account(team: str) -> str:
    return f"team:{team}"


def user_account(team: str, key: str, user: str) -> str:
    """A user is counted within one team, or else one key. The digest keeps the name out of what outlasts its runs."""
    return USER_PREFIX + digest(team_account(team) if team else key, user)
