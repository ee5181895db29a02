"""Marks that stand inside a word for what is not literal text.

They are Unicode noncharacters, which exist for such use. A call that holds one is not read.
"""

from checkrein.core.regexes import lazy_regex

UNKNOWN = "\ufdd0"  # Text that is known only when the call runs.
SEVERAL = "\ufdd1"  # The same, where it may also be several words or none.
PIPED = "\ufdd2"  # The names that xargs is given.
FOUND = "\ufdd3"  # What find comes upon in a folder.
HOME = "\ufdd4"
STAR, ONE, SET_OPEN, SET_CLOSE = "\ufdd5", "\ufdd6", "\ufdd7", "\ufdd8"  # A glob's *, ? and [...].
LISTED = "\ufdd9"  # Part of a file's name, as `git ls-files` or `find` printed it.
INSTALLED = "\ufdda"  # The folder in which a toolchain is installed.
PORT = "\ufddb"  # Follows unknown text that is probably a port's number.

_UNKNOWN = lazy_regex(f"[{UNKNOWN}-{FOUND}]")
_GLOB = lazy_regex(f"[{STAR}-{SET_CLOSE}]")
_UNREADABLE = lazy_regex("[\0\ud800-\udfff\ufdd0-\ufdef]")
_SET = lazy_regex(r"\[([!^]?+\]?+(?:\[:\w+:\]|[^\]/]){0,100}+)\]")
_AS_WRITTEN = {HOME: "~", STAR: "*", ONE: "?", SET_OPEN: "[", SET_CLOSE: "]"}
_SHOWN = str.maketrans(
    _AS_WRITTEN | dict.fromkeys((UNKNOWN, SEVERAL, PIPED, FOUND, LISTED, INSTALLED), "…") | {PORT: ""}
)
_UNGLOBBED = str.maketrans({mark: text for mark, text in _AS_WRITTEN.items() if mark != HOME})
_WILDCARDS = str.maketrans({"*": STAR, "?": ONE})


def is_readable(text: str) -> bool:
    """Programs stop at a NUL, and each makes something else of a lone surrogate."""
    return not _UNREADABLE.search(text)


def has_unknown(word: str) -> bool:
    return not word.isascii() and bool(_UNKNOWN.search(word))


def has_glob(word: str) -> bool:
    return not word.isascii() and bool(_GLOB.search(word))


def as_glob(text: str) -> str:
    return _SET.sub(f"{SET_OPEN}\\1{SET_CLOSE}", text).translate(_WILDCARDS)


def without_glob(word: str) -> str:
    """What a shell passes on when a glob matches no file."""
    return word.translate(_UNGLOBBED)


def shown(word: str) -> str:
    return word.translate(_SHOWN)
