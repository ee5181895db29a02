"""Reading Gemini CLI's policy files and the tool lists of its settings.json into rules with priorities."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from checkrein.core.calls import Effect
from checkrein.core.yamlfile import suggestion
from checkrein.policy.importing.draft import ImportedPolicy
from checkrein.policy.importing.sources import SourceObject

SHELL = "run_shell_command"

_DECISIONS = {"allow": Effect.ALLOW, "ask_user": Effect.ASK, "deny": Effect.DENY}
_ADMIN_FOLDERS = ("/etc/gemini-cli/policies", "/Library/Application Support/GeminiCli/policies")
_ADMIN_TIER = 1000
_UNSEEN = ("subagent", "toolAnnotations", "interactive")
_KNOWN_KEYS = {
    *("toolName", "mcpName", "argsPattern", "commandPrefix", "commandRegex", "decision", "priority", "modes", *_UNSEEN),
    *("allowRedirection", "allow_redirection", "allowCommandSubstitution", "allow_command_substitution"),
    *("denyMessage", "deny_message", "name", "description"),
}
_OLDER_NAMES = {
    "ShellTool": SHELL,
    "WriteFileTool": "write_file",
    "EditTool": "replace",
    "ReadFileTool": "read_file",
    "WebFetchTool": "web_fetch",
    "search_file_content": "grep_search",
}


class GeminiRule(NamedTuple):
    where: str
    effect: Effect
    priority: int
    tool: str
    prefix: str = ""
    command_regex: str = ""
    args_pattern: str = ""
    reason: str = ""
    unseen: str = ""  # A key that narrows the rule by something that a proxy cannot see.
    allows_redirection: bool = False  # It allows command substitution too.

    def __str__(self) -> str:
        narrowed = self.prefix or self.command_regex or self.args_pattern
        return f"{self.effect} {self.tool}" + (f' "{narrowed}"' if narrowed else "")


def approval_mode(files: list[SourceObject]) -> str:
    """As policy files spell it. Of several, the strictest."""
    modes = {each.section("general").get("defaultApprovalMode", str) for each in files} - {None}
    return "plan" if "plan" in modes else "autoEdit" if modes == {"auto_edit"} else "default"


def rules_in_policy(file: SourceObject, mode: str, draft: ImportedPolicy) -> Iterator[GeminiRule]:
    name, entries = file.source.name, file.values.get("rule", [])
    others = [key for key in file.values if key != "rule"]
    if not (isinstance(entries, list) and all(isinstance(each, dict) for each in entries)):
        raise file.source.error("each rule must start with [[rule]], in double brackets.")
    if not entries and set(others) - {"safety_checker"}:
        raise file.source.error("the file has no [[rule]], so it is not a Gemini CLI policy.")
    for key in others:
        draft.note(name, f'"{key}" was left out: it has no counterpart.')
    tier = _ADMIN_TIER if str(file.source.path.absolute().parent) in _ADMIN_FOLDERS else 0
    for number, values in enumerate(entries, start=1):
        entry, where = SourceObject(file.source, values, f"rule {number}: "), f"{name}: rule {number}"
        rules = list(_expanded(entry, where, tier))
        for key in values:
            if key not in _KNOWN_KEYS:
                draft.note(where, f'the key "{key}" is not known. Gemini CLI ignores it too.')
        if (modes := entry.texts("modes")) and mode not in modes:
            draft.note(where, f'it was left out: it holds in the modes {", ".join(modes)}, and not in "{mode}".')
        else:
            yield from rules


def _expanded(entry: SourceObject, where: str, tier: int) -> Iterator[GeminiRule]:
    """A rule for each of the entry's tools and prefixes."""
    decision, priority = entry.get("decision", str) or "", entry.get("priority", int)
    if decision not in _DECISIONS:
        cause = f'cannot be "{decision}".' if decision else "is missing."
        raise entry.error("decision", f"{cause} {suggestion(decision, _DECISIONS)}")
    if priority is None or not 0 <= priority <= 999:
        raise entry.error("priority", "must be given, from 0 to 999. Without it Gemini CLI skips the whole file.")
    server, prefixes = entry.get("mcpName", str), entry.texts("commandPrefix")
    regex = entry.get("commandRegex", str) or ""
    tools = entry.texts("toolName") or (["*"] if server else [SHELL] if prefixes or regex else [])
    if not (tools and all(tools)):
        raise entry.error("toolName", 'is missing or empty. Write "*" for every tool.')
    if "commandPrefix" in entry.values and (regex or not prefixes or not all(map(str.strip, prefixes))):
        raise entry.error("commandPrefix", "must not be empty, nor stand beside commandRegex.")
    rule = GeminiRule(
        where,
        _DECISIONS[decision],
        tier + priority,
        tool="",
        command_regex=regex,
        args_pattern="" if prefixes or regex else entry.get("argsPattern", str) or "",
        reason=entry.get("denyMessage", str) or entry.get("deny_message", str) or "",
        unseen=next((key for key in _UNSEEN if key in entry.values), ""),
        allows_redirection=bool(entry.get("allowRedirection", bool) and entry.get("allowCommandSubstitution", bool)),
    )
    for tool in tools:
        for prefix in prefixes or [""]:
            yield rule._replace(tool=_mcp_name(server, tool) if server else tool, prefix=prefix)


