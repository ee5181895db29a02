"""What `context` saves on real runs: characters sent, and their cost without a prompt cache and with a perfect one."""

import json
from collections import Counter

from checkrein.core.conversation import CHARS_PER_TOKEN
from checkrein.core.masking import Masker
from checkrein.core.policy_keys import Context
from checkrein.gateway.edits import Edits
from checkrein.gateway.summaries.planning import chars_to_summarise
from checkrein.runs.clearing import results_to_clear
from checkrein.runs.edits import Edit, locate_results
from checkrein.runs.summaries import Summary, reply_count, request_for
from checkrein.wire.chat import CHAT
from checkrein.wire.summaries.history import removable_turns, with_summary
from tests.support.shared import read_lines

from .tables import table

CACHE_READ, CACHE_WRITE, OUTPUT = 0.1, 1.25, 5  # Times the price of input.
SUMMARY_CHARS = 4_000  # About the 600 words that its writer is allowed.
MASKER = Masker()
RECOMMENDED = Context(clear_above=10_000)
SETTINGS = {
    "clear_above: 10_000": RECOMMENDED,
    "clear_above: 20_000": Context(clear_above=20_000),
    "clear_above: 10_000, step: 1%": Context(clear_above=10_000, step=0.01),
    "summarize_above: 10_000": Context(summarize_above=10_000),
    "summarize_above: 20_000": Context(summarize_above=20_000),
    "summarize_above: 40_000": Context(summarize_above=40_000),
    "clear_above: 10_000, summarize_above: 20_000": Context(clear_above=10_000, summarize_above=20_000),
}


def totals(run, settings):
    """Each request of the run goes through the proxy's own reader, clearing, summarising and writer."""
    recorded, summary, before, sums = {}, None, [], Counter()
    for end in (at for at, message in enumerate(run["messages"]) if message["role"] == "assistant"):
        request = CHAT.request(json.dumps({"messages": run["messages"][:end]}).encode(), "")
        located = locate_results(request.prompt)
        for place, _ in results_to_clear(request.prompt, located, recorded, settings, summary):
            recorded[place.key] = Edit(cleared=True)
        edits = Edits(MASKER, summaries=[summary] if summary else [])
        edits.results = [(each.result, recorded[each.key]) for each in located if recorded and each.key in recorded]
        edits.apply_to(request, CHAT)
        if is_summary_due(request.prompt, edits, settings):
            summary = summarise(request.as_edited().prompt, settings, summary, sums)
        messages = request.entries
        if summary:
            messages = with_summary(request, summary.turns, summary.message, CHAT.steering)
        same = next(
            (at for at, (old, new) in enumerate(zip(before, messages, strict=False)) if old != new), len(before)
        )
        cached, fresh = (sum(map(chars_of, part)) for part in (messages[:same], messages[same:]))
        sums.update(chars=cached + fresh, uncached=cached + fresh, cached=CACHE_READ * cached + CACHE_WRITE * fresh)
        before = messages
    return sums


def is_summary_due(prompt, edits, settings):
    if not settings.summarize_above:
        return False
    tokens = prompt.estimated_tokens + edits.tokens_added
    return tokens > settings.summarize_above and chars_to_summarise(prompt, edits, settings, tokens * CHARS_PER_TOKEN)


def summarise(prompt, settings, earlier, sums):
    """Its writer is the agent's own model, and none of that request is cached."""
    end = reply_count(prompt) - settings.keep_turns
    turns = removable_turns(prompt, earlier.end if earlier else 0, end, settings.keep_tools)
    sent = sum(map(len, request_for(prompt, turns, earlier)))
    cost = sent + OUTPUT * SUMMARY_CHARS
    sums.update(summaries=1, chars=sent, uncached=cost, cached=cost)
    return Summary("", reply_count(prompt), agents_end=end).written("x" * SUMMARY_CHARS, "", prompt, turns, earlier)


def chars_of(message):
    return len(message.get("content") or "") + sum(
        len(each["function"]["arguments"]) for each in message.get("tool_calls") or []
    )


def row(sums, baseline):
    changes = (f"{sums[cost] / baseline[cost] - 1:+.1%}" for cost in ("uncached", "cached"))
    return [f"{sums['chars'] / 1e6:.1f}", *changes, str(sums["summaries"] or "")]


def source_of(run):
    return run["source"]["repo"]


def report():
    rows, everything = [], read_lines("trajectories")
    for source in sorted(set(map(source_of, everything))):
        runs = [run for run in everything if source_of(run) == source]
        baseline = sum((totals(run, Context()) for run in runs), Counter())
        rows.append([source, "none", f"{baseline['chars'] / 1e6:.1f}", "", "", ""])
        for name, settings in SETTINGS.items():
            rows.append([source, name, *row(sum((totals(run, settings) for run in runs), Counter()), baseline)])
    headings = ["Million characters sent", "Cost without caching", "Cost with caching", "Summaries"]
    return table(["Runs", "context", *headings], rows)
