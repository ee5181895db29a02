"""The effects of a program that programs.yaml describes in full."""

import re
from collections.abc import Iterator

from checkrein.core.regexes import lazy_regex
from checkrein.policy.actions.hosts import ANY_HOST, fetch, with_port
from checkrein.policy.actions.marks import (
    FOUND,
    ONE,
    PIPED,
    SET_CLOSE,
    SET_OPEN,
    SEVERAL,
    STAR,
    UNKNOWN,
    has_unknown,
    without_glob,
)
from checkrein.policy.actions.model import Action, Kind, doubt
from checkrein.policy.actions.patches import read_diff, read_patch
from checkrein.policy.actions.paths import expand_home, normalise, sparing_content, touch
from checkrein.policy.shell.effects import Assignment, Command, CommandContext, Effects, Script
from checkrein.policy.shell.filters import read_awk
from checkrein.policy.shell.invocation import Invocation
from checkrein.policy.shell.programs import TAKING_THE_REST, Role, catalogue

_KINDS = {
    Role.READ: (Kind.READ,),
    Role.SENT: (Kind.READ,),
    Role.WRITE: (Kind.WRITE,),
    Role.INTO: (Kind.WRITE,),
    Role.EDIT: (Kind.READ, Kind.WRITE),
    Role.DELETE: (Kind.DELETE,),
    Role.MOVE: (Kind.READ, Kind.DELETE),
}
_MAX_INPUT_LINES = 50
# Roles that depend on an operand's position.
_POSITIONAL = (Role.INTO, Role.DESTINATION, Role.REPOSITORY, Role.PEER)
# `ls .*` lists the folder, and not its .ssh.
_EVERY_NAME = lazy_regex(f"(^|/)\\.?(?:{SET_OPEN}[^/]{{2,9}}{SET_CLOSE})?{STAR}/?$")
_EVERYTHING = lazy_regex(f"(^|/){ONE}?{STAR}{{1,2}}/?$")
_HAS_EXTENSION = lazy_regex(r"[^/]\.\w{1,10}$")
_REMOTE = lazy_regex(r"((?:[^/@:]*@)?(?:\[[^\]/]+\]|[^/:]+)):")
_URL = lazy_regex(r"[\w+.-]+://")
_FILE_IN_DATA = lazy_regex(r"(?:[\w.\[\]-]*=?@|[\w.\[\]-]+=<)\"?([^;\"]*)")
_STANDARD_INPUT = lazy_regex(r"-|/dev/stdin|/dev/fd/.*|/proc/.*/fd/.*")


def by_roles(found: Invocation, arguments: tuple[str, ...], context: CommandContext) -> Effects:
    program, operands, roles = found.program, found.operands[found.depth :], found.roles
    uses = list(found.uses)
    if uses:
        context = context._replace(folder=working_folder(found, context))
    own = next((at for at, role in enumerate(roles) if role in TAKING_THE_REST), len(roles))
    uses += zip(roles[:own], operands[:own], strict=True)
    words_by_role = dict(uses)  # The last of each.
    is_searching = program.otherwise in found.flags or (program.otherwise == "always" and not context.input.is_fed)
    if is_searching and Role.READ not in roles:
        uses.append((Role.READ, "."))
    elif program.operands.many is Role.LIST and not operands:
        yield from touch(Kind.READ, ".", context.folder, implied=True)
    if program.saves in found.flags | {"always"} and Role.WRITE not in words_by_role:
        yield from touch(Kind.WRITE, ".", context.folder, implied=True)
    if found.after_option:
        yield from _alternative_readings(found, context)

    is_sending = any(_sends(role, word, context) for role, word in uses)
    port = words_by_role.get(Role.PORT, "")
    for role, word in uses:
        effects = _use(role, word, found, context, Kind.UPLOAD if is_sending else Kind.FETCH)
        yield from _with_port(effects, port, program.port) if port or program.port else effects
    if Role.INTO in words_by_role or Role.DESTINATION in words_by_role:
        yield from _copies(uses, context.folder, _keeps_content(found))
    if Role.DOUBT in words_by_role or (found.may_hide_options and program.runs_by_option):
        yield doubt("an option hides what the command does")
    if program.input is Role.PATCH and context.input.text:
        yield from read_diff(context.input.text, context.folder)
    elif program.input is Role.LINES and context.input.text:
        for line in context.input.text.splitlines()[:_MAX_INPUT_LINES]:
            yield Action(Kind.RUN, program.name, tuple(line[:1000].split()), implied=True)
    elif Role.PATCH in program.operands.before and not operands:
        yield from read_patch(context.input.text or UNKNOWN, context.folder)
    if own < len(roles):
        yield from _started(roles[own], operands[own:], found, context)
    elif Role.PROGRAM in program.operands.before and not words_by_role.keys() & {Role.CODE, Role.MODULE}:
        yield from _interpreted("-", [], context) if not found.flags & {"--version", "-V"} else ()
    elif program.input is Role.SCRIPT and not found.flags & {"-l", "-v", "-V", "-k", "-K", "-N"}:
        yield Command(["sh"], context)


