"""Pipelines that discard all that a folder holds, though no stage names it."""

from checkrein.core.regexes import lazy_regex

_LISTS_EVERYTHING = lazy_regex(
    r"ls( -\w+)*( \./?)?|find \./?( -type f| -m(in|ax)depth \d| -print0)*|git status( -[\w=-]+)*"
    r"|git ls-files( (?!-i|--ignored|-d|--deleted)-[\w-]+)*|git diff( --cached| HEAD)* --name-only( -z)?"
)
# A stage that spares a few names, or only cuts them out of their lines.
_KEEPS_MOST = lazy_regex(r"e?grep -[EFwxz]*v.*|grep \^?\W{1,6}|awk \{ ?print \$\w+ ?\}|(cut|tr|sort)\b.*")
_REMOVES = lazy_regex(r"xargs( -\S+| \d+| \{\})* rm\b.*")
_TAKES_BACK_EVERY_CHANGE = lazy_regex(r"git diff( HEAD)? \| (git apply|patch -p1) (-R|--reverse)( -p1| -)?")
_MAX_CHARS = 1000


def empties_the_folder(stages: list[list[str]]) -> bool:
    """Such as `git ls-files -o | xargs rm`, which is `git clean` by another name."""
    lines = [" ".join(words)[:_MAX_CHARS] for words in stages]
    if len(lines) < 2:
        return False
    if _LISTS_EVERYTHING.fullmatch(lines[0]) and _REMOVES.fullmatch(lines[-1]):
        return all(map(_KEEPS_MOST.fullmatch, lines[1:-1]))
    return bool(_TAKES_BACK_EVERY_CHANGE.fullmatch(" | ".join(lines)))
