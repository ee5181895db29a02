"""Drafting an allow-list from what agents were seen to do."""

import glob
import math
import re
from collections import Counter, defaultdict

import yaml

from checkrein.core.calls import Effect
from checkrein.core.events import EventType
from checkrein.core.jsontext import Json
from checkrein.core.text import printable
from checkrein.policy.actions.marks import HOME, has_glob, has_unknown, shown
from checkrein.policy.actions.model import Action, Kind
from checkrein.policy.actions.paths import is_within
from checkrein.policy.decider import Policy
from checkrein.policy.patterns.commands import CommandPattern
from checkrein.policy.replay import Replayed, StoredRun
from checkrein.policy.shapes import ToolShape
from checkrein.policy.shell.invocation import sort_arguments
from checkrein.policy.shell.programs import Role
from checkrein.policy.voting import DEFAULT_RULE

HEADROOM = 2
_PLAIN = re.compile(r"[\w@+/.~\[][\w@+/.:\[-]{0,200}")
_KEYS = {Kind.RUN: "commands", Kind.READ: "reads", Kind.WRITE: "writes", Kind.DELETE: "writes", Kind.SQL: "sql"}


class Draft:
    def __init__(self, reader: Policy) -> None:
        self._reader = reader
        self._patterns: defaultdict[str, set[str]] = defaultdict(set)
        self._most: Counter[str] = Counter()
        self._left_out: Counter[str] = Counter()
        self.runs = self.calls = 0

    def add(self, run: StoredRun, calls: list[Replayed]) -> None:
        self.runs += 1
        turns = [event.data for event in run.events if event.type is EventType.TURN_COMPLETED]
        self._most |= Counter(
            turns=len(turns),
            tool_calls=len(calls),
            tokens=sum(each["input_tokens"] + each["output_tokens"] for each in turns),
            time=math.ceil(run.seconds / 60),
        )
        for each in calls:
            self._add_call(each)

    def as_yaml(self) -> str:
        rules = [
            {"id": f"seen-{key}", "effect": "allow", key: sorted(patterns)}
            for key in ("tools", "commands", "reads", "writes", "hosts", "sql")
            if (patterns := self._patterns[key])
        ]
        limits: Json = {key: _rounded_up(most * HEADROOM) for key, most in self._most.items()}
        limits["time"] = f"{max(5, limits.get('time', 0))}m"
        body: Json = {"version": 1, "default": "deny"}
        if workspace := self._reader.settings.workspace:
            body["workspace"] = shown(workspace)
        if tools := dict(self._reader.included_tools) | self._reader.settings.tools:
            body["tools"] = {name: list(map(_as_written, shapes)) for name, shapes in tools.items()}
        heading = [
            f"# Drafted from {self.calls:,} calls in {self.runs:,} runs. Limits are about twice what the largest used.",
            "# Read it before you enforce it. An allowed interpreter or script can do anything.",
            *(f"# Left out, {number:,} times: {cause}" for cause, number in self._left_out.most_common()),
        ]
        text = yaml.safe_dump(body | {"rules": rules, "limits": {"run": limits}}, sort_keys=False, allow_unicode=True)
        return "\n".join([*heading, text])

    def _add_call(self, replayed: Replayed) -> None:
        self.calls += 1
        policy_input, before = replayed.policy_input, replayed.before
        if before.effect is not Effect.ALLOW and before.rules != (DEFAULT_RULE,):
            self._left_out[f"calls that got {before.effect} by {printable(', '.join(before.rules))}"] += 1
            return
        if replayed.after is None:
            self._left_out["calls whose arguments were not recorded"] += 1
            return
        parts, workspace = self._reader.read(policy_input), self._reader.site_for(policy_input).workspace
        for number, part in enumerate(parts):
            needed = [action for action in part.actions if not action.implied]
            for action in needed:
                self._keep(_KEYS.get(action.kind, "hosts"), _pattern(action, workspace))
            if not needed and (number or len(parts) == 1):
                # Allowing a shell by name, for one empty call, would allow everything.
                is_safe = not self._reader.knows(part.call) and _PLAIN.fullmatch(part.call.name)
                self._keep("tools", glob.escape(part.call.name) if is_safe else "")

    def _keep(self, key: str, pattern: str) -> None:
        if pattern:
            self._patterns[key].add(pattern)
        else:
            self._left_out["actions that are computed, unreadable or oddly named"] += 1


def _pattern(action: Action, workspace: str) -> str:
    if action.kind is Kind.DOUBT or has_unknown(action.target):
        return ""
    if action.kind is Kind.RUN:
        return _command(action)
    if action.kind is Kind.SQL:
        return action.target
    if action.kind in (Kind.FETCH, Kind.UPLOAD):
        return action.target.rpartition(":")[0]
    if is_within(path := action.target, workspace.rstrip("/")):
        return "./**"
    if path.startswith("/tmp/"):
        return "/tmp/**"
    is_plain = _PLAIN.fullmatch(path.replace(HOME, "~")) or (
        has_glob(path) and re.fullmatch(r"[\w/.*~-]+", shown(path))
    )
    return shown(path) if is_plain and "[" not in path else ""


def _command(action: Action) -> str:
    """The program, with its subcommand or module if it has one."""
    found, path = sort_arguments(action.target, action.arguments), shown(action.target)
    name = path.rpartition("/")[2]
    if not _PLAIN.fullmatch(path):
        return ""
    program = name if CommandPattern(name).covers(action) else path
    words = [f"-m {value}" for role, value in found.uses if role is Role.MODULE and _PLAIN.fullmatch(value)]
    if found.depth or (found.program.has_subcommands and found.program.name):
        count = found.depth + 1 if found.program.has_subcommands else found.depth
        words = [each for each in found.operands[:count] if re.fullmatch(r"\w[\w:-]*", each)]
        # Alone, `git` would allow every subcommand.
        if not words and not (words := sorted(found.flags & {"--version", "--help"})) and name != "make":
            return ""
    narrow = " ".join([program, *words])
    return narrow if CommandPattern(narrow).covers(action) else ""


def _as_written(shape: ToolShape) -> Json:
    written = {key: getattr(shape, key) for key in sorted(shape.model_fields_set)}
    return {key: value.source if key == "when" else list(value) for key, value in written.items()}


def _rounded_up(number: int) -> int:
    step = 10 ** max(1, len(str(number)) - 2)
    return int(math.ceil(number / step) * step)
