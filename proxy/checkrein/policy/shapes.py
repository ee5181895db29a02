"""What a tool's arguments mean, and the actions that follow from that."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import chain, islice
from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator, Field

from checkrein.core.jsontext import as_objects
from checkrein.core.sections import ONE_OR_MANY, Section, listed
from checkrein.policy.actions.hosts import ANY_HOST, OPEN_PAGE, fetch, urls_in
from checkrein.policy.actions.marks import HOME, UNKNOWN, as_glob, has_unknown, is_readable, without_glob
from checkrein.policy.actions.model import MAX_ACTIONS, MAX_CHARS, Action, Kind, UnreadableError, doubt
from checkrein.policy.actions.patches import read_patch
from checkrein.policy.actions.paths import expand_home, normalise, touch
from checkrein.policy.conditions import CallCondition
from checkrein.policy.shell.expansion import expand
from checkrein.policy.shell.flow import read_shell
from checkrein.policy.shell.tokens import StepBudget, Text
from checkrein.policy.sql.reading import read_sql

Names = Annotated[tuple[str, ...], BeforeValidator(listed), ONE_OR_MANY]
_MOST_LISTED_CHARS = 200_000
_PATH_KINDS = {"reads": Kind.READ, "searches": Kind.READ, "writes": Kind.WRITE, "deletes": Kind.DELETE}


class ToolShape(Section, arbitrary_types_allowed=True):
    """Each key names the arguments that play that part. `a.b` is `b` inside `a`, or inside each of its members."""

    when: CallCondition = None
    """A CEL condition over tool and args, for a tool that does different things."""
    implies: dict[str, str] = Field(default_factory=dict)
    """Arguments that the tool acts as if it had been given, for the other keys to name."""
    folder: Names = ()
    """Where relative paths start."""
    command: Names = ()
    """A shell command, as text or as an argv list."""
    commands: Names = ()
    """A list of shell commands."""
    shell: Names = ()
    """The program that runs the command."""
    environment: Names = ()
    """Variables for the command, by name."""
    keystrokes: Names = ()
    """Typed into a running program, which may be a shell."""
    javascript: Names = ()
    """A script that calls other tools as tools.NAME(...)."""
    python: Names = ()
    """Python code, which is read like that of python -c."""
    patch: Names = ()
    """A patch, in Codex's format or as a unified diff."""
    reads: Names = ()
    loads: Names = ()
    """Paths that are read on the way to something else, so that allowing them does not allow the call."""
    uploads: Names = ()
    """Paths that are read and sent to the URL under fetches, or else to the page that a browser has open."""
    writes: Names = ()
    deletes: Names = ()
    searches: Names = ()
    """A folder that is read, which is the current one if the argument is left out."""
    globs: Names = ()
    """Patterns for the files that are read."""
    fetches: Names = ()
    """URLs."""
    mentions: Names = ()
    """Text, whose URLs are fetched."""
    sql: Names = ()
    """SQL, or a list of statements."""
    unreadable: Names = ()
    """Anything else that acts, which is a doubt."""

    @cached_property
    def parts(self) -> list[str]:
        """The keys that give actions by themselves."""
        return sorted(self.model_fields_set - {"when", "implies", "folder", "javascript"})


ToolShapes = Annotated[
    list[ToolShape],
    BeforeValidator(lambda written: listed(written or {}), json_schema_input_type=ToolShape | list[ToolShape]),
    Field(min_length=1),
]