def _mcp_name(server: str, tool: str) -> str:
    return "mcp_*" if server == tool == "*" else f"mcp_{server}_{tool}"


def rules_in_settings(file: SourceObject, draft: ImportedPolicy) -> Iterator[GeminiRule]:
    """The priorities are those that Gemini CLI gives these lists among the user's own policies."""
    name, tools, mcp = file.source.name, file.section("tools"), file.section("mcp")

    def listed(section: SourceObject, key: str, effect: Effect, priority: int) -> list[GeminiRule]:
        rules = []
        for entry in section.texts(key):
            found = re.fullmatch(r"([\w-]+)\((.+)\)", entry.strip(), re.DOTALL)
            tool, inside = found.groups() if found else (entry.strip(), "")
            rule = GeminiRule(f"{name}: {section.prefix}{key}", effect, priority, tool)
            if effect is not Effect.ALLOW or tool == "ShellTool":
                rule = rule._replace(tool=_OLDER_NAMES.get(tool, tool))
            is_shell = rule.tool == SHELL
            rules.append(rule._replace(prefix=inside) if is_shell else rule._replace(unseen=inside and f"({inside})"))
        return rules

    for server in mcp.texts("excluded"):
        yield GeminiRule(f"{name}: mcp.excluded", Effect.DENY, 900, _mcp_name(server, "*"))
    yield from listed(tools, "exclude", Effect.DENY, 400) + listed(file, "excludeTools", Effect.DENY, 400)
    yield from listed(tools, "confirmationRequired", Effect.ASK, 350)
    yield from (allowed := listed(tools, "allowed", Effect.ALLOW, 300))
    if any(each.prefix for each in allowed):
        yield GeminiRule(f"{name}: tools.allowed", Effect.DENY, 290, SHELL, reason="Only listed commands may run.")
    yield from listed(tools, "core", Effect.ALLOW, 250)
    if tools.values.get("core") is not None:
        yield GeminiRule(f"{name}: tools.core", Effect.DENY, 240, "*")
    servers = file.section("mcpServers")
    for server_name in servers.values:
        settings, where = servers.section(server_name), f"{name}: mcpServers.{server_name}"
        for tool in settings.texts("excludeTools"):
            yield GeminiRule(where, Effect.DENY, 2 * _ADMIN_TIER, _mcp_name(server_name, tool))
        priority = 200 if settings.get("trust", bool) else 100 if server_name in mcp.texts("allowed") else 0
        for tool in settings.texts("includeTools") or ["*"] if priority else []:
            yield GeminiRule(where, Effect.ALLOW, priority, _mcp_name(server_name, tool))
    for server in mcp.texts("allowed"):
        if server not in servers.values:
            yield GeminiRule(f"{name}: mcp.allowed", Effect.ALLOW, 100, _mcp_name(server, "*"))
    for key in ("coreTools", "allowedTools", "hooks", "policyPaths", "adminPolicyPaths"):
        if file.values.get(key):
            way_out = "Name those files too." if key.endswith("Paths") else "It has no counterpart."
            draft.note(name, f'"{key}" was left out. {way_out}')
