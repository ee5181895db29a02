"""Patterns that load and yet can match nothing, each with the cause and the way out."""

import re
from collections.abc import Callable, Iterator

from checkrein.core.calls import Effect
from checkrein.core.tool_patterns import has_wildcard
from checkrein.core.yamlfile import Place
from checkrein.policy.actions.marks import has_unknown
from checkrein.policy.actions.paths import expand_home, normalise
from checkrein.policy.patterns.commands import command_pattern, words_of
from checkrein.policy.patterns.coverage import Coverage, coverages, translate
from checkrein.policy.patterns.hosts import OWN_ADMIN_PORT, OWN_AGENT_PORT, parse_host_pattern
from checkrein.policy.patterns.permissions import permission_in
from checkrein.policy.patterns.written import split_exception
from checkrein.policy.rule_schema import Rule
from checkrein.policy.schema import PolicyFile
from checkrein.policy.shapes import ToolShape
from checkrein.policy.shell.programs import program_named

Warning = tuple[Place, str]
ShapesOf = Callable[[str], list[ToolShape]]

_NOT_A_REGEX = "patterns are globs, not regular expressions. Write * for any text."
_NO_BRACES = "braces are not expanded. List each as a pattern of its own."
_REGEX_NAME = re.compile(r"^\^|\$$|\\|\.\+|(^|_)\.\*")
_REGEX = re.compile(r"^\^|\w\$$|\\[sbwd]|\.\+|\.\*\$$")
_KEYWORDS = ("if", "then", "else", "for", "while", "until", "do", "case", "function")

# The parts of a tool's description that can give the actions under each key of a rule.
_SOURCES_OF_ANY_ACTION = {"command", "commands", "keystrokes", "javascript", "unreadable"}
_SOURCES = {
    "commands": {"shell", "environment"},
    "reads": {"reads", "loads", "uploads", "searches", "globs", "patch", "fetches", "mentions"},
    "writes": {"writes", "deletes", "patch"},
    "deletes": {"deletes", "patch"},
    "hosts": {"fetches", "mentions", "uploads"},
    "uploads": {"uploads"},
    "sql": {"sql"},
}


def warnings_in(written: PolicyFile, shapes_of: ShapesOf) -> Iterator[Warning]:
    for position, rule in enumerate(written.rules):
        for place, cause in _warnings_in_rule(rule, shapes_of):
            yield ("rules", position, *place), cause
    for position, override in enumerate(written.overrides):
        if override.exceptions:
            for place, cause in _warnings_in_rule(override.exception_as_rule(Effect.ALLOW), shapes_of):
                yield ("overrides", position, "except", *place), cause
    for position, request in enumerate(written.requests):
        yield from _warnings_for(("requests", position, "models"), request.models, _fault_in_name)
        yield from _warnings_for(("requests", position, "hosted_tools"), request.hosted_tools, _fault_in_hosted_tool)
    lists: dict[Place, list[str]] = {
        ("repeats", "ignore"): written.repeats.ignore,
        ("outputs", "fence"): written.outputs.fence,
        ("context", "keep_tools"): written.context.keep_tools,
    }
    lists |= {("facts", name, "tools"): fact.tools for name, fact in written.facts.items()}
    for place, names in lists.items():
        yield from _warnings_for(place, names, _fault_in_name)
    tables: dict[Place, list[str]] = {
        ("tools",): list(written.tools),
        ("outputs", "tools"): list(written.outputs.tools),
        ("limits", "run", "per_tool"): list(written.limits.run.per_tool),
        ("limits", "session", "per_tool"): list(written.limits.session.per_tool),
    }
    for place, names in tables.items():
        yield from (((*place, name), _message(name, cause)) for name in names if (cause := _fault_in_name(name)))


def _message(pattern: str, cause: str) -> str:
    return f'"{pattern}" can match nothing: {cause}'


def _warnings_for(place: Place, patterns: list[str], fault_of: Callable[[str], str]) -> Iterator[Warning]:
    for position, pattern in enumerate(patterns):
        if cause := fault_of(pattern):
            yield (*place, position), _message(pattern, cause)


def unmatchable_patterns(rule: Rule) -> Iterator[Warning]:
    permits = rule.effect is Effect.ALLOW
    covered = coverages(rule.tools, rule.patterns, permits)
    for key, patterns in {"tools": rule.tools, **rule.patterns}.items():
        for position, pattern in enumerate(patterns):
            if cause := _fault_in_entry(key, pattern, permits, covered):
                yield (key, position), _message(pattern, cause)


def _warnings_in_rule(rule: Rule, shapes_of: ShapesOf) -> Iterator[Warning]:
    yield from unmatchable_patterns(rule)
    yield from _warnings_for(("requires",), rule.requires, _fault_in_name)
    if rule.grounded:
        yield from _warnings_for(("grounded", "in"), rule.grounded.origins, _fault_in_origin)
    for tools, by_key in coverages(rule.tools, rule.patterns, rule.effect is Effect.ALLOW):
        if by_key and tools and not any(_is_read_into(name, by_key, shapes_of) for name in tools):
            keys = " or ".join(f'"{key}"' for key in by_key)
            way_out = 'Describe their arguments in the "tools" section, or give the tools a rule of their own.'
            yield ("tools",), f"the rule can match nothing: no call to these tools is read as {keys}. {way_out}"


