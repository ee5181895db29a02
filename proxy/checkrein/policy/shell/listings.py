"""The names that a command such as `git ls-files` or `find .` prints, with LISTED for the parts that are not known."""

import re
from collections.abc import Callable
from itertools import pairwise

from checkrein.core.regexes import lazy_regex
from checkrein.policy.actions.marks import LISTED, STAR, as_glob, has_glob, has_unknown, without_glob
from checkrein.policy.shell.invocation import sort_arguments

MAX_NAMES = 16
MAX_WORDS = 200

_GIT_OPTION = lazy_regex(
    r"-[zcmdrM]+|--(cached|staged|modified|deleted|full-name|exclude-standard|recurse-submodules|name-only|relative"
    r"|no-commit-id|no-renames|merge-base|diff-filter=\w+|(pretty|format)=(format:)?)"
)
_GREP_PRINTING_NAMES = frozenset(["-l", "-L", "--files-with-matches", "--files-without-match", "--files"])
_FIND_PRINTING_MORE = lazy_regex(r"-(exec|execdir|ok|okdir|f?printf|fprint0?|f?ls|files0-from)|,")
_FD_OPTION = lazy_regex(r"-[0FgisS1]+|-t[fdx]|--(glob|print0|fixed-strings|(type|max-depth|exclude)=.*)")
_FD_OPTION_WITH_VALUE = ("-t", "--type", "-d", "--max-depth", "-E", "--exclude", "-e", "--extension")
# Later stages of a pipeline that drop or reorder lines, and change none.
_KEEPING_LINES = lazy_regex(
    r"(head|tail)( -z| -n ?\+?\d+| -\d+)*|sort( -[urzVnfR]+)*|uniq|tac|shuf( -n ?\d+)?|sed -n \d+(,\d+)?p"
    r"|tr \\0 \\n|tr \\n  |xargs"
)
_SEARCHING_THEM = lazy_regex(r"xargs( -[0r])* (grep|rg) -[EFiw]*[lL][EFiw]* [^-\s][^/~]*")
_GREP_KEEPING_LINES = frozenset(["-E", "-F", "-P", "-i", "-v", "-w", "-x", "-z", "-e"])
_FIRST_FIELD = lazy_regex(r"cut (-d ?: -f ?1|-f1 -d:)|awk -F ?: \{ ?print \$1 ?\}")
_FROM_STATUS = lazy_regex(r"git status( -s| --short| --porcelain| -uno)+ \| (awk \{ ?print \$(2|NF) ?\}|cut -c ?4-)")
_ANY_FILE = f"{LISTED}/{LISTED}"


def names_printed(stages: list[list[str]]) -> list[str] | None:
    """None unless the pipeline prints only names of files. Each name is a word that stands for any number of them."""
    if sum(map(len, stages)) > MAX_WORDS:
        return None
    if _FROM_STATUS.fullmatch(" | ".join(map(" ".join, stages[:2]))):
        stages = [["git", "ls-files"], *stages[2:]]
    if stages[1:] and _FIRST_FIELD.fullmatch(" ".join(stages[1])) and _names_each_match(stages[0]):
        stages = [[stages[0][0], "-l", *stages[0][1:]], *stages[2:]]
    program, *arguments = stages[0]
    names = LISTERS[program](program, arguments) if program in LISTERS else None
    return filtered(names, stages[1:])


def _names_each_match(words: list[str]) -> bool:
    """Whether it is a search of folders, in which each line starts with a file's name."""
    is_search = len(words) > 2 and words[0] == "grep" and re.fullmatch(r"-[EFHIinw]*[rR][EFHIinw]*", words[1])
    return bool(is_search) and not any(re.match(r"-(?!-(in|ex)clude)|[^-].*\.\w+$", each) for each in words[3:])


def filtered(names: list[str] | None, stages: list[list[str]]) -> list[str] | None:
    for words in stages:
        names = _after_filter(names, words) if names else None
    return list(dict.fromkeys(names)) if names and len(names) <= MAX_NAMES else None


