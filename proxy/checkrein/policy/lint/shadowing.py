"""Whether one rule matches everything that a pattern of an allow does.

The rule is asked about samples of the pattern, in which each wildcard is filled with a made-up name that only another
wildcard can match. Where that does not settle it, the answer is no, so that a warning is never false.
"""

import re
import shlex
from collections.abc import Iterator
from fnmatch import fnmatchcase

from checkrein.core.calls import Call, Effect
from checkrein.policy.actions.marks import HOME, as_glob
from checkrein.policy.actions.model import Action, Kind
from checkrein.policy.actions.paths import expand_home, normalise
from checkrein.policy.conditions import RunFacts, Scope
from checkrein.policy.decider import Policy
from checkrein.policy.inputs import PolicyInput
from checkrein.policy.overrides import RuleWithExceptions
from checkrein.policy.patterns.commands import words_of
from checkrein.policy.patterns.coverage import Coverage
from checkrein.policy.patterns.globs import names_overlap, paths_overlap
from checkrein.policy.patterns.permissions import permission_in
from checkrein.policy.patterns.selection import KINDS_BY_KEY, PATH_KEYS
from checkrein.policy.patterns.written import split_exception
from checkrein.policy.rules import ActiveRule, Subject
from checkrein.policy.tools import Part

_MADE_UP = ("q", "zq7zq7zq7")
_HOST_KEYS = ("hosts", "uploads")
# A named set, such as does:destroy, may hold a command and yet not one of its subcommands.
_LOOKING = ("get", "list", "ls", "show", "status", "describe", "logs", "plan", "--dry-run", "--list")
_HELP = ("--help", "--version")


def rule_that_shadows(policy: Policy, allowed: list[Coverage], candidates: list[ActiveRule]) -> ActiveRule | None:
    """The first candidate that matches every call that `allowed` does."""
    for rule in candidates:
        if allowed and all(_shadows(policy, rule, coverage) for coverage in allowed):
            return rule
    return None


def _shadows(policy: Policy, rule: ActiveRule, allowed: Coverage) -> bool:
    calls = [Call("", name, {}) for glob in allowed.tools for name in _sample_names(glob)]
    if not (calls and all(map(rule.names, calls))) or any("[" in glob for glob in allowed.tools):
        return False
    for exception in _overridden_for(rule):
        if not exception.patterns and ("*" in "".join(allowed.tools) or any(map(exception.names, calls))):
            return False
    if not rule.patterns:
        return not any(exception.patterns for exception in _overridden_for(rule))
    return bool(allowed.patterns) and all(
        _matches_all(policy, rule, calls[0], key, pattern)
        for key, patterns in allowed.patterns.items()
        for pattern in patterns
    )


def _matches_all(policy: Policy, rule: ActiveRule, call: Call, key: str, pattern: str) -> bool:
    def matches(action: Action | None) -> bool:
        if action is None:
            return False
        subject = Subject(0, Part(call, [action]), call.names, Scope(RunFacts(), dict), PolicyInput(call), site)
        return any(not finding.doubt for finding in rule.find(subject))

    site = policy.site_for(PolicyInput(call))
    kinds = KINDS_BY_KEY[key]
    if "[" in pattern or not any(kind in KINDS_BY_KEY[each] for each in rule.patterns for kind in kinds):
        return False
    exceptions = _exceptions(rule, kinds)
    if key == "commands":
        return all(map(matches, _sample_commands(policy, rule, pattern, exceptions)))
    if key in PATH_KEYS and not pattern.startswith("$CHECKREIN"):
        targets = _sample_paths(pattern, site.workspace)
        is_partly_excepted = any(_paths_overlap(pattern, each, site.workspace) for each in exceptions)
    elif key in _HOST_KEYS and "/" not in pattern and pattern.count(":") < 2:
        targets = _sample_hosts(pattern)
        is_partly_excepted = any(_hosts_overlap(pattern, each) for each in exceptions)
    else:
        return False
    return not is_partly_excepted and all(matches(Action(kind, target)) for kind in kinds for target in targets)


def _overridden_for(rule: ActiveRule) -> list[ActiveRule]:
    return list(rule.exceptions) if isinstance(rule, RuleWithExceptions) else []


def _exceptions(rule: ActiveRule, kinds: tuple[Kind, ...]) -> list[str]:
    """The rule's own, and those that overrides add."""

    def patterns_of(active: ActiveRule) -> Iterator[tuple[str, str]]:
        for key, patterns in active.patterns.items():
            if set(KINDS_BY_KEY[key]) & set(kinds):
                yield from map(split_exception, patterns)

    own = [pattern for prefix, pattern in patterns_of(rule) if prefix]
    return own + [pattern for each in _overridden_for(rule) for prefix, pattern in patterns_of(each) if not prefix]


