from collections.abc import Iterator
from typing import Any

from otel_trajeval.checks.check import Settings, check
from otel_trajeval.checks.hit import Hit, on_call
from otel_trajeval.checks.run import Run
from otel_trajeval.model.content import holds_mask
from otel_trajeval.model.trajectory import UNNAMED_ARGUMENT
from otel_trajeval.policy.recorded_schemas import recorded_schema
from otel_trajeval.policy.schemas import TooComplex


@check(
    "tool_use",
    "fail",
    needs=["arguments", "schemas"],
    waived=lambda policy: ["schemas"] if any(rule.schema for rule in policy.tool_rules) else [],
    beforehand=True,
)
def invalid_arguments(run: Run, settings: Settings) -> Iterator[Hit]:
    """A call's arguments broke the tool's JSON Schema, which comes from the policy or else from the spans.

    If the schema is in the policy and the arguments are hidden, the finding is `unknown`. A recorded schema may be in
    OpenAPI's or Gemini's form. Keywords in it that cannot be evaluated are ignored.

    Cannot see: arguments that are valid but wrong.
    """
    for call in run.judged:
        declared, args = call.rule.schema, call.step.args
        schema = declared or (recorded_schema(call.step.schema) if call.step.schema else None)
        if schema is None:
            continue
        try:
            faults = None if args is None or UNNAMED_ARGUMENT in args else list(schema.faults(args))
        except TooComplex:
            faults = None
        plain = [(path, fault) for path, fault in faults or () if not path or not holds_mask(_value_at(args, path))]
        if plain:
            path, fault = plain[0]
            where = f"{'.'.join(map(str, path))}: " if path else ""
            yield on_call(call, f" with arguments that break its schema: {where}{fault}")
        elif declared and (faults is None or faults):
            yield on_call(call, " with arguments that cannot be checked against its schema", unknown=True)


def _value_at(value: Any, path: list[str | int]) -> Any:
    for part in path:
        value = value[part if isinstance(value, list) else str(part)]
    return value