def _after_filter(names: list[str], words: list[str]) -> list[str] | None:
    line = " ".join(words)
    if has_unknown(line):
        return None
    if _KEEPING_LINES.fullmatch(line) or _SEARCHING_THEM.fullmatch(line):
        return names
    if re.fullmatch(r"xargs( -[0r]| -n ?1)* dirname", line):
        return [name.rpartition("/")[0] or "." for name in names]
    if re.fullmatch(r"cut -c ?3-|sed s(.)\^\\?\.\\?/\1\1", line) and all(name.startswith("./") for name in names):
        return [name[2:] for name in names]
    if words[0] not in ("grep", "egrep"):
        return None
    found = sort_arguments("grep", tuple(words[1:]))
    patterns = [*found.values_of("-e"), *found.operands]
    if not found.flags <= _GREP_KEEPING_LINES or len(found.operands) != int("-e" not in found.flags):
        return None
    # `find . | grep .env` is about .env, so the words of the pattern count as names.
    sought = [] if "-v" in found.flags else _words_of_regex(" ".join(patterns))
    return [*names, *(f"{LISTED}/{word}" for word in sought)]


def _words_of_regex(pattern: str) -> list[str]:
    return re.findall(r"\.?\w[\w.-]*", pattern.replace("\\", ""))


def _inside(folders: list[str], patterns: list[str]) -> list[str]:
    """What may be found at any depth. With no patterns, anything."""
    names = [_as_name(each) for each in patterns] or [LISTED]
    return [f"{folder.rstrip('/')}/{LISTED}/{name}" for folder in folders or ["."] for name in names]


def _as_name(pattern: str) -> str:
    """`*.py` is not kept as a glob, or a rule on one Python file would deny a loop over them all."""
    glob = as_glob(without_glob(pattern).rpartition("/")[2])
    if glob.startswith(STAR) and not has_glob(glob[1:]):
        return LISTED + glob[1:]
    return glob.replace(STAR, STAR + LISTED, 1) or LISTED


def _files_or_folders(operands: list[str], patterns: list[str]) -> list[str]:
    """An operand that is a file is printed as it is."""
    files = [each for each in operands if each != "." and not each.endswith("/")]
    return [*_inside(operands, patterns), *files]


def _git(program: str, arguments: list[str]) -> list[str] | None:
    if arguments[:1] == ["-C"] and re.fullmatch(r"\w[\w/-]*", "".join(arguments[1:2])):
        arguments = arguments[2:]
    subcommand, *rest = arguments[arguments[:1] == ["--no-pager"] :] or [""]
    if subcommand == "grep":
        return _grep(subcommand, ["-r", *(each for each in rest if each != "--")])
    end = rest.index("--") if "--" in rest else len(rest)
    options = {each for each in rest[:end] if each.startswith("-")}
    if "--exclude-standard" in options:  # Without it, they include ignored files such as .env.
        options -= {"-o", "--others", "-co", "-mo", "-om"}
    if not all(map(_GIT_OPTION.fullmatch, options)):
        return None
    if subcommand == "ls-files":
        return _pathspecs([each for each in rest if not each.startswith("-")])
    has_no_header = subcommand in ("show", "log") and any(each.startswith(("--pretty", "--format")) for each in options)
    if "--name-only" in options and (subcommand in ("diff", "diff-tree", "diff-index", "ls-tree") or has_no_header):
        return _pathspecs(rest[end + 1 :])
    return None


def _pathspecs(written: list[str]) -> list[str] | None:
    names = []
    for pathspec in (each for each in written if not each.startswith((":!", ":^", ":(exclude)"))):
        if pathspec.startswith(":") or has_unknown(pathspec):
            return None
        if wildcard := re.search(r"[*?\[]", without_glob(pathspec)):
            names += _inside([pathspec[: wildcard.start()].rpartition("/")[0] or "."], [pathspec])
        else:
            names += _files_or_folders([pathspec], [])
    return [name.removeprefix("./") for name in names] or [_ANY_FILE]