def _is_read_into(name: str, by_key: dict[str, list[str]], shapes_of: ShapesOf) -> bool:
    if has_wildcard(name):
        return True
    parts = {part for shape in shapes_of(name) for part in shape.model_fields_set}
    return any(parts & (_SOURCES_OF_ANY_ACTION | _SOURCES[key]) for key in by_key)


def _fault_in_entry(key: str, written: str, permits: bool, covered: list[Coverage]) -> str:
    prefix, pattern = split_exception(written)
    permission = permission_in(pattern)
    if key == "tools" and not permission:
        return _fault_in_name(written)
    if key == "tools" and permission and permission.is_whole_tool:
        return _fault_in_name(prefix + permission.tool)
    try:
        translated = list(translate(key, written, permits))
    except ValueError as error:
        return str(error)
    for target, each in translated:
        siblings = next((lists[target] for _, lists in covered if each in lists.get(target, ())), None)
        if siblings is None:
            return f'it is an exception to "{target}", and its list has no other such pattern. Add one.'
        fault_of = {"commands": _fault_in_command, "hosts": _fault_in_host, "uploads": _fault_in_host}.get(
            target, _fault_in_path
        )
        if cause := fault_of(split_exception(each)[1]) or _fault_in_exceptions(target, each, siblings):
            return cause
    return ""


def _fault_in_exceptions(key: str, pattern: str, siblings: list[str]) -> str:
    for prefix, excepted in map(split_exception, siblings):
        everything = ("*",) if key in ("commands", "hosts", "uploads") else ("**", "/**")
        starts_it = key == "commands" and pattern.startswith(f"{excepted} ") and "/" not in excepted
        if prefix and not pattern.startswith("!") and (excepted in (pattern, *everything) or starts_it):
            return f'the exception "!{excepted}" takes all of it back. Narrow the exception.'
    return ""


def _fault_in_name(name: str) -> str:
    if name.startswith("!"):
        return 'a list of names has no exceptions. Use narrower globs or, in a rule, "unless".'
    if _REGEX_NAME.search(name):
        return _NOT_A_REGEX
    if re.search("[(){}]", name):
        return "only a name or a glob is read here. Leave out the part in brackets."
    return ""


def _fault_in_origin(name: str) -> str:
    if re.fullmatch(r"users|human|(user|system)[_ -]?(message|prompt|input)s?|prompt|developer|assistant", name, re.I):
        return 'it is read as the name of a tool. The other places are "user" and "system".'
    return _fault_in_name(name)


def _fault_in_hosted_tool(name: str) -> str:
    if re.search(r"_20\d{6}$|_20\d\d_\d\d_\d\d$", name):
        return "a hosted tool is named without its date. Leave the date out."
    return _fault_in_name(name)


def _fault_in_command(pattern: str) -> str:
    permission = permission_in(pattern)
    text = permission.inside if permission and permission.key else pattern
    program, *words = words_of(text)
    subcommand = words[0] if words and program_named(program).subcommands else ""
    if _REGEX.search(text) or program.startswith(".*") or ".*" in subcommand:
        return _NOT_A_REGEX
    if re.search("[()]", program):
        return "it is not a command, nor one in Bash(...). Check its brackets, and put it in quotes if it has a comma."
    if re.search(r"\{\S*,\S*\}", program + subcommand):
        return _NO_BRACES
    if re.match(r"\w+=", program):
        return "variables that are set before a command are not part of it. Start with the program."
    if program.startswith("-"):
        return f'a pattern starts with a program. Write "* {text}" for that option of any program.'
    if program in _KEYWORDS:
        return "the shell's keywords are not commands. Name the commands that they run."
    if " " in command_pattern(pattern).name:
        return "its quotes make it the name of one program. Leave the inner quotes out."
    if "'" not in text and "\\" not in text and any(re.search(r"\$[\w{(]|`", word) for word in (program, *words)):
        return "variables and substitutions are not expanded in a pattern. Write * in their place."
    return ""


def _fault_in_path(pattern: str) -> str:
    if re.match(r"\w{2,}://", pattern):
        return 'it is a URL. Write a path here, or the host under "hosts".'
    if re.match(r"%\w+%", pattern) or re.search(r"/\$(\{\w+\}|[A-Z_]{3,})(/|$)", pattern):
        return "variables are not expanded in a path. Write ~ for a home folder, or * for any name."
    if has_unknown(normalise(expand_home(pattern), "/")):
        return "a Windows path, or one through /proc, is always a doubt. Write the POSIX path of the file itself."
    if _REGEX.search(pattern):
        return _NOT_A_REGEX
    if re.fullmatch(r"[A-Z]\w+\([^)]*|[A-Z]\w+\(.*[*/:].*\)", pattern):
        return "it is not a path, nor one in Read(...) or Edit(...). Write the path alone."
    return ""


def _fault_in_host(pattern: str) -> str:
    if pattern in (OWN_AGENT_PORT, OWN_ADMIN_PORT):
        return ""
    port = parse_host_pattern(pattern).port
    if port and (port.startswith("0") or int(port) > 65535):
        return "there is no such port. Write one from 1 to 65535, or none."
    return ""