class Arguments(NamedTuple):
    args: dict[str, Any]
    budget: StepBudget
    may_be_computed: bool  # They come from a script, where UNKNOWN stands for a computed value.

    def actions(self, shape: ToolShape, workspace: str) -> Iterator[Action]:
        folder = workspace
        if named := self._texts(shape.folder):
            folder = normalise(expand_home(named[0]), workspace)
        for name in shape.parts:
            if name == "command":
                for value in values_of(self.args, shape.command):
                    yield from self._command(value, folder)
            elif name == "environment":
                for variables in values_of(self.args, shape.environment):
                    written = variables.items() if isinstance(variables, dict) else [(UNKNOWN, "")]
                    words = [f"{self._checked(key)}={self._checked(each)}" for key, each in written]
                    yield from (each for each in self._command(["env", "--", *words], folder) if each.target != "env")
            else:
                yield from self._acts(name, shape, folder)
        if shape.searches and not any(self._texts(shape.searches)):
            yield Action(Kind.READ, folder)

    def _acts(self, part: str, shape: ToolShape, folder: str) -> Iterator[Action]:
        texts = self._texts(getattr(shape, part))
        if part == "globs":
            folder = normalise(expand_home(next(iter(self._texts(shape.searches)), ".")), folder)
        chars = 0
        for number, text in enumerate(texts):
            if number >= MAX_ACTIONS or chars > _MOST_LISTED_CHARS:
                yield doubt("the call has too many actions")
                return
            chars += len(text)
            yield from self._act(part, text, shape, folder)

    def _command(self, value: Any, folder: str) -> list[Action]:
        if isinstance(value, list) and len(value) > 1:
            return read_shell([expand_home(self._checked(each)) for each in value], folder, self.budget)
        text = self._checked(value[0] if isinstance(value, list) and value else value)
        if text == UNKNOWN:
            return [doubt("the command is computed, is too long, holds a NUL or is not text")]
        return read_shell(text, folder, self.budget)

    def _act(self, part: str, text: str, shape: ToolShape, folder: str) -> Iterator[Action]:
        match part:
            case "commands":
                yield from self._command(text, folder)
            case "python":
                yield from self._command(["python", "-c", text] if text != UNKNOWN else text, folder)
            case "keystrokes" if text.strip("\x03\x04\r\n"):
                if not re.fullmatch(r"[^\0-\x09\x0b\x0c\x0e-\x1f\x7f]*(?<!\\)[\r\n]", text):
                    yield doubt("keystrokes are not whole lines of text")
                yield from self._command(text.replace("\r", "\n"), folder)
            case "shell" if not re.fullmatch(r"((/usr)?/bin/)?(ba|z|da)?sh", text):
                yield Action(Kind.RUN, text) if not has_unknown(text) else doubt("the shell is computed")
                yield doubt("the command is for a shell that is not read")
            case "patch":
                yield from read_patch(text, folder)
            case "fetches":
                yield from fetch(text, Kind.UPLOAD if shape.uploads else Kind.FETCH)
            case "loads":
                yield from (each._replace(implied=True) for each in self._act("reads", text, shape, folder))
            case "uploads":
                yield from self._act("reads", text, shape, folder)
                if not shape.fetches:
                    yield Action(Kind.UPLOAD, OPEN_PAGE)
            case "mentions":
                for url in urls_in(text):
                    yield from fetch(url)
                if has_unknown(text) or ("." in text and not urls_in(text)):
                    yield Action(Kind.FETCH, ANY_HOST)
            case "globs":
                for glob in _alternatives(text, self.budget) if text[:1] != "!" else ():
                    path = as_glob(expand_home(glob).removeprefix("**/"))
                    yield from touch(Kind.READ, path, folder, implied=bool(shape.searches))
            case "sql":
                yield from read_sql(text)
            case "unreadable":
                yield doubt("this tool's language is not read")
            case _ if part in _PATH_KINDS:
                if text[:5].lower() == "file:":
                    yield from fetch(text, Kind.FETCH if _PATH_KINDS[part] is Kind.READ else Kind.UPLOAD)
                # Some agents trim a path before they use it.
                for path in dict.fromkeys((text, text.strip())):
                    yield from touch(_PATH_KINDS[part], expand_home(path), folder)

    def _texts(self, names: tuple[str, ...]) -> list[str]:
        """Stops one past the limit, so that the caller can tell that there are too many."""
        values = chain.from_iterable(map(listed, values_of(self.args, names)))
        return list(map(self._checked, islice(values, MAX_ACTIONS + 1)))

    def _checked(self, value: Any) -> str:
        if type(value) in (int, float):
            return str(value)
        is_sound = isinstance(value, str) and len(value) <= MAX_CHARS
        return (
            value
            if is_sound and is_readable(value.replace(UNKNOWN, "") if self.may_be_computed else value)
            else UNKNOWN
        )


def _alternatives(glob: str, budget: StepBudget) -> list[str]:
    """`{a,b}`, as the shell would expand it."""
    if len(glob) >= 1000:
        return [UNKNOWN]
    try:
        return list(map(without_glob, expand([Text(glob, False)], lambda part: HOME, budget)))
    except UnreadableError:
        return [UNKNOWN]


def values_of(args: Any, names: tuple[str, ...]) -> list[Any]:
    values = []
    for holder in as_objects(args):
        for name in names:
            if holder.get(name) is not None:
                values.append(holder[name])
            elif "." in name:
                first, _, rest = name.partition(".")
                if UNKNOWN in listed(holder.get(first)):
                    values.append(UNKNOWN)
                values += values_of(holder.get(first), (rest,))
    return values