def _with_port(effects: Effects, given: str, usual: str) -> Effects:
    for effect in effects:
        if isinstance(effect, Action) and effect.kind in (Kind.FETCH, Kind.UPLOAD) and effect.target != ANY_HOST:
            yield effect._replace(target=with_port(effect.target, given, usual))
        else:
            yield effect


def working_folder(found: Invocation, context: CommandContext) -> str:
    folder = context.folder
    for role, value in found.uses:
        folder = normalise(value, folder) if role is Role.FOLDER else folder
    return folder


def _alternative_readings(found: Invocation, context: CommandContext) -> Effects:
    """A word after an unknown option may be its value, which would give the operands after it other roles."""
    operands = found.operands[found.depth :]
    surely = [each for at, each in enumerate(operands, found.depth) if at not in found.after_option]
    maybe_values = [at for at in found.after_option if at >= found.depth]
    if not maybe_values or set(found.roles) & set(TAKING_THE_REST):
        return
    without_one = [operands[: at - found.depth] + operands[at - found.depth + 1 :] for at in maybe_values[:4]]
    for reading in (surely, *without_one):
        for role, word in zip(found.roles_for(len(reading)), reading, strict=True):
            if role in _POSITIONAL:
                effects = _use(role, word, found, context, Kind.FETCH)
                yield from (each._replace(implied=True) for each in effects if isinstance(each, Action))


def is_standard_input(path: str, folder: str) -> bool:
    return path == "-" or bool(_STANDARD_INPUT.fullmatch(normalise(path, folder)))


def _keeps_content(found: Invocation) -> bool:
    return "always" in found.program.keeps or not found.program.keeps.isdisjoint(found.flags)


def _sends(role: Role, word: str, context: CommandContext) -> bool:
    if role in (Role.DATA, Role.HEADER):
        return bool(_FILE_IN_DATA.match(word)) or (role is Role.DATA and has_unknown(word))
    return role is Role.SENT or (role is Role.PEER and context.input.is_fed)


def _use(role: Role, word: str, found: Invocation, context: CommandContext, contact: Kind) -> Effects:
    folder = context.folder
    if role in _KINDS and word != "-":
        for kind in _KINDS[role]:
            actions = touch(kind, word, folder)
            is_kept = role is Role.MOVE if kind is Kind.DELETE else kind is Kind.WRITE and _keeps_content(found)
            yield from sparing_content(actions) if is_kept else actions
        # Emptying a folder counts as deleting it.
        if role in (Role.DELETE, Role.MOVE) and _EVERYTHING.search(word) and (role is Role.MOVE or "-r" in found.flags):
            yield from touch(Kind.DELETE, _EVERYTHING.sub(r"\1.", word), folder, implied=True)
    match role:
        case Role.LIST:
            yield from sparing_content(touch(Kind.READ, _EVERY_NAME.sub(r"\1.", word), folder))
        case Role.URL:
            yield from fetch(word, contact)
        case Role.PEER:
            yield from list(_remote(word, contact)) or fetch(word, contact)
        case Role.REPOSITORY if word.startswith("ext::"):
            yield doubt("a remote names a command")
        case Role.REPOSITORY:
            yield from _remote(word, Kind.FETCH)
        case Role.SOURCE if word != "-":
            yield from list(_remote(word, Kind.FETCH)) or touch(Kind.READ, word, folder)
        case Role.DESTINATION:
            is_dry_run = not found.flags.isdisjoint(("-n", "--dryrun"))
            kind = Kind.DELETE if "--delete" in found.flags and not is_dry_run else Kind.WRITE
            yield from list(_remote(word, Kind.FETCH if is_dry_run else Kind.UPLOAD)) or touch(kind, word, folder)
        case Role.DATA | Role.HEADER if (file := _FILE_IN_DATA.match(word)) and file[1] != "-":
            yield from touch(Kind.READ, expand_home(file[1]), folder)
        case Role.SCRIPT:
            yield Script(without_glob(word), folder)
        case Role.MODULE:
            yield Command([word.removesuffix(".__main__"), *found.rest], context, implied=True)
        case Role.CODE if word in (UNKNOWN, SEVERAL, PIPED):
            yield doubt("an interpreter's code is computed")
        case Role.PATCH:
            yield from read_patch(word, folder)
        case Role.FILTER:
            yield from filter_file(word, folder)
        case Role.AWK:
            yield from read_awk(word)
        case Role.SETTING:
            yield from setting(word, folder)


