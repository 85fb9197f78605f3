"""Claude Code and the Claude Agent SDK. See frameworks/claude_code.py for what their logs and inner spans add."""

from typing import Final

from otel_trajeval.dialects.vocabularies.genai import over_genai
from otel_trajeval.dialects.vocabularies.vocabulary import SPAN_NAME, Kinds, Vocabulary, roles_of

CLAUDE_CODE: Final = over_genai(
    Vocabulary(
        "Claude Code",
        conversation=("session.id",),
        model=("gen_ai.request.model", "model"),
        finish_reason=("stop_reason",),
        uncached_tokens=("input_tokens",),
        output_tokens=("output_tokens",),
        cached_tokens=("cache_read_tokens",),
        cache_write_tokens=("cache_creation_tokens",),
        input=("user_prompt",),
        output=("response",),
        tool_name=("gen_ai.tool.name", "tool_name"),
        call_id=("tool_use_id",),
        arguments=("gen_ai.tool.call.arguments", "tool_input"),
        result=("gen_ai.tool.call.result", "output"),
        handoff_target=("subagent_type",),
        failed=(("success", "false"),),
        error_message=("error",),
        denied=(("decision", "reject"),),
    )
)

KINDS: Final = Kinds(
    SPAN_NAME,
    roles_of(
        agent="claude_code.interaction",
        model="claude_code.llm_request",
        tool="claude_code.tool",
        guardrail="claude_code.hook",
        other="claude_code.tool.blocked_on_user claude_code.tool.execution",
    ),
    CLAUDE_CODE,
)
