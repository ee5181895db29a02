"""What an interaction used."""

from checkrein.core.jsontext import Json, as_count, as_objects, as_text
from checkrein.core.usage import Usage
from checkrein.wire.modalities import with_modalities


def read_usage(usage: Json, searches_seen: int) -> Usage | None:
    """A stream's usage may leave out the searches that its steps show."""
    thoughts = as_count(usage.get("total_thought_tokens"))
    read = as_count(usage.get("total_input_tokens")) + as_count(usage.get("total_tool_use_tokens"))
    written = as_count(usage.get("total_output_tokens")) + thoughts
    if not (read or written):
        return None
    prompt, cached, output = (
        _counts(usage.get(f"{part}_tokens_by_modality"), "modality", "tokens") for part in ("input", "cached", "output")
    )
    grounding = _counts(usage.get("grounding_tool_count"), "type", "count")
    searches = grounding.pop("GOOGLE_SEARCH", searches_seen)
    tokens = Usage(read, written, cache_read=as_count(usage.get("total_cached_tokens")), reasoning=thoughts)
    return with_modalities(tokens, prompt, cached, output)._replace(
        web_searches=searches, other_fees=any(grounding.values())
    )


def _counts(listed: object, name: str, count: str) -> dict[str, int]:
    return {as_text(each.get(name)).upper(): as_count(each.get(count)) for each in as_objects(listed)}
