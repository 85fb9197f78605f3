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
    "*openinference*": Instrumentation("OpenInference", _UNHIDE),
    "opentelemetry.instrumentation.genai.openai_agents": Instrumentation(
        "OpenTelemetry",
        f"Set {_SPAN_ONLY}.",
        {"tokens": "Add opentelemetry-instrumentation-genai-openai, which records the model calls."},
    ),
    "opentelemetry.instrumentation.genai.*": Instrumentation("OpenTelemetry", f"Set {_SPAN_ONLY}."),
}
# These name their scopes after what they wrap, so the dialect tells them apart.
_BY_DIALECT = {
    "OpenLLMetry": Instrumentation("OpenLLMetry", "Set TRACELOOP_TRACE_CONTENT=true."),
    "OpenInference": _KNOWN["*openinference*"],
}


def recognise(scope: str, dialect: str) -> Instrumentation | None:
    return next((known for glob, known in _KNOWN.items() if matches(scope, [glob])), _BY_DIALECT.get(dialect))


def remedy_for(fact: str, instrumentations: list[Instrumentation]) -> str:
    own = dict.fromkeys(filter(None, (each.remedy(fact) for each in instrumentations)))
    return " ".join(own) or FACTS[fact].remedy
