"""The kinds of one statement.

They are told from its keywords, since sqlglot parses few administrative statements and can take a second statement
for an alias. The parser is asked whether a query is valid, and what a WHERE says.
"""

import re
from collections.abc import Iterator
from enum import Enum, auto

from checkrein.core.regexes import lazy_regex
from checkrein.policy.actions.model import SqlKind
from checkrein.policy.actions.placeholders import COMPUTED_NAME
from checkrein.policy.sql.splitting import CHANGING_VERBS, defines_a_routine, inner_statements, split
from checkrein.policy.sql.syntax import STRING, Statement, changes_rows, is_true_of_every_row, tokenize


class Unknown(Enum):
    INVALID = auto()  # It may still be valid in another dialect.
    OPAQUE = auto()  # What it does is not in its text.


Kinds = Iterator[SqlKind | Unknown]

_QUERIES = frozenset(["SELECT", "WITH", "VALUES", "TABLE", "FROM", "PIVOT", "UNPIVOT", "("])
_READ, _WRITE, _UNBOUNDED = SqlKind.READ, SqlKind.WRITE, SqlKind.UNBOUNDED_WRITE
_SCHEMA, _DROP, _GRANT = SqlKind.SCHEMA, SqlKind.DROP, SqlKind.GRANT

# How a statement starts, with its words joined by spaces. The first that matches decides.
_STARTS = [
    (lazy_regex(f"(?:{pattern})(?= |$)"), kinds)
    for pattern, kinds in {
        "DROP (USER|ROLE|GROUP|LOGIN|POLICY)": (_DROP, _GRANT),
        "DROP PREPARE": (_READ,),
        "DROP|TRUNCATE|PURGE|RESTORE|RESET (MASTER|BINARY)": (_DROP,),
        "(CREATE OR )?REPLACE (TRANSIENT )?(TABLE|DATABASE|SCHEMA)": (_DROP, _SCHEMA),
        "GRANT|REVOKE|DENY|REASSIGN|FLUSH PRIVILEGES|ALTER (DEFAULT PRIVILEGES|AUTHORIZATION)": (_GRANT,),
        "(CREATE( OR REPLACE)?|ALTER|RENAME) (USER|ROLE|GROUP|LOGIN|POLICY|SERVER ROLE)": (_GRANT,),
        "SET (SESSION |LOCAL |DEFAULT )?(PASSWORD|ROLE|AUTHORIZATION)": (_GRANT,),
        "SET (@ @ |@@ )?(GLOBAL|PERSIST|PERSIST_ONLY|CLUSTER)": (_SCHEMA,),
        "ALTER SESSION": (_READ,),
        "CREATE|RENAME|COMMENT|UNDROP": (_SCHEMA,),
        "INSERT OVERWRITE|LOAD DATA OVERWRITE": (_UNBOUNDED,),
        "INSERT|REPLACE|UPSERT|IMPORT|LOAD (DATA|XML)|BULK INSERT|PUT|UNLOAD|EXPORT|BACKUP": (_WRITE,),
        "VACUUM|ANALY[SZ]E|REINDEX|REFRESH|OPTIMIZE|REPAIR|CLUSTER|CHECKPOINT|FLUSH|LOCK|NOTIFY|KILL": (_WRITE,),
        "UPDATE STATISTICS": (_WRITE,),
        r"PRAGMA (FOREIGN_KEYS|BUSY_TIMEOUT|CACHE_SIZE|(\S+ \. )?(TABLE|INDEX|FOREIGN_KEY)_\w+|\w+_CHECK)": (_READ,),
        r"PRAGMA (\S+ \. )?\S+ [=(]": (_WRITE,),
        "SHOW|DESCRIBE|DESC|SUMMARIZE|EXISTS|CHECK|CHECKSUM|HELP|LIST|PRAGMA|PRINT": (_READ,),
        r"EXEC(UTE)? SP_(HELP\w*|WHO2?|TABLES|COLUMNS|DATABASES|SPACEUSED)": (_READ,),
        # These change only the session.
        "SET(?! STATEMENT)|RESET|USE|DECLARE|FETCH|CLOSE|DEALLOCATE|DISCARD|LISTEN|UNLISTEN|UNLOCK": (_READ,),
        "(BEGIN|START)( (TRAN|TRANSACTION|WORK|DEFERRED|IMMEDIATE|EXCLUSIVE|ISOLATION|READ|BATCH).*)?$": (_READ,),
        "COMMIT|ROLLBACK|ABORT|END|SAVEPOINT|RELEASE|APPLY BATCH": (_READ,),
    }.items()
]
# What ALTER can drop without losing data.
_NOT_DATA = frozenset(
    "CONSTRAINT DEFAULT NOT INDEX KEY PRIMARY FOREIGN CHECK IDENTITY EXPRESSION PROJECTION TRIGGER".split()  # noqa: SIM905
)
_CHANGING_FUNCTION = lazy_regex(
    r"\b(SETVAL|NEXTVAL|LO_(UNLINK|IMPORT|EXPORT)|WRITEFILE|PG_(TERMINATE|CANCEL)_BACKEND|PG_DROP_\w+) \("
)
_OPAQUE_FUNCTION = lazy_regex(r"\b(DBLINK(_EXEC)?|QUERY_TO_XML|LOAD_EXTENSION|OPENQUERY|(POSTGRES|MYSQL)_EXECUTE) \(")
_NEXT_VERBS = CHANGING_VERBS - {"REPLACE"} | {"SELECT", "PRINT", "COMMIT", "ROLLBACK"}
_ENDS_A_CLAUSE = lazy_regex(r"(?!(?:FROM|SET|ONLY|DELETE)$)[\w'\")?]+")