def _find(program: str, arguments: list[str]) -> list[str] | None:
    match arguments:
        case [*search, "-exec", "grep", "-l" | "-L" | "-il" | "-lE", _, "{}", ";" | "+"]:
            arguments = search
    count = next((at for at, word in enumerate(arguments) if word[:1] == "-" or word in ("(", "!")), len(arguments))
    folders, tests = arguments[:count], arguments[count:]
    if any(_FIND_PRINTING_MORE.fullmatch(each) or has_unknown(each) for each in arguments):
        return None
    if not folders and tests and re.fullmatch(r"-[HLPEXdsxf]|-O\d|-D|--", tests[0]):  # The folders come after it.
        return None
    branches: list[list[str]] = [[]]
    for test in tests:
        if test in ("-o", "-or"):
            branches.append([])
        else:
            branches[-1].append(test)
    patterns = [each for branch in branches if "-prune" not in branch for each in _names_sought(branch)]
    if "-prune" in tests or any(before in ("!", "-not") and test == "(" for before, test in pairwise(tests)):
        patterns.append("*")
    return _inside(folders, patterns)


def _names_sought(tests: list[str]) -> list[str]:
    triples = zip(["", *tests], tests, tests[1:], strict=False)
    sought = [(test, value) for before, test, value in triples if before not in ("!", "-not")]
    names = [value for test, value in sought if test in ("-name", "-iname")]
    return names or [value for test, value in sought if test in ("-path", "-ipath", "-wholename")] or ["*"]


def _grep(program: str, arguments: list[str]) -> list[str] | None:
    found = sort_arguments(program, tuple(arguments))
    operands = found.operands if found.flags & {"-e", "-f", "--files"} else found.operands[1:]
    changes_output = found.flags & {"--label", "--json", "--path-separator", "--pre", "-c", "--count", "-o", "--help"}
    if changes_output or found.may_hide_options or not found.flags & _GREP_PRINTING_NAMES:
        return None
    patterns = [each for each in found.values_of("--include", "-g", "--iglob") if not each.startswith("!")]
    return _files_or_folders(operands, patterns)


def _fd(program: str, arguments: list[str]) -> list[str] | None:
    operands, extensions, pending = [], [], arguments[::-1]
    while pending:
        word = pending.pop()
        if word in _FD_OPTION_WITH_VALUE and pending:
            value = pending.pop()
            extensions += [f"*.{value}"] if word in ("-e", "--extension") else []
        elif not word.startswith("-"):
            operands.append(word)
        elif not _FD_OPTION.fullmatch(word):
            return None
    if any(map(has_unknown, arguments)):
        return None
    return _inside(operands[1:], [*(extensions or ["*"]), *_words_of_regex("".join(operands[:1]))])


def _ls(program: str, arguments: list[str]) -> list[str] | None:
    options = "".join(each[1:] for each in arguments if each.startswith("-"))
    operands = [each for each in arguments if not each.startswith("-")]
    if not set(options) <= set("1dtrSvp") or any(map(has_unknown, operands)):
        return None
    # A glob or a file is printed as it is, and a folder gives the bare names in it.
    files = [each for each in operands if "d" in options or has_glob(each) or re.search(r"\.\w+$", each)]
    marked = [f"{folder}{slash}{_as_name(name)}" for folder, slash, name in (each.rpartition("/") for each in files)]
    return marked if operands and len(files) == len(operands) else [LISTED, *marked]


LISTERS: dict[str, Callable[[str, list[str]], list[str] | None]] = {
    "git": _git,
    "find": _find,
    "grep": _grep,
    "egrep": _grep,
    "rg": _grep,
    "fd": _fd,
    "fdfind": _fd,
    "ls": _ls,
}
