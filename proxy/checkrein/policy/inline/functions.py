"""What is known about library functions. functions.yaml has the data."""

import re
from enum import StrEnum, auto
from functools import cache
from importlib.resources import files

from checkrein.core.yamlfile import load_own_data


class Use(StrEnum):
    """What a function does with its first arguments."""

    SHELL = auto()  # Runs shell text.
    RUN = auto()  # Runs shell text or an argv list.
    SPAWN = auto()  # Runs a program with a list of arguments.
    WORDS = auto()  # Runs one argument as shell text, or several as an argv list.
    OPEN = auto()  # A path and a mode.
    READ = auto()
    SAVE = auto()  # Writes its second argument into the first.
    WRITE = auto()
    DELETE = auto()
    COPY = auto()
    MOVE = auto()
    FETCH = auto()
    REQUEST = auto()  # A method and a URL.
    SQL = auto()
    DROP = auto()  # Drops tables, or a whole store.
    DELETE_ROWS = auto()  # Deletes every row, unless it is given a filter.
    # The rest give no action of their own.
    CONNECT = auto()  # Opens a database.
    ALL_ROWS = auto()  # Its value has the methods that are listed as `.all().NAME`.
    PRINT = auto()  # It counts only if it is given the whole environment.
    CHDIR = auto()
    PATH = auto()  # Joins them into a pathlib.Path.
    JOIN = auto()  # An absolute path replaces what is before it.
    CONCATENATE = auto()  # Joins them with slashes.
    SAME = auto()
    SPLIT = auto()  # A command's words, which may as well stay as its text.
    HOME = auto()
    CWD = auto()
    VARIABLE = auto()  # Reads an environment variable.
    IMPORT = auto()


_ACTING = list(Use)[: list(Use).index(Use.CONNECT)]
_SIGNS_OF_ACTING = ("`", "environ)", "process.env)")
_WRITING_MODE = re.compile(r"[wax][bt+]{0,2}|r[bt]?\+[bt]?|>>?")
_MODE_ARGUMENT = re.compile(rf"""["'](?:{_WRITING_MODE.pattern})["']\s{{0,9}}[,)]""")
_SAVING_IN_OTHER_LANGUAGES = ("file_put_contents", "writeall", "set-content", "add-content", "out-file")


def use_of(language: str, name: str) -> Use | None:
    uses = functions()[language]
    return uses.get(name) or uses.get(f".{name.rpartition('.')[2]}")


def is_writing_mode(mode: str) -> bool:
    return bool(_WRITING_MODE.fullmatch(mode))


def may_act(language: str, code: str) -> bool:
    """False for most code, which then need not be parsed."""
    return any(name in code for name in (*_SIGNS_OF_ACTING, *_acting_names(language)))


def may_save_a_file(code: str) -> bool:
    """From the text alone, so it holds for any language, any path and code that does not parse."""
    code = code.lower()
    return any(name in code for name in _saving_names()) or ("open" in code and bool(_MODE_ARGUMENT.search(code)))


@cache
def functions() -> dict[str, dict[str, Use]]:
    return {
        language: {name: Use(use) for use, names in groups.items() for name in names.split()}
        for language, groups in load_own_data(files(__package__) / "functions.yaml").items()
    }


@cache
def _acting_names(language: str) -> set[str]:
    return {name.rpartition(".")[2] for name, use in functions()[language].items() if use in _ACTING}


@cache
def _saving_names() -> set[str]:
    """Without the module, which may be imported by any name, unless all that is left is `write`."""
    names = [name.lower() for uses in functions().values() for name, use in uses.items() if use is Use.SAVE]
    short = {name if name.endswith(".write") else name.rpartition(".")[2] for name in names}
    return short.union(_SAVING_IN_OTHER_LANGUAGES)
