"""What a provider refuses in a request's fields, apart from the order of its history."""

import re

from .rules import RejectionError

OWN_TEMPERATURE = re.compile(r"o[134]\b|gpt-5(-mini|\.5)?$|gpt-6|claude-(opus-4[-.][78]|(opus|sonnet|fable)-5)")
TAB_CALLS = ("new_tab", "list_tabs", "switch_tab", "close_tab")
COMPACT_FIELDS = {"model", "input", "instructions", "previous_response_id", "prompt_cache_key", "reasoning", "tools"}


def refuse_if(condition, reason):
    if condition:
        raise RejectionError(reason)


def check_fields(request, memory):
    body = request.json
    effort = body.get("reasoning_effort") or (body.get("reasoning") or {}).get("effort")
    if body.get("temperature", 1) != 1 and effort != "none":
        for attempt in attempts(body):
            refuse_if(OWN_TEMPERATURE.match(attempt.get("model", "").split("/")[-1]), "unsupported temperature")
    if request.dialect in ("messages", "invoke"):
        check_messages(body, memory)
    elif request.dialect == "responses":
        check_responses(body, request.path, memory)


def attempts(body):
    fallbacks = body.get("fallbacks")
    return [body, *(body | each for each in (fallbacks if isinstance(fallbacks, list) else []))]


def listed(value):
    return value if isinstance(value, list) else []


def check_messages(body, memory):
    for attempt in attempts(body):
        if (budget := (attempt.get("thinking") or {}).get("budget_tokens")) is not None:
            refuse_if(not 1024 <= budget < attempt["max_tokens"], "thinking budget out of range")
    blocks = [block for message in body["messages"] for block in listed(message["content"])]
    check_deferred_tools(body, blocks)
    for message in body["messages"]:
        kinds = [block["type"] for block in listed(message["content"])]
        refuse_if(set(kinds[: kinds.count("tool_result")]) - {"tool_result"}, "text before a result")
    for block in blocks:
        if block["type"] == "tool_result":
            check_tool_result(block, memory.calls.get(block["tool_use_id"], {}))
    for block in listed(body["messages"][-1]["content"]) if body["messages"] else []:
        if needed := memory.calls.get(block.get("tool_use_id"), {}).get("container"):
            named = body.get("container")
            refuse_if(needed != (named.get("id") if isinstance(named, dict) else named), "container is required")
    if token := (body.get("resumption") or {}).get("token"):
        last = body["messages"][-1]
        appended = last["content"] if last["role"] == "assistant" else []
        refuse_if(memory.paused.get(token) != (body.get("tool_choice"), appended), "resumption_request_changed")


def check_deferred_tools(body, blocks):
    tools = body.get("tools") or []
    deferred = [tool for tool in tools if tool.get("defer_loading")]
    refuse_if(any("cache_control" in tool for tool in deferred), "cache_control on a deferred tool")
    refuse_if(deferred and deferred == tools, "all tools are deferred")
    references = [block["tool"] for block in blocks if block["type"] in ("tool_addition", "tool_removal")]
    for block in blocks:
        content = block.get("content")
        references += content.get("tool_references", []) if isinstance(content, dict) else listed(content)
    declared = {tool.get("name") for tool in [*tools, *(each.get("definition", {}) for each in references)]}
    for each in references if tools else []:
        name = each.get("tool_name") or each.get("name")
        refuse_if(each["type"] == "tool_reference" and name not in declared, f"tool reference {name} not found")


def check_tool_result(result, call):
    kinds = [block["type"] for block in listed(result.get("content"))]
    refuse_if("tool_reference" in kinds and set(kinds) != {"tool_reference"}, "references mixed with other content")
    refuse_if(call and result.get("toolset_name") != call.get("toolset_name"), "toolset_name does not match")
    if call.get("toolset_name") == "browser" and call["name"] in TAB_CALLS and not result.get("is_error"):
        refuse_if(kinds != ["browser_state"], "the result must be exactly one browser_state")


def check_responses(body, path, memory):
    if path.endswith("/compact"):
        refuse_if(unknown := body.keys() - COMPACT_FIELDS, f"unknown parameter {unknown}")
    refuse_if("/backend-api/codex" in path and "max_output_tokens" in body, "unsupported parameter max_output_tokens")
    tools = [each for tool in body.get("tools") or [] for each in (tool, *tool.get("tools", []))]
    if any(tool.get("type") == "tool_search" and tool.get("execution") != "client" for tool in tools):
        refuse_if(not any(tool.get("defer_loading") for tool in tools), "tool_search requires a deferred tool")
    for item in listed(body["input"]):
        check_item(item, {tool.get("name") for tool in tools}, memory)


def check_item(item, declared, memory):
    kind = item.get("type", "")
    if kind.endswith("_output") and (caller := memory.calls.get(item.get("call_id"), {}).get("caller")):
        refuse_if(item.get("caller") != caller, "caller does not match")
    if kind == "video_read_call_output":
        refuse_if("execution" not in item or item.get("status") != "completed", "missing execution or status")
    if kind == "configuration_update":
        update = item.get("tools", {})
        entries = [*update.get("add", []), *update.get("replace", [])]
        for each in [*update.get("remove", []), *(entry["reference"] for entry in entries if "reference" in entry)]:
            refuse_if("name" in each and each["name"] not in declared, f"tool reference {each.get('name')} not found")
