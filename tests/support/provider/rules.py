"""The reasons for which a provider refuses a history."""

from .memory import marks


class RejectionError(Exception):
    pass


def accepted_history(request, memory):
    """Returns the whole conversation that a request stands for, or raises `RejectionError`."""
    try:
        sent = list(request.wire.history(request.json))
        previous_id = request.wire.previous_id(request.json)
    except (AttributeError, KeyError, TypeError) as error:
        raise RejectionError(f"malformed request: {error!r}") from error
    history = stored_history(previous_id, memory) + sent
    check_no_text_is_empty(sent)
    check_calls_are_answered(history)
    check_thinking_is_intact(sent, memory)
    check_items_were_issued(sent, memory)
    check_reasoning_keeps_its_follower(sent, memory)
    check_items_keep_their_reasoning(history, memory)
    check_prefixes_are_unchanged(history, memory)
    return history


def stored_history(previous_id, memory):
    if previous_id is None:
        return []
    if previous_id not in memory.stored:
        raise RejectionError(f"unknown previous id {previous_id}")
    exchange = memory.stored[previous_id]
    return exchange.seen + exchange.produced


def check_no_text_is_empty(entries):
    # Gemini itself sends empty parts to carry a signature.
    if any(entry.kind == "text" and not entry.content and not entry.signature for entry in entries):
        raise RejectionError("empty text")


def check_calls_are_answered(history):
    waiting = []
    answering = False
    for entry in history:
        if entry.kind == "result":
            if entry.call_id not in waiting:
                raise RejectionError(f"result with no call: {entry.call_id}")
            waiting.remove(entry.call_id)
        elif waiting and (answering or entry.role != "assistant" or entry.kind == "boundary"):
            break
        elif entry.kind == "call":
            waiting.append(entry.call_id)
        answering = entry.kind == "result"
    if waiting:
        raise RejectionError(f"unanswered call: {waiting[0]}")


def check_thinking_is_intact(entries, memory):
    for entry in entries:
        if entry.kind != "thinking" or entry.signature is None:
            continue
        if origin := memory.origin(entry.signature):
            intact = any((own.signature, own.content) == (entry.signature, entry.content) for own in origin.produced)
        else:
            intact = entry.signature and memory.issued(entry.signature)
        if not intact:
            raise RejectionError("altered thinking")


def check_items_were_issued(entries, memory):
    for entry in entries:
        if entry.item_id and not memory.issued(entry.item_id):
            raise RejectionError(f"unknown item id {entry.item_id}")


def check_reasoning_keeps_its_follower(entries, memory):
    for entry in entries:
        if entry.kind == "thinking" and (origin := memory.origin(entry.item_id)):
            follower = item_after(entry.item_id, origin.produced)
            if follower is None or follower != item_after(entry.item_id, entries):
                raise RejectionError(f"reasoning {entry.item_id} without the item that followed it")


def item_after(item_id, entries):
    item_ids = [*(entry.item_id for entry in entries), None]
    return item_ids[item_ids.index(item_id) + 1]


def check_items_keep_their_reasoning(history, memory):
    present = {entry.item_id for entry in history}
    for entry in history:
        origin = memory.origin(entry.item_id)
        for earlier in origin.produced if origin else []:
            if earlier.item_id == entry.item_id:
                break
            if earlier.kind == "thinking" and earlier.item_id not in present:
                raise RejectionError(f"item {entry.item_id} without its reasoning")


def check_prefixes_are_unchanged(history, memory):
    for position, entry in enumerate(history):
        for mark in marks(entry):
            origin = memory.origin(mark)
            if origin and origin not in memory.unbound and not directly_follows(origin.seen, history[:position]):
                raise RejectionError(f"changed prefix before {mark}: {difference(origin.seen, history[:position])}")


def directly_follows(seen, before):
    rest_of_reply = before[len(seen) :]
    return before[: len(seen)] == seen and all(entry.role == "assistant" for entry in rest_of_reply)


def difference(seen, before):
    for old, new in zip(seen, before, strict=False):
        if old != new:
            return f"{old!r:.300} became {new!r:.300}"
    return f"{len(seen)} entries became {len(before)}"
