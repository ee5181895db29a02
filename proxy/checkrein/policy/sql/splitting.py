"""Where one statement ends and another starts."""

from collections.abc import Iterator

from checkrein.core.regexes import lazy_regex
from checkrein.policy.sql.syntax import Statement

_TSQL_VERBS = "DELETE|UPDATE|INSERT|MERGE|TRUNCATE|DROP|ALTER|CREATE|GRANT|REVOKE|DENY|EXEC|EXECUTE|KILL|RESTORE|DBCC"
CHANGING_VERBS = frozenset([*_TSQL_VERBS.split("|"), "REPLACE", "SHUTDOWN"])

# These match a statement's words joined by spaces. T-SQL reserves its verbs, and other dialects allow them as names.
_INNER_START_IN_TSQL = lazy_regex(f"(?:{_TSQL_VERBS}|SHUTDOWN)(?= |$)")
_INNER_START = lazy_regex(
    r"(?:DELETE FROM|UPDATE(?: (?!SET )\S+){1,8} SET|(?:INSERT|REPLACE|MERGE)(?: OR \w+)? INTO|TRUNCATE [\w\"]\S*"
    r"|(?:DROP|ALTER|CREATE) (?:TABLE|DATABASE|SCHEMA|VIEW|INDEX|USER|ROLE))(?= |$)"
)
_ROUTINE = lazy_regex(r"CREATE (?:(?!TABLE |VIEW |INDEX |AS )\S+ ){0,9}?(TRIGGER|PROCEDURE|PROC|FUNCTION|EVENT) ")
# After one of these a verb is a name or part of a clause, as in FOR UPDATE and GRANT SELECT, INSERT.
_BEFORE_A_CLAUSE = frozenset([".", ",", "@", "FOR", "KEY", "DO", "OR", "SHOW", "SELECT", "GRANT", "REVOKE"])


def split(script: Statement) -> Iterator[Statement]:
    """At each semicolon, apart from those in the BEGIN ... END of a trigger or a procedure that is being defined."""
    start = 0
    while start < len(script.words):
        end = script.find(";", start)
        statement = script.part(start, end)
        if defines_a_routine(statement):
            end = _end_of_routine(script, start + statement.find("BEGIN"), end)
            yield script.part(start, end)
        elif statement.words:
            yield from _split_queries(statement)
        start = end + 1


def inner_statements(statement: Statement) -> list[Statement]:
    """Those that change something from inside another: in a WITH, in a block, or in T-SQL with no semicolon."""
    words = statement.words
    pattern = _INNER_START_IN_TSQL if statement.dialect == "tsql" else _INNER_START
    starts, last_verb = [], words[0]
    for at in range(1, len(words)):
        if words[at] not in CHANGING_VERBS or words[at - 1] in _BEFORE_A_CLAUSE:
            continue
        ahead = words[at : at + 11]
        if _continues(last_verb, words[at - 1], ahead):
            continue
        follows_a_with = words[0] == "WITH" and words[at - 1] in ("(", ")") and ahead[0] in ("UPDATE", "DELETE")
        if follows_a_with or pattern.match(" ".join(ahead)):
            starts.append(at)
            last_verb = words[at]
    ends = [*starts[1:], len(words)]
    return [statement.part(start, end).up_to_closing_bracket() for start, end in zip(starts, ends, strict=False)]


def defines_a_routine(statement: Statement) -> bool:
    return statement.words[:1] == ["CREATE"] and bool(_ROUTINE.match(" ".join(statement.words[:14])))


def _continues(statement_verb: str, previous: str, ahead: list[str]) -> bool:
    """Whether a verb starts a clause of this statement, as in THEN DELETE, ON UPDATE CASCADE and DROP COLUMN."""
    if (statement_verb, previous) in (("MERGE", "THEN"), ("CREATE", "ON"), ("ALTER", "ON")):
        return True
    return statement_verb == "ALTER" and ahead[0] in ("ALTER", "DROP") and "TABLE" not in ahead[:2]


def _split_queries(statement: Statement) -> Iterator[Statement]:
    """In T-SQL, one SELECT may follow another with nothing between them."""
    start = 0
    if statement.dialect == "tsql" and statement.words[0] == "SELECT":
        outer = statement.outside_brackets().words
        for at in range(1, len(outer)):
            if outer[at] == "SELECT" and outer[at - 1] not in ("UNION", "ALL", "EXCEPT", "INTERSECT"):
                yield statement.part(start, at)
                start = at
    yield statement.part(start)


def _end_of_routine(script: Statement, begin: int, first_semicolon: int) -> int:
    """The first semicolon, unless a BEGIN before it has its END later."""
    words = script.words
    if begin == first_semicolon or (script.dialect == "postgres" and words[begin + 1 : begin + 2] != ["ATOMIC"]):
        return first_semicolon
    depth = 0
    for at in range(begin, len(words)):
        if words[at] in ("BEGIN", "CASE") and words[at - 1] != "END":
            depth += 1
        elif words[at] == "END" and "".join(words[at + 1 : at + 2]) not in ("IF", "LOOP", "WHILE", "REPEAT"):
            depth -= 1
            if depth == 0:
                return script.find(";", at)
        elif words[at] == "CREATE" and defines_a_routine(script.part(at, at + 14)):
            break
    return first_semicolon
