"""Phoenix and the console exporter drop the instrumentation scope, on which quirks are keyed. This restores it."""

import re
from typing import Final, NamedTuple

from otel_trajeval.otlp import Span

_NAME: Final = ""
_OPENINFERENCE: Final = "openinference.span.kind"
_GENAI: Final = "gen_ai.operation.name"


class _Sign(NamedTuple):
    """One span whose `key` matches gives the scope to every span that has the attribute `kind`."""

    scope: str
    kind: str
    key: str  # an attribute, or the span's name
    pattern: str = ""


# Phoenix adds OpenInference's attributes to GenAI spans, so the signs of GenAI emitters come first.
_SIGNS: Final = (
    _Sign("langsmith", "langsmith.span.kind", "langsmith.span.kind"),
    _Sign("opentelemetry.instrumentation.langchain", _GENAI, "traceloop.association.properties.langgraph_node"),
    _Sign("gcp.vertex.agent", _GENAI, "gcp.vertex.agent.event_id"),
    _Sign("strands.telemetry.tracer", _GENAI, "event_loop.cycle_id"),
    _Sign("com.anthropic.claude_code.tracing", "span.type", "llm_request.context"),
    _Sign("logfire.openai_agents", "logfire.msg_template", "agent_trace_id"),
    _Sign("pydantic-ai", _GENAI, "model_request_parameters"),
    _Sign("openinference.instrumentation.google_adk", _OPENINFERENCE, "gcp.vertex.agent.event_id"),
    _Sign("openinference.instrumentation.langchain", _OPENINFERENCE, "metadata", '"(?:langgraph_node|ls_provider)"'),
    _Sign("openinference.instrumentation.llama_index", _OPENINFERENCE, _NAME, r"\.run_agent_step$|\._prepare_chat_"),
    _Sign("openinference.instrumentation.crewai", _OPENINFERENCE, "crew_key"),
    _Sign("openinference.instrumentation.smolagents", _OPENINFERENCE, "smolagents.max_steps"),
    _Sign("openinference.instrumentation.dspy", _OPENINFERENCE, _NAME, r"^Predict(?:\(\w+\))?\.a?forward$"),
    _Sign("openinference.instrumentation.haystack", _OPENINFERENCE, _NAME, r"ChatGenerator\.run(?:_async)?$"),
    _Sign("openinference.instrumentation.beeai", _OPENINFERENCE, "metadata.class_name", "ChatModel$"),
    _Sign("openinference.instrumentation.agno", _OPENINFERENCE, "agno.run.id"),
    _Sign("openinference.instrumentation.agno", _OPENINFERENCE, "agno.team"),
    _Sign("openinference.instrumentation.openai_agents", _OPENINFERENCE, _NAME, "^(?:response|generation)$"),
)


def restore_scopes(spans: list[Span]) -> None:
    bare = [span for span in spans if not span.scope]
    if not bare:
        return
    for sign in _SIGNS:
        if any(_shows(span, sign) for span in bare):
            for span in bare:
                if not span.scope and span.has(sign.kind):
                    span.scope = sign.scope


def _shows(span: Span, sign: _Sign) -> bool:
    text = span.text(sign.key) if sign.key else span.name
    if text is None or re.search(sign.pattern, text) is None:
        return False
    return bool(sign.key) or (span.has(sign.kind) and not span.has(_GENAI))  # a name alone is anybody's