def kinds_of(statement: Statement) -> Kinds:
    verb = statement.words[0]
    if verb == "EXPLAIN" or (verb in ("DESCRIBE", "DESC") and "ANALYZE" in statement.words[1:2]):
        yield from _of_explain(statement)
    elif defines_a_routine(statement):  # Its body does not run now.
        yield _SCHEMA
    else:
        inner = inner_statements(statement)
        yield from _of_functions(statement)
        if not (inner and verb in _QUERIES):  # A query around them only reads what they return.
            yield from _own_kinds(statement)
        for each in inner:
            yield from _own_kinds(each)


def _own_kinds(statement: Statement) -> Kinds:
    words = statement.words
    start = " ".join(words[:12])
    if listed := next((kinds for pattern, kinds in _STARTS if pattern.match(start)), None):
        yield from listed
    elif words[0] in _QUERIES:
        yield from _of_query(statement)
    elif words[0] in ("UPDATE", "DELETE"):
        yield from _of_update_or_delete(statement)
    elif words[0] == "MERGE":
        alters_rows = not {"UPDATE", "DELETE"}.isdisjoint(words)
        yield from _by_condition(statement, "ON", ("WHEN",)) if alters_rows else [_WRITE]
    elif words[0] == "ALTER":
        yield from _of_alter(statement)
    elif words[0] == "COPY":
        yield from _of_copy(statement)
    elif words[0] in ("ATTACH", "DETACH", "INSTALL", "LOAD") and statement.dialect in ("sqlite", "duckdb"):
        yield _READ
    else:
        yield Unknown.OPAQUE
        yield from _of_quoted_code(statement)


def _of_query(statement: Statement) -> Kinds:
    words = statement.words
    if "INTO" not in words:
        is_cql = words[-2:] == ["ALLOW", "FILTERING"]  # Cassandra's, which sqlglot does not know.
        tree = (statement.part(0, -2) if is_cql else statement).parse()
        yield Unknown.INVALID if tree is None else Unknown.OPAQUE if changes_rows(tree) else _READ
        return
    target = "".join(words[words.index("INTO") + 1 :][:1])
    if target in ("OUTFILE", "DUMPFILE"):
        yield _WRITE
    else:
        yield from [_READ] if target.startswith("@") else [_SCHEMA, _WRITE]


