"""Gemini CLI's regular expressions, which it tests against a call's arguments as JSON text."""

import math
import re
from itertools import product

from checkrein.core.masking import compile_pattern
from checkrein.policy.importing.draft import cel_text, command_text_matches

MAX_COMMANDS = 100

_PLAIN = r"(?:[\w /@=-]|\\[./-]|\\s\+?|\.\*)"
_PIECE = re.compile(rf"\((?:\?:)?(?P<choice>(?:{_PLAIN}|\|)+)\)|{_PLAIN}", re.ASCII)
_ONE_ARGUMENT = re.compile(r'(?:\\x00|\\0)?"(?P<name>\w+)":(?:\\s\*)?"(?P<rest>.*?)"?(?:\\x00|\\0)?', re.DOTALL)


def command_regex_in(args_pattern: str) -> str | None:
    """The `commandRegex` that says the same, if there is one."""
    found = _ONE_ARGUMENT.fullmatch(args_pattern)
    is_open_ended = found and args_pattern.endswith(found["rest"])
    return found["rest"] if found and found["name"] == "command" and is_open_ended else None


def as_command_patterns(regex: str) -> list[str]:
    """Patterns that match no more than the expression. Empty unless it is plain text, `.*` and choices."""
    body = regex.removesuffix(r"\b")
    pieces = list(_PIECE.finditer(body if "(" in body else f"({body})"))
    if sum(len(each[0]) for each in pieces) != len(body) + (0 if "(" in body else 2):
        return []
    places = [each["choice"].split("|") if each["choice"] else [each[0]] for each in pieces]
    if math.prod(map(len, places)) > MAX_COMMANDS:
        return []
    globs = [re.sub(r"\\s\+?", " ", "".join(each)).replace(".*", "*").replace("\\", "") for each in product(*places)]
    if not all(re.match(r"[\w./]", glob) for glob in globs):
        return []
    if body != regex:
        return [f"Bash({glob.rstrip('* ')} *)" for glob in globs]
    # A closing " *" would also match the command with nothing after it.
    return [f"Bash({glob.rstrip('*')}{'**' if glob.rstrip('*').endswith(' ') else '*'})" for glob in globs]


def command_condition(regex: str) -> str | None:
    """True of at least the commands that the expression matches. Gemini CLI tries it on each command of a line."""
    return command_text_matches(rf"(?s)(?:^|[^\w-])(?:{regex})") if _holds_for_plain_text(regex) else None


def arguments_condition(pattern: str, is_shell: bool) -> str | None:
    """True of at least the calls that the expression matches in the text of an argument."""
    found = _ONE_ARGUMENT.fullmatch(pattern)
    regex = found["rest"] if found else pattern
    if not _holds_for_plain_text(regex):
        return None
    if is_shell:
        return command_text_matches(f"(?s){regex}") if not found or found["name"] == "command" else None
    test = f"matches({cel_text(f'(?s){regex}')})"
    if found:
        return f"{cel_text(found['name'])} in args && args[{cel_text(found['name'])}].{test}"
    return f"args.exists(name, name.{test} || string(args[name]).{test})"


def _holds_for_plain_text(regex: str) -> bool:
    """One that names JSON's own quotes or escapes would miss in a decoded argument."""
    try:
        compile_pattern(regex)
    except ValueError:
        return False
    return not re.search(r'"|\\\\|\\x00|\\0', regex.replace('[^"]', ""))