def _remote(word: str, kind: Kind) -> Iterator[Action]:
    if _URL.match(word):
        yield from fetch(word, kind)
    elif remote := _REMOTE.match(word):
        yield from fetch(remote[1], kind)
    elif word[:1] == UNKNOWN or SEVERAL in word:
        yield Action(kind, ANY_HOST)
        yield from touch(Kind.READ if kind is Kind.FETCH else Kind.WRITE, word, "/", implied=True)


def _copies(uses: list[tuple[Role, str]], folder: str, keeps_content: bool) -> Iterator[Action]:
    """The names that sources would have in a destination that is a folder."""
    sources = [word for role, word in uses if role in (Role.READ, Role.MOVE, Role.SOURCE) and FOUND not in word]
    for role, destination in uses:
        if role is Role.INTO or (role is Role.DESTINATION and not _REMOTE.match(destination)):
            for source in sources[:100]:
                name = source.rstrip("/").rpartition("/")[2]
                copy = touch(Kind.WRITE, f"{destination}/{name}" if name != ".." else "", folder, implied=True)
                # A destination such as app.db.bak is almost surely a file, so nothing inside it is overwritten.
                yield from sparing_content(copy) if keeps_content or _HAS_EXTENSION.search(destination) else copy


def setting(word: str, folder: str) -> Effects:
    key, value = [*re.split(r"[=\s]++", without_glob(word).strip(), maxsplit=1), ""][:2]
    if (
        has_unknown(key)
        or len(key) > 1000
        or key.lower().startswith(("alias.", "include", "help.autocorrect", "trace2.", "core.hookspath"))
    ):
        yield doubt("a setting can stand for any command")
    elif catalogue().settings_that_run.fullmatch(key) and value.lower() not in ("", "true", "false", "none"):
        yield Script(value.removeprefix("!"), folder)


def _started(role: Role, words: list[str], found: Invocation, context: CommandContext) -> Effects:
    if role is Role.PROGRAM:
        yield from _interpreted(words[0], words[1:], context)
        return
    own = [*found.operands[: -len(words)], *(value for _, value in found.values)]
    if found.has_unknown_option or any(SEVERAL in word for word in own):
        yield doubt("it is not clear where a wrapper's own options end")
    if words == ["-"]:  # As in `uv run -`.
        yield from _interpreted("-", [], context)
    if role is Role.SCRIPT:
        yield Script(without_glob(" ".join(words)), context.folder)
        return
    while words and (words[0] == "-" or ("=" in words[0] and SEVERAL not in words[0])):
        name, _, value = words[0].partition("=")
        yield Assignment(name, value)
        words = words[1:]
    if words:
        # As in `npx vercel@latest`.
        yield Command([re.sub(r"(?<=\w)@[\w.^~-]+$", "", words[0][:4096]), *words[1:]], context)


def _interpreted(file: str, arguments: list[str], context: CommandContext) -> Effects:
    if not is_standard_input(file, context.folder):
        yield from script_file(file, arguments, context.folder)
    elif (
        context.input.is_fed and has_unknown((context.input.text or UNKNOWN)[:1]) and not context.input.is_file
    ) or file not in ("-", "/dev/stdin"):
        yield doubt("an interpreter is fed its code through a pipe")


def filter_file(file: str, folder: str) -> Iterator[Action]:
    yield from (
        [doubt("a filter is fed its program")] if is_standard_input(file, folder) else touch(Kind.READ, file, folder)
    )


def script_file(file: str, arguments: list[str], folder: str) -> Iterator[Action]:
    """`bash deploy.sh` runs deploy.sh. What is in it cannot be seen."""
    yield from touch(Kind.READ, file, folder, implied=True)
    if not has_unknown(file):
        yield Action(Kind.RUN, file, tuple(arguments), implied=True)