def _of_update_or_delete(statement: Statement) -> Kinds:
    if statement.dialect == "tsql" and statement.words[0] != "ALTER":  # The next statement's WHERE is not its own.
        outer = statement.outside_brackets()
        statement = statement.part(0, min(outer.find(verb, 1) for verb in _NEXT_VERBS))
    words = statement.words
    if len(words) < 2:
        yield Unknown.INVALID
    elif words[-1] == COMPUTED_NAME and "WHERE" not in words and _ENDS_A_CLAUSE.fullmatch(words[-2]):
        yield from (_WRITE, Unknown.OPAQUE)  # What is computed may be a WHERE.
    else:
        yield from _by_condition(statement, "WHERE", ("RETURNING", "ORDER BY", "LIMIT", "OPTION", "SETTINGS", "IF"))


def _by_condition(statement: Statement, keyword: str, endings: tuple[str, ...]) -> Kinds:
    """Only a condition outside all brackets is the statement's own."""
    outer = statement.outside_brackets()
    start = outer.find(keyword) + 1
    if start > len(outer.words):
        yield _UNBOUNDED
        return
    clause = statement.part(start, min(outer.find(each, start + 1) for each in endings))
    if clause.words[:2] == ["CURRENT", "OF"]:
        yield _WRITE
    elif clause.words == [COMPUTED_NAME]:
        yield from (_WRITE, Unknown.OPAQUE)
    elif condition := clause.parse():
        yield _UNBOUNDED if is_true_of_every_row(condition) else _WRITE
    else:
        yield from (_WRITE, Unknown.INVALID)


def _of_alter(statement: Statement) -> Kinds:
    words = statement.words
    outer = statement.outside_brackets().words
    dropped = [words[at + 1] for at, word in enumerate(outer[:-1]) if word in ("DROP", "TRUNCATE", "CLEAR")]
    loses_data = not _NOT_DATA.issuperset(dropped)
    alters_rows = "WHERE" in outer and not {"UPDATE", "DELETE"}.isdisjoint(outer)  # As in ClickHouse.
    if loses_data:
        yield _DROP
    if alters_rows:
        yield from _of_update_or_delete(statement)
    if "OWNER" in outer and "TO" in outer and "RENAME" not in outer:
        yield _GRANT
    if "ADD" in outer or not (loses_data or alters_rows):
        yield _SCHEMA


def _of_copy(statement: Statement) -> Kinds:
    outer = statement.outside_brackets().words
    if "PROGRAM" in outer:
        yield Unknown.OPAQUE
    yield _READ if "STDOUT" in outer and "FROM" not in outer else _WRITE


def _of_explain(statement: Statement) -> Kinds:
    """With ANALYZE, the statement is run."""
    words = statement.words
    is_verb = (word in CHANGING_VERBS or word in _QUERIES - {"("} for word in words)
    start = next((at for at, found in enumerate(is_verb) if found), len(words))
    if re.search(r"\bANALY[SZ]E\b(?! (FALSE|OFF|0)\b)|\"", " ".join(words[:start])):
        yield from kinds_of(statement.part(start)) if start < len(words) else [Unknown.INVALID]
    else:
        yield _READ


def _of_functions(statement: Statement) -> Kinds:
    if statement.words[0] not in ("CREATE", "ALTER"):
        text = " ".join(statement.words)
        if _CHANGING_FUNCTION.search(text):
            yield _WRITE
        if _OPAQUE_FUNCTION.search(text):
            yield Unknown.OPAQUE


def _of_quoted_code(statement: Statement) -> Kinds:
    """What a DO block or an EXECUTE spells out, so that a denial is not reduced to a doubt."""
    if statement.words[0] not in ("DO", "EXEC", "EXECUTE", "PREPARE") or STRING not in statement.words:
        return
    code, _ = tokenize(statement.tokens[statement.words.index(STRING)].text, statement.dialect, statement.allowance)
    for each in split(code):
        yield from (kind for kind in kinds_of(each) if kind is not _READ)
