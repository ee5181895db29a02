"""SQL, inline code and a new container's command inside a shell command.

Their actions are all implied: they can be denied, and need no allow beside that of the client or the interpreter.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from checkrein.policy.actions.marks import UNKNOWN, has_unknown, without_glob
from checkrein.policy.actions.model import Action, Kind
from checkrein.policy.actions.placeholders import with_placeholders
from checkrein.policy.inline.functions import may_act
from checkrein.policy.inline.launch import INTERPRETERS, Interpreter, django_shell_arguments
from checkrein.policy.shell.containers import ENGINES, as_script, container_run
from checkrein.policy.shell.effects import CommandContext, Input
from checkrein.policy.shell.expansion import NUMBER
from checkrein.policy.shell.programs import names_of
from checkrein.policy.shell.tokens import StepBudget
from checkrein.policy.sql.client_commands import separate
from checkrein.policy.sql.clients import ClientCall, client_call, clients
from checkrein.policy.sql.reading import MAX_SQL_CHARS, read_sql
from checkrein.policy.sql.syntax import Allowance

MAX_CODE_CHARS = 50_000
MAX_CODE_ACTIONS = 200
_LEAST_CHARGE = 100  # In characters, for setting up a parser.
_LOCAL_WITHOUT_PORT = re.compile(r"(localhost|127\.[\d.]+|0\.0\.0\.0|\[::1\]):")
# They run what follows `--`, with secrets in its environment.
_SECRET_LAUNCHERS = ("doppler", "op", "infisical", "chamber", "aws-vault", "railway", "dotenv", "dotenvx")
_FORMAT = re.compile("%[sdb]")
_ECHO_OPTIONS = re.compile(r"(?:-[neE]+ )+")


class StartedProgram(NamedTuple):
    """A database client, an interpreter or a container that is started."""

    names: tuple[str, ...]
    arguments: tuple[str, ...]
    folder: str
    input: Input


def launches(path: str, arguments: tuple[str, ...], context: CommandContext) -> list[StartedProgram]:
    names = names_of(path)
    return (
        [StartedProgram(names, arguments, context.folder, context.input)]
        if any(
            each in INTERPRETERS or each in clients() or each in ENGINES or each in _SECRET_LAUNCHERS for each in names
        )
        else []
    )


def printed_by(words: list[str], given: Input) -> str:
    """Roughly what an `echo`, a `printf` or a `cat` of a heredoc prints."""
    match words:
        case ["echo", *rest]:
            return " ".join(rest)
        case ["printf", template, *values]:
            filled = _FORMAT.sub(lambda _: values.pop(0) if values else "", template.replace("\\n", "\n"))
            return "\n".join([filled, *values])
        case ["cat" | "tee", *_]:
            return given.text or ""
    return ""


class EmbeddedReader:
    """It has limits of its own, so that what it reads cannot make the whole command a doubt."""

    def __init__(self, read_shell: Callable[[str, str, StepBudget], Iterable[Action]]) -> None:
        self._read_shell, self._budget, self._allowance = read_shell, StepBudget(), Allowance()
        self._sql_chars_left, self._code_chars_left = MAX_SQL_CHARS, MAX_CODE_CHARS
        self._actions_left = MAX_CODE_ACTIONS
        self._seen: set[tuple[object, ...]] = set()  # The shell's reader goes through a loop several times.

    def read(self, launch: StartedProgram, likely_input: str) -> list[Action]:
        """`likely_input` is a guess at what a pipe carries, for when that is not known."""
        names, arguments, folder, given = launch
        is_guess = given.text is None and given.is_fed and given.is_piped
        text = likely_input if is_guess else given.text or ""
        if given.is_piped and (options := _ECHO_OPTIONS.match(text)):
            text = text[options.end() :].replace("\\n", "\n")
        if (names, arguments, folder, text) in self._seen:
            return []
        self._seen.add((names, arguments, folder, text))
        if names[0] in ENGINES and arguments and (run := container_run(arguments, folder)):
            return self._spelled_out(run.seen_from_outside(self._read_shell(run.script, run.folder, self._budget)))
        if names[0] in _SECRET_LAUNCHERS and "--" in arguments:
            script = as_script(arguments[arguments.index("--") + 1 :])
            return self._spelled_out(self._read_shell(script, folder, self._budget))
        if shell_arguments := django_shell_arguments((names[0], *arguments)):
            names, arguments = ("python",), shell_arguments
        if interpreter := next((INTERPRETERS[each] for each in names if each in INTERPRETERS), None):
            if code := interpreter.code_in(arguments, text):
                return self._spelled_out(self._code(interpreter, code, folder))
            names = names_of("".join(arguments[:1]))  # As in `python manage.py dbshell`.
        if not (call := client_call(names, arguments)):
            return []
        actions = list(self._client(call, call.texts, folder))
        if call.runs_its_input:
            of_input = self._client(call, [text], folder)
            actions += self._spelled_out(of_input) if is_guess else of_input
        return actions

    def _client(self, call: ClientCall, texts: list[str], folder: str) -> Iterator[Action]:
        is_stored = not call.is_in_memory([*call.texts, *texts])
        for text in filter(None, texts):
            within_limit = self._take_sql(text)
            sql, kinds, shell_scripts = separate(within_limit.replace(NUMBER, "1"), call.client.commands)
            if within_limit != text:
                kinds.append(UNKNOWN)
            if is_stored:
                yield from read_sql(sql, call.client.dialect, implied=True, allowance=self._allowance)
                yield from (Action(Kind.SQL, str(kind), implied=True) for kind in kinds)
            for script in shell_scripts:
                yield from self._spelled_out(self._read_shell(without_glob(script), folder, self._budget))

    def _code(self, interpreter: Interpreter, code: str, folder: str) -> Iterator[Action]:
        if len(code) > self._code_chars_left or not may_act(interpreter.language, code):
            return
        self._code_chars_left -= max(len(code), _LEAST_CHARGE)
        recorder = interpreter.record(code, folder)
        yield from recorder.actions
        for command in dict.fromkeys(recorder.commands):
            yield from self._read_shell(command.text, command.folder, self._budget)
        for sql in dict.fromkeys(recorder.stored_sql(code)):
            if len(sql) <= self._sql_chars_left:
                yield from read_sql(self._take_sql(sql), allowance=self._allowance)

    def _take_sql(self, text: str) -> str:
        """As much of it as is within the limit. A statement that the limit would cut is left out."""
        left = self._sql_chars_left
        self._sql_chars_left = max(0, left - max(len(text), _LEAST_CHARGE))
        return text if len(text) <= left else text[:left].rpartition(";")[0]

    def _spelled_out(self, actions: Iterable[Action]) -> list[Action]:
        """Without those that are computed, since a rule would make a doubt of them."""
        kept = list(dict.fromkeys(_as_implied(each) for each in actions if _is_known(each)))[: self._actions_left]
        self._actions_left -= len(kept)
        return kept


def _is_known(action: Action) -> bool:
    is_local_without_port = action.kind in (Kind.FETCH, Kind.UPLOAD) and _LOCAL_WITHOUT_PORT.fullmatch(action.target)
    return not (action.kind is Kind.DOUBT or has_unknown(action.target) or is_local_without_port)


def _as_implied(action: Action) -> Action:
    """A command's computed arguments become plain text, which only a wildcard matches."""
    if action.kind is Kind.RUN:
        action = action._replace(arguments=tuple(with_placeholders(each, "…") for each in action.arguments))
    return action._replace(implied=True)
