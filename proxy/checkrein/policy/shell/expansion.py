"""From a word as written to the arguments that a program gets, as far as that can be known."""

from collections.abc import Callable, Iterator

from checkrein.core.regexes import lazy_regex
from checkrein.policy.actions.marks import ONE, SET_CLOSE, SET_OPEN, SEVERAL, STAR, UNKNOWN, as_glob, has_glob
from checkrein.policy.actions.paths import MAX_PATH_CHARS, home_of
from checkrein.policy.shell.tokens import Part, StepBudget, Text, Variable, Word

NUMBER = f"{SET_OPEN}0-9{SET_CLOSE}{STAR}"
MAX_BRACE_WORDS = 256

# Marks for characters that are special because they are not quoted. None outlives an expansion.
_OPEN, _COMMA, _CLOSE, _TILDE, _LEFT, _RIGHT, _BREAK, _QUOTE = map(chr, range(0xFDE0, 0xFDE8))
_GLOBBING = {"*": STAR, "?": ONE, "[": _LEFT, "]": _RIGHT}
_UNQUOTED_TEXT = str.maketrans(_GLOBBING | {"{": _OPEN, ",": _COMMA, "}": _CLOSE, "~": _TILDE})
_UNQUOTED_VALUE = str.maketrans(_GLOBBING | dict.fromkeys(" \t\n", _BREAK) | {UNKNOWN: SEVERAL})
_RESTORED = str.maketrans({_OPEN: "{", _COMMA: ",", _CLOSE: "}", _TILDE: "~", _LEFT: "[", _RIGHT: "]", _QUOTE: ""})
_SPECIAL = lazy_regex(r"[*?\[{~]")
_INNERMOST_BRACES = lazy_regex(f"{_OPEN}([^{_OPEN}{_CLOSE}]*+){_CLOSE}")
_RANGE = lazy_regex(r"(-?\d{1,9}|[a-zA-Z])\.\.(-?\d{1,9}|[a-zA-Z])(\.\.-?\d+)?")
_TILDE_PREFIX = lazy_regex(f"(^|^\\w+=){_TILDE}([\\w.+-]*)(?=/|$)")
_BRACKETS = lazy_regex(f"{_LEFT}[^/]{{1,100}}{_RIGHT}")

ValueOf = Callable[[Part], str]


def expand(word: Word, value_of: ValueOf, budget: StepBudget) -> list[str]:
    if len(word) == 1 and isinstance(only := word[0], Text) and (only.quoted or not _SPECIAL.search(only.text)):
        return [only.text]
    marked = ""
    for part in word:
        if isinstance(part, Text):
            marked += _QUOTE + part.text if part.quoted else part.text.translate(_UNQUOTED_TEXT)
        else:
            marked += _QUOTE + value_of(part) if part.quoted else value_of(part).translate(_UNQUOTED_VALUE)
    if _OPEN in marked and _CLOSE in marked and _joins_a_name(word):
        return [SEVERAL]
    return [
        _with_globs(_with_home(field, value_of))
        for alternative in _alternatives(marked, budget)
        for field in alternative.split(_BREAK)
        if field
    ]


def expand_whole(word: Word, value_of: ValueOf) -> str:
    """As in an assignment or a heredoc, with no splitting, braces or globs."""
    texts = (
        (_QUOTE + part.text if part.quoted else part.text.replace("~", _TILDE))
        if isinstance(part, Text)
        else value_of(part).replace(SEVERAL, UNKNOWN)
        for part in word
    )
    return _with_home("".join(texts), value_of).replace(_QUOTE, "").replace(_TILDE, "~")


def _joins_a_name(word: Word) -> bool:
    """Braces are expanded first, so `$a{b,c}` is `$ab $ac`, and `{$,}a` is `$a a`."""
    return any(
        (part == Text("$", False))
        or (isinstance(part, Variable) and isinstance(after, Text) and not after.quoted and after.text[0] in "{,}")
        for part, after in zip(word, [*word[1:], None], strict=True)
    )


def _alternatives(marked: str, budget: StepBudget) -> Iterator[str]:
    pending, finished = [marked], []
    while pending:
        text = pending.pop()
        if not (braces := _INNERMOST_BRACES.search(text)):
            finished.append(text)
            continue
        budget.spend(1 + len(text) // 1000)
        choices = braces[1].split(_COMMA) if _COMMA in braces[1] else _range(braces[1])
        pending += [text[: braces.start()] + choice + text[braces.end() :] for choice in reversed(choices)]
        if len(pending) + len(finished) > MAX_BRACE_WORDS:
            return iter([SEVERAL])
    # Braces that bash pairs otherwise, as in `{a},b}`, leave a comma between marks.
    is_odd = any(_COMMA in each and _CLOSE in each and "{" in each for each in finished)
    return iter([SEVERAL] if is_odd else dict.fromkeys(finished))


def _range(inside: str) -> list[str]:
    if not (found := _RANGE.fullmatch(inside)):
        return [f"{{{inside}}}"]
    first, last, step = found.groups()
    if first[-1].isdigit() and last[-1].isdigit():
        low, high = sorted((int(first), int(last)))
        is_plain = not step and high - low < 32 and (first, last) == (str(int(first)), str(int(last)))
        return [str(number) for number in range(low, high + 1)] if is_plain else [NUMBER]
    if step or not (first + last).isalpha() or first.islower() != last.islower():
        return [SEVERAL]
    direction = 1 if first <= last else -1
    return [chr(code) for code in range(ord(first), ord(last) + direction, direction)]


def _with_home(field: str, value_of: ValueOf) -> str:
    if not (found := _TILDE_PREFIX.match(field)):
        return field
    name = {"": "HOME", "+": "PWD", "-": "OLDPWD"}.get(found[2])
    home = value_of(Variable(name, True)) if name else home_of(found[2]) if found[2][0].isalpha() else UNKNOWN
    return found[1] + home + field[found.end() :]


def _with_globs(field: str) -> str:
    if _LEFT in field and len(field) <= MAX_PATH_CHARS:
        field = _BRACKETS.sub(lambda found: as_glob(found[0].translate(_RESTORED)), field)
    elif has_glob(field) and len(field) > MAX_PATH_CHARS:
        return SEVERAL
    return field.translate(_RESTORED)
