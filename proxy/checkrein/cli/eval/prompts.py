"""Putting a task's prompt into the agent's command."""

import os
import re
from collections.abc import Sequence

from checkrein.cli.exec.commands import program_name
from checkrein.core.errors import SetupError

PLACEHOLDER = "{prompt}"
_SHELLS = ("sh", "bash", "dash", "ash", "ksh", "zsh", "fish", "csh", "tcsh")
_SHELL_OPTIONS_WITH_A_VALUE = re.compile(r"[-+][a-zA-Z]*[oO]|--rcfile|--init-file")
_RUNS_A_SCRIPT = re.compile(r"-[a-zA-Z]*c[a-zA-Z]*|--command")


def with_prompt(command: Sequence[str], prompt: str) -> list[str]:
    try:
        os.fsencode(prompt)
    except UnicodeEncodeError:  # The locale has no such characters, so the agent gets them as UTF-8.
        prompt = os.fsdecode(prompt.encode())
    return [word.replace(PLACEHOLDER, prompt) for word in command]


def check_command(command: Sequence[str]) -> None:
    if not any(PLACEHOLDER in word for word in command):
        raise SetupError(f"The command has no {PLACEHOLDER}, so every task would be the same. Add it as an argument.")
    if PLACEHOLDER in command[0]:
        raise SetupError(f"{PLACEHOLDER} is in the program's name. Give each argument as a word of its own.")
    for position, word in enumerate(command):
        if program_name(word) in _SHELLS and PLACEHOLDER in _script_in(command[position + 1 :]):
            raise SetupError(
                f"{PLACEHOLDER} is inside a shell script, where a prompt would run as code. "
                f"Pass it as an argument: sh -c 'my-agent \"$1\"' sh {PLACEHOLDER}"
            )


def _script_in(arguments: Sequence[str]) -> str:
    """The text that a shell with these arguments runs for -c, if any."""
    has_script = is_a_value = False
    for word in arguments:
        if not (is_a_value or word.startswith(("-", "+"))):
            return word if has_script else ""
        has_script |= bool(_RUNS_A_SCRIPT.fullmatch(word))
        is_a_value = bool(_SHELL_OPTIONS_WITH_A_VALUE.fullmatch(word))
    return ""
