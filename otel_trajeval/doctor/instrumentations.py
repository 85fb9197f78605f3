"""The settings of each known instrumentation, by the scope that it gives its spans."""

from msgspec import Struct

from otel_trajeval.checks.check import CONTENT
from otel_trajeval.doctor.facts import FACTS
from otel_trajeval.policy.globs import matches


class Instrumentation(Struct, frozen=True):
    name: str
    content: str
    remedies: dict[str, str] = {}  # for other facts

    def remedy(self, fact: str) -> str | None:
        return self.content if fact in CONTENT else self.remedies.get(fact)


_SPAN_ONLY = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY"
_UNHIDE = (
    "Set OPENINFERENCE_HIDE_INPUTS=false and OPENINFERENCE_HIDE_OUTPUTS=false, unset the other OPENINFERENCE_HIDE_ "
    "variables, and pass no hide_ option to TraceConfig."
)
_BY_SERVICE = "With one agent, set OTEL_SERVICE_NAME to its name in the policy."
_HAYSTACK_CONTENT = "Set HAYSTACK_CONTENT_TRACING_ENABLED=true before importing haystack."

# The first that matches wins.
_KNOWN = {
    "pydantic-ai": Instrumentation(
        "Pydantic AI",
        "Call Agent.instrument_all(InstrumentationSettings(include_content=True)).",
        {"actors": "Pass name= to each Agent."},
    ),
    "gcp.vertex.agent": Instrumentation(
        "Google ADK", f"Set {_SPAN_ONLY} and ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS=true."
    ),
    "strands.*": Instrumentation(
        "Strands Agents", "Take gen_ai_unredacted_attributes out of OTEL_SEMCONV_STABILITY_OPT_IN."
    ),
    **dict.fromkeys(
        ["gen_ai", "ai"],
        Instrumentation(
            "Vercel AI SDK",
            "Pass recordInputs: true and recordOutputs: true in each call's telemetry option.",
            {"actors": "Pass functionId: '<agent>' in each call's telemetry option."},
        ),
    ),
    "agent_framework": Instrumentation("Microsoft Agent Framework", "Set ENABLE_SENSITIVE_DATA=true."),
    "semantic_kernel.*": Instrumentation(
        "Semantic Kernel",
        "Set SEMANTICKERNEL_EXPERIMENTAL_GENAI_ENABLE_OTEL_DIAGNOSTICS_SENSITIVE=true, and export its logs too.",
    ),
    "opentelemetry.instrumentation.anthropic": Instrumentation("OpenLLMetry", "Set TRACELOOP_TRACE_CONTENT=true."),
    "langsmith": Instrumentation(
        "LangSmith",
        "Set LANGSMITH_HIDE_INPUTS=false and LANGSMITH_HIDE_OUTPUTS=false, and pass no hide_ option to its Client.",
    ),
    "openinference.instrumentation.crewai": Instrumentation(
        "OpenInference",
        _UNHIDE,
        {
            "actors": _UNHIDE,
            "tokens": "Instrument the model's client too, as with openinference-instrumentation-openai.",
        },
    ),
    "openinference.instrumentation.llama_index": Instrumentation("OpenInference", _UNHIDE, {"actors": _UNHIDE}),
    "openinference.instrumentation.haystack": Instrumentation(
        "OpenInference", _UNHIDE, {"whole": "Import the agent's chat generator before you call instrument()."}
    ),
    "autogen-core": Instrumentation(
        "AutoGen",
        "AutoGen's own spans hold no content. Add openinference-instrumentation-openai, or your model client's.",
    ),
    "*openinference*": Instrumentation("OpenInference", _UNHIDE),
    "opentelemetry.instrumentation.genai.openai_agents": Instrumentation(
        "OpenTelemetry",
        f"Set {_SPAN_ONLY}.",
        {"tokens": "Add opentelemetry-instrumentation-genai-openai, which records the model calls."},
    ),
    "opentelemetry.instrumentation.genai.*": Instrumentation("OpenTelemetry", f"Set {_SPAN_ONLY}."),
}
# These name their scopes after what they wrap or leave that to the application, so the dialect tells them apart.
_BY_DIALECT = {
    "OpenLLMetry": Instrumentation("OpenLLMetry", "Set TRACELOOP_TRACE_CONTENT=true."),
    "OpenInference": _KNOWN["*openinference*"],
    "Claude Code": Instrumentation(
        "Claude Code",
        "Set OTEL_LOG_USER_PROMPTS=1, OTEL_LOG_TOOL_DETAILS=1, OTEL_LOG_TOOL_CONTENT=1 and OTEL_LOGS_EXPORTER=otlp. "
        "It never exports a model's messages.",
        {"actors": _BY_SERVICE},
    ),
    "Genkit": Instrumentation(
        "Genkit",
        "Export with a span processor of your own: the Google Cloud plugin's exporter hides inputs and outputs.",
        {"actors": "Call the model inside a flow that has the agent's name."},
    ),
    "Haystack": Instrumentation(
        "Haystack",
        _HAYSTACK_CONTENT,
        {"actors": "Add the Agent to a Pipeline under its name.", "tokens": _HAYSTACK_CONTENT},
    ),
    "Langfuse": Instrumentation(
        "Langfuse",
        "Set LANGFUSE_OBSERVE_DECORATOR_IO_CAPTURE_ENABLED=true, and leave the capture of input and output on.",
        {"actors": "Run each agent in an observation of type agent, as with @observe(as_type='agent')."},
    ),
    "LiteLLM": Instrumentation(
        "LiteLLM",
        "Leave turn_off_message_logging off.",
        {"actors": _BY_SERVICE, "whole": "Set USE_OTEL_LITELLM_REQUEST_SPAN=true, so that each call has its own span."},
    ),
    "Logfire": Instrumentation(
        "Logfire",
        "Call logfire.instrument_openai() or instrument_anthropic(), and pass record_return=True to "
        "@logfire.instrument.",
        {"actors": f"Run each agent in a span that has its name in the policy. {_BY_SERVICE}"},
    ),
    "Mastra": Instrumentation("Mastra", "Pass no hideInput or hideOutput in tracingOptions."),
    "MLflow": Instrumentation(
        "MLflow",
        "Call the autolog() of your framework or model client, and use no span processor that masks content.",
        {"actors": "Decorate each agent with @mlflow.trace(span_type='AGENT')."},
    ),
    "OpenLIT": Instrumentation("OpenLIT", "Call openlit.init(capture_message_content=True).", {"actors": _BY_SERVICE}),
    "Spring AI": Instrumentation(
        "Spring AI",
        "Set spring.ai.tools.observations.include-content=true. Messages go only to the application's log.",
        {"actors": "Set spring.application.name to the agent's name in the policy."},
    ),
}


def recognise(scope: str, dialect: str) -> Instrumentation | None:
    return next((known for glob, known in _KNOWN.items() if matches(scope, [glob])), _BY_DIALECT.get(dialect))


def remedy_for(fact: str, instrumentations: list[Instrumentation]) -> str:
    own = dict.fromkeys(filter(None, (each.remedy(fact) for each in instrumentations)))
    return " ".join(own) or FACTS[fact].remedy