def _filled(glob: str, name: str) -> str:
    return re.sub(r"\*+", name, glob).replace("?", name[0])


def _sample_names(glob: str) -> list[str]:
    spellings = [glob]
    if glob.startswith("mcp:"):  # Each client has its own.
        server, _, tool = glob.removeprefix("mcp:").partition("/")
        spellings = [f"mcp__{server}__{tool or '*'}", f"mcp_{server}_{tool or '*'}"]
    return [_filled(each, name) for each in spellings for name in _MADE_UP]


def _words(pattern: str) -> list[str]:
    permission = permission_in(pattern)
    words = words_of(permission.inside if permission and permission.key else pattern)
    while len(words) > 1 and words[-1] in ("*", "**"):
        words.pop()
    return words


def _sample_commands(policy: Policy, rule: ActiveRule, pattern: str, exceptions: list[str]) -> Iterator[Action | None]:
    """None stands for a command that the rule may not match."""

    def action(words: list[str]) -> Action | None:
        call = Call("", "bash", {"command": shlex.join(words)})
        actions = policy.read(PolicyInput(call))[0].actions
        return next((each for each in actions if each.kind is Kind.RUN and each.target == words[0]), None)

    words = _words(pattern)
    samples = list({tuple(_filled(word, name) for word in words): None for name in _MADE_UP})
    yield from (action([*sample]) for sample in samples)
    if exceptions and "*" in words[0]:
        yield None
    for ending in _endings(samples[0][0], rule, exceptions):
        # Nobody allows a command for its --help, nor for its --dry-run where the default already lets that through.
        ignored = "-" if policy.default is Effect.ALLOW else _HELP
        if kept := [word for word in ending if not word.startswith(ignored)]:
            may_fill_a_wildcard = len(samples) > 1 and not kept[0].startswith("-")
            yield None if may_fill_a_wildcard else action([*samples[0], *kept])


def _endings(program: str, rule: ActiveRule, exceptions: list[str]) -> list[list[str]]:
    """Words that may take a command out of the rule when they follow it."""
    has_named_sets = any(re.match(r"!?\w+:\w", each) for each in (*rule.patterns["commands"], *exceptions))
    endings = [[word] for word in _LOOKING] if has_named_sets else []
    for excepted, *rest in map(_words, exceptions):
        if fnmatchcase(program, excepted):
            endings += [[_filled(word, _MADE_UP[0]) for word in rest[start:]] for start in range(len(rest))]
    return endings


def _absolute(pattern: str, workspace: str) -> str:
    path = pattern.replace("$WORKSPACE", ".", 1)
    path = f"{path}**" if path.endswith("/") and path != "/" else path
    return normalise(f"/{path}" if path.startswith("**") else expand_home(path), workspace)


def _sample_paths(pattern: str, workspace: str) -> list[str]:
    path = _absolute(pattern, workspace)
    return [_filled(path.replace("/**", "/*" * depth), name) or "/" for depth in (0, 1, 6) for name in _MADE_UP]


def _paths_overlap(pattern: str, exception: str, workspace: str) -> bool:
    ours, theirs = (
        as_glob(_absolute(each, workspace).replace(HOME, "/home/user")).split("/")[1:] for each in (pattern, exception)
    )
    # `**/.env` and `**/.env/*/**` share only a file .env in a folder .env, which is not what either is for.
    if ours[-1].isascii() and ours[-1] in theirs[:-2]:
        return False
    return paths_overlap(ours, theirs, hides_dots=False)


def _sample_hosts(pattern: str) -> list[str]:
    host, _, port = re.sub(r"^\.", "*.", pattern.lower().removeprefix("domain:")).partition(":")
    return [f"{_filled(host, name)}:{each}" for name in _MADE_UP for each in ([port] if port else ["443", "61543"])]


def _hosts_overlap(pattern: str, exception: str) -> bool:
    ours, theirs = (re.sub(r"^domain:|^\w+://|:\d+$", "", each.lower()) for each in (pattern, exception))
    ours, theirs = (re.sub(r"^\.", "*.", each) for each in (ours, theirs))
    if "/" in theirs:  # A range of addresses, which no name is in.
        return "*" in ours and not re.search("[a-z]", ours)
    return names_overlap(as_glob(ours), as_glob(theirs))
