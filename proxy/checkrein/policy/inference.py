"""What a tool that nothing describes probably does, going by its name and the names of its arguments."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, cached_property, lru_cache
from typing import Any

from checkrein.core.calls import Call
from checkrein.core.regexes import lazy_regex
from checkrein.core.sections import listed
from checkrein.policy.actions.marks import UNKNOWN, has_unknown
from checkrein.policy.actions.model import Action, Kind, doubt
from checkrein.policy.shapes import Arguments, ToolShape
from checkrein.policy.shell.tokens import StepBudget

_MAX_DEPTH = 5
_MAX_TEXTS = 20_000


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Words in a tool's name
_WORD = lazy_regex(r"[A-Z]?[a-z]+\d*|[A-Z]+(?![a-z])\d*")
_FILES = _words("file files dir dirs directory directories folder folders fs filesystem notebook path paths")
_LOCAL = _words("fs filesystem local desktop")
_REMOTE = _words(
    "github gitlab bitbucket gitea s3 gcs blob bucket drive gdrive onedrive dropbox sharepoint notion confluence vault"
    " obsidian memory firestore api http rest request endpoint route graphql navigate"
)
_SHELL = _words("shell bash sh terminal exec execute run process command commands cmd cli ssh")
_OTHER_LANGUAGES = _words("powershell redis mongo mongodb browser gdb lldb debugger vscode slash")
_DATABASE = _words(
    "sql db database postgres postgresql pg mysql mariadb sqlite mssql oracle duckdb snowflake bigquery clickhouse"
    " redshift supabase neon d1 turso planetscale databricks athena trino dbhub"
)
_SEARCH = _words("search docs documentation ask lookup find explain validate format lint")
_VERBS = {
    verb: effect
    for effect, verbs in {
        "read": "read get list ls view cat show open load search find grep glob stat tree head tail inspect",
        "write": "write edit save append overwrite patch replace modify touch mkdir chmod truncate download export",
        "create": "create make put update insert set add new apply",
        "delete": "delete remove rm rmdir unlink trash erase wipe purge",
        "move": "move mv rename",
        "copy": "copy cp",
        "upload": "upload attach send",
    }.items()
    for verb in verbs.split()
}

# Names of arguments, in lower case and with nothing between the words
_OPERATIONS = ("action", "operation", "op", "command", "mode")
_REMOTE_KEYS = _words("repo repository reponame projectid bucket bucketname container driveid siteid method baseurl")
_CONTENT_KEYS = _words("content contents text filetext newtext newstring newstr edits data body json headers rows")
_FOLDER_KEYS = ("cwd", "workdir", "workingdir", "workingdirectory")
_NOT_A_PATH = lazy_regex(r"(x|json|key|field|url|api|route|remote|name|class|import|module|jmes|pro)(paths?|files?)")
_FILE_KEY = lazy_regex(r".*(file|filename|filepath|dir|dirpath|directory|directorie|folder|folderpath)s?")
_SOURCE_KEY = lazy_regex(r"(source|src|from|old|input).*")
_DESTINATION_KEY = lazy_regex(r"(dest|dst|new|out|save).*|to(path|file|dir)?")
_LOOSE_PATH_KEY = lazy_regex(r"(source|src|from|destination|dest|dst|to|target|input|output|root|location)s?")
_URL_KEY = lazy_regex(r".*(url|uri)s?|href|endpoint")
_COMMAND_KEY = lazy_regex(r"(shell|bash|cli)?(command|cmd)(s|line|string)?")
_SQL_KEY = lazy_regex(r"sql(query|text|statements?|script)?|(query|raw)sql")
_QUERY_KEY = lazy_regex(r"query|queries|querytext|statements?|stmt")

# Values
_SURELY_LOCAL = lazy_regex(
    r"\s*(~|\$\{?HOME|(?i:file:)|\.\./|/+(\./|\.\./|(home|Users|root|etc|var|tmp|usr|opt|proc|run|private|dev)/))"
)
_API_PATH = lazy_regex(r"/(api|v\d+)(/|$)")
_URL = lazy_regex(r"\s*((https?|wss?|ftp):|([\w-]+\.)+[\w-]+(:\d+)?(/|$)|localhost\b|\[[\da-f:]+\])", re.IGNORECASE)
_SQL = lazy_regex(
    r"(^|;|\n|\*/)[ \t(]*(select\s|with\s+\w+\s+as\b|(insert|merge)\s+into\s|update\s+\S{1,200}\s+set\s|delete\s+from\s"
    r"|truncate\s|(drop|alter|create)\s+(table|database|schema|view|index|user|role)\s|(grant|revoke|call|exec|do)\s)",
    re.IGNORECASE,
)

ANY_SHAPE = ToolShape.model_construct(command=("command",))  # A command can give every kind of action.


def inferred_actions(call: Call, workspace: str, budget: StepBudget, may_be_computed: bool) -> Iterator[Action]:
    tool = _Tool(call)
    if call.args == UNKNOWN and tool.words & (_FILES | _SHELL | _DATABASE) and not tool.is_remote:
        yield doubt("the arguments are computed or are not an object")
    values: defaultdict[str, list[Any]] = defaultdict(list)
    for number, (key, text) in enumerate(_named_texts(call.args)):
        if number >= _MAX_TEXTS:
            yield doubt("the call has too many actions")
            break
        for part in tool.parts_played_by(key, text):
            values[part].append(text)
    folder = next((each for key in _FOLDER_KEYS if isinstance(each := tool.args.get(key), str)), None)
    for part, value in (values | tool.argv).items():
        arguments = Arguments({part: value, "folder": folder}, budget, may_be_computed)
        for action in arguments.actions(_shape_with(part), workspace):
            is_unclear = action.kind is Kind.DOUBT or has_unknown(action.target)
            # A `command` that cannot be read as shell is most likely in some other language.
            if not (part in ("command", "commands") and is_unclear and not tool.is_shell):
                is_sent = part == "fetches" and action.kind is Kind.FETCH and tool.effect == "upload"
                yield action._replace(kind=Kind.UPLOAD) if is_sent and "reads" in values else action


@cache
def _shape_with(part: str) -> ToolShape:
    return ToolShape.model_validate({part: part, "folder": "folder"})


class _Tool:
    def __init__(self, call: Call) -> None:
        self.args = {_key(key): each for key, each in call.args.items()} if isinstance(call.args, dict) else {}
        own_words = _words_in(call.name[-200:].rpartition("__")[2])
        self.words = frozenset(_words_in(f"{call.namespace[:200]} {call.name[:200]}"))
        self.is_about_files = bool(self.words & _FILES)
        is_elsewhere = bool(self.words & _REMOTE or self.args.keys() & _REMOTE_KEYS)
        self.is_remote = is_elsewhere and not self.words & _LOCAL
        self.is_shell = bool(self.words & _SHELL) and not self.words & (_OTHER_LANGUAGES | _DATABASE)
        operations = [each for key in _OPERATIONS if isinstance(each := self.args.get(key), str) and len(each) < 30]
        self.effect = self._effect(own_words, [_words_in(each) for each in operations if " " not in each])

    def parts_played_by(self, key: str, text: str) -> tuple[str, ...]:
        if self._is_sql(key, text):
            return ("sql",)
        if _COMMAND_KEY.fullmatch(key) or (key == "script" and self.words & {"shell", "bash", "sh", "terminal"}):
            is_operation = text.isidentifier() and not self.is_shell
            return () if is_operation or self.argv else ("commands",)
        is_url_key = bool(_URL_KEY.fullmatch(key))
        if is_url_key and (_URL.match(text) or text.startswith(UNKNOWN)):
            return ("fetches",)
        if not (is_url_key or key.endswith(("path", "paths")) or _FILE_KEY.fullmatch(key)):
            is_path = _LOOSE_PATH_KEY.fullmatch(key) and (self.is_about_files or self.effect in ("move", "copy"))
            if not (is_path or (_LOOSE_PATH_KEY.fullmatch(key) and _SURELY_LOCAL.match(text))):
                return ()
        if re.match(r"(?i)https?://", text):
            return ("fetches",)
        return self._parts_of_path(key, text) if self._is_local_path(key, text, is_url_key) else ()

    @cached_property
    def argv(self) -> dict[str, list[str]]:
        """A program and its arguments, as one list or as `command` and `args`."""
        command = self.args.get("command") or self.args.get("cmd") or self.args.get("argv")
        words = [*listed(command), *listed(self.args.get("args") or self.args.get("arguments"))]
        is_argv = command and len(words) > 1 and all(isinstance(each, str | int) for each in words)
        if not is_argv or " " in str(words[0]) or not (isinstance(command, list) or self.is_shell):
            return {}
        return {"command": words}

    def _effect(self, own_words: list[str], operations: list[list[str]]) -> str:
        """The first verb in the tool's name decides, unless an argument such as `action` names another."""
        for words in (*operations, own_words):
            for word, following in zip(words, [*words[1:], "file"], strict=False):
                effect = _VERBS.get(word, "")
                is_of_a_file = following in _FILES or (effect != "create" and words[-1] in _FILES - {"file"})
                if effect in ("delete", "move") and not is_of_a_file:  # As in delete_lines or rename_symbol.
                    return "create"
                if effect:
                    return effect
        return "create" if self.args.keys() & {"content", "contents"} else "read"

    def _is_sql(self, key: str, text: str) -> bool:
        if _SQL_KEY.fullmatch(key):
            return not self.words & {"validate", "format", "lint"}
        is_database = bool(self.words & _DATABASE)
        if not (_QUERY_KEY.fullmatch(key) or (is_database and key == "command")) or self.words & _SEARCH:
            return False
        if is_database and text.startswith(UNKNOWN):
            return True
        return (is_database or bool(self.words & {"query", "execute", "exec"})) and bool(_SQL.search(text))

    def _is_local_path(self, key: str, text: str, is_url_key: bool) -> bool:
        if _NOT_A_PATH.fullmatch(key) or "\n" in text.strip():
            return False
        if _SURELY_LOCAL.match(text) or key.startswith("local"):
            return True
        if self.is_remote or is_url_key or "://" in text or _API_PATH.match(text):
            return False
        return not has_unknown(text) or self.is_about_files or bool(_FILE_KEY.fullmatch(key))

    def _parts_of_path(self, key: str, text: str) -> tuple[str, ...]:
        is_a_file = self.is_about_files or _FILE_KEY.fullmatch(key) or _SURELY_LOCAL.match(text)
        is_a_file = is_a_file or re.search(r"\.[a-zA-Z]\w{0,5}$", text[-10:])
        if key in _FOLDER_KEYS:
            return ()
        if not is_a_file and text.startswith("/"):  # It may well be a page or a key, so it is no more than a read.
            return ("reads",)
        if _DESTINATION_KEY.fullmatch(key) or (key.startswith("target") and self.effect in ("move", "copy")):
            return ("reads",) if self.effect == "read" and not key.startswith(("out", "save")) else ("writes",)
        if self.effect == "move":
            return ("reads", "deletes")
        if self.effect == "delete":
            return ("deletes",)
        is_changed = self.effect == "write" or (
            self.effect == "create" and (self.is_about_files or bool(self.args.keys() & _CONTENT_KEYS))
        )
        return ("writes",) if is_changed and not _SOURCE_KEY.fullmatch(key) else ("reads",)


def _named_texts(value: Any, key: str = "", depth: int = 0) -> Iterator[tuple[str, str]]:
    """Each text under a telling name, with that name. It may be in a list, such as `files: [{path: ...}]`."""
    if isinstance(value, str) and value and _is_telling(key):
        yield key, value
    elif isinstance(value, list) and depth <= _MAX_DEPTH:
        for each in value if _is_telling(key) else (each for each in value if isinstance(each, dict)):
            yield from _named_texts(each, key, depth + 1)
    elif isinstance(value, dict) and depth <= _MAX_DEPTH:
        for name, each in value.items():
            if (inner := _key(name)) not in _CONTENT_KEYS or inner == "edits":
                yield from _named_texts(each, inner, depth + 1)


@lru_cache(maxsize=1024)
def _is_telling(key: str) -> bool:
    patterns = (_FILE_KEY, _LOOSE_PATH_KEY, _URL_KEY, _COMMAND_KEY, _SQL_KEY, _QUERY_KEY)
    return key.endswith(("path", "paths", "script")) or any(each.fullmatch(key) for each in patterns)


def _key(name: str) -> str:
    return name[:100].lower().replace("_", "").replace("-", "")


def _words_in(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]
