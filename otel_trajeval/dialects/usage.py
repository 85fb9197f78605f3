"""Token counts. Whatever an emitter leaves out, here the input includes cached tokens and the output reasoning."""

import re
from typing import Any, Final, final

from otel_trajeval.dialects.tree import Node
from otel_trajeval.dialects.values import as_count, decoded, name_key


@final
class Usage:
    def __init__(
        self,
        input: int | None = None,
        output: int | None = None,
        cached: int = 0,
        cache_write: int = 0,
        reasoning: int = 0,
    ) -> None:
        self.input = input
        self.output = output
        self.cached = cached
        self.cache_write = cache_write
        self.reasoning = reasoning

    @property
    def is_known(self) -> bool:
        return self.input is not None or self.output is not None


NO_USAGE: Final = Usage()
_PARTS: Final = re.compile("cache|reasoning")
_TOTAL_KEYS: Final = ("gen_ai.usage.total_tokens", "llm.token_count.total", "llm.usage.total_tokens")

# How model APIs and frameworks name each count, whatever their case and punctuation.
_SPELLINGS: Final = {
    "input": "input input_tokens prompt_tokens prompt_token_count",
    "output": "output output_tokens completion_tokens candidates_token_count",
    "total": "total total_tokens total_token_count",
    "cached": """cached_tokens cache_read cache_read_tokens cache_read_input_tokens cached_input_tokens
        cached_content_tokens cached_content_token_count input_cache_read input_cached_tokens""",
    "cache_write": """cache_creation cache_write_tokens cache_creation_tokens cache_creation_input_tokens
        cache_write_input_tokens input_cache_creation input_cache_write_tokens""",
    "reasoning": """reasoning reasoning_tokens thoughts_tokens thoughts_token_count output_reasoning
        output_reasoning_tokens""",
}
_COUNTS: Final = {name_key(name): count for count, names in _SPELLINGS.items() for name in names.split()}


def usage_of(node: Node) -> Usage:
    keys = node.keys
    uncached = as_count(node.first(keys.uncached_tokens))
    read = uncached if uncached is not None else as_count(node.first(keys.input_tokens))
    written = as_count(node.first(keys.output_tokens))
    if read is None and written is None:
        return _first_object(node)
    usage = Usage(
        read,
        written,
        as_count(node.first(keys.cached_tokens)) or 0,
        as_count(node.first(keys.cache_write_tokens)) or 0,
        as_count(node.first(keys.reasoning_tokens)) or 0,
    )
    if usage.cached or usage.cache_write or usage.reasoning:
        return _inclusive(usage, as_count(node.span.first(_TOTAL_KEYS)), uncached is not None)
    if not keys.usage or not _PARTS.search(node.first_text(keys.usage) or ""):
        return usage
    detailed = _first_object(node)
    return detailed if detailed.input == read and detailed.output == written else usage


def _first_object(node: Node) -> Usage:
    for key in node.keys.usage:
        recorded = decoded(node.first((key,)))
        if type(recorded) is dict and (usage := usage_in(recorded)).is_known:
            return usage
    return NO_USAGE


def usage_in(recorded: dict[str, Any]) -> Usage:
    """From the `usage` of any model API's reply."""
    counts: dict[str, int] = {}
    for key, value in recorded.items():
        if type(value) is dict:
            for name, detail in value.items():
                _note(name, detail, counts, ("cached", "cache_write", "reasoning"))
        else:
            _note(key, value, counts, tuple(_SPELLINGS))
    if "input" not in counts and "output" not in counts:
        return NO_USAGE
    cached, cache_write, reasoning = counts.get("cached", 0), counts.get("cache_write", 0), counts.get("reasoning", 0)
    usage = Usage(counts.get("input"), counts.get("output"), cached, cache_write, reasoning)
    total = counts.get("total")
    # Anthropic's shape has no total, and Langfuse's has a count for each price.
    is_anthropic = "cache_read_input_tokens" in recorded or "cache_creation_input_tokens" in recorded
    usage = _inclusive(usage, total, total is None and (is_anthropic or "input" in recorded))
    rest = (total or 0) - (usage.input or 0) - (usage.output or 0)
    if "input" in recorded and rest > 0:  # such as audio
        more = sum([as_count(value) or 0 for key, value in recorded.items() if key.startswith("output")])
        written = max(more, usage.output or 0)
        return Usage((total or 0) - written, written, cached, cache_write, reasoning)
    return usage


def _note(name: str, value: Any, counts: dict[str, int], wanted: tuple[str, ...]) -> None:
    count, number = _COUNTS.get(name_key(name), ""), as_count(value)
    if number is not None and count in wanted and not counts.get(count):
        counts[count] = number


def _inclusive(usage: Usage, total: int | None, leaves_out_cache: bool) -> Usage:
    """A count cannot include a part that is larger than itself, and a total shows what was counted apart."""
    read, written, cache = usage.input or 0, usage.output or 0, usage.cached + usage.cache_write
    apart = (total or 0) - read - written
    adds_cache = leaves_out_cache or read < cache or apart in (cache, cache + usage.reasoning)
    adds_reasoning = written < usage.reasoning or apart - (cache if adds_cache else 0) == usage.reasoning
    return Usage(
        read + cache if adds_cache and cache else usage.input,
        written + usage.reasoning if adds_reasoning and usage.reasoning else usage.output,
        usage.cached,
        usage.cache_write,
        usage.reasoning,
    )
